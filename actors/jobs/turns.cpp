// Compares queues afresh each time, and the sharers within one by the use that they came with.
#include "jobs/turns.hpp"

#include <algorithm>

namespace mesh {

void Turns::add(const SharerTurn& turn) {
  std::vector<Entry>& heap = by_queue_[shares_.sharers()[turn.sharer].queue];
  if (heap.empty()) heap.reserve(shares_.sharers().size());
  heap.push_back({shares_.standing(turn.sharer).own_use, turn});
  std::push_heap(heap.begin(), heap.end());
}

bool Turns::goes_first(const SharerTurn& one, const SharerTurn& other) const {
  const auto order = shares_.standing(one.sharer) <=> shares_.standing(other.sharer);
  return order == 0 ? one.place < other.place : order < 0;
}

const SharerTurn* Turns::first() const {
  const SharerTurn* best = nullptr;
  for (const std::vector<Entry>& heap : by_queue_) {
    if (heap.empty()) continue;
    if (best == nullptr || goes_first(heap.front().turn, *best)) best = &heap.front().turn;
  }
  return best;
}

SharerTurn Turns::take_first() {
  const SharerTurn turn = *first();
  std::vector<Entry>& heap = by_queue_[shares_.sharers()[turn.sharer].queue];
  std::pop_heap(heap.begin(), heap.end());
  heap.pop_back();
  return turn;
}

std::optional<Shares::Id> Turns::last() {
  if (last_) return last_;
  const SharerTurn* worst = nullptr;
  for (const std::vector<Entry>& heap : by_queue_) {
    if (heap.empty()) continue;
    const SharerTurn& own = std::min_element(heap.begin(), heap.end())->turn;
    if (worst == nullptr || goes_first(*worst, own)) worst = &own;
  }
  if (worst != nullptr) last_ = worst->sharer;
  return last_;
}

bool Turns::any_preempts() const {
  for (std::size_t queue = 0; queue < by_queue_.size(); ++queue) {
    if (shares_.queues()[queue].preempts && !by_queue_[queue].empty()) return true;
  }
  return false;
}

}  // namespace mesh
