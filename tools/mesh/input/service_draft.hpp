// From the options of `deploy`, or from a file, to services that are ready to send.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "input/arguments.hpp"
#include "schema/services.hpp"

namespace mesh::cli {

struct ServiceDraft {
  /// Complete but for the hashes of its programs.
  msg::ServiceSpec spec;
  /// One for each of the programs.
  std::vector<std::string> program_paths;
  /// "FILE:LINE: " for one from a file, to put before an error.
  std::string place;

  msg::JobSpec& work() { return spec.work.front(); }
  const msg::JobSpec& work() const { return spec.work.front(); }
};

struct Deployment {
  std::vector<ServiceDraft> services;
  std::vector<msg::ChannelSpec> channels;
};

/// The options that describe a service, which are also the keys of one in a file.
std::vector<Option> service_options();

/// `what` is "service", "channel" or "group".
Result<> check_name(std::string_view what, std::string_view name);

/// The operands are the command. Programs are found from `folder`, by default the working one.
Result<ServiceDraft> draft_service(const std::string& name, const Arguments& arguments,
                                   const std::string& folder = {});

/// Reads and checks a whole TOML file. An error names the file and the line.
Result<Deployment> read_service_file(const std::string& path);

}  // namespace mesh::cli
