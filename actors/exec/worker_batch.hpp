// A worker actor's side of one batch in shared memory: it offers, trims, pauses and harvests.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/ranges.hpp"
#include "exec/worker_memory.hpp"
#include "schema/exec.hpp"

namespace mesh {

class WorkerBatch {
 public:
  struct Rules {
    msg::Keep keep = msg::Keep::collect;
    /// A program's items pass with no fence of their own, and their spool files are packs.
    bool program = false;
    std::string spool_prefix;
  };

  WorkerBatch(const msg::WorkerAssign& assign, Rules rules);

  std::uint64_t id() const { return id_; }
  /// Under which it was last offered.
  std::uint64_t serial() const { return serial_; }
  bool has_all_results() const { return next_ == end_; }
  bool aborted() const { return aborted_; }
  bool paused() const { return paused_; }
  /// Null while no process has it.
  const BatchSlot* slot() const { return slot_; }
  /// Whether the process has written what it never would by itself.
  bool corrupt() const { return corrupt_; }

  /// Offers what is left of it.
  void offer(BatchSlot& slot, std::uint64_t serial);
  /// Before the last harvest from a dead process, which has left its pack open.
  void outlive_process() { process_dead_ = true; }
  /// Once its process is dead and it has been harvested. Removes what an unfinished item spooled.
  void detach();

  /// Whether nothing more will run. Ask before the last harvest.
  bool over() const;
  /// The item that the process is in, if any. Exact only while paused, or once the process is dead.
  std::optional<std::uint64_t> running() const;
  /// What the running item has returned, as of the last harvest.
  Bytes output_so_far() const;
  /// Whether results wait for their pack to close, as of the last harvest.
  bool awaits_pack() const { return awaits_pack_; }
  std::uint32_t attempt() const { return attempt_; }

  Range trim(std::uint64_t count);
  /// No further item starts until `resume`.
  void pause();
  void resume();
  /// A command is stopped by its process. A running program's batch is left paused.
  void abort(int signal = 0, std::uint64_t grace_ms = 0);
  /// Has the process report when the running item ends.
  void ask_for_news();
  /// Keeps no result from this item on, whatever the process does before it dies.
  void disown_from(std::uint64_t position) { disowned_ = position; }

  /// Takes the results that are new, reduced to what the job keeps. The items of a pack come in one
  /// run, once it is closed.
  std::vector<msg::Run> harvest();
  /// Once detached: a result for the item that was running.
  msg::Run fail_next(msg::Note note, std::int64_t value = 0);

 private:
  bool in_phase(BatchSlot::Phase phase) const;
  std::uint64_t cursor() const;
  void withdraw();
  void take_notes();
  bool add_note(msg::Note note);
  std::uint64_t first_unpacked(std::uint64_t packed);
  /// Up to `end`, or with `whole` to exactly there.
  msg::Run take_run(std::uint64_t end, bool whole);
  void copy_values(std::uint64_t end, msg::Run& run) const;
  std::uint64_t pick_values(std::uint64_t end, bool whole, msg::Run& run) const;
  std::int64_t& value_at(std::uint64_t position) const;

  std::uint64_t id_;
  std::uint32_t attempt_;
  std::vector<std::uint32_t> cpus_;
  Rules rules_;
  /// The first item whose result has not been taken, and the end after trims.
  std::uint64_t next_;
  std::uint64_t end_;
  std::uint64_t disowned_ = UINT64_MAX;
  bool aborted_ = false;
  bool paused_ = false;
  bool corrupt_ = false;
  bool process_dead_ = false;
  bool awaits_pack_ = false;

  BatchSlot* slot_ = nullptr;
  std::uint64_t serial_ = 0;
  std::uint64_t offered_first_ = 0;
  std::uint64_t notes_taken_ = 0;
  /// Taken from the ring, and not yet in a run. One for each item, ascending.
  std::deque<msg::Note> notes_;
};

}  // namespace mesh
