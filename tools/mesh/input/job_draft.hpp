// From the options of `run` and `submit` to a job that is ready to send, with no member involved.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "input/arguments.hpp"
#include "schema/work.hpp"

namespace mesh::cli {

struct JobDraft {
  /// Complete but for the hashes of the files below.
  msg::JobSpec spec;
  /// Open when the items come from a list that is not empty.
  Descriptor item_list;
  /// One for each of the spec's programs.
  std::vector<Descriptor> programs;
  std::vector<std::string> warnings;
  /// The user has been warned that no member is large enough.
  bool too_large = false;
};

/// The options that describe a job.
std::vector<Option> job_options();

Result<JobDraft> draft_job(const Arguments& arguments);

/// Sets everything in the spec but its items and what runs.
Result<> read_job_settings(const Arguments& arguments, msg::JobSpec& spec);

/// Sets those of them that `modify` can change.
Result<> read_changeable(const Arguments& arguments, msg::JobSpec& spec);

/// Sets the command or the script, and checks that exactly one thing is to run.
Result<> read_work(const Arguments& arguments, msg::JobSpec& spec);

/// The files that --program lists.
Words program_paths(const Arguments& arguments);

std::string base_name(const std::string& path);

/// The absolute form of a path that is relative to `base`, by default the working folder.
Result<std::string> absolute_path(const std::string& path, std::string base = {});

}  // namespace mesh::cli
