// Sums the accounts: for clients over a period, and for fair shares with decay.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "jobs/usage_book.hpp"

namespace mesh {
namespace {

/// An account from further ahead than this was made under a wrong clock, and would never decay.
constexpr Duration most_clock_skew = 1h;
/// Less than this changes nobody's share.
constexpr double least_past_s = 1e-3;

/// How much of an account still counts, if its use was even from its first charge to its last.
double remaining_part(const msg::Account& account, std::uint64_t half_life_ms,
                      std::uint64_t now_ms) {
  if (half_life_ms == 0 || account.last_ms > now_ms + to_ms(most_clock_skew)) return 0;
  const double rate = std::numbers::ln2 / static_cast<double>(half_life_ms);
  const double age = rate * static_cast<double>(now_ms - std::min(now_ms, account.last_ms));
  const double span = rate * static_cast<double>(account.last_ms - account.first_ms);
  return std::exp(-age) * (span > 0 ? -std::expm1(-span) / span : 1);
}

bool is_wanted(const msg::Account& account, const msg::UsageQuery& query) {
  return account.last_ms >= query.since_ms &&
         (query.until_ms == 0 || account.last_ms < query.until_ms);
}

}  // namespace

bool UsageBook::handle(const Payload& message, const Asker& asker, bool /*leading*/,
                       Context& context) {
  const auto query = message.as<msg::UsageQuery>();
  if (query) context.answer(asker, lines_for(*query));
  return query.has_value();
}

msg::UsageLines UsageBook::lines_for(const msg::UsageQuery& query) const {
  const std::set<std::string> users(query.users.begin(), query.users.end());
  std::optional<Tenant> after;
  for (const msg::Account& last : query.after) after = {last.user, last.project, last.queue};
  std::map<Tenant, msg::Account> sums;
  for (const Accounts* accounts : all()) {
    for (const auto& [place, account] : *accounts) {
      if (!is_wanted(account, query) || (!users.empty() && !users.contains(account.user))) continue;
      Tenant line{query.by_user ? account.user : "", query.by_project ? account.project : "",
                  query.by_queue ? account.queue : ""};
      if (!after || *after < line) add_into(sums[std::move(line)], account);
    }
  }
  msg::UsageLines page{.more = sums.size() > settings_.lines_per_page};
  for (auto& [tenant, sum] : sums) {
    if (page.lines.size() == settings_.lines_per_page) break;
    sum.user = tenant.user;
    sum.project = tenant.project;
    sum.queue = tenant.queue;
    page.lines.push_back(std::move(sum));
  }
  return page;
}

std::vector<msg::PastUse> UsageBook::past(std::uint64_t half_life_ms, std::uint64_t now_ms) const {
  std::map<Tenant, msg::PastUse> sums;
  for (const Accounts* accounts : all()) {
    for (const auto& [place, account] : *accounts) {
      const double seconds_per_us = remaining_part(account, half_life_ms, now_ms) / 1e6;
      const double cpu_s = static_cast<double>(account.held_cpu_us) * seconds_per_us;
      const double gpu_s = static_cast<double>(account.gpu_us) * seconds_per_us;
      if (cpu_s + gpu_s < least_past_s) continue;
      msg::PastUse& sum = sums[place.tenant];
      sum = {.user = account.user,
             .project = account.project,
             .queue = account.queue,
             .cpu_s = sum.cpu_s + cpu_s,
             .gpu_s = sum.gpu_s + gpu_s};
    }
  }
  std::vector<msg::PastUse> uses;
  uses.reserve(sums.size());
  for (auto& [tenant, sum] : sums) uses.push_back(std::move(sum));
  return uses;
}

}  // namespace mesh
