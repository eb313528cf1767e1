// Takes the readings of one refresh.
#include "top/snapshot.hpp"

#include <algorithm>
#include <utility>

#include "top/fields.hpp"
#include "top/lists.hpp"
#include "watch/readings.hpp"

namespace mesh::cli::top {
namespace {

JobRank tier_of(std::string_view state) {
  if (state == "running") return running_tier;
  return state == "pending" || state == "held" ? waiting_tier : 0;
}

/// A page of each state that has jobs, merged, so that no running job is buried by newer ones.
Result<Records> read_ranked_jobs(const Reading& from, const Record& overview,
                                 const Wanted& wanted) {
  Records jobs;
  for (const std::string_view state : job_states) {
    const JobRank tier = tier_of(state);
    if (tier >= wanted.jobs_below) continue;
    const auto above =
        static_cast<std::uint64_t>(std::count_if(jobs.begin(), jobs.end(), [&](const Record& job) {
          return rank_of(job) >= tier + waiting_tier;
        }));
    if (above >= wanted.job_limit) break;
    if (number_in(overview, fmt::format("jobs_{}", state)) == 0.0) continue;
    const JobRank below = wanted.jobs_below - tier;
    const auto page = read_jobs(from, {.state = std::string{state},
                                       .before = below < waiting_tier ? JobId{below} : JobId::none,
                                       .limit = wanted.job_limit - above});
    if (!page) return page.error();
    for (const Record& job : records_in(*page, "jobs")) {
      // Its state may have changed between two of these reads.
      std::erase_if(jobs,
                    [&](const Record& one) { return count_in(one, "id") == count_in(job, "id"); });
      jobs.push_back(job);
    }
  }
  std::sort(jobs.begin(), jobs.end(),
            [](const Record& one, const Record& other) { return rank_of(one) > rank_of(other); });
  if (jobs.size() > wanted.job_limit) jobs.resize(wanted.job_limit);
  return jobs;
}

/// Only a leader measures them, and without one they read as 0.
void forget_rates(Record& job) {
  for (Field& field : job) {
    if (field.name == "rate") field = {"rate"};
    auto* shares = field.name == "shares" ? std::get_if<Records>(&field.value) : nullptr;
    if (shares != nullptr) std::for_each(shares->begin(), shares->end(), forget_rates);
  }
}

Result<> read_lists(Snapshot& snapshot, const Reading& from, const Wanted& wanted) {
  if (wanted.member_limit != 0) {
    const auto page =
        read_members(from, {wanted.member_offset, wanted.member_limit, wanted.member_match});
    if (!page) return page.error();
    snapshot.members = records_in(*page, "members");
    snapshot.member_offset = wanted.member_offset;
    snapshot.member_total = count_in(*page, "total");
  }
  if (wanted.job_limit != 0) {
    auto jobs = read_ranked_jobs(from, snapshot.overview, wanted);
    if (!jobs) return jobs.error();
    snapshot.jobs = std::move(*jobs);
  }
  if (wanted.services) {
    const auto all = read_services(from);
    if (!all) return all.error();
    snapshot.services = records_in(*all, "services");
  }
  if (wanted.event_limit != 0) {
    const auto page = read_events(from, {.limit = wanted.event_limit});
    if (!page) return page.error();
    const Records& events = records_in(*page, "events");
    snapshot.events.assign(events.rbegin(), events.rend());
    snapshot.event_total =
        events.empty() ? 0 : count_in(*page, "last") + 1 - count_in(*page, "first");
  }
  return {};
}

/// A refusal is an answer, and is shown in the record's place.
Result<> keep(Detail& detail, Result<Record> read) {
  if (!read && read.error().fault == Fault::unavailable) return read.error();
  detail = read ? Detail{.record = std::move(*read)} : Detail{.refusal = read.error().message};
  return {};
}

bool is_whole(const Detail& failures) {
  if (!failures.record) return false;
  const Records& all = records_in(*failures.record, "failures");
  return std::none_of(all.begin(), all.end(),
                      [](const Record& failure) { return is_set(failure, "unread"); });
}

Result<> read_details(Snapshot& snapshot, const Reading& from, const Wanted& wanted) {
  if (std::exchange(snapshot.job_id, wanted.job) != wanted.job) {
    snapshot.job = {};
    snapshot.failures = {};
  }
  if (std::exchange(snapshot.service_name, wanted.service) != wanted.service) snapshot.service = {};
  if (!wanted.service.empty()) return keep(snapshot.service, read_service(from, wanted.service));
  if (wanted.job == 0) return {};
  const JobId job{wanted.job};
  if (auto kept = keep(snapshot.job, read_job(from, job)); !kept) return kept;
  if (wanted.failure_limit == 0 || !snapshot.job.record) return {};
  // Outputs come from the members that keep them, so they are fetched only when there is news.
  const std::uint64_t failed = count_in(*snapshot.job.record, "failed");
  if (failed == snapshot.failures_at && is_whole(snapshot.failures)) return {};
  auto kept = keep(snapshot.failures, read_failures(from, job, wanted.failure_limit));
  if (kept) snapshot.failures_at = failed;
  return kept;
}

}  // namespace

JobRank rank_of(const Record& job) {
  return count_in(job, "id") + tier_of(string_in(job, "state"));
}

Result<> refresh(Snapshot& snapshot, Client& client, const Wanted& wanted) {
  const auto fleet = read_fleet(client);
  if (!fleet) return fleet.error();
  const Reading from{client, *fleet};
  auto overview = read_overview(from);
  if (!overview) return overview.error();
  snapshot.overview = std::move(*overview);
  Result<> read = read_lists(snapshot, from, wanted);
  if (read) read = read_details(snapshot, from, wanted);
  if (is_set(snapshot.overview, "stale")) {
    std::for_each(snapshot.jobs.begin(), snapshot.jobs.end(), forget_rates);
    if (std::optional<Record>& job = snapshot.job.record; job) forget_rates(*job);
  }
  return read;
}

}  // namespace mesh::cli::top
