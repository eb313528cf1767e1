// Errands on other hosts, through the system's ssh. errands.sh is the other end.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "hosts/host_file.hpp"

namespace mesh::cli::hosts {

struct Errand {
  std::string_view kind;
  /// Whose copy on the host is meant, if any.
  std::string bundle_id;
  Words words;
  /// A token or an archive. It is on no command line, here or there.
  std::string_view input;
};

/// What a host said, by key. What it did not say is empty.
using Answers = std::map<std::string, std::string, std::less<>>;

struct Ssh {
  /// The user's own, which take precedence.
  Words options;
  /// For each session.
  Duration timeout{};
  std::size_t parallel = 1;

  /// One session. Any thread may call it. The fault is `unavailable` if the session itself failed.
  Result<Answers> send(const ListedHost& host, const Errand& errand) const;

  /// Calls `task` with each number below `count`, at most `parallel` at a time.
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) const;
};

std::string_view errands_text();

}  // namespace mesh::cli::hosts
