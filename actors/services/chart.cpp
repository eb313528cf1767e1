// Looks things up in the chart, and derives members' orders and reservations from it.
#include "services/chart.hpp"

#include <algorithm>

#include "services/charges.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

msg::Duty duty_of(const msg::ServiceRecord& service) {
  if (gives_up_view(service) || service.ending == msg::EpochEnd::broken) return msg::Duty::purge;
  if (service.ending == msg::EpochEnd::planned) return msg::Duty::retire;
  return service.wanted == msg::Wanted::running ? msg::Duty::run : msg::Duty::retire;
}

std::vector<msg::ChannelEnd> ends_of(const ServiceTable& table, ServiceId service) {
  std::vector<msg::ChannelEnd> ends;
  for (const auto& [id, channel] : table.channels) {
    if (channel.from != service && channel.to != service) continue;
    const bool output = channel.from == service;
    ends.push_back(
        {.id = id, .name = channel.name, .output = output, .capacity = channel.capacity});
    const ServiceId other = output ? channel.to : channel.from;
    if (const msg::Instance* peer = instance_of(table.services.at(other))) {
      ends.back().peer_member = peer->member;
      ends.back().peer = peer->id;
    }
  }
  return ends;
}

void add(const Chart& chart, const msg::ServiceRecord& service, const msg::Instance& instance,
         msg::Duty duty, msg::Orders& orders) {
  if (instance.session != orders.session) {
    orders.earlier.push_back(instance.id);
    orders.folders.push_back(instance.folder);
    return;
  }
  orders.assignments.push_back({.service = service.id,
                                .instance = {instance},
                                .duty = duty,
                                .granted = chart.is_granted(instance),
                                .move = service.move,
                                .checkpoint = service.checkpoint,
                                .channels = ends_of(chart.table, service.id)});
  for (msg::Checkpoint& checkpoint : orders.assignments.back().checkpoint) {
    checkpoint.holders = chart.holders_of(checkpoint);
  }
}

}  // namespace

bool Station::ready() const {
  return checkin.session != 0 && checkin.session >> session_start_bits == view.incarnation;
}

const msg::InstanceReport* Station::report(InstanceId instance) const {
  for (const msg::InstanceReport& one : checkin.instances) {
    if (one.instance == instance) return &one;
  }
  return nullptr;
}

std::string Chart::name(MemberId member) const {
  return is_member(member) ? stations.at(member).record().name
                           : fmt::format("member {}", raw(member));
}

bool Chart::is_member(MemberId member) const {
  const auto found = stations.find(member);
  return found != stations.end() && found->second.known();
}

std::vector<MemberId> Chart::holders_of(const msg::Checkpoint& checkpoint) const {
  std::vector<MemberId> holders = checkpoint.holders;
  std::erase_if(holders, [&](MemberId holder) {
    return !stations.contains(holder) || !stations.at(holder).known();
  });
  return holders;
}

const msg::InstanceReport* Chart::report(const msg::ServiceRecord& service) const {
  const msg::Instance* instance = instance_of(service);
  return instance == nullptr ? nullptr : stations.at(instance->member).report(instance->id);
}

bool Chart::is_granted(const msg::Instance& instance) const {
  const msg::JobSpec& work = work_of(spec_of(instance));
  return granted.contains(instance.id) ||
         (work.cpus == 0 && work.mem_bytes == 0 && instance.gpus.empty() &&
          draws_of(*this, charge_of(instance)).empty());
}

std::vector<const msg::Instance*> Chart::charged() const {
  std::vector<const msg::Instance*> all;
  for (const auto& [id, service] : table.services) {
    if (!service.instance.empty() && service.move == MoveId::none) {
      all.push_back(&service.instance.front());
    }
  }
  for (const auto& [id, move] : table.moves) {
    for (const msg::MovePart& part : move.parts) all.push_back(&part.instance.front());
  }
  return all;
}

msg::ChargeSources Chart::charge_sources() const {
  msg::ChargeSources sources;
  if (table.moves.empty()) return sources;
  for (const auto& [id, move] : table.moves) {
    sources.members.insert(sources.members.end(), move.parts.size(), move.source);
  }
  // Those that move come last.
  const std::size_t staying = charged().size() - sources.members.size();
  sources.members.insert(sources.members.begin(), staying, MemberId::none);
  return sources;
}

msg::Reserve Chart::reservations() const {
  std::map<MemberId, Resources> totals;
  for (const auto& [id, service] : table.services) {
    // New content on the same member takes the place of the old, and never runs beside it.
    std::map<MemberId, Resources> own;
    const auto count = [&](const msg::Instance& instance) {
      const msg::JobSpec& work = work_of(spec_of(instance));
      Resources& need = own[instance.member];
      need.cpus = std::max<std::uint64_t>(need.cpus, work.cpus);
      need.mem_bytes = std::max(need.mem_bytes, work.mem_bytes);
      for (const msg::ServiceCard& card : instance.gpus) {
        need.cards[card.device] = std::max<std::uint64_t>(need.cards[card.device], card.millis);
      }
    };
    for (const msg::Instance& instance : service.instance) count(instance);
    if (service.move != MoveId::none) {
      for (const msg::MovePart& part : table.moves.at(service.move).parts) {
        if (part.service == id) count(part.instance.front());
      }
    }
    for (const auto& [member, need] : own) totals[member].add(need, 1);
  }
  msg::Reserve reserve;
  for (const auto& [member, total] : totals) {
    if (total.cpus > 0 || total.mem_bytes > 0) {
      reserve.members.emplace_back(member, total.cpus, total.mem_bytes);
    }
    for (const auto& [device, millis] : total.cards) {
      reserve.gpus.emplace_back(member, device, static_cast<std::uint32_t>(millis));
    }
  }
  for (const msg::Instance* instance : charged()) reserve.charges.push_back(charge_of(*instance));
  return reserve;
}

MemberId next_holder(const Chart& chart, const msg::Checkpoint& checkpoint) {
  const auto& holders = checkpoint.holders;
  const auto stays = [&](MemberId member) {
    return chart.is_member(member) &&
           chart.stations.at(member).record().mode != msg::Mode::draining;
  };
  const auto is_there = [&](MemberId member) {
    return chart.is_member(member) && !chart.stations.at(member).lost();
  };
  if (std::count_if(holders.begin(), holders.end(), stays) >= 2 ||
      std::none_of(holders.begin(), holders.end(), is_there)) {
    return MemberId::none;
  }
  for (const auto& [member, station] : chart.stations) {
    if (!station.lost() && station.ready() && !station.checkin.leaving &&
        !station.record().worker && stays(member) &&
        std::find(holders.begin(), holders.end(), member) == holders.end()) {
      return member;
    }
  }
  return MemberId::none;
}

msg::Orders orders_for(const Chart& chart, MemberId member) {
  const Station& station = chart.stations.at(member);
  msg::Orders orders{.term = chart.term,
                     .session = station.checkin.session,
                     .member_name = chart.name(member),
                     .departed = station.departed,
                     .fleet_has_services = chart.has_services};
  for (const auto& [id, service] : chart.table.services) {
    if (member_of(service) != member) continue;
    add(chart, service, service.instance.front(), duty_of(service), orders);
  }
  for (const auto& [id, move] : chart.table.moves) {
    if (move.source == member || move.target == member) orders.moves.push_back(move);
    if (move.target != member) continue;
    for (const msg::MovePart& part : move.parts) {
      add(chart, chart.table.services.at(part.service), part.instance.front(), msg::Duty::arrive,
          orders);
    }
  }
  return orders;
}

}  // namespace mesh
