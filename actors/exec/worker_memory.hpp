// The memory that a worker actor shares with its process: batches go in, and results come out.
//
// An item costs the process no atomic exchange and no fence. Before each one it stores `cursor`
// and loads `attention`; if that is set it clears it and reads `end`. To change `end`, the actor
// sets it to `paused` and sets `attention`, has the kernel put a fence into the process
// (membarrier), and then reads `cursor`: no later item has started, and none can until `end` is
// set again. A process that cannot have such fences makes its own, at every item.
//
// User code can write here, so the actor checks all that it reads and keeps its own records.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>

#include "base/bytes.hpp"
#include "exec/shared_use.hpp"
#include "schema/work.hpp"

namespace mesh {

/// Of one stream of a command; more goes to a spool file.
constexpr std::size_t max_inline_output_bytes = std::size_t{16} << 10U;
constexpr std::size_t max_why_bytes = 1024;
constexpr std::size_t max_peek_bytes = std::size_t{256} << 10U;

/// Bytes at offsets that only grow, and wrap around.
template <std::size_t Size>
struct ByteRing {
  std::array<std::uint8_t, Size> bytes;

  void write(std::uint64_t offset, ByteView from) {
    const std::size_t before_end = std::min(from.size(), Size - offset % Size);
    std::memcpy(&bytes[offset % Size], from.data(), before_end);
    std::memcpy(bytes.data(), from.data() + before_end, from.size() - before_end);
  }

  /// `size` is at most Size.
  Bytes read(std::uint64_t offset, std::size_t size) const {
    const std::size_t before_end = std::min(size, Size - offset % Size);
    Bytes to = to_bytes(ByteView{bytes}.subspan(offset % Size, before_end));
    to.insert(to.end(), bytes.data(), bytes.data() + (size - before_end));
    return to;
  }
};

struct BatchSlot {
  /// Half of either ring is a millisecond or so of the fastest items, for the actor to come by.
  static constexpr std::size_t value_capacity = std::size_t{128} << 10U;
  static constexpr std::size_t note_capacity = std::size_t{256} << 10U;
  static constexpr std::uint64_t paused = UINT64_MAX;
  static constexpr std::size_t cache_line = 64;
  /// The most that Linux can be built for.
  static constexpr std::size_t max_cpus = 8192;
  using CpuMask = std::array<std::uint64_t, max_cpus / 64>;

  /// The actor offers a batch, and may withdraw it until the process begins it.
  enum class Phase : std::uint64_t { free, offered, begun, finished };
  static constexpr std::uint64_t ticket_of(std::uint64_t serial, Phase phase) {
    return serial * 4 + static_cast<std::uint64_t>(phase);
  }
  static constexpr std::uint64_t serial_of(std::uint64_t ticket) { return ticket / 4; }
  static constexpr Phase phase_of(std::uint64_t ticket) { return static_cast<Phase>(ticket % 4); }

  /// The batch with the lower serial runs first.
  std::atomic<std::uint64_t> ticket;

  // The actor writes these.
  std::uint64_t first;
  std::uint32_t attempt;
  bool pinned;
  CpuMask cpus;
  /// How the running item is to be stopped. They are written before `end`.
  std::atomic<std::int32_t> stop_signal;
  std::atomic<std::uint64_t> stop_grace_ms;
  /// 0 after an abort.
  std::atomic<std::uint64_t> end;
  std::atomic<std::uint32_t> attention;
  /// The position, and the offset in `notes`, below which the rings may be written over.
  std::atomic<std::uint64_t> values_taken;
  std::atomic<std::uint64_t> notes_taken;

  /// The item that is running or is about to. The results before it are in the rings.
  alignas(cache_line) std::atomic<std::uint64_t> cursor;
  /// Set while the process waits between items for a pause to end.
  std::atomic<std::uint32_t> parked;
  std::atomic<std::uint64_t> notes_written;
  /// The payloads of the items before this one are in packs that are closed. So are all others once
  /// the batch has finished, or the process is dead.
  std::atomic<std::uint64_t> packed;

  /// By position from `first`. Not read in mode count.
  alignas(cache_line) std::array<std::int64_t, value_capacity> values;
  /// Each a 32-bit size and an encoded Note. Those of one item add up.
  ByteRing<note_capacity> notes;
};

struct WorkerMemory {
  static constexpr std::size_t last_words_capacity = 2048;

  /// How the process that ran a program ended: its wait status plus one, or 0 if nobody saw.
  std::atomic<std::uint32_t> program_status;
  /// What the keeper passes on when it gets SIGUSR1.
  std::atomic<std::int32_t> program_signal;
  /// How much the program has printed, and the end of that.
  std::atomic<std::uint64_t> printed;
  ByteRing<last_words_capacity> last_words;

  /// A service's permit, on CLOCK_BOOTTIME. Here a renewal is seen at the end of a long call,
  /// whatever waits in the socket.
  std::atomic<std::int64_t> permit_ns;
  /// The call that a service's program is in, or 0.
  std::atomic<std::uint64_t> running_call;

  SharedUse use;

  std::array<BatchSlot, 2> slots;
};

/// Where the output of an item goes once it is too large to travel inline.
inline std::string spool_path(const std::string& prefix, std::uint64_t serial,
                              std::uint64_t position, msg::Stream stream) {
  return prefix + "-" + std::to_string(serial) + "-" + std::to_string(position) + "." +
         wire::EnumNameStream(stream);
}

/// The pack whose first payload is that of the item at this position.
inline std::string pack_path(const std::string& prefix, std::uint64_t serial,
                             std::uint64_t position) {
  return prefix + "-" + std::to_string(serial) + "-" + std::to_string(position) + ".pack";
}

}  // namespace mesh
