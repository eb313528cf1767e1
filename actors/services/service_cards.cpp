// Packs services onto a member's cards, or says what is in the way on each.
#include "services/service_cards.hpp"

#include <algorithm>

#include "services/table.hpp"

namespace mesh {
namespace {

const std::vector<msg::Gpu>& gpus_of(const msg::MemberView& member) {
  return member.record.front().host.at(0).gpus;
}

void book(const ServiceCards& cards, CardShares& booked) {
  for (const msg::ServiceCard& card : cards) booked[card.device] += card.millis;
}

/// Empty unless it is on the member, with cards that are still there and have room for its need.
ServiceCards kept_cards(const msg::ServiceRecord& service, const msg::MemberView& member,
                        const CardShares& booked) {
  const CardNeed need = card_need_of(spec_of(service));
  if (!need.any() || member_of(service) != member.record.front().id) return {};
  const std::vector<msg::Gpu>& gpus = gpus_of(member);
  ServiceCards cards = service.instance.front().gpus;
  if (cards.size() != need.count()) return {};
  for (msg::ServiceCard& card : cards) {
    if (card.device >= gpus.size() || gpus[card.device].uuid != card.uuid) return {};
    card.millis = need.millis_on(gpus[card.device]);
    if (card.millis == 0 || share_of(booked, card.device) + card.millis > whole_card) return {};
  }
  return cards;
}

Error no_room(const msg::ServiceSpec& spec, const msg::MemberView& member,
              const CardShares& booked) {
  const CardNeed need = card_need_of(spec);
  std::string text = fmt::format("{} needs {}", spec.name, need.text());
  if (gpus_of(member).empty()) text += ", " + why_no_cards(member.record.front().host.front());
  const std::vector<msg::Gpu>& gpus = gpus_of(member);
  for (std::uint32_t device = 0; device < gpus.size(); ++device) {
    const std::uint64_t millis = need.millis_on(gpus[device]);
    const std::uint64_t taken = share_of(booked, device);
    if (millis == 0) {
      text += fmt::format(", GPU {} is too small", device);
    } else if (taken + millis > whole_card) {
      text += fmt::format(", other services book {:g} of GPU {}",
                          static_cast<double>(taken) / whole_card, device);
    } else if (const std::string why = why_withheld(member, device); !why.empty()) {
      text += ", " + why;
    }
  }
  return failure("{}", text);
}

}  // namespace

CardNeed card_need_of(const msg::ServiceSpec& spec) {
  const msg::JobSpec& work = work_of(spec);
  return {.millis = work.gpu_millis,
          .mem_bytes = std::max(work.gpu_mem_bytes, spec.device_view ? spec.view_limit_bytes : 0)};
}

Result<std::vector<ServiceCards>> choose_cards(const std::vector<const msg::ServiceRecord*>& party,
                                               const msg::MemberView& member, CardShares booked) {
  std::vector<ServiceCards> chosen;
  for (const msg::ServiceRecord* service : party) {
    book(chosen.emplace_back(kept_cards(*service, member, booked)), booked);
  }
  for (std::size_t at = 0; at < party.size(); ++at) {
    const CardNeed need = card_need_of(spec_of(*party[at]));
    if (!need.any() || !chosen[at].empty()) continue;
    const std::optional<CardShares> shares = pack_cards(need, member, booked);
    if (!shares) return no_room(spec_of(*party[at]), member, booked);
    for (const auto& [device, millis] : *shares) {
      chosen[at].push_back({.device = device,
                            .uuid = gpus_of(member).at(device).uuid,
                            .millis = static_cast<std::uint32_t>(millis)});
    }
    book(chosen[at], booked);
  }
  return chosen;
}

}  // namespace mesh
