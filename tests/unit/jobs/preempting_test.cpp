// Which running items a higher queue stops, and how many.
#include "jobs/settings.hpp"
#include "lab.hpp"

namespace mesh::test::preempting_test {

constexpr JobId first{1};
constexpr JobId second{2};
constexpr JobId third{3};
constexpr JobId fourth{4};

const msg::QueueRules preempting{.name = "urgent", .priority = 9, .preempts = {"low", "mid"}};

/// Fills the members in turn with items of the low queue, each younger than the one before.
void fill(Lab& lab, std::uint64_t cpus) {
  std::uint64_t id = 100;
  for (const msg::MemberView& view : lab.fleet.members) {
    for (std::uint64_t count = 0; count < cpus; ++count, ++id) {
      lab.run(JobId{id}, {.on = {view.record[0].name}, .queue = "low"},
              from_ms(1'000'000 - 1000 * id), view.record[0].id);
    }
  }
}

std::size_t victims_in(Lab& lab, Duration time) {
  lab.stage.pass(time);
  const auto cuts = lab.stage.take_all<msg::Cut>();
  return static_cast<std::size_t>(
      std::count_if(cuts.begin(), cuts.end(), [](const auto& cut) { return !cut->stop.empty(); }));
}

TEST_CASE("a higher queue preempts the youngest item that makes room, and no attempt is charged") {
  Lab lab({3}, {.queues = {{.name = "low", .warning_signal = 10, .warning_grace_ms = 700},
                           {.name = "safe"},
                           {.name = "urgent", .priority = 1, .preempts = {"low"}}}});
  lab.run(first, {.queue = "low"}, 9s);
  const msg::Grant young = lab.run(second, {.queue = "low"}, 5s);
  lab.run(third, {.queue = "safe"}, 1s);
  lab.open(fourth, 1, {.queue = "urgent"});
  lab.stage.pass(5 * job_settings.tick);
  const auto cuts = lab.stage.take_all<msg::Cut>();
  REQUIRE(cuts.size() == 1);
  CHECK(cuts[0]->lease == young.lease);
  CHECK(cuts[0]->stop == young.items);
  CHECK(cuts[0]->signal == 10);
  CHECK(cuts[0]->grace_ms == 700);
  lab.give_back(ada, young);
  const msg::Grant urgent = lab.grants(ada).at(0);
  CHECK(urgent.job == fourth);
  CHECK(lab.describe(second).preempted == 1);
  lab.finish(ada, urgent, 1s);
  CHECK(lab.grants(ada).at(0).attempt == 1);
}

TEST_CASE("nothing is preempted unless that makes enough room, and a licence can be") {
  Lab lab({3}, {.queues = {{.name = "urgent", .priority = 1, .preempts = {"low"}}},
                .supplies = {{.name = "matlab", .millis = 1000}}});
  const msg::Grant licensed =
      lab.run(first, {.queue = "low", .resources = {{.name = "matlab", .millis = 1000}}}, 9s);
  lab.run(second, {.queue = "safe"}, 1s);
  SUBCASE("too wide") {
    lab.open(third, 1, {.cpus = 3, .queue = "urgent"});
    CHECK(lab.stage.none<msg::Cut>());
  }
  SUBCASE("for the licence") {
    lab.open(third, 1, {.queue = "urgent", .resources = {{.name = "matlab", .millis = 1000}}});
    CHECK(lab.stage.take<msg::Cut>()->lease == licensed.lease);
  }
}

TEST_CASE("no more items are stopped while the first victims use their grace period") {
  Lab lab({4, 4}, {.queues = {preempting}});
  fill(lab, 4);
  lab.open(first, 6, {.queue = "urgent"});
  CHECK(victims_in(lab, 2s) == 6);
}

TEST_CASE("no more items are stopped than a limit over several hosts lets start") {
  Lab lab({2, 2, 2}, {.queues = {preempting},
                      .limits = {{.name = "two",
                                  .queues = {"urgent"},
                                  .hosts = {"m*"},
                                  .resource = "items",
                                  .most = 2000}}});
  fill(lab, 2);
  lab.open(first, 100, {.queue = "urgent"});
  CHECK(victims_in(lab, 2s) == 2);
}

TEST_CASE("an urgent item preempts, and does not queue behind the one that found a free CPU") {
  Lab lab({2}, {.queues = {preempting}});
  fill(lab, 1);
  lab.open(first, 2, {.queue = "urgent"});
  CHECK(lab.grants(ada).size() == 1);
  CHECK(victims_in(lab, 1s) == 1);
}

TEST_CASE("the lowest queue gives way first, though its item is older and on another member") {
  Lab lab({1, 1}, {.queues = {preempting, {.name = "mid", .priority = 1}}});
  lab.run(first, {.on = {"m1"}, .queue = "mid"}, 5s);
  const msg::Grant lowest = lab.run(second, {.queue = "low"}, 10s, bob);
  lab.open(third, 1, {.queue = "urgent"});
  CHECK(lab.stage.take<msg::Cut>()->lease == lowest.lease);
}

TEST_CASE("an item stays in the queue that it began in, when its job moves to another") {
  Lab lab({1},
          {.queues = {preempting},
           .limits = {{.name = "few", .queues = {"safe"}, .resource = "items", .most = 1000}}});
  lab.run(first, {.queue = "low"}, 5s);
  msg::JobOpened moved = Leader::job_of(first, 0, {.revision = 1, .queue = "safe"});
  moved.items.clear();
  lab.stage.give(moved);
  CHECK(lab.dispatcher.board().quotas.counts().empty());
  lab.open(second, 1, {.queue = "urgent"});
  CHECK(victims_in(lab, 1s) == 1);
}

TEST_CASE("a licence is not taken for a job that has no member to use it on") {
  const std::vector<msg::Amount> licence{{.name = "matlab", .millis = 1000}};
  Lab lab({1, 1}, {.queues = {preempting}, .supplies = {{.name = "matlab", .millis = 1000}}});
  lab.run(first, {.on = {"m1"}, .queue = "safe"}, 5s);
  lab.run(second, {.queue = "low", .resources = licence}, 5s, bob);
  lab.open(third, 1, {.on = {"m1"}, .queue = "urgent", .resources = licence});
  CHECK(victims_in(lab, 1s) == 0);
}

}  // namespace mesh::test::preempting_test
