// Charges the accounts, merges the old ones, and keeps their rows.
#include "jobs/usage_book.hpp"

#include <algorithm>
#include <charconv>

#include "base/sha256.hpp"
#include "base/state_walk.hpp"
#include "fleet/register.hpp"
#include "jobs/spec.hpp"
#include "jobs/use_tally.hpp"

namespace mesh {
namespace {

// A key's first number has the sort of row in its top byte, and an account's period below that.
// The sorts before these two are the grains.
constexpr unsigned sort_shift = 56;
constexpr std::uint64_t claim_sort = 16;
constexpr std::uint64_t forgotten_sort = 17;

/// A job on a member's cards and another on its CPUs run side by side, and each may fill its own.
constexpr std::uint64_t claims_at_once = 2;

/// Stands for all tenants once there are too many to tell apart. No user has such a name.
const Tenant others{"(others)", "", ""};

msg::Key row_key(std::uint64_t sort, std::uint64_t id) {
  return {msg::Space::usage, sort << sort_shift, id, 0};
}

std::uint64_t month_of(std::uint64_t wall_ms) {
  using namespace std::chrono;
  // The calendar's years have 16 bits.
  const auto since = static_cast<int>(std::min<std::uint64_t>(wall_ms / to_ms(24h), 10'000'000));
  const year_month_day date{sys_days{days{since}}};
  return static_cast<std::uint64_t>(int{date.year()} - 1970) * 12 + unsigned{date.month()} - 1;
}

std::uint64_t to_us(Duration duration) {
  return static_cast<std::uint64_t>(duration / 1us);
}

}  // namespace

void add_into(msg::Account& sum, const msg::Account& part) {
  sum.first_ms = sum.last_ms == 0 ? part.first_ms : std::min(sum.first_ms, part.first_ms);
  sum.last_ms = std::max(sum.last_ms, part.last_ms);
  sum.jobs += part.jobs;
  sum.cpu_us = capped_sum(sum.cpu_us, part.cpu_us);
  sum.held_cpu_us = capped_sum(sum.held_cpu_us, part.held_cpu_us);
  sum.gpu_us = capped_sum(sum.gpu_us, part.gpu_us);
  sum.wall_us = capped_sum(sum.wall_us, part.wall_us);
  sum.peak_rss_bytes = std::max(sum.peak_rss_bytes, part.peak_rss_bytes);
}

bool UsageBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

void UsageBook::clear() {
  for (Accounts* accounts : all()) accounts->clear();
  claimed_until_us_.clear();
  forgotten_.clear();
}

bool UsageBook::restore(const msg::Row& row) {
  const std::uint64_t sort = row.key.a() >> sort_shift;
  if (sort == claim_sort) {
    const auto claimed = decode<msg::ClaimedUntil>(row.value);
    if (claimed) claimed_until_us_[MemberId{row.key.b()}] = claimed->wall_us;
    return claimed.has_value();
  }
  const auto account = decode<msg::Account>(row.value);
  if (!account || (sort >= grains && sort != forgotten_sort)) return false;
  if (sort == forgotten_sort) {
    forgotten_[JobId{row.key.b()}] = {account->user, account->project, account->queue};
  } else {
    (*all()[sort])[place_of(static_cast<Grain>(sort), *account)] = *account;
  }
  return true;
}

UsageBook::Place UsageBook::place_of(Grain grain, const msg::Account& account) {
  const std::uint64_t ms = account.last_ms;
  const std::array<std::uint64_t, grains> periods{ms / to_ms(1h), ms / to_ms(24h), month_of(ms), 0};
  return {periods[grain], {account.user, account.project, account.queue}};
}

msg::Key UsageBook::key_of(Grain grain, const Place& place) {
  constexpr std::size_t digits = 16;
  const auto& [user, project, queue] = place.tenant;
  const std::string hash = sha256(
      as_bytes(fmt::format("{} {} {}{}{}", user.size(), project.size(), user, project, queue)));
  std::array<std::uint64_t, 2> halves{};
  for (std::size_t half = 0; half < halves.size(); ++half) {
    std::from_chars(&hash[half * digits], &hash[(half + 1) * digits], halves[half], 16);
  }
  return {msg::Space::usage, std::uint64_t{grain} << sort_shift | place.period, halves[0],
          halves[1]};
}

msg::JobUse UsageBook::believed(MemberId member, const msg::JobUse& claim, Applying& applying) {
  const msg::MemberRecord* record = members_.records().find(member);
  if (record == nullptr || !record->worker) return claim;
  // A report may cross its member's removal, which leaves no host. That counts as one CPU.
  const msg::Host host = record->host.empty() ? msg::Host{} : record->host.front();
  // An item may run on more of the host's CPUs than the member offers.
  std::uint64_t present = 0;
  for (const msg::CoreKind& kind : host.core_kinds) present += kind.cpus;
  const std::uint64_t cpus = std::clamp<std::uint64_t>(std::max<std::uint64_t>(host.cpus, present),
                                                       1, settings_.most_worker_cpus);
  const std::uint64_t cards = std::min<std::uint64_t>(host.gpus.size(), max_cards);

  const std::uint64_t now_us = applying.wall_ms * 1000;
  const std::uint64_t latest = now_us + to_us(settings_.claims_ahead);
  std::uint64_t& until = claimed_until_us_[member];
  // The leader's clock has gone back, which is no fault of the member's.
  if (until > latest) until = now_us;
  until = std::max(until, now_us - std::min(now_us, to_us(settings_.claims_saved)));
  const std::uint64_t room_us = latest - until;
  std::uint64_t taken_us = 0;
  const auto bounded = [&](std::uint64_t time_us, std::uint64_t at_once) -> std::uint64_t {
    if (at_once == 0) return 0;
    time_us = std::min(time_us, room_us * at_once);
    taken_us = std::max(taken_us, (time_us + at_once - 1) / at_once);
    return time_us;
  };
  const msg::JobUse use{claim.job(),
                        bounded(claim.cpu_us(), cpus),
                        bounded(claim.wall_us(), cpus + cards),
                        bounded(claim.held_cpu_us(), cpus),
                        bounded(claim.gpu_us(), cards),
                        std::min(claim.peak_rss_bytes(), settings_.most_worker_mem_bytes)};
  until += (taken_us + claims_at_once - 1) / claims_at_once;
  applying.put(row_key(claim_sort, raw(member)), msg::ClaimedUntil{.wall_us = until});
  return use;
}

void UsageBook::charge(const Tenant& tenant, const msg::JobUse& use, bool first,
                       std::uint64_t wall_ms) {
  add(hour, {.user = shortened(tenant.user, settings_.name_bytes),
             .project = shortened(tenant.project, settings_.name_bytes),
             .queue = shortened(tenant.queue, settings_.name_bytes),
             .first_ms = wall_ms,
             .last_ms = wall_ms,
             .jobs = first ? 1U : 0U,
             .cpu_us = use.cpu_us(),
             .held_cpu_us = use.held_cpu_us(),
             .gpu_us = use.gpu_us(),
             .wall_us = use.wall_us(),
             .peak_rss_bytes = use.peak_rss_bytes()});
}

void UsageBook::add(Grain grain, msg::Account account) {
  Accounts& accounts = *all()[grain];
  Place place = place_of(grain, account);
  if (grain == ever && accounts.size() >= settings_.accounts_per_grain &&
      !accounts.contains(place)) {
    place.tenant = others;
    std::tie(account.user, account.project, account.queue) =
        std::tie(others.user, others.project, others.queue);
  }
  if (const auto [sum, is_new] = accounts.try_emplace(place, account); !is_new) {
    add_into(sum->second, account);
  }
  changed_.emplace(grain, std::move(place));
  if (grain == ever || accounts.size() <= settings_.accounts_per_grain) return;
  auto oldest = accounts.extract(accounts.begin());
  changed_.emplace(grain, oldest.key());
  add(static_cast<Grain>(grain + 1), std::move(oldest.mapped()));
}

void UsageBook::commit(Applying& applying) {
  for (const auto& [grain, place] : std::exchange(changed_, {})) {
    const Accounts& accounts = *all()[grain];
    const msg::Key key = key_of(grain, place);
    if (const auto found = accounts.find(place); found != accounts.end()) {
      applying.put(key, found->second);
    } else {
      applying.erase(key, key);
    }
  }
}

void UsageBook::note_forgotten(JobId job, const Tenant& tenant, std::uint64_t ended_ms,
                               Applying& applying) {
  if (ended_ms + to_ms(settings_.last_report_within) < applying.wall_ms) return;
  if (forgotten_.size() >= settings_.lately_forgotten) {
    const msg::Key oldest = row_key(forgotten_sort, raw(forgotten_.begin()->first));
    applying.erase(oldest, oldest);
    forgotten_.erase(forgotten_.begin());
  }
  forgotten_[job] = tenant;
  applying.put(row_key(forgotten_sort, raw(job)),
               msg::Account{.user = tenant.user, .project = tenant.project, .queue = tenant.queue});
}

const Tenant* UsageBook::tenant_of_forgotten(JobId job) const {
  const auto found = forgotten_.find(job);
  return found == forgotten_.end() ? nullptr : &found->second;
}

}  // namespace mesh
