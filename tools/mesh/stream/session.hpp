// What the three threads of `mesh stream` share: its stdout, and the decision to stop.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "base/descriptor.hpp"
#include "base/time.hpp"
#include "stream/frames.hpp"

namespace mesh::cli {

class StreamSession {
 public:
  struct Ending {
    /// Nobody is left to take the results, so the job is cancelled, with this for its reason.
    std::string abandoned;
    std::optional<Error> error;
  };

  /// Borrows the descriptor, which does not block while this lives. `bell` is an eventfd.
  StreamSession(int out, Descriptor bell);
  StreamSession(const StreamSession&) = delete;
  StreamSession& operator=(const StreamSession&) = delete;
  ~StreamSession();

  /// Writes a whole frame, whose body is the two pieces. Nothing follows a 'z', or the stop.
  void send(StreamFrame type, std::string_view body, std::string_view more = {});

  /// The first ending stands.
  void stop(Ending ending);
  bool stopped() const { return stopped_; }
  Ending ending();

  /// Waits until the descriptor is ready for these poll events. False once it has stopped.
  bool await(int descriptor, short events);
  /// Waits for that long, or the stop. It stops if the reader has gone, or on an interrupt.
  void rest(Duration time);

  /// These two surround an add, from its request to its answer's frame.
  void begin_add();
  void end_add();
  /// Waits for the add that is under way, if any.
  void outwait_add();

 private:
  void write(std::string_view bytes);
  void lose_reader();

  int out_;
  int out_flags_;
  Descriptor bell_;
  std::mutex writing_;
  std::atomic<bool> said_all_ = false;

  std::mutex mutex_;
  std::condition_variable add_ended_;
  std::uint64_t adds_begun_ = 0;
  std::uint64_t adds_ended_ = 0;
  std::atomic<bool> stopped_ = false;
  Ending ending_;
};

}  // namespace mesh::cli
