// Changes records, and turns the changes into rows and news.
#include "services/edit.hpp"

#include "jobs/spec.hpp"
#include "services/limits.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_text_bytes = 1024;

template <class Id, class Record>
void write(const std::set<Id>& changed, const std::map<Id, Record>& records, msg::Space space,
           Applying& applying, std::vector<Record>& news, std::vector<std::uint64_t>& erased) {
  for (const Id id : changed) {
    const msg::Key key = service_rows::key(space, raw(id));
    if (const auto found = records.find(id); found != records.end()) {
      applying.put(key, found->second);
      news.push_back(found->second);
    } else {
      applying.erase(key, key);
      erased.push_back(raw(id));
    }
  }
}

}  // namespace

msg::SchedulerRecord& ServiceEdit::scheduler() {
  scheduler_changed_ = true;
  return table_.scheduler;
}

msg::ServiceRecord& ServiceEdit::service(ServiceId id) {
  services_.insert(id);
  return table_.services[id];
}

msg::MoveRecord& ServiceEdit::move(MoveId id) {
  moves_.insert(id);
  return table_.moves[id];
}

msg::ChannelRecord& ServiceEdit::channel(ChannelId id) {
  channels_.insert(id);
  return table_.channels[id];
}

void ServiceEdit::erase(ChannelId id) {
  channels_.insert(id);
  table_.channels.erase(id);
}

void ServiceEdit::log(const std::string& service, std::string event, std::string text) {
  decisions_.push_back({.serial = ++scheduler().last_decision,
                        .wall_ms = wall_ms(),
                        .service = service,
                        .event = std::move(event),
                        .text = shortened(std::move(text), max_text_bytes)});
  applying_.put(service_rows::key(msg::Space::decisions, decisions_.back().serial),
                decisions_.back());
  if (decisions_.size() <= service_limits::decisions) return;
  const msg::Key oldest = service_rows::key(msg::Space::decisions, decisions_.front().serial);
  applying_.erase(oldest, oldest);
  decisions_.pop_front();
}

msg::ServiceTicket ServiceEdit::begin_errand(msg::ServiceRecord& service, msg::Errand errand) {
  end_errand(service, "a later request has taken its place");
  service.errand = errand;
  service.ticket = new_id();
  return {.name = name_of(service), .ticket = service.ticket};
}

void ServiceEdit::end_errand(msg::ServiceRecord& service, std::string failure) {
  if (service.errand == msg::Errand::none) return;
  service.errand = msg::Errand::none;
  service.errand_member = MemberId::none;
  service.outcome_ticket = service.ticket;
  service.outcome_failure = shortened(std::move(failure), max_text_bytes);
}

void ServiceEdit::seat(msg::ServiceRecord& service, msg::Instance instance) {
  if (same_content(spec_of(instance), spec_of(service))) instance.spec = service.spec;
  service.homes.emplace_back(instance.id, instance.member);
  if (service.homes.size() > service_limits::homes) service.homes.erase(service.homes.begin());
  service.lineage = instance.lineage;
  service.prefer = MemberId::none;
  service.instance = {std::move(instance)};
}

void ServiceEdit::vacate(ServiceId id) {
  msg::ServiceRecord& record = service(id);
  if (record.prefer == MemberId::none) record.prefer = member_of(record);
  record.instance.clear();
  const ServiceId head = is_rank(record) ? record.head : id;
  if (!table_.is_placed(table_.services.at(head))) conclude(head);
}

void ServiceEdit::conclude(ServiceId id) {
  msg::ServiceRecord& record = service(id);
  if (is_rank(record)) end_epoch(record);
  if (!is_rank(record) || record.fresh) record.previous.clear();
  if (std::exchange(record.fresh, false)) {
    record.checkpoint.clear();
    record.lost_state.clear();
  }
  reshape(record);
  if (record.wanted == msg::Wanted::running) return;
  const bool purged = record.wanted == msg::Wanted::purged;
  log(name_of(record), "stopped", purged ? "undeployed, and its view purged" : "undeployed");
  end_errand(record, {});
  if (!purged) return;
  std::vector<ChannelId> ends;
  for (const auto& [channel_id, one] : table_.channels) {
    if (one.from == id || one.to == id) ends.push_back(channel_id);
  }
  for (const ChannelId end : ends) erase(end);
  table_.services.erase(id);
}

void ServiceEdit::hand_over(MoveId id, const std::string& why) {
  for (const msg::MovePart& part : move(id).parts) {
    msg::ServiceRecord& record = service(part.service);
    record.move = MoveId::none;
    if (member_of(record) != part.instance.front().member) ++record.moves;
    record.gap_us = -1;
    const msg::Instance& old = record.instance.front();
    const bool is_deploy = record.errand == msg::Errand::deploy &&
                           !same_content(spec_of(old), spec_of(part.instance.front()));
    record.previous = is_deploy ? old.spec : std::vector<msg::ServiceSpec>{};
    seat(record, part.instance.front());
    log(name_of(record), "moved", why);
  }
  table_.moves.erase(id);
}

void ServiceEdit::put_back(const msg::EndMove& ending) {
  const msg::MoveRecord& ended = move(ending.move);
  for (const msg::MovePart& part : ended.parts) {
    msg::ServiceRecord& record = service(part.service);
    const msg::Instance& arrival = part.instance.front();
    record.move = MoveId::none;
    record.prefer = ending.trouble == msg::Trouble::none ? ended.target : MemberId::none;
    log(name_of(record), "put back", ending.why);
    const bool new_content = !same_content(spec_of(arrival), spec_of(record.instance.front()));
    if (new_content && same_content(spec_of(arrival), spec_of(record)) &&
        record.errand == msg::Errand::deploy) {
      record.spec = record.instance.front().spec;
      end_errand(record, fmt::format("{}; what ran before goes on", ending.why));
    } else if (record.errand == msg::Errand::reform ||
               (record.errand == msg::Errand::move && record.errand_member == ended.target)) {
      end_errand(record, fmt::format("the move was put back: {}", ending.why));
    }
    if (!new_content && ending.troubled == part.service && ending.trouble != msg::Trouble::none) {
      record.bans.push_back({.member = ended.target,
                             .instance = arrival.id,
                             .unsupported = ending.trouble == msg::Trouble::unsupported,
                             .why = shortened(ending.why, max_text_bytes)});
    }
  }
  table_.moves.erase(ending.move);
}

msg::ServiceNews ServiceEdit::finish() {
  for (const ServiceId id : std::set{services_}) {
    const msg::ServiceRecord* head = table_.find(id);
    if (head != nullptr && !head->lockstep.empty()) mirror(*head);
  }
  msg::ServiceNews news;
  if (scheduler_changed_) {
    applying_.put(service_rows::key(msg::Space::scheduler, 0), table_.scheduler);
    news.scheduler = {table_.scheduler};
  }
  write(services_, table_.services, msg::Space::services, applying_, news.services, news.erased);
  write(moves_, table_.moves, msg::Space::moves, applying_, news.moves, news.erased);
  write(channels_, table_.channels, msg::Space::channels, applying_, news.channels, news.erased);
  return news;
}

}  // namespace mesh
