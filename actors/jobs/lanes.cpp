// Matches a job's variants and needs with a member's CPUs and cards.
#include "jobs/lanes.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace mesh {
namespace {

/// The command, or the first native build for the member's architecture.
std::optional<std::uint32_t> native_variant(const OpenJob& job, const Holder& holder) {
  if (job.demand.has_kernels && first_native_rejection(job.demand, holder.view) != nullptr) {
    return std::nullopt;
  }
  for (std::uint32_t variant = 0; variant < job.programs.size(); ++variant) {
    const bool fits = job.programs[variant].arch == holder.host().arch;
    if (fits && !is_kernel(job.programs, variant)) return variant;
  }
  return 0;
}

std::vector<std::uint32_t> cards_for(const CardNeed& need, const Holder& holder) {
  std::vector<std::uint32_t> devices;
  const std::vector<msg::Gpu>& cards = holder.host().gpus;
  for (std::uint32_t device = 0; device < cards.size() && device < max_cards; ++device) {
    if (need.millis_on(cards[device]) > 0) devices.push_back(device);
  }
  return devices;
}

std::vector<Lane> kernels_on(const OpenJob& job, MemberId member, std::uint32_t device) {
  std::vector<Lane> lanes;
  for (std::uint32_t variant = 0; variant < job.programs.size(); ++variant) {
    if (is_kernel(job.programs, variant)) lanes.push_back({member, variant, card_at(device)});
  }
  return lanes;
}

/// The one that the card runs already, or else the first that it has not refused, or else the first
/// that may be tried again.
Lane kernel_lane(const OpenJob& job, MemberId member, std::uint32_t device, Instant now) {
  const std::vector<Lane> lanes = kernels_on(job, member, device);
  const auto order = [&](const Lane& lane) {
    const Bar& bar = job.bar(lane, now);
    return std::tuple{bar.cannot_run(), job.stake(lane).working.empty(),
                      bar.cannot_run() && bar.until > now};
  };
  return *std::min_element(lanes.begin(), lanes.end(), [&](const Lane& left, const Lane& right) {
    return order(left) < order(right);
  });
}

/// An item of several cards keeps those that it has. The others are grouped in the order in which
/// the job can expect them: free ones, those of later jobs, and the rest.
void add_groups(const Board& board, const OpenJob& job, const Holder& holder, const Lane& native,
                std::vector<Lane>& lanes) {
  CardSet own = 0;
  CardSet of_earlier_jobs = 0;
  for (const LeaseId lease : holder.loans) {
    const Loan& loan = board.loans.at(lease);
    if (loan.state.left == 0) continue;
    if (loan.state.job == job.id && loan.variant == native.variant && (own & loan.cards) == 0) {
      own |= loan.cards;
      lanes.push_back(loan.lane());
    } else if (!board.precedes(job, board.jobs.at(loan.state.job))) {
      of_earlier_jobs |= loan.cards;
    }
  }
  std::vector<std::tuple<bool, std::uint64_t, std::uint32_t>> others;
  for (const std::uint32_t device : cards_for(job.demand.cards, holder)) {
    if ((own & card_at(device)) != 0 || !why_withheld(holder.view, device).empty()) continue;
    const bool stays_taken = (of_earlier_jobs & card_at(device)) != 0 ||
                             board.ledger.reserved(native.member).cards.contains(device);
    others.emplace_back(stays_taken, board.ledger.booked(native.member, device), device);
  }
  std::sort(others.begin(), others.end());
  Lane group = native;
  for (const auto& [stays_taken, booked, device] : others) {
    group.cards |= card_at(device);
    if (std::cmp_equal(std::popcount(group.cards), job.demand.cards.count())) {
      lanes.push_back(std::exchange(group, native));
    }
  }
}

std::string why_no_native(const OpenJob& job, const Holder& holder, std::uint32_t variant,
                          Instant now) {
  const std::string& arch = job.programs[variant].arch;
  if (arch != holder.host().arch) {
    return fmt::format("it is built for {}, and the member is {}", arch, holder.host().arch);
  }
  if (const Filter* filter = first_native_rejection(job.demand, holder.view)) {
    return filter->why(job.demand, holder.view);
  }
  const Bar& bar = job.bar({holder.record().id, variant}, now);
  return bar.cannot_run() ? bar.why : "";
}

std::string why_no_kernel(const OpenJob& job, const Holder& holder, std::uint32_t variant,
                          Instant now) {
  if (holder.host().gpus.empty()) return why_no_cards(holder.host());
  const CardNeed need = kernel_need(job.demand);
  const std::vector<std::uint32_t> devices = cards_for(need, holder);
  if (devices.empty()) return fmt::format("it needs {}, and there is none so large", need.text());
  std::vector<std::uint32_t> refusing;
  std::string why;
  for (const std::uint32_t device : devices) {
    const Bar& bar = job.bar({holder.record().id, variant, card_at(device)}, now);
    if (!bar.cannot_run()) continue;
    if (refusing.empty()) why = bar.why;
    refusing.push_back(device);
  }
  if (refusing.empty() || refusing.size() == devices.size()) return why;
  std::string numbers;
  for (const std::uint32_t device : refusing) {
    numbers += (numbers.empty() ? "" : ", ") + std::to_string(device);
  }
  return fmt::format("on GPU {}: {}", numbers, why);
}

/// Every way in which the member might run the job, but for cards that are withheld and untried.
std::vector<const Bar*> bars_on(const OpenJob& job, const Holder& holder, Instant now) {
  const MemberId member = holder.record().id;
  std::vector<const Bar*> bars;
  if (const auto variant = native_variant(job, holder)) {
    bars.push_back(&job.bar({member, *variant}, now));
  }
  for (const std::uint32_t device : cards_for(kernel_need(job.demand), holder)) {
    for (const Lane& lane : kernels_on(job, member, device)) {
      const Bar& bar = job.bar(lane, now);
      if (bar.cannot_run() || why_withheld(holder.view, device).empty()) bars.push_back(&bar);
    }
  }
  return bars;
}

}  // namespace

void add_lanes(const Board& board, const OpenJob& job, const Holder& holder, Instant now,
               std::vector<Lane>& lanes) {
  const MemberId member = holder.record().id;
  if (job.demand.has_kernels) {
    for (const std::uint32_t device : cards_for(kernel_need(job.demand), holder)) {
      lanes.push_back(kernel_lane(job, member, device, now));
    }
  }
  const auto variant = native_variant(job, holder);
  if (!variant) return;
  const CardNeed& need = job.demand.cards;
  if (!need.any()) {
    lanes.push_back({member, *variant});
  } else if (need.count() > 1) {
    add_groups(board, job, holder, {member, *variant}, lanes);
  } else {
    for (const std::uint32_t device : cards_for(need, holder)) {
      lanes.push_back({member, *variant, card_at(device)});
    }
  }
}

bool is_sound(const OpenJob& job, const Lane& lane) {
  const std::uint32_t cards = job.is_kernel(lane) ? 1 : job.demand.cards.count();
  return lane.variant < std::max<std::size_t>(job.programs.size(), 1) && lane.cards <= all_cards &&
         std::cmp_equal(std::popcount(lane.cards), cards);
}

std::vector<msg::UnsupportedVariant> unsupported_on(const OpenJob& job, const Holder& holder,
                                                    Instant now) {
  std::vector<msg::UnsupportedVariant> unsupported;
  if (holder.record().host.empty()) return unsupported;
  if (job.programs.size() < 2 && !job.demand.has_kernels) return unsupported;
  for (std::uint32_t variant = 0; variant < job.programs.size(); ++variant) {
    std::string why = is_kernel(job.programs, variant) ? why_no_kernel(job, holder, variant, now)
                                                       : why_no_native(job, holder, variant, now);
    if (why.empty()) continue;
    unsupported.push_back({.name = job.programs[variant].name, .why = std::move(why)});
  }
  return unsupported;
}

std::optional<std::string> unusable_everywhere(const Board& board, const OpenJob& job,
                                               Instant now) {
  std::optional<std::string> why;
  if (!job.loans.empty() || job.bars.empty()) return why;
  for (const auto& [member, holder] : board.holders) {
    const bool in_reach = board.suits(job, holder);
    // One that is away is waited for, if the program may have worked there.
    const bool may_have_run = job.inherited || job.member_rates.contains(member);
    if (!in_reach && !(may_have_run && could_suit(job.demand, holder.view))) continue;
    const std::vector<const Bar*> bars = bars_on(job, holder, now);
    if (bars.empty()) return std::nullopt;
    for (const Bar* bar : bars) {
      if (!bar->cannot_run()) return std::nullopt;
      if (bar->refusal == msg::Refusal::unusable) why = bar->why;
    }
  }
  return why;
}

}  // namespace mesh
