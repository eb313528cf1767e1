// Keeps the records of a lockstep group's ranks in line with that of rank 0.
#include "services/edit.hpp"

namespace mesh {

void ServiceEdit::reshape(msg::ServiceRecord& head) {
  const std::size_t size = head.wanted == msg::Wanted::purged ? 0 : lockstep_size(spec_of(head));
  msg::LockstepRecord old = head.lockstep.empty() ? msg::LockstepRecord{} : head.lockstep.front();
  if (old.ranks.size() == size) return;
  for (const ServiceId rank : old.ranks) {
    if (rank == head.id) continue;
    services_.insert(rank);
    table_.services.erase(rank);
  }
  head.head = ServiceId::none;
  head.lockstep.clear();
  head.previous.clear();
  if (size == 0) return;
  head.head = head.id;
  head.pinned_to = MemberId::none;
  head.lockstep = {{.ranks = {head.id}, .epoch = old.epoch, .as_listed = true}};
  for (auto& ranks = head.lockstep.front().ranks; ranks.size() < size;) {
    const ServiceId id{new_id()};
    service(id) = {.id = id, .spec = head.spec, .head = head.id};
    ranks.push_back(id);
  }
}

void ServiceEdit::end_epoch(msg::ServiceRecord& head) {
  msg::LockstepRecord& group = head.lockstep.front();
  head.ending = msg::EpochEnd::none;
  if (head.fresh) {
    for (const ServiceId rank : group.ranks) service(rank).checkpoint.clear();
  }
  if (head.wanted == msg::Wanted::running) return;
  group = {.ranks = group.ranks, .epoch = group.epoch, .members = group.members};
  head.previous.clear();
}

void ServiceEdit::mirror(const msg::ServiceRecord& head) {
  const std::vector<ServiceId> ranks = head.lockstep.front().ranks;
  for (const ServiceId id : ranks) {
    msg::ServiceRecord rank = table_.services.at(id);
    rank.spec = head.spec;
    rank.wanted = head.wanted;
    rank.fresh = head.fresh;
    rank.ending = head.ending;
    rank.lost_state = head.lost_state;
    for (msg::Instance& instance : rank.instance) {
      if (same_content(spec_of(instance), spec_of(head))) instance.spec = head.spec;
    }
    if (rank != table_.services.at(id)) service(id) = std::move(rank);
  }
}

}  // namespace mesh
