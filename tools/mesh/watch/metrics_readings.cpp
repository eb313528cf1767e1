// Gathers the metrics. No label names a job, a user or a member, so the series are a fixed set.
#include <algorithm>
#include <optional>

#include "schema/events.hpp"
#include "schema/jobs.hpp"
#include "schema/metrics.hpp"
#include "schema/watch.hpp"
#include "watch/metrics_text.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {
namespace {

/// For all of a scrape's questions together. Prometheus gives up after 10 s by default.
constexpr Duration scrape_patience = 3s;
/// A member answers this from memory, and the rest of the scrape must not starve on it.
constexpr Duration mailbox_patience = 1s;
constexpr std::uint64_t ns_per_us = 1000;

/// Asks until its time is spent. What is not answered is left out of the scrape.
class Scrape {
 public:
  explicit Scrape(Client& client) : client_(client), deadline_(now() + scrape_patience) {}

  template <Message Answer>
  std::optional<Answer> ask(const Payload& question, MemberId member = MemberId::none,
                            Duration patience = scrape_patience) {
    patience = std::min(patience, deadline_ - now());
    if (patience <= Duration::zero()) return std::nullopt;
    auto answer = client_.ask<Answer>(question, {.member = member, .patience = patience});
    if (answer) return std::move(*answer);
    // Each further question would wait for the member to come back.
    if (!client_.connected()) deadline_ = now();
    return std::nullopt;
  }

  /// A replica that lags would make a counter fall, which a scraper takes for a reset.
  template <Message Answer>
  std::optional<Answer> ask_leader(const Payload& question) {
    auto answer = ask<Answer>(question);
    return client_.stale() ? std::nullopt : answer;
  }

 private:
  Client& client_;
  Instant deadline_;
};

template <class Enum>
std::uint64_t count_of(const std::vector<std::uint64_t>& counts, Enum which) {
  const auto place = static_cast<std::size_t>(which);
  return place < counts.size() ? counts[place] : 0;
}

void add_members(MetricsText& out, const Fleet& fleet) {
  MetricsText::Labelled states{
      {"joining", 0}, {"up", 0}, {"cordoned", 0}, {"draining", 0}, {"lost", 0}};
  std::uint64_t voters = 0;
  std::uint64_t reachable = 0;
  for (const Member& member : fleet.members) {
    const std::string state = member.state();
    for (auto& [name, count] : states) count += name == state ? 1 : 0;
    voters += member.voter ? 1 : 0;
    reachable += member.voter && member.reachable() ? 1 : 0;
  }
  out.gauge({"mesh_members", "Members, by state."}, "state", states);
  out.gauge({"mesh_voters", "Members that vote."}, voters);
  out.gauge({"mesh_voters_reachable", "Voters that are in reach."}, reachable);
}

void add_jobs(MetricsText& out, const msg::JobTotals& totals) {
  MetricsText::Labelled states;
  for (const msg::JobState state : wire::EnumValuesJobState()) {
    states.emplace_back(wire::EnumNameJobState(state), count_of(totals.jobs, state));
  }
  out.gauge({"mesh_jobs", "Jobs that are not forgotten, by state."}, "state", states);
  out.gauge({"mesh_items_done", "Items of those jobs that succeeded."}, totals.items_done);
  out.gauge({"mesh_items_failed", "Items of those jobs that failed."}, totals.items_failed);
  out.gauge({"mesh_duplicate_results", "Results of those jobs for items that already had one."},
            totals.dupes);
}

void add_leases(MetricsText& out, const msg::JobTotals& totals) {
  out.gauge({"mesh_items_queued", "Items that wait for a lease."}, totals.items_queued);
  out.gauge({"mesh_items_leased", "Items that members hold."}, totals.items_leased);
  out.gauge({"mesh_leases", "Leases that members hold."}, totals.leases_open);
  out.counter({"mesh_leases_granted_total", "Leases granted by this leader."},
              totals.leases_granted);
  out.counter({"mesh_leases_expired_total", "Leases that expired under this leader."},
              totals.expiries);
  out.counter({"mesh_steals_total", "Steals under this leader."}, totals.steals);
  out.counter({"mesh_items_stolen_total", "Items that those steals took."}, totals.items_stolen);
}

void add_history(MetricsText& out, const msg::FleetEvents& history) {
  const auto total = [&](msg::EventKind kind) { return count_of(history.totals, kind); };
  out.counter({"mesh_elections_total", "Elections won since the fleet was founded."},
              total(msg::EventKind::elected));
  out.counter({"mesh_member_losses_total", "Times that a member was lost."},
              total(msg::EventKind::lost));
  out.counter({"mesh_moves_total", "Moves of services that finished."},
              total(msg::EventKind::moved));
  out.counter({"mesh_moves_put_back_total", "Moves of services that were put back."},
              total(msg::EventKind::put_back));
  out.counter_of_time({"mesh_move_gap_seconds_total", "Time for which moves stopped services."},
                      history.gaps_us * ns_per_us);
  out.gauge_of_time({"mesh_last_move_gap_seconds", "The gap of the latest move."},
                    history.last_gap_us * ns_per_us);
}

void add_commits(MetricsText& out, const msg::CommitLatency& latency) {
  out.histogram_of_time({"mesh_commit_duration_seconds",
                         "Time from a command's arrival at this leader until it is applied."},
                        latency.bounds_ns, latency.counts, latency.sum_ns);
}

void add_mailboxes(MetricsText& out, const MetricsText::Metric& metric,
                   const msg::Mailboxes& mailboxes) {
  MetricsText::Labelled roles;
  for (const Role role : wire::EnumValuesRole()) {
    if (role == Role::none || role == Role::client) continue;
    roles.emplace_back(wire::EnumNameRole(role), count_of(mailboxes.waiting, role));
  }
  out.gauge(metric, "role", roles);
}

/// Whether the leader answered all of it.
bool add_from_leader(MetricsText& out, Scrape& scrape, MemberId leader) {
  const auto history = scrape.ask_leader<msg::FleetEvents>(msg::EventsQuery{});
  if (history) add_history(out, *history);
  const auto latency = scrape.ask_leader<msg::CommitLatency>(msg::CommitLatencyQuery{});
  if (latency) add_commits(out, *latency);
  const auto mail = scrape.ask<msg::Mailboxes>(msg::MailboxesQuery{}, leader, mailbox_patience);
  if (mail) {
    add_mailboxes(out, {"mesh_leader_mailbox_messages", "Messages that wait on the leader."},
                  *mail);
  }
  return history && latency && mail;
}

}  // namespace

Result<std::string> read_metrics(const Reading& from) {
  Scrape scrape(from.client);
  MetricsText out;
  add_members(out, from.fleet);
  const auto mail =
      scrape.ask<msg::Mailboxes>(msg::MailboxesQuery{}, MemberId::none, mailbox_patience);
  if (mail) {
    add_mailboxes(out, {"mesh_mailbox_messages", "Messages that wait on the scraped member."},
                  *mail);
  }
  const auto totals = scrape.ask<msg::JobTotals>(msg::JobTotalsQuery{});
  const bool led = from.fleet.leader != MemberId::none && !from.client.stale();
  if (totals) add_jobs(out, *totals);
  if (totals && led) add_leases(out, *totals);
  const bool whole = led && add_from_leader(out, scrape, from.fleet.leader) && mail && totals;
  out.gauge({"mesh_has_leader", "1 if the scraped member knows of a leader."}, led ? 1 : 0);
  out.gauge({"mesh_scrape_complete", "1 if this scrape has every series."}, whole ? 1 : 0);
  return out.text();
}

}  // namespace mesh::cli
