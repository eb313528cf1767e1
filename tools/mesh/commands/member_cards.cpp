// Joins each card's facts with its load.
#include "commands/member_cards.hpp"

#include <algorithm>

#include "commands/member_load.hpp"

namespace mesh::cli {
namespace {

const msg::GpuLoad* load_of(const Member& member, const msg::Loads& loads, std::size_t device) {
  const auto found =
      std::find_if(loads.members.begin(), loads.members.end(),
                   [&](const msg::Load& load) { return load.member == member.record.id; });
  const bool known = found != loads.members.end() && !member.lost() && device < found->gpus.size();
  return known ? &found->gpus[device] : nullptr;
}

}  // namespace

Records cards_of(const Member& member, const msg::Loads& loads) {
  Records cards;
  for (const msg::Gpu& card : member.host.gpus) {
    const std::uint64_t device = cards.size();
    const msg::GpuLoad* known = load_of(member, loads, device);
    const msg::GpuLoad load = known != nullptr ? *known : msg::GpuLoad{};
    cards.push_back(
        {{"gpu", device},
         {"model", card.model},
         {"uuid", card.uuid},
         {"capability", fmt::format("{}.{}", card.capability / 10, card.capability % 10)},
         {"multiprocessors", std::uint64_t{card.multiprocessors}},
         {"threads_per_block", std::uint64_t{card.threads_per_block}},
         {"threads_per_multiprocessor", std::uint64_t{card.threads_per_multiprocessor}},
         {"shared_bytes_per_block", std::uint64_t{card.shared_bytes_per_block}},
         {"mem_bytes", card.mem_bytes},
         {"mem_free_bytes", known_bytes(load.mem_free_bytes)},
         known_share("use", load.use),
         {"foreign", known != nullptr ? Value{load.foreign} : Value{}},
         {"set_aside", load.set_aside.empty() ? Value{} : Value{load.set_aside}}});
  }
  return cards;
}

std::string cards_table(const Fleet& fleet, const msg::Loads& loads) {
  Records rows;
  for (const Member& member : fleet.members) {
    for (Record& card : cards_of(member, loads)) {
      card.push_back({"member", member.record.name});
      rows.push_back(std::move(card));
    }
  }
  if (rows.empty()) return "";
  return "\n" + to_table(rows, {"member", "gpu", "model", "capability", "mem_bytes",
                                "mem_free_bytes", "use", "foreign", "set_aside"});
}

}  // namespace mesh::cli
