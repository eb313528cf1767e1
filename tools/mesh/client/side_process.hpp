// A copy of this process that does one task beside it, and hears numbers from it through a pipe.
// Unlike a thread it can be ended at any moment, and it can outlast this one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh::cli {

/// The side process's end of the pipe.
class Hearing {
 public:
  explicit Hearing(int pipe) : pipe_(pipe) {}

  /// Waits for the next number, but only until `other`, if given, can be read.
  std::optional<std::uint32_t> next(Duration wait, int other = -1);
  /// Whether the last wait ended for `other`.
  bool other_is_ready() const { return other_is_ready_; }
  /// The first process has ended, or has let go.
  bool ended() const { return ended_; }

 private:
  int pipe_;
  bool other_is_ready_ = false;
  bool ended_ = false;
};

class SideProcess {
 public:
  /// The task starts with every signal blocked, and of this process's descriptors has only stdin
  /// and stderr. This process must have one thread.
  static Result<SideProcess> start(const std::function<void(Hearing&)>& task);

  SideProcess() = default;
  SideProcess(SideProcess&& other) noexcept;
  SideProcess& operator=(SideProcess&& other) noexcept;
  SideProcess(const SideProcess&) = delete;
  SideProcess& operator=(const SideProcess&) = delete;
  /// Kills it.
  ~SideProcess();

  /// It never waits, so a signal handler may call it. A full pipe drops the number.
  void tell(std::uint32_t number) const;
  /// Leaves it to end by itself.
  void let_go();

 private:
  pid_t process_ = 0;
  Descriptor pipe_;
};

}  // namespace mesh::cli
