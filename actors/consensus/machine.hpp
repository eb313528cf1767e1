// One concern's part of the replicated state, as the replica drives it.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "schema/store.hpp"

namespace mesh {

/// What applying one command may use, and where its changes go. A machine's state and its rows
/// must follow from the command, `index`, `term`, `wall_ms` and `voters` alone; `context` is only
/// for telling local actors. The rows reach the store's mailbox before anything that is sent
/// through it.
struct Applying {
  Context& context;
  std::uint64_t index = 0;
  Term term = Term::none;
  /// The leader's wall clock when it took the command.
  std::uint64_t wall_ms = 0;
  std::vector<msg::RowChange>& changes;
  /// The voters as of this place in the log.
  std::span<const MemberId> voters;

  void put(const msg::Key& key, const Payload& value) {
    changes.push_back({.key = key, .value = value.copy()});
  }
  void erase(const msg::Key& first, const msg::Key& last) {
    changes.push_back({.erase = true, .key = first, .last = last});
  }
};

class Machine {
 public:
  Machine() = default;
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;
  virtual ~Machine() = default;

  /// As Actor::show_state.
  virtual bool show_state(Archive& /*archive*/) { return false; }

  /// The spaces whose rows it is rebuilt from, in the order in which it wants them.
  virtual std::vector<msg::Space> restores_from() const = 0;

  /// At start and after a snapshot: `clear`, then `restore` for each row in key order, then
  /// `restored`. `restore` returns false for a row that is damaged.
  virtual void clear() = 0;
  virtual bool restore(const msg::Row& row) = 0;
  virtual void restored(Context& context) = 0;

  // For a machine that leaves some of its rows on disk. They too reach it through `restore`.

  /// Its spaces that are read only in parts.
  virtual std::vector<msg::Space> recalls_from() const { return {}; }
  /// The parts to read before `restored`, once all whole spaces have been read.
  virtual std::vector<msg::KeySpan> also_restores() const { return {}; }
  /// Whether it has all that this command or message needs. If not, it is asked again later.
  virtual bool prepare(const Payload& /*message*/) { return true; }
  /// Returns the rows that it has lacked. It may first let go of what no `prepare` since the last
  /// call has needed, unless an entry after `written` has changed that.
  virtual std::vector<msg::KeySpan> begin_recall(std::uint64_t /*written*/) { return {}; }
  /// Fails if the rows were not all there.
  virtual Result<> end_recall() { return {}; }
  /// Of those spaces, the ones to read whole in the background after `restored`. A row may then be
  /// older than what the machine has recalled and changed.
  virtual std::vector<msg::Space> fills_from() const { return {}; }
  /// They have been read. Fails if their rows disagree.
  virtual Result<> filled() { return {}; }

  /// The command's answer, or nothing if the command is another machine's.
  virtual std::optional<Payload> apply(const Payload& command, Applying& applying) = 0;

  /// Handles the question inside a msg::Read, answering `asker` now or later, and also any message
  /// that the replica does not know, such as the machine's own timers. `leading` is true while the
  /// replica is the ready leader. Returns false if the message is not this machine's.
  virtual bool handle(const Payload& message, const Asker& asker, bool leading,
                      Context& context) = 0;
};

}  // namespace mesh
