// The member as a Unix process: its limits, its signals and its end.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.hpp"
#include "base/error.hpp"

namespace mesh {

/// Before any thread starts. Returns the soft limit on descriptors as it was before it was raised.
std::uint64_t set_up_process();

/// Writes one byte and closes the descriptor, unless it is negative.
void signal_ready(int descriptor);

/// Takes over SIGTERM and SIGINT, so it must be made before the member's threads are.
class Ending {
 public:
  Ending();

  /// From any thread: the member has ended, with this failure if any. The first report stands.
  void report(const std::string& failure);

  /// Waits for the report. The first signal calls `stop`; a second one does not wait any longer.
  Result<> wait(const std::function<void()>& stop);

 private:
  Descriptor signals_;
  Descriptor reported_;
  std::mutex mutex_;
  std::optional<std::string> failure_;
};

}  // namespace mesh
