// Turns what a process left in shared memory into runs of results, believing none of it unchecked.
#include "exec/worker_batch.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/payload.hpp"
#include "exec/closed_packs.hpp"

namespace mesh {
namespace {

using Phase = BatchSlot::Phase;

/// With as much again for notes, a run stays near 256 KiB.
constexpr std::size_t run_part_bytes = std::size_t{128} << 10U;
constexpr std::size_t run_values = run_part_bytes / sizeof(std::int64_t);
/// A process closes its pack long before the notes that wait for it weigh this much.
constexpr std::size_t max_waiting_note_bytes = std::size_t{4} << 20U;

std::size_t weight(const msg::Note& note) {
  constexpr std::size_t table_bytes = 64;
  std::size_t bytes = table_bytes + note.why.size();
  for (const msg::Output& output : note.outputs) {
    bytes += table_bytes + output.bytes.size() + output.path.size();
  }
  return bytes;
}

/// Adds a part of a program's output. False if there is more than a process would send.
bool append_output(msg::Note& note, const msg::Output& part) {
  if (note.outputs.empty() || note.outputs.front().stream != msg::Stream::out) {
    note.outputs.emplace(note.outputs.begin());
  }
  msg::Output& whole = note.outputs.front();
  whole.bytes.insert(whole.bytes.end(), part.bytes.begin(), part.bytes.end());
  whole.size = whole.bytes.size();
  return whole.size <= max_inline_output_bytes;
}

/// Counts a part of a program's payload. False if the sum makes no sense.
bool append_payload(msg::Note& note, std::uint64_t size) {
  if (note.failed) return false;
  if (payload_of(note) == nullptr) note.outputs.push_back({.stream = msg::Stream::payload});
  std::uint64_t& whole = payload_of(note)->size;
  whole += size;
  return size > 0 && whole >= size;
}

bool returns_files(const msg::Note& note) {
  return !note.outputs.empty() && note.outputs.back().stream == msg::Stream::files;
}

}  // namespace

WorkerBatch::WorkerBatch(const msg::WorkerAssign& assign, Rules rules)
    : id_(assign.batch),
      attempt_(assign.attempt),
      cpus_(assign.cpus),
      rules_(std::move(rules)),
      next_(assign.range.first()),
      end_(next_ + length(assign.range)) {}

void WorkerBatch::offer(BatchSlot& slot, std::uint64_t serial) {
  slot_ = &slot;
  serial_ = serial;
  offered_first_ = next_;
  notes_taken_ = 0;
  slot.first = next_;
  slot.attempt = attempt_;
  slot.pinned = !cpus_.empty();
  if (slot.pinned) slot.cpus = {};
  for (const std::uint32_t cpu : cpus_) slot.cpus.at(cpu / 64) |= std::uint64_t{1} << cpu % 64;
  slot.end = end_;
  slot.attention = 0;
  slot.values_taken = next_;
  slot.notes_taken = 0;
  slot.cursor = next_;
  slot.parked = 0;
  slot.notes_written = 0;
  slot.packed = next_;
  slot.ticket = BatchSlot::ticket_of(serial, Phase::offered);
}

void WorkerBatch::detach() {
  if (slot_ != nullptr && !rules_.program) {
    for (const msg::Stream stream : {msg::Stream::out, msg::Stream::err, msg::Stream::files}) {
      ::unlink(spool_path(rules_.spool_prefix, serial_, next_, stream).c_str());
    }
  }
  if (slot_ != nullptr && rules_.program) remove_packs(rules_.spool_prefix, serial_, next_);
  slot_ = nullptr;
  paused_ = process_dead_ = awaits_pack_ = false;
  disowned_ = UINT64_MAX;
  notes_.clear();
}

bool WorkerBatch::in_phase(Phase phase) const {
  return slot_ != nullptr && slot_->ticket == BatchSlot::ticket_of(serial_, phase);
}

std::uint64_t WorkerBatch::cursor() const {
  return std::clamp(slot_->cursor.load(), next_, end_);
}

bool WorkerBatch::over() const {
  return slot_ == nullptr ? aborted_ || next_ == end_ : in_phase(Phase::finished);
}

std::optional<std::uint64_t> WorkerBatch::running() const {
  if (!in_phase(Phase::begun)) return std::nullopt;
  const std::uint64_t position = cursor();
  if (position == end_ || slot_->parked != 0) return std::nullopt;
  return position;
}

Bytes WorkerBatch::output_so_far() const {
  if (notes_.empty() || notes_.back().outputs.empty()) return {};
  return notes_.back().position == running() ? notes_.back().outputs.front().bytes : Bytes{};
}

void WorkerBatch::pause() {
  paused_ = true;
  if (slot_ == nullptr) return;
  slot_->end = BatchSlot::paused;
  slot_->attention = 1;
  if (rules_.program && in_phase(Phase::begun)) {
    ::syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL_EXPEDITED, 0, 0);
  }
}

void WorkerBatch::resume() {
  paused_ = false;
  if (slot_ != nullptr) slot_->end = aborted_ ? 0 : end_;
}

void WorkerBatch::withdraw() {
  std::uint64_t offered = BatchSlot::ticket_of(serial_, Phase::offered);
  if (slot_ != nullptr && slot_->ticket.compare_exchange_strong(offered, 0)) slot_ = nullptr;
}

Range WorkerBatch::trim(std::uint64_t count) {
  if (aborted_) return {};
  const bool was_paused = paused_;
  pause();
  const bool untouched = slot_ == nullptr || in_phase(Phase::offered);
  const std::uint64_t unstarted = untouched ? next_ : std::min(cursor() + 1, end_);
  const Range given{end_ - std::min(count, end_ - unstarted), end_};
  end_ = given.first();
  if (!was_paused) resume();
  if (untouched && next_ == end_) withdraw();
  return given;
}

void WorkerBatch::abort(int signal, std::uint64_t grace_ms) {
  aborted_ = true;
  withdraw();
  if (slot_ != nullptr) {
    slot_->stop_signal = signal;
    slot_->stop_grace_ms = grace_ms;
  }
  if (paused_) return;
  pause();
  if (!rules_.program || !running()) resume();
}

void WorkerBatch::ask_for_news() {
  if (slot_ != nullptr) slot_->attention = 1;
}

std::vector<msg::Run> WorkerBatch::harvest() {
  if (slot_ == nullptr || corrupt_) return {};
  // An item's notes are written before the cursor passes it, and that is before its pack closes. So
  // these are read in the opposite order.
  const bool all_packed = process_dead_ || in_phase(Phase::finished);
  const std::uint64_t packed = all_packed ? UINT64_MAX : slot_->packed.load();
  const std::uint64_t finished = slot_->cursor;
  const bool has_values = rules_.keep != msg::Keep::count;
  corrupt_ = finished < next_ || finished > end_ ||
             (has_values && finished - next_ > BatchSlot::value_capacity && next_ < disowned_) ||
             BatchSlot::serial_of(slot_->ticket) != serial_;
  take_notes();
  const std::uint64_t unpacked = first_unpacked(packed);
  if (corrupt_) return {};
  awaits_pack_ = unpacked < finished;
  std::vector<msg::Run> runs;
  const std::uint64_t end = std::min({finished, disowned_, unpacked});
  for (const Range& pack : place_payloads(notes_, end, rules_.spool_prefix, serial_)) {
    while (next_ < pack.first()) runs.push_back(take_run(pack.first(), false));
    runs.push_back(take_run(pack.end(), true));
  }
  while (next_ < end) runs.push_back(take_run(end, false));
  slot_->values_taken = next_;
  slot_->notes_taken = notes_taken_;
  return runs;
}

/// The first item whose payload is in a pack that is still open.
std::uint64_t WorkerBatch::first_unpacked(std::uint64_t packed) {
  std::uint64_t first = UINT64_MAX;
  std::size_t waiting_bytes = 0;
  for (msg::Note& note : notes_) {
    if (note.position >= packed && payload_of(note) != nullptr) {
      first = std::min(first, note.position);
    }
    if (note.position >= first) waiting_bytes += weight(note);
  }
  corrupt_ = corrupt_ || waiting_bytes > max_waiting_note_bytes;
  return first;
}

void WorkerBatch::take_notes() {
  const std::uint64_t written = slot_->notes_written;
  const std::uint64_t latest = cursor();
  corrupt_ = corrupt_ || written - notes_taken_ > BatchSlot::note_capacity;
  while (!corrupt_ && notes_taken_ != written) {
    std::uint32_t size = 0;
    std::memcpy(&size, slot_->notes.read(notes_taken_, sizeof size).data(), sizeof size);
    std::optional<msg::Note> note;
    if (sizeof size + size <= written - notes_taken_) {
      note = decode<msg::Note>(slot_->notes.read(notes_taken_ + sizeof size, size));
    }
    notes_taken_ += sizeof size + size;
    corrupt_ = !note || note->position > latest || !add_note(std::move(*note));
  }
}

bool WorkerBatch::add_note(msg::Note note) {
  if (note.position >= disowned_) return true;
  if (note.position < (notes_.empty() ? next_ : notes_.back().position)) return false;
  const bool first_of_item = notes_.empty() || notes_.back().position != note.position;
  if (!rules_.program) {
    for (msg::Output& output : note.outputs) {
      output.hash.clear();
      output.holders.clear();
      output.offset = 0;
      if (output.path.empty()) continue;
      output.path = spool_path(rules_.spool_prefix, serial_, note.position, output.stream);
    }
    notes_.push_back(std::move(note));
    return first_of_item;
  }
  if (first_of_item) notes_.push_back({.position = note.position});
  msg::Note& whole = notes_.back();
  if (note.failed) fail_note(whole, note.why.substr(0, max_why_bytes));
  if (note.outputs.empty()) return true;
  const msg::Output& part = note.outputs.front();
  return part.stream == msg::Stream::payload ? append_payload(whole, part.size)
                                             : append_output(whole, part);
}

std::int64_t& WorkerBatch::value_at(std::uint64_t position) const {
  return slot_->values[(position - offered_first_) % BatchSlot::value_capacity];
}

msg::Run WorkerBatch::take_run(std::uint64_t end, bool whole) {
  if (!whole && rules_.keep == msg::Keep::collect) end = std::min(end, next_ + run_values);
  std::size_t note_bytes = 0;
  for (const msg::Note& note : notes_) {
    if (note.position >= end) break;
    // A program's item that failed may never have stored a value.
    if (note.failed && rules_.program) value_at(note.position) = 0;
    note_bytes += weight(note);
    if (!whole && note_bytes >= run_part_bytes) end = note.position + 1;
  }
  msg::Run run{.attempt = attempt_, .sparse = rules_.keep != msg::Keep::collect};
  if (rules_.keep == msg::Keep::collect) copy_values(end, run);
  if (rules_.keep == msg::Keep::nonzero) end = pick_values(end, whole, run);
  for (; !notes_.empty() && notes_.front().position < end; notes_.pop_front()) {
    msg::Note& note = notes_.front();
    if (note.failed || !run.sparse || payload_of(note) != nullptr || returns_files(note) ||
        std::binary_search(run.positions.begin(), run.positions.end(), note.position)) {
      run.notes.push_back(std::move(note));
    } else {
      run.other_cpu_us += note.cpu_us;
      run.other_peak_rss_bytes = std::max(run.other_peak_rss_bytes, note.peak_rss_bytes);
    }
  }
  run.range = {std::exchange(next_, end), end};
  return run;
}

void WorkerBatch::copy_values(std::uint64_t end, msg::Run& run) const {
  const std::int64_t* ring = slot_->values.data();
  const std::int64_t* first = &value_at(next_);
  const auto until_wrap = static_cast<std::size_t>(ring + BatchSlot::value_capacity - first);
  const std::size_t straight = std::min<std::size_t>(end - next_, until_wrap);
  run.values.assign(first, first + straight);
  run.values.insert(run.values.end(), ring, ring + (end - next_ - straight));
}

std::uint64_t WorkerBatch::pick_values(std::uint64_t end, bool whole, msg::Run& run) const {
  const std::int64_t* ring = slot_->values.data();
  const std::uint64_t origin = offered_first_;
  for (std::uint64_t position = next_; position < end; ++position) {
    const std::int64_t value = ring[(position - origin) % BatchSlot::value_capacity];
    if (value == 0) continue;
    run.positions.push_back(position);
    run.values.push_back(value);
    if (!whole && run.values.size() == run_values / 2) return position + 1;
  }
  return end;
}

msg::Run WorkerBatch::fail_next(msg::Note note, std::int64_t value) {
  msg::Run run{.range = only(next_), .attempt = attempt_};
  run.sparse = rules_.keep != msg::Keep::collect;
  if (run.sparse && value != 0) run.positions = {next_};
  if (!run.sparse || value != 0) run.values = {value};
  note.position = next_++;
  note.failed = true;
  run.notes.push_back(std::move(note));
  return run;
}

}  // namespace mesh
