// The copy of a service that this process holds, and its ties to the runner.
#pragma once

#include <string>
#include <vector>

#include "base/time.hpp"
#include "channel.hpp"
#include "exec/service_files.hpp"
#include "exec/worker_memory.hpp"
#include "schema/runner_process.hpp"

namespace mesh::worker {

struct Copy {
  Channel channel;
  WorkerMemory& memory;
  msg::ServiceSetup setup;
  msg::RunnerStart start;
  /// Of RunnerStart.
  std::uint64_t start_tag = 0;
  /// Absolute, since user code has a folder of its own; so are the paths in `start`.
  ServiceFiles files{""};
  std::string spool;
  std::string program_hash;

  const msg::ServiceSpec& spec() const { return start.spec.front(); }
  const msg::JobSpec& work() const { return spec().work.front(); }
  Instant permit() const { return Instant{Duration{memory.permit_ns.load()}}; }

  /// The deployer's variables, and then MESH_SERVICE, MESH_MEMBER and its cards.
  std::vector<std::string> environment() const;

  /// Tells the runner, and leaves.
  [[noreturn]] void fail(msg::Trouble trouble, std::string why);
  /// For a view that could not be taken up: Fault::bad_input means that it is missing or damaged.
  [[noreturn]] void fail_to_restore(const Error& error);
};

/// Reads the runner's first frames. Leaves if they are not sound.
Copy await_copy(Descriptor socket, WorkerMemory& memory);

}  // namespace mesh::worker
