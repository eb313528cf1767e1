// What ties `mesh run` to a gang apart from its output: its presence, its signals and its stdin.
//
// Side processes see to them, so they go on while this one waits for whoever reads its output. The
// presence also goes on while this one is stopped, and says at once when it has been killed.
#pragma once

#include <array>
#include <csignal>
#include <cstdint>

#include "client/job.hpp"
#include "client/side_process.hpp"

namespace mesh::cli {

/// A process has one at a time.
class GangTies {
 public:
  GangTies() = default;
  GangTies(const GangTies&) = delete;
  GangTies& operator=(const GangTies&) = delete;
  /// Unless it has been cut, the gang is told that its follower has left.
  ~GangTies();

  /// For a job that names no follower, only signals are passed on.
  Result<> tie(const Place& place, const Job& job);
  void on_launch(std::uint32_t launch) const { input_.tell(launch); }
  /// The gang has ended.
  void cut();

 private:
  static constexpr std::array passed_signals{SIGUSR1, SIGUSR2, SIGQUIT};

  SideProcess presence_;
  SideProcess input_;
  bool handling_ = false;
  std::array<struct sigaction, passed_signals.size()> handlers_before_{};
};

}  // namespace mesh::cli
