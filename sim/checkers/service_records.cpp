// Keeps a copy of the service book, from the news that it sends.
#include "checkers/service_records.hpp"

#include <algorithm>

namespace mesh::sim {

void ServiceRecords::on_step(const Step& step) {
  if (step.self.role != Role::replica) return;
  step.each_sent<msg::ServiceNews>([&](const Address&, const auto& news) { this->take(news); });
}

void ServiceRecords::take(const msg::ServiceNews& news) {
  if (news.term < term_) return;
  const bool is_whole = std::exchange(term_, news.term) < news.term;
  const bool was_paused = paused_;
  if (!news.scheduler.empty()) paused_ = news.scheduler.front().paused;
  const auto is_gone = [&](auto id, const auto& records) {
    const auto is_it = [&](const auto& record) { return record.id == id; };
    return is_whole ? std::none_of(records.begin(), records.end(), is_it)
                    : std::count(news.erased.begin(), news.erased.end(), raw(id)) > 0;
  };
  std::erase_if(services_, [&](const auto& one) { return is_gone(one.first, news.services); });
  std::erase_if(channels_, [&](const auto& one) { return is_gone(one.first, news.channels); });
  for (const msg::ChannelRecord& record : news.channels) channels_[record.id] = record;
  for (const msg::ServiceRecord& record : news.services) take(record);
  for (const msg::MoveRecord& record : news.moves) take(record, !is_whole && was_paused && paused_);
  for (auto& [id, move] : moves_) {
    if (!move.handed_over && is_gone(id, news.moves)) end_move(move);
  }
  for (auto& [id, placed] : instances_) {
    if (placed.standing != Standing::current) continue;
    const auto service = services_.find(placed.service);
    if (service == services_.end() || service->second.instance.empty() ||
        service->second.instance.front().id != id) {
      placed.standing = Standing::superseded;
    }
  }
  check_reservations();
}

void ServiceRecords::take(const msg::ServiceRecord& record) {
  services_[record.id] = record;
  if (record.instance.empty()) {
    if (record.lost_state.empty() || record.homes.empty()) return;
    const auto last = instances_.find(record.homes.back().instance());
    if (last != instances_.end()) last->second.loss_recorded = true;
    return;
  }
  const msg::Instance& instance = record.instance.front();
  Placed& placed =
      instances_.try_emplace(instance.id, Placed{.service = record.id, .at = world_.now()})
          .first->second;
  if (placed.standing > Standing::current || placed.service != record.id) {
    world_.fail(fmt::format("instance {} has come back into the records", raw(instance.id)));
  }
  placed.record = instance;
  placed.head = record.head == ServiceId::none ? record.id : record.head;
  if (std::exchange(placed.standing, Standing::current) == Standing::current) return;
  lineages_[record.id].insert(instance.lineage);
  placed.lost_state = record.lost_state;
  if (!record.checkpoint.empty()) placed.checkpoint = record.checkpoint.front();
}

void ServiceRecords::take(const msg::MoveRecord& record, bool while_paused) {
  const auto [known, is_new] = moves_.try_emplace(
      record.id, Move{.record = record, .begun = world_.now(), .while_paused = while_paused});
  Move& move = known->second;
  if (move.handed_over) world_.fail(fmt::format("move {} is open after its end", raw(record.id)));
  if (!is_new) return;
  std::set<ServiceId> moved;
  for (const msg::MovePart& part : record.parts) {
    moved.insert(part.service);
    instances_[part.instance.at(0).id] = {.service = part.service,
                                          .record = part.instance.front(),
                                          .at = world_.now(),
                                          .head = part.service};
  }
  for (const auto& [id, channel] : channels_) {
    if (moved.contains(channel.from) && moved.contains(channel.to))
      move.channels.push_back(channel);
  }
}

void ServiceRecords::end_move(Move& move) {
  for (const msg::MovePart& part : move.record.parts) {
    Placed& target = instances_.at(part.instance.front().id);
    bool arrived = target.standing != Standing::arriving;
    // Between two leaders it may have arrived and gone again.
    if (const auto service = services_.find(part.service); service != services_.end()) {
      for (const msg::Home& home : service->second.homes) {
        arrived = arrived || home.instance() == target.record.id;
      }
    }
    if (target.standing == Standing::arriving) {
      target.standing = arrived ? Standing::superseded : Standing::put_back;
    }
    if (std::exchange(move.handed_over, arrived).value_or(arrived) != arrived) {
      world_.fail(fmt::format("move {} was both handed over and put back", raw(move.record.id)));
    }
  }
}

void ServiceRecords::check_reservations() {
  std::map<MemberId, std::map<ServiceId, std::uint32_t>> reserved;
  for (const auto& [id, placed] : instances_) {
    if (placed.standing > Standing::current) continue;
    std::uint32_t& cpus = reserved[placed.record.member][placed.service];
    cpus = std::max(cpus, placed.record.spec.at(0).work.at(0).cpus);
  }
  for (const auto& [member, services] : reserved) {
    std::uint32_t total = 0;
    for (const auto& [service, cpus] : services) total += cpus;
    if (total > world_.hosts().at(member).record.host.front().cpus) {
      world_.fail(fmt::format("services reserve more CPUs than member {} has", raw(member)));
    }
  }
}

const msg::ServiceRecord* ServiceRecords::named(std::string_view name) const {
  for (const auto& [id, record] : services_) {
    if (record.spec.at(0).name == name) return &record;
  }
  return nullptr;
}

std::uint64_t ServiceRecords::losses(ServiceId service) const {
  return lineages_.contains(service) ? lineages_.at(service).size() - 1 : 0;
}

bool ServiceRecords::any_move_open() const {
  return std::any_of(moves_.begin(), moves_.end(),
                     [](const auto& move) { return !move.second.handed_over; });
}

}  // namespace mesh::sim
