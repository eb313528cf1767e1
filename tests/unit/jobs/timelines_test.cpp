// The bounds of the leader's memory of leases, rates, steals and expiries.
#include "jobs/timelines.hpp"

#include <doctest/doctest.h>

#include "jobs/incidents.hpp"
#include "jobs/watcher_settings.hpp"

namespace mesh::test::timelines_test {

constexpr JobId job{1};
constexpr Instant start{1h};

/// Each lease lasts a millisecond. The wall clock is 0 at `start`.
struct Remembering {
  void end_leases(JobId id, std::uint64_t count) {
    for (; count > 0; --count) {
      const Loan loan{.state = {.lease = LeaseId{++last}, .job = id}, .opened = now};
      now += 1ms;
      timelines.note_end(loan, msg::LeaseEnding::done, now);
    }
  }

  msg::JobTimeline of(JobId id, bool over = false) const {
    return timelines.of(id, {}, over, now, to_ms(now - start));
  }

  Timelines timelines;
  Instant now = start;
  std::uint64_t last = 0;
};

TEST_CASE_FIXTURE(Remembering, "a job's timeline has its latest leases, and says since when") {
  end_leases(job, watcher_settings.leases_per_job + 5);
  const msg::JobTimeline timeline = of(job);
  REQUIRE(timeline.leases.size() == watcher_settings.leases_per_job);
  CHECK(timeline.leases.front().lease() == LeaseId{6});
  CHECK(timeline.since_ms == 5);
}

TEST_CASE_FIXTURE(Remembering, "many short jobs push out each other, and not one that goes on") {
  const std::uint64_t jobs = 3 * watcher_settings.jobs_kept;
  for (std::uint64_t id = 1; id <= jobs; ++id) {
    end_leases(JobId{id}, 1);
    if (id % 100 == 0) end_leases(job, 1);
  }
  std::size_t kept = 0;
  for (std::uint64_t id = 1; id <= jobs; ++id) kept += of(JobId{id}).leases.empty() ? 0 : 1;
  CHECK(kept == watcher_settings.jobs_kept);
  CHECK(of(job).leases.size() == 1 + jobs / 100);
  CHECK(of(JobId{2}).leases.empty());
}

TEST_CASE_FIXTURE(Remembering, "the leases of all jobs together are bounded") {
  constexpr std::uint64_t jobs = 40;
  for (std::uint64_t id = 1; id <= jobs; ++id) end_leases(JobId{id}, 2500);
  std::size_t kept = 0;
  for (std::uint64_t id = 1; id <= jobs; ++id) kept += of(JobId{id}).leases.size();
  CHECK(kept == watcher_settings.leases_kept);
  CHECK(of(JobId{jobs}).leases.size() == watcher_settings.leases_per_job);
}

TEST_CASE_FIXTURE(Remembering, "a day of rates fits in few points, and a stall shows as zero") {
  for (; now < start + 24h; now += 1s) timelines.count(job, 7, start, now);
  now += 8h;
  const auto rates = of(job).rates;
  CHECK(rates.size() <= watcher_settings.rate_points);
  REQUIRE(rates.size() >= watcher_settings.rate_points / 2 - 1);
  for (const msg::RatePoint& point : rates) {
    if (point.at_ms() <= to_ms(24h)) CHECK(point.rate() == 7);
    if (point.at_ms() > to_ms(25h)) CHECK(point.rate() == 0);
  }
  CHECK(rates.back().at_ms() > to_ms(31h));
}

TEST_CASE_FIXTURE(Remembering, "the rates of an ended job stop at its last result, with no spike") {
  timelines.count(job, 50, start, start + 400ms);
  timelines.count(job, 40, start, start + 900ms);
  timelines.count(job, 11, start, start + 1010ms);
  now += 1h;
  const auto rates = of(job, true).rates;
  REQUIRE(rates.size() == 2);
  CHECK(rates[0].rate() == 100);
  CHECK(rates[1].at_ms() == 1010);
  CHECK(rates[1].rate() == doctest::Approx(100));
}

TEST_CASE("a burst of steals makes few events, which still add up") {
  Incidents incidents;
  for (std::uint64_t i = 0; i < 1000; ++i) {
    incidents.note_steal(JobId{1 + i / 20}, MemberId{1 + i / 2}, MemberId{2000}, 3, 100 + i);
  }
  incidents.note_expiry(job, MemberId{1}, 9, 2000);
  const auto news = incidents.take_news();
  REQUIRE(news.size() == 2 * watcher_settings.distinct_events + 2);
  CHECK(news.front().member == MemberId{1});
  CHECK(news.front().times == 2);
  CHECK(news.front().wall_ms == 100);
  CHECK(news.back().kind == msg::EventKind::expired);
  std::uint64_t times = 0;
  std::uint64_t items = 0;
  for (const msg::FleetEvent& event : news) {
    times += event.times;
    items += event.amount;
  }
  CHECK(times == 1001);
  CHECK(items == 3009);
  CHECK(incidents.steals() == 1000);
  CHECK_FALSE(incidents.has_news());
}

}  // namespace mesh::test::timelines_test
