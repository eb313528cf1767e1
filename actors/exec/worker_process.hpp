// Owns one mesh-worker process, the memory shared with it, and whatever its death leaves behind.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "base/descriptor.hpp"
#include "exec/hatch.hpp"
#include "exec/worker_memory.hpp"
#include "exec/worker_meter.hpp"
#include "exec/worker_settings.hpp"
#include "schema/exec.hpp"

namespace mesh {

/// The argument that has mesh-worker run a service.
constexpr const char* service_mode = "--service";

/// Makes this process a child subreaper. From then on any new child of it that is in another
/// session, and is not a worker, is taken for what a dead worker left and is killed.
class WorkerProcess {
 public:
  using Launch = std::variant<std::unique_ptr<WorkerProcess>, msg::WorkerRefused>;

  struct Service {
    /// The descriptor of a program's ViewFile, or -1.
    int view = -1;
    std::uint64_t instance = 0;
  };

  /// For a job, unless `service` is given. On a root member the process becomes `spec.user`.
  static Launch launch(const WorkerSettings& settings, const msg::JobSpec& spec,
                       std::optional<Service> service = std::nullopt);

  WorkerProcess() = default;
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  /// The process ends, with all that it started, when this socket closes.
  Descriptor take_socket() { return std::move(socket_); }
  WorkerMemory& memory() const { return *memory_; }
  WorkerMeter& meter() { return meter_; }

  /// Lets the process of another user read a blob, which it must then borrow. Others need nothing.
  void lend(const std::string& path) const;
  void lend(const HandedFile& file) const;

  /// Has the job's signal sent to a program and to all that it started.
  void signal_program() const;

  /// Whether a signal has stopped it.
  bool stopped() const;

  /// Kills the process and what it left, and says whether all have gone. Never waits.
  bool bury();
  /// For destructors. Gives up on a process that is stuck in the kernel.
  void bury_and_wait();
  /// Its wait status, once it is buried.
  int status() const { return status_; }

  /// The end of what a program has printed.
  std::string last_words() const;

 private:
  /// Returns an errno, or 0.
  int spawn(const WorkerSettings& settings, const msg::JobSpec& spec,
            std::optional<Service> service);

  /// Zero once reaped.
  pid_t id_ = 0;
  int status_ = 0;
  bool buried_ = true;
  Descriptor socket_;
  Descriptor hatch_;
  WorkerMemory* memory_ = nullptr;
  WorkerMeter meter_;
};

}  // namespace mesh
