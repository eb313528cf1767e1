// What a member tells its workers.
#pragma once

#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/descriptor.hpp"
#include "base/time.hpp"
#include "exec/member_users.hpp"

namespace mesh {

class MemoryGroups;

struct WorkerSettings {
  /// The path of mesh-worker.
  std::string executable;
  /// That file as it was when the member started, which is run once the path names another.
  std::shared_ptr<const Descriptor> original_executable;
  /// An existing folder for large outputs.
  std::string spool;
  /// Where the folders and the output of services go.
  std::string services;
  /// The soft `ulimit -n` that the member started with, which user code gets back; 0 for its own.
  std::uint64_t descriptor_limit = 0;
  /// Where what programs print goes.
  int log_descriptor = STDERR_FILENO;
  MemberUsers users;
  /// Null unless the member has a cgroup of its own.
  std::shared_ptr<MemoryGroups> memory_groups;

  /// Descriptors that workers leave free, for the member's links, clients and files.
  std::size_t spare_descriptors = 24;
  /// Of one stream of one item, so that an item which prints without end cannot fill the disk.
  std::uint64_t output_limit_bytes = std::uint64_t{256} << 20U;
  /// Of what a program prints in one worker, so that it cannot flood the member's log.
  std::uint64_t print_limit_bytes = std::uint64_t{64} << 10U;
  /// Of what one process of another user writes to the log by any way, with the lines' headings.
  std::uint64_t relay_limit_bytes = std::uint64_t{1} << 20U;
  /// A service's stream keeps the segment that is being written, and the one before it.
  std::uint64_t output_segment_bytes = std::uint64_t{8} << 20U;
  /// Peeks that wait for the process; more are told that the item is not running.
  std::size_t max_peeks = 64;
  /// Processes in a row that may die with no item to blame, before the worker gives up.
  int max_blameless_deaths = 3;

  /// Between harvests while items are ending: results are this late at most.
  Duration harvest_period = 50ms;
  /// In its place for an open job, whose client may be waiting for each result.
  Duration open_harvest_period = 10ms;
  /// Between looks at a long item. Its end wakes the actor, so this is only a backstop.
  Duration quiet_period = 1s;
  /// How long an aborted program may take to end its item unasked, which saves its process.
  Duration abort_courtesy = 10ms;
  /// Beyond the grace period, how long a process may take to obey before it is killed.
  Duration obedience = 2s;
  /// The first wait for killed processes to go. It doubles, up to `harvest_period`.
  Duration burial_period = 200us;
};

}  // namespace mesh
