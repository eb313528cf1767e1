// Keeps answers in memory and as rows, and forgets the oldest first.
#include "consensus/request_table.hpp"

#include <utility>

#include "schema/raft.hpp"

namespace mesh {
namespace {

msg::Key key_at(std::uint64_t index) {
  return {msg::Space::requests, 0, 0, index};
}

}  // namespace

std::optional<Payload> RequestTable::answer_to(std::uint64_t request) const {
  const auto found = answers_.find(request);
  if (found == answers_.end()) return std::nullopt;
  return found->second;
}

void RequestTable::record(std::uint64_t request, const Payload& answer, Applying& applying) {
  while (Amount{arrivals_.size(), bytes_}.reaches(limit)) {
    const Arrival oldest = arrivals_.front();
    arrivals_.pop_front();
    bytes_ -= answers_.at(oldest.request).bytes().size();
    answers_.erase(oldest.request);
    applying.erase(key_at(oldest.index), key_at(oldest.index));
  }
  keep({applying.index, request}, answer);
  applying.put(
      key_at(applying.index),
      msg::AnsweredRequest{.request = request, .kind = answer.kind(), .body = answer.copy()});
}

bool RequestTable::restore(const msg::Row& row) {
  auto stored = decode<msg::AnsweredRequest>(row.value);
  if (!stored || answers_.contains(stored->request)) return false;
  keep({row.key.c(), stored->request}, {stored->kind, std::move(stored->body)});
  return true;
}

void RequestTable::keep(const Arrival& arrival, Payload answer) {
  bytes_ += answer.bytes().size();
  answers_.emplace(arrival.request, std::move(answer));
  arrivals_.push_back(arrival);
}

}  // namespace mesh
