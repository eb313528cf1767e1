// A leader whose members have GPUs, and the jobs that want them.
#pragma once

#include "leader.hpp"

namespace mesh::test {

inline msg::Host host_with(std::uint32_t cpus, std::uint32_t cards) {
  msg::Host host{.arch = "x86_64", .cpus = cpus, .mem_bytes = 1000, .cuda_version = 13000};
  for (std::uint32_t device = 0; device < cards; ++device) {
    host.gpus.push_back({.mem_bytes = 1000, .uuid = fmt::format("GPU-{}", device)});
  }
  if (cards == 0) host = {.arch = "x86_64", .cpus = cpus, .no_gpus = "no driver"};
  return host;
}

inline const msg::Variant fatbin{.name = "a.fatbin", .hash = "fa", .form = msg::Form::fatbin};
inline const msg::Variant ptx{.name = "a.ptx", .hash = "97", .form = msg::Form::ptx};
inline const msg::Variant native{.name = "a.so", .hash = "50", .arch = "x86_64"};

struct Carded : Leader {
  explicit Carded(const std::vector<msg::Host>& hosts,
                  const std::vector<msg::JobOpened>& inherited = {})
      : Leader(std::vector<std::uint32_t>(hosts.size(), 1), inherited) {
    for (std::size_t index = 0; index < hosts.size(); ++index) {
      fleet.members[index].record.front().host = {hosts[index]};
      loads.members.push_back({.member = MemberId{index + 1},
                               .gpus = std::vector<msg::GpuLoad>(hosts[index].gpus.size())});
    }
    show_fleet();
    show_loads();
  }

  void show_loads() {
    stage.give(loads);
    stage.pass();
  }

  void refuse(MemberId member, const msg::Grant& grant, msg::Refusal refusal, std::string why) {
    msg::LeaseState state = state_of(grant);
    state.left = 0;
    state.given = grant.items;
    state.refusal = refusal;
    state.why = std::move(why);
    say(member, state);
  }

  /// Consumes the grants made so far, and says which cards each was for.
  std::vector<CardSet> cards_granted(MemberId member) {
    std::vector<CardSet> cards;
    for (const msg::Grant& grant : grants(member)) cards.push_back(grant.cards);
    return cards;
  }

  const Resources& granted(MemberId member) const {
    return dispatcher.board().ledger.granted(member);
  }

  msg::Loads loads;
};

}  // namespace mesh::test
