// Keeps the files such that, whenever the process dies, exec/closed_packs.hpp finds the payload of
// every finished item.
#include "packs.hpp"

#include <cerrno>
#include <csignal>
#include <system_error>

namespace mesh::worker {

Packs::~Packs() {
  if (!timer_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_one();
  timer_.join();
}

void Packs::begin_batch(BatchSlot& slot, std::uint64_t serial) {
  const std::lock_guard lock(mutex_);
  slot_ = &slot;
  serial_ = serial;
}

void Packs::end_batch() {
  const std::lock_guard lock(mutex_);
  open_.reset();
}

Packs::Open Packs::pack_for(std::uint64_t position) const {
  return {.file = PackWriter{pack_path(spool_prefix_, serial_, position)},
          .first = position,
          .last = position,
          .notes_before = slot_->notes_written,
          .due = Clock::now() + settings_.age};
}

bool Packs::append(ByteView bytes) {
  if (!timer_.joinable() && !start_timer()) return false;
  const std::lock_guard lock(mutex_);
  if (open_ && open_->file.size() + bytes.size() > settings_.bytes && !close_finished()) {
    return false;
  }
  const std::uint64_t position = slot_->cursor;
  if (!open_) {
    open_ = pack_for(position);
    if (timer_idle_) changed_.notify_one();
  }
  if (std::exchange(open_->last, position) != position) open_->last_offset = open_->file.size();
  return open_->file.append(bytes);
}

void Packs::discard() {
  if (!timer_.joinable()) return;
  const std::lock_guard lock(mutex_);
  if (!open_ || open_->last != slot_->cursor) return;
  open_->file.cut(open_->last_offset);
  if (open_->file.size() == 0) open_.reset();
}

bool Packs::keep_small() {
  if (!timer_.joinable()) return true;
  const std::lock_guard lock(mutex_);
  if (!open_) return true;
  const bool small = slot_->notes_written - open_->notes_before < settings_.note_bytes &&
                     slot_->cursor - open_->first < settings_.positions;
  return small || close_finished();
}

/// Under the lock. The running item may end meanwhile, and the next one crash: its bytes leave the
/// old pack only once they are in the new.
bool Packs::close_finished() {
  const std::uint64_t running = slot_->cursor;
  if (running == open_->first) return true;
  std::optional<Open> next;
  if (running == open_->last && open_->last_offset < open_->file.size()) {
    next = pack_for(running);
    if (!open_->file.move_tail(open_->last_offset, next->file)) return false;
  }
  open_ = std::move(next);
  slot_->packed = running;
  return true;
}

bool Packs::start_timer() {
  // Signals are for the program's own threads.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  try {
    timer_ = std::thread([this] { close_when_due(); });
  } catch (const std::system_error& thrown) {
    errno = thrown.code().value();
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return timer_.joinable();
}

void Packs::close_when_due() {
  std::unique_lock lock(mutex_);
  while (!ending_) {
    timer_idle_ = !open_;
    if (!open_) {
      changed_.wait(lock);
    } else if (const Clock::time_point due = open_->due; Clock::now() < due) {
      changed_.wait_until(lock, due);
    } else {
      // For when it stays open: no item in it has finished, or the disk is full.
      open_->due = Clock::now() + settings_.age;
      close_finished();
    }
  }
}

}  // namespace mesh::worker
