// How a GPU worker sizes its launches and searches for a guilty item, with the test as the card.
#include "exec/launch_plan.hpp"

#include <doctest/doctest.h>

#include <map>

namespace mesh::test {
namespace {

struct Planning {
  static constexpr msg::GpuReady card{.width = 100, .most = 1'000'000};

  LaunchPlan plan{{}, {.keep = msg::Keep::count}, 1};
  Instant now;
  std::deque<msg::GpuLaunch> on_card;
  RangeSet done;
  std::map<std::uint64_t, std::string> failed;
  std::vector<std::uint64_t> ended;
  std::size_t unexplained = 0;
  int deaths = 0;

  Planning() { plan.ready(card); }

  void catch_up() {
    while (auto launch = plan.next_launch(now)) on_card.push_back(*launch);
    const LaunchPlan::News news = plan.take_news();
    unexplained += news.unexplained.size();
    for (const msg::WorkerResults& results : news.results) {
      if (results.ended) ended.push_back(results.batch);
      for (const msg::Run& run : results.runs) {
        CHECK((run.variant == 1 && run.attempt == 2));
        CHECK((done.empty() || done.back().end() <= run.range.first()));
        done.insert(run.range);
        for (const msg::Note& note : run.notes) failed[note.position] = note.why;
      }
    }
  }

  void assign(std::uint64_t batch, Range range) {
    plan.assign({.batch = batch, .range = range, .attempt = 2});
    catch_up();
  }

  /// The card does an item in a microsecond.
  void end_oldest(std::uint64_t count = UINT64_MAX, std::uint64_t most = card.most) {
    const msg::GpuLaunch launch = on_card.front();
    on_card.pop_front();
    count = std::min(count, length(launch.range));
    now += static_cast<std::int64_t>(count) * 1us;
    const msg::Run run{.range = {launch.range.first(), launch.range.first() + count}};
    REQUIRE(plan.ended({.serial = launch.serial, .runs = {run}, .most = most}, now));
    catch_up();
  }

  void die(bool hangs) {
    ++deaths;
    on_card.clear();
    if (hangs) {
      now = plan.deadline().value();
      plan.overdue();
    } else {
      plan.faulted("illegal address", "");
    }
    plan.ready(card);
    catch_up();
  }

  /// A fault in any launch takes them all, and a hang shows once it is the oldest.
  void run_out(const RangeSet& guilty = {}, bool hangs = false) {
    while (!on_card.empty()) {
      const auto bad = [&](const auto& launch) { return !guilty.within(launch.range).empty(); };
      if (hangs ? bad(on_card.front()) : std::any_of(on_card.begin(), on_card.end(), bad)) {
        die(hangs);
      } else {
        end_oldest();
      }
    }
  }
};

TEST_CASE_FIXTURE(Planning, "launches start at one filling of the card, and grow to their time") {
  assign(1, {0, 1'200'000});
  REQUIRE(on_card.size() == 4);
  CHECK(length(on_card.back().range) == 100);
  for (int launch = 0; launch < 8; ++launch) end_oldest();
  CHECK(length(on_card.back().range) > 11'000);
  CHECK(length(on_card.back().range) <= 12'000);
}

TEST_CASE_FIXTURE(Planning, "the next batch is on the card before the last has ended") {
  assign(1, {0, 150});
  assign(2, {150, 1150});
  CHECK(on_card.at(1).range == Range{75, 150});
  CHECK(on_card.at(2).range.first() == 150);
  CHECK(is_empty(plan.trim(1, 10)));
  CHECK(plan.trim(2, UINT64_MAX) == Range{350, 1150});
  CHECK(plan.running(200) == 2);
  run_out();
  CHECK(done == RangeSet{{0, 350}});
  CHECK(ended == std::vector<std::uint64_t>{1, 2});
}

TEST_CASE_FIXTURE(Planning,
                  "after a launch that ends short, results still come once and in order") {
  assign(1, {0, 1000});
  end_oldest(30, 20);
  CHECK(length(on_card.back().range) == 20);
  run_out();
  CHECK(done == RangeSet{{0, 1000}});
}

TEST_CASE_FIXTURE(Planning, "bisection blames exactly the guilty, wherever they are") {
  RangeSet guilty;
  for (std::uint64_t item : {0, 1, 2, 149, 150, 77'777, 999'999}) guilty.insert(only(item));
  assign(1, {0, 150});
  assign(2, {150, 1'000'000});
  run_out(guilty);
  CHECK(done == RangeSet{{0, 1'000'000}});
  CHECK(failed.size() == guilty.count());
  for (const auto& [position, why] : failed)
    CHECK((guilty.contains(position) && why == "illegal address"));
  CHECK(deaths < 7 * 18);
  CHECK(unexplained == 0);
}

TEST_CASE_FIXTURE(Planning, "a hang is waited out in full only at first, and for the one item") {
  assign(1, {0, 100'000});
  run_out({only(50'001)}, true);
  REQUIRE(failed.size() == 1);
  CHECK(failed[50'001].starts_with("timed out after 1m"));
  CHECK(now - Instant{} < 2 * 60s + 15 * 2s);
}

TEST_CASE_FIXTURE(Planning, "a fault that does not come again blames nobody, even a lone item") {
  assign(1, {0, 1});
  die(false);
  run_out();
  CHECK(failed.empty());
  CHECK(done.count() == 1);
  CHECK(unexplained == 1);
}

TEST_CASE_FIXTURE(Planning, "an aborted batch ends when its launches have, and has no results") {
  assign(1, {0, 200});
  assign(2, {200, 300});
  plan.abort(1, now);
  CHECK(plan.deadline() == now + 250ms);
  end_oldest();
  CHECK(ended.empty());
  die(true);
  CHECK(ended == std::vector<std::uint64_t>{1});
  run_out();
  CHECK(done == RangeSet{{200, 300}});
  CHECK(unexplained == 0);
}

TEST_CASE_FIXTURE(Planning, "a search learns how slow items are, and does not blame the card") {
  assign(1, {0, 400});
  int cut_short = 0;
  while (!on_card.empty()) {
    const bool too_soon = plan.deadline().value() < now + 3s;
    cut_short += too_soon ? 1 : 0;
    if (too_soon || holds(on_card.front().range, 99)) {
      die(true);
    } else {
      now += 3s;
      end_oldest();
    }
  }
  CHECK((failed.size() == 1 && failed.contains(99)));
  CHECK(cut_short < 10);
  CHECK(unexplained == 0);
}

TEST_CASE_FIXTURE(Planning,
                  "launches that time out for their size stay smaller while items are slow") {
  plan = LaunchPlan{{}, {.item_timeout_ms = 2000}, 1};
  plan.ready(card);
  assign(1, {0, 100'000});
  while (done.count() < 5000) {
    const Duration needed = static_cast<std::int64_t>(length(on_card.front().range)) * 30ms;
    if (plan.deadline().value() < now + needed) {
      die(true);
    } else {
      now += needed;
      end_oldest();
    }
  }
  CHECK(deaths <= 3);
  CHECK(failed.empty());
  CHECK(length(on_card.front().range) <= 50);
  for (int launch = 0; launch < 100 && on_card.size() == 1; ++launch) end_oldest();
  CHECK(on_card.size() == 4);
}

TEST_CASE_FIXTURE(Planning, "eight faulting items in a row condemn the kernel, and seven do not") {
  RangeSet guilty{{0, 7}};
  guilty.insert(Range{8, 15});
  assign(1, {0, 15});
  run_out(guilty);
  CHECK(!plan.hopeless());
  assign(2, {15, 16});
  run_out({only(15)});
  CHECK(plan.hopeless().value_or("").ends_with("illegal address"));
}

TEST_CASE_FIXTURE(Planning, "a launch ends after four segments of an irregular array") {
  msg::JobSpec spec;
  for (std::uint64_t segment = 0; segment < 10; ++segment) {
    spec.segments.emplace_back(segment * segment * 10, 1, 3);
  }
  plan = LaunchPlan{{}, spec, 1};
  plan.ready(card);
  assign(1, {1, 30});
  REQUIRE(on_card.size() == 3);
  CHECK(on_card[0].range == Range{1, 12});
  CHECK(on_card[1].range == Range{12, 24});
  CHECK(on_card[2].range == Range{24, 30});
}

}  // namespace
}  // namespace mesh::test
