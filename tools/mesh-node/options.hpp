// What mesh-node was told: by its flags, by a config file and by the environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/time.hpp"
#include "blobs/blob_limits.hpp"
#include "schema/link.hpp"

namespace mesh {

/// Each value has been checked. What was not given is empty.
struct NodeOptions {
  std::optional<std::string> dir;
  std::optional<std::string> name;
  std::optional<std::string> listen;
  /// The empty text goes back to the default.
  std::optional<std::string> advertise;
  std::optional<std::string> join;
  /// -1 goes back to the default.
  std::optional<std::int64_t> cpus;
  std::optional<std::int64_t> mem_bytes;
  std::optional<std::int64_t> blob_quota_bytes;
  std::optional<std::int64_t> blob_grace_ms;
  /// Its entries are checked against the cards, once those are known.
  std::optional<std::string> gpus;
  std::optional<std::vector<std::string>> labels;
  /// Each is NAME=N.
  std::optional<std::vector<std::string>> resources;
  std::optional<std::string> log_level;
  std::optional<std::string> when_busy;
  std::optional<bool> no_root_work;
  /// Remembered in a file of their own. The empty text forgets one.
  std::optional<std::string> http;
  std::optional<std::string> http_cert;
  std::optional<std::string> http_key;
  /// Not remembered.
  bool trace = false;

  bool recover = false;
  /// The path of a backup.
  std::optional<std::string> restore;
  bool automatic = false;
  /// Started by `mesh up`, so any port will do unless one is remembered.
  bool local = false;
  /// Long enough for a pause between commands, and short enough that nobody has to clean up.
  Duration idle_exit = 10min;
  int ready_descriptor = -1;
  /// The help or the version: print it and do nothing else.
  std::string text_to_show;
};

/// Takes one value under a flag's name, which is also its key in a config file.
Result<> set_option(NodeOptions& options, std::string_view key, const std::string& value);

Result<NodeOptions> read_config_file(const std::string& path);

/// Flags override the config file, and both override the environment.
Result<NodeOptions> parse_node_options(int count, const char* const* words);

/// The remembered flags, with the given ones over them. It leaves `listen` to take_port.
msg::MemberFlags override_flags(msg::MemberFlags remembered, const NodeOptions& options);

/// An automatic member is there for the host's owner, so it ignores that owner's other work.
msg::WhenBusy when_busy_of(const msg::MemberFlags& flags, const NodeOptions& options);

BlobLimits blob_limits_of(const msg::MemberFlags& flags);

std::optional<log::Level> log_level_named(std::string_view name);

}  // namespace mesh
