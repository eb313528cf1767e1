// The sharers that a pass has yet to serve, each with its next job, in the order of their standing.
#pragma once

#include <optional>
#include <vector>

#include "jobs/lineup.hpp"

namespace mesh {

struct SharerTurn {
  Shares::Id sharer = 0;
  Place place;
};

/// While a sharer is in here, what it holds must not change.
class Turns {
 public:
  explicit Turns(const Shares& shares) : shares_(shares), by_queue_(shares.queues().size()) {}

  void add(const SharerTurn& turn);
  /// Null if there is none.
  const SharerTurn* first() const;
  SharerTurn take_first();
  /// Who stood last when this was first asked, if anybody did.
  std::optional<Shares::Id> last();
  /// Whether one of them is in a queue that preempts.
  bool any_preempts() const;

 private:
  struct Entry {
    double own_use = 0;
    SharerTurn turn;

    /// A heap has the greatest at its front.
    bool operator<(const Entry& other) const {
      return own_use != other.own_use ? own_use > other.own_use : turn.place > other.turn.place;
    }
  };

  bool goes_first(const SharerTurn& one, const SharerTurn& other) const;

  const Shares& shares_;
  /// A heap for each queue, since one grant changes the standing of all in its queue alike.
  std::vector<std::vector<Entry>> by_queue_;
  std::optional<Shares::Id> last_;
};

}  // namespace mesh
