// The process's side of the shared memory: it takes batches in order, and leaves their results.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "assignment.hpp"

namespace mesh::worker {

class Batches {
 public:
  /// Consecutive items that may run, from the cursor on, and where their values go.
  struct Span {
    std::uint64_t position = 0;
    std::uint64_t count = 0;
    std::int64_t* values = nullptr;
  };

  /// `before_end` is called for each batch, before the actor can see that it has finished.
  explicit Batches(Assignment& job, std::function<void()> before_end = {})
      : job_(job), before_end_(std::move(before_end)) {}

  /// Waits for a batch and begins it. False when told to retire.
  bool begin();
  /// Up to `most` items, once there is room for their values. Nothing when the batch has ended.
  /// After the first, an item may start only if `attention` is clear.
  std::optional<Span> next(std::uint64_t most);

  /// Between items: waits for any frame, during which the item at the cursor does not count as
  /// started. Returns the answer to WantPart, if that has come.
  std::optional<Payload> await_part();

  BatchSlot& slot() const { return *slot_; }
  std::uint64_t serial() const { return serial_; }
  bool aborted() const { return slot_->end == 0; }

  /// For the item at the cursor. Waits for room.
  void add_note(const msg::Note& note);

 private:
  bool try_begin();
  std::uint64_t settled_end();
  void ask_for_harvest(bool wait);
  /// Deals with the actor's frames while no command runs.
  void listen(bool wait);

  Assignment& job_;
  std::function<void()> before_end_;
  BatchSlot* slot_ = nullptr;
  std::uint64_t serial_ = 0;
  bool retiring_ = false;
  std::optional<Payload> part_answer_;
  /// How far the rings were filled when a harvest was last asked for.
  std::uint64_t asked_position_ = 0;
  std::uint64_t asked_notes_ = 0;
};

}  // namespace mesh::worker
