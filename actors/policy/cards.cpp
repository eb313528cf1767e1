// Turns a need into thousandths of particular cards.
#include "policy/cards.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/units.hpp"

namespace mesh {

CardShares::~CardShares() = default;

std::uint32_t CardNeed::millis_on(const msg::Gpu& card) const {
  if (mem_bytes > card.mem_bytes) return 0;
  const std::uint32_t asked = std::min(millis, whole_card);
  if (mem_bytes == 0) return asked;
  const double part =
      static_cast<double>(mem_bytes) * whole_card / static_cast<double>(card.mem_bytes);
  return std::clamp(static_cast<std::uint32_t>(std::ceil(part)), asked, whole_card);
}

bool CardNeed::fits(const msg::Host& host) const {
  const auto is_large_enough = [&](const msg::Gpu& card) { return millis_on(card) > 0; };
  return !any() || std::count_if(host.gpus.begin(), host.gpus.end(), is_large_enough) >= count();
}

std::string CardNeed::text() const {
  std::string words = count() == 1 ? "a GPU" : fmt::format("{} GPUs", count());
  if (is_share() && millis > 0) {
    words = fmt::format("{} of a GPU", static_cast<double>(millis) / whole_card);
  }
  return mem_bytes == 0 ? words : fmt::format("{} with {}", words, format_size(mem_bytes));
}

std::string why_withheld(const msg::MemberView& member, std::uint32_t device) {
  if (member.load.empty() || device >= member.load.front().gpus.size()) return "";
  const msg::GpuLoad& card = member.load.front().gpus[device];
  if (!card.set_aside.empty())
    return fmt::format("GPU {} is set aside: {}", device, card.set_aside);
  return card.foreign ? fmt::format("someone outside mesh is computing on GPU {}", device) : "";
}

std::string why_no_cards(const msg::Host& host) {
  return host.no_gpus.empty() ? "it has no GPU" : "it has no GPU: " + host.no_gpus;
}

std::optional<CardShares> pack_cards(const CardNeed& need, const msg::MemberView& member,
                                     const CardShares& used) {
  if (member.record.empty() || member.record.front().host.empty()) return std::nullopt;
  const std::vector<msg::Gpu>& cards = member.record.front().host.front().gpus;
  std::vector<std::uint32_t> roomy;
  for (std::uint32_t device = 0; device < cards.size(); ++device) {
    const std::uint32_t millis = need.millis_on(cards[device]);
    const bool has_room = millis > 0 && share_of(used, device) + millis <= whole_card;
    if (has_room && why_withheld(member, device).empty()) roomy.push_back(device);
  }
  if (roomy.size() < need.count()) return std::nullopt;
  std::stable_sort(roomy.begin(), roomy.end(), [&](std::uint32_t left, std::uint32_t right) {
    return share_of(used, left) > share_of(used, right);
  });
  roomy.resize(need.count());
  CardShares shares;
  for (const std::uint32_t device : roomy) shares[device] = need.millis_on(cards[device]);
  return shares;
}

bool manages_gpus(const msg::Host& host) {
  return host.cuda_version != 0 || !host.gpus.empty();
}

std::vector<std::string> uuids_of(const msg::Host& host, const CardShares& shares) {
  std::vector<std::string> uuids;
  for (const auto& [device, millis] : shares) {
    if (device < host.gpus.size()) uuids.push_back(host.gpus[device].uuid);
  }
  return uuids;
}

}  // namespace mesh
