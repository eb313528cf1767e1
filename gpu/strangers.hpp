// Tells mesh's own processes on a card from those of others. Mesh's own are the workers of any
// member on the host, and all below them.
//
// Inside a pid namespace NVML may give the host's ids, which mean nothing here. Then a card has a
// stranger when it has more unknown processes than mesh has unaccounted for.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace mesh::gpu {

struct CardUsers {
  std::string uuid;
  std::vector<pid_t> processes;
};

class Strangers {
 public:
  /// `proc` is where procfs is mounted.
  explicit Strangers(std::string proc = "/proc") : proc_(std::move(proc)) {}

  /// For each card, whether somebody outside mesh computes on it.
  std::vector<bool> judge(const std::vector<CardUsers>& cards);

 private:
  std::string read(pid_t id, const char* file) const;
  bool in_hosts_namespace() const;
  bool is_own(pid_t id) const;
  /// Of an unexplained process. One that is not in /proc may be an own one that has just ended, so
  /// it must be seen twice in a row; but at first a card in use must not look free.
  bool is_certain(pid_t id) const;
  /// Own processes that have loaded the driver, may see the card, and are on no card's list.
  std::size_t count_unlisted(const std::string& uuid, const std::set<pid_t>& listed) const;

  std::string proc_;
  /// Those found to be own last time. One stays on its card for a while after it has left /proc.
  std::set<pid_t> own_;
  /// Those that nothing explained last time. Unset before the first sample.
  std::optional<std::set<pid_t>> unexplained_;
};

}  // namespace mesh::gpu
