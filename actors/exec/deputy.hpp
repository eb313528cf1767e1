// A process that reads and writes, with a user's rights, the files that the user's job names.
//
// A thread of the member would not do, whatever its fsuid: a path can lead through /proc/self to
// all that the member has open.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/frame.hpp"
#include "exec/worker_process.hpp"
#include "schema/parcels.hpp"

namespace mesh {

/// For actors that may block. Failures are Fault::unavailable, and final.
class Deputy {
 public:
  static Result<Deputy> start(const WorkerSettings& settings, const std::string& user,
                              msg::DeputyStart start);

  WorkerProcess& process() const { return *process_; }
  /// Never waits.
  void ask(const Envelope& request);
  /// The next answer, if it comes in that time. The user may have had a hand in it.
  Result<std::optional<Payload>> hear(Duration patience);

 private:
  /// False once the process has gone.
  bool exchange(Duration patience);

  std::string user_;
  std::unique_ptr<WorkerProcess> process_;
  Descriptor socket_;
  FrameReader frames_;
  Bytes outbox_;
};

}  // namespace mesh
