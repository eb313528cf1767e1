// Follows the protocol of exec/worker_memory.hpp from the process's side.
#include "batches.hpp"

#include <thread>

#include "base/time.hpp"
#include "exec/use_watch.hpp"
#include "schema/feeding.hpp"
#include "schema/terminal.hpp"

namespace mesh::worker {
namespace {

using Phase = BatchSlot::Phase;

/// A pause for a trim lasts microseconds, and one for a stop may last the grace period.
constexpr Duration first_pause_wait = 10us;
constexpr Duration longest_pause_wait = 5ms;

}  // namespace

void Batches::listen(bool wait) {
  // A frame that was read earlier may be the very one to wait for.
  std::optional<Envelope> frame = job_.channel.next();
  if (!frame) {
    job_.channel.read(wait);
    frame = job_.channel.next();
  }
  for (; frame; frame = job_.channel.next()) {
    if (frame->payload.is<msg::Peek>()) job_.channel.send(msg::Peeked{}, frame->tag);
    if (frame->payload.is<msg::TerminalRequest>()) {
      job_.channel.send(msg::TerminalReply{.state = msg::TerminalState::absent}, frame->tag);
    }
    if (frame->payload.is<msg::WorkerRetire>()) retiring_ = true;
    if (frame->payload.is<msg::PartHere>() || frame->payload.is<msg::Failure>()) {
      part_answer_ = frame->payload;
    }
  }
}

std::optional<Payload> Batches::await_part() {
  if (!part_answer_) {
    slot_->parked = 1;
    listen(true);
    slot_->parked = 0;
  }
  return std::exchange(part_answer_, std::nullopt);
}

bool Batches::begin() {
  for (listen(false); !retiring_; listen(true)) {
    if (try_begin()) return true;
  }
  return false;
}

bool Batches::try_begin() {
  while (true) {
    std::uint64_t oldest = UINT64_MAX;
    // Twice, since an older batch may have been offered behind the first pass.
    for (int pass = 0; pass < 2; ++pass) {
      for (BatchSlot& slot : job_.memory.slots) {
        const std::uint64_t ticket = slot.ticket;
        if (BatchSlot::phase_of(ticket) != Phase::offered || ticket >= oldest) continue;
        oldest = ticket;
        slot_ = &slot;
      }
      if (oldest == UINT64_MAX) return false;
    }
    serial_ = BatchSlot::serial_of(oldest);
    if (slot_->ticket.compare_exchange_strong(oldest,
                                              BatchSlot::ticket_of(serial_, Phase::begun))) {
      asked_position_ = slot_->first;
      asked_notes_ = 0;
      return true;
    }
  }
}

std::uint64_t Batches::settled_end() {
  for (Duration wait = first_pause_wait;; wait = std::min(2 * wait, longest_pause_wait)) {
    const std::uint64_t end = slot_->end;
    if (end != BatchSlot::paused) return end;
    slot_->parked = 1;
    std::this_thread::sleep_for(wait);
    listen(false);
    // Before `end` is read, so that the actor never takes a started item for a parked one.
    slot_->parked = 0;
  }
}

std::optional<Batches::Span> Batches::next(std::uint64_t most) {
  constexpr std::uint64_t capacity = BatchSlot::value_capacity;
  // Both exchanges are fences: the cursor is out before `end` is read.
  const std::uint64_t position = slot_->cursor.fetch_add(0);
  while (true) {
    const bool wanted = slot_->attention.exchange(0) != 0;
    const std::uint64_t end = settled_end();
    if (position >= end) {
      if (before_end_) before_end_();
      publish_use(job_.memory.use, !job_.spec.programs.empty());
      slot_->ticket = BatchSlot::ticket_of(serial_, Phase::finished);
      job_.channel.send(msg::ProcessProgress{});
      return std::nullopt;
    }
    const bool keeps_values = job_.spec.keep != msg::Keep::count;
    const std::uint64_t room = keeps_values ? slot_->values_taken + capacity - position : capacity;
    if (wanted || room == 0 || (keeps_values && position - asked_position_ >= capacity / 2)) {
      ask_for_harvest(room == 0);
    }
    if (room == 0) continue;
    // Values that nobody reads all go to the same place, which stays in the cache.
    const std::uint64_t index = keeps_values ? (position - slot_->first) % capacity : 0;
    return Span{.position = position,
                .count = std::min({most, end - position, room, capacity - index}),
                .values = &slot_->values[index]};
  }
}

void Batches::ask_for_harvest(bool wait) {
  asked_position_ = slot_->cursor;
  asked_notes_ = slot_->notes_written;
  job_.channel.send(msg::ProcessProgress{.harvest = true, .waiting = wait});
  if (wait) listen(true);
}

void Batches::add_note(const msg::Note& note) {
  const Payload encoded = note;
  const auto size = static_cast<std::uint32_t>(encoded.bytes().size());
  const std::uint64_t start = slot_->notes_written;
  const std::uint64_t end = start + sizeof size + size;
  while (end - slot_->notes_taken > BatchSlot::note_capacity) ask_for_harvest(true);
  slot_->notes.write(start, {reinterpret_cast<const std::uint8_t*>(&size), sizeof size});
  slot_->notes.write(start + sizeof size, encoded.bytes());
  slot_->notes_written = end;
  if (end - asked_notes_ >= BatchSlot::note_capacity / 2) ask_for_harvest(false);
}

}  // namespace mesh::worker
