// Streams a program's payloads into packs, and closes each in time for its results to be fresh.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "base/time.hpp"
#include "exec/pack_writer.hpp"
#include "exec/worker_memory.hpp"

namespace mesh::worker {

/// A pack is closed at the end of its batch, or at the first of these.
struct PackSettings {
  /// The results in it are this late at most.
  Duration age = 1500ms;
  /// Unless it holds one payload alone. It bounds what is copied when a pack closes under an item.
  std::uint64_t bytes = std::uint64_t{16} << 20U;
  /// These two bound the run in which a pack's items are reported together.
  std::uint64_t note_bytes = std::uint64_t{128} << 10U;
  std::uint64_t positions = std::uint64_t{16} << 10U;
};

/// The program does not return between items, and may hang in one. So a thread, which the first
/// payload starts, closes a pack that has grown old. What the running item has put there by then
/// moves to the next. False comes with errno set.
class Packs {
 public:
  explicit Packs(std::string spool_prefix) : spool_prefix_(std::move(spool_prefix)) {}
  Packs(const Packs&) = delete;
  Packs& operator=(const Packs&) = delete;
  ~Packs();

  void begin_batch(BatchSlot& slot, std::uint64_t serial);
  void end_batch();

  /// Adds to the payload of the item at the cursor.
  bool append(ByteView bytes);
  /// Takes back all of that payload.
  void discard();
  /// Closes the pack if it holds back too much. Call it whenever notes or results have been added.
  bool keep_small();

 private:
  using Clock = std::chrono::steady_clock;

  struct Open {
    PackWriter file;
    std::uint64_t first = 0;
    /// The last item that has bytes in it, and where they start.
    std::uint64_t last = 0;
    std::uint64_t last_offset = 0;
    std::uint64_t notes_before = 0;
    Clock::time_point due;
  };

  Open pack_for(std::uint64_t position) const;
  bool close_finished();
  bool start_timer();
  void close_when_due();

  const PackSettings settings_;
  std::string spool_prefix_;

  std::mutex mutex_;
  std::condition_variable changed_;
  BatchSlot* slot_ = nullptr;
  std::uint64_t serial_ = 0;
  std::optional<Open> open_;
  bool timer_idle_ = false;
  bool ending_ = false;
  std::thread timer_;
};

}  // namespace mesh::worker
