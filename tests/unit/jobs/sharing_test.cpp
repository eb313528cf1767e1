// Queues, limits, resources, reservations and fair shares, as the leader applies them.
#include "lab.hpp"

namespace mesh::test::sharing_test {

constexpr JobId first{1};
constexpr JobId second{2};
constexpr JobId third{3};
constexpr JobId fourth{4};

msg::Limit cpus_for_each_user(std::uint64_t most) {
  return {.name = "small", .each_user = true, .resource = "cpus", .most = most * 1000};
}

TEST_CASE("a limit for each user holds over all members, and lets other users pass") {
  Lab lab({4, 4}, {.limits = {cpus_for_each_user(5)}});
  lab.open(first, 1000, {.user = "ada"});
  lab.open(second, 1, {.user = "ada"});
  lab.open(third, 1000, {.user = "bob"});
  CHECK(lab.slots(first) == 5);
  CHECK(lab.slots(third) == 3);
  CHECK(lab.describe(second).waiting == "limit small: 5 of 5 in use");
}

TEST_CASE("reasons are counted over members, and a limit is named once") {
  Lab lab({2, 2, 1, 1, 2}, {.limits = {cpus_for_each_user(2)}});
  lab.fleet.members[4].record[0].mode = msg::Mode::cordoned;
  lab.show_fleet();
  lab.open(first, 1, {.cpus = 2});
  lab.open(second, 1, {.cpus = 2});
  CHECK(lab.describe(second).waiting ==
        "2 members: an item needs 2 CPUs, and it has 1; 1 member: cordoned; "
        "limit small: 2 of 2 in use");
  CHECK(lab.describe(second).never.empty());
}

TEST_CASE("a job whose result is in, and whose slot is not yet free, still has a reason") {
  Lab lab({1}, {});
  lab.open(first, 1);
  const msg::Grant grant = lab.grants(ada).at(0);
  lab.stage.give(msg::JobAdvanced{.job = first, .lease = grant.lease, .again = {{only(0), 2}}});
  CHECK(lab.describe(first).waiting ==
        "1 member: has yet to say that the job's last items there have ended");
}

TEST_CASE("a holder's word that was overtaken by a later one changes nothing") {
  Lab lab({1}, {});
  const msg::Grant grant = lab.run(first, {});
  lab.say(ada, {.lease = grant.lease, .job = first, .attempt = 1, .done = 1, .last_report = 1});
  lab.start(ada, grant);
  CHECK(lab.dispatcher.board().loans.at(grant.lease).state.left == 0);
}

TEST_CASE("a request that nothing could ever meet is told from one that must wait") {
  Lab lab({8}, {.limits = {cpus_for_each_user(4)}});
  lab.open(first, 1, {.cpus = 6});
  lab.open(second, 1, {.resources = {{.name = "scratch", .millis = 1}}});
  lab.open(third, 1, {.select = "cpus > 8"});
  lab.open(fourth, 1, {.select = "cpu.use < 5%"});
  CHECK(lab.describe(first).never == "limit small: an item needs 6, and the most is 4");
  CHECK(lab.describe(second).never == "1 member: no scratch");
  CHECK(lab.describe(third).never == "1 member: not selected by --select");
  CHECK(lab.describe(fourth).never.empty());
  lab.open(JobId{5}, 100);
  CHECK_MESSAGE(lab.slots(JobId{5}) == 4, "they keep nothing from others");
}

TEST_CASE("a lowered limit renews no lease until what runs is within it") {
  Lab lab({4}, {.limits = {cpus_for_each_user(4)}});
  lab.open(first, 1000);
  const auto before = lab.grants(ada);
  lab.apply({.limits = {cpus_for_each_user(1)}});
  lab.finish(ada, before.at(0), 1ms);
  CHECK(lab.grants(ada).empty());
  lab.finish(ada, before.at(1), 1ms);
  CHECK(lab.grants(ada).at(0).slots == 1);
}

TEST_CASE("a fractional licence is shared by the fleet, and more of it is lent at once") {
  const msg::JobSpec spec{.resources = {{.name = "matlab", .millis = 400}}};
  Lab lab({4, 4}, {.supplies = {{.name = "matlab", .millis = 1000}}});
  lab.open(first, 1000, spec);
  lab.open(second, 1, spec);
  CHECK(lab.slots(first) == 2);
  CHECK(lab.describe(second).waiting == "resource matlab: 0.8 of 1 in use, and an item needs 0.4");
  lab.apply({.supplies = {{.name = "matlab", .millis = 2000}}});
  CHECK(lab.slots(first) == 5);
}

TEST_CASE("a limit on a named resource says which one a job waits for") {
  const msg::JobSpec spec{.resources = {{.name = "matlab", .millis = 1000}}};
  Lab lab({4}, {.supplies = {{.name = "matlab", .millis = 4000}},
                .limits = {{.name = "students", .resource = "matlab", .most = 2000}}});
  lab.open(first, 1000, spec);
  lab.open(second, 1, spec);
  CHECK(lab.describe(second).waiting == "limit students on matlab: 2 of 2 in use");
}

TEST_CASE("a host's resource comes from its flag, unless the policy says otherwise") {
  Lab lab({4, 4, 4}, {.supplies = {{.name = "scratch", .hosts = {"m2"}, .millis = 3000}}});
  for (const std::size_t index : {0U, 1U}) {
    lab.fleet.members[index].record[0].host[0].resources = {{.name = "scratch", .millis = 1000}};
  }
  lab.show_fleet();
  lab.open(first, 1000, {.resources = {{.name = "scratch", .millis = 1000}}});
  CHECK(lab.cpus(ada) == 1);
  CHECK(lab.cpus(bob) == 3);
  CHECK(lab.describe(first).verdicts.at(2).why == "no scratch");
}

TEST_CASE("a job that needs much of a licence is not starved by those that need little") {
  Lab lab({4}, {.supplies = {{.name = "matlab", .millis = 2000}}});
  const msg::Grant small = lab.run(first, {.resources = {{.name = "matlab", .millis = 1000}}});
  lab.open(second, 1, {.resources = {{.name = "matlab", .millis = 2000}}});
  lab.open(third, 100, {.resources = {{.name = "matlab", .millis = 1000}}});
  CHECK(lab.describe(third).waiting == "resource matlab: 1 of 2 in use, and 2 kept for job 2");
  lab.finish(ada, small, 1s);
  CHECK(lab.grants(ada).at(0).job == second);
}

TEST_CASE("a job that needs two licences keeps the one that comes free first") {
  const auto one_of = [](const char* name) { return msg::Amount{.name = name, .millis = 1000}; };
  Lab lab({4}, {.supplies = {{.name = "a", .millis = 1000}, {.name = "b", .millis = 1000}}});
  const msg::Grant of_a = lab.run(first, {.resources = {one_of("a")}});
  const msg::Grant of_b = lab.run(second, {.resources = {one_of("b")}});
  lab.open(third, 1, {.resources = {one_of("a"), one_of("b")}});
  lab.open(fourth, 100, {.resources = {one_of("a")}});
  lab.finish(ada, of_a, 1s);
  CHECK(lab.grants(ada).empty());
  lab.finish(ada, of_b, 1s);
  CHECK(lab.grants(ada).at(0).job == third);
}

TEST_CASE("a job that was refused is checked for, and then gets the licence that others took") {
  const std::vector<msg::Amount> licence{{.name = "matlab", .millis = 1000}};
  Lab lab({2}, {.supplies = {{.name = "matlab", .millis = 1000}}});
  lab.open(first, 1, {.resources = licence});
  const msg::Grant refused = lab.grants(ada).at(0);
  lab.say(ada, {.lease = refused.lease,
                .job = first,
                .attempt = 1,
                .given = refused.items,
                .refusal = msg::Refusal::missing,
                .why = "no such folder"});
  lab.open(second, 1000, {.resources = licence});
  const auto others = lab.grants(ada);
  lab.stage.pass(3s);
  const auto check = lab.stage.take<msg::CheckJob>();
  lab.stage.give(msg::Done{}, check.to, check.tag);
  lab.stage.pass();
  for (const msg::Grant& grant : others) lab.finish(ada, grant, 1ms);
  CHECK(lab.grants(ada).at(0).job == first);
}

TEST_CASE("a new leader lends nothing that is limited until every member has reported") {
  msg::JobOpened old = Leader::job_of(first, 1);
  old.inherited = true;
  Lab lab({2, 2}, {.limits = {cpus_for_each_user(1)}}, {old});
  lab.answer_roll(ada);
  lab.open(second, 1);
  CHECK(lab.grants(ada).empty());
  lab.answer_roll(bob, {{.lease = LeaseId{5},
                         .job = first,
                         .attempt = 1,
                         .slots = 1,
                         .left = 1,
                         .owed = {only(0)}}});
  CHECK(lab.describe(second).waiting == "limit small: 1 of 1 in use");
}

TEST_CASE("services count against limits, and learn when jobs have left them room") {
  Lab lab({4}, {.limits = {cpus_for_each_user(2)}});
  const msg::Grant grant = lab.run(first, {.cpus = 2});
  const auto overdrawn = [&] {
    lab.stage.give(msg::Reserve{.charges = {{.member = ada, .cpus = 1}}}, local(Role::scheduler));
    return lab.stage.take_all<msg::JobGrants>().back()->overdrawn;
  };
  CHECK(overdrawn() == std::vector{0U});
  lab.finish(ada, grant, 1s);
  CHECK(overdrawn().empty());
  lab.open(second, 100);
  CHECK(lab.slots(second) == 1);
}

TEST_CASE("a queue keeps to its hosts, and a member that is not root to its user and guests") {
  msg::Policy policy{.queues = {{.name = "big", .hosts = {"m2"}}}};
  Lab lab({1, 1}, policy);
  lab.fleet.members[1].record[0].host[0] = {.cpus = 1, .user = "bob"};
  lab.show_fleet();
  lab.open(first, 1, {.user = "ada", .queue = "big"});
  CHECK(lab.describe(first).waiting ==
        "1 member: not a host of the queue big; "
        "1 member: runs as bob, and the policy does not list ada as its guest");
  policy.guests = {{.users = {"a*"}}};
  lab.apply(policy);
  CHECK(lab.grants(bob).size() == 1);
}

TEST_CASE("packed items fill one member, and spread ones go round") {
  Lab lab({4, 4, 4}, {});
  lab.open(first, 3, {.spread = msg::Spread::spread});
  CHECK(lab.cpus(ada) + 10 * lab.cpus(bob) == 11);
  lab.open(second, 4, {.spread = msg::Spread::pack});
  const std::multiset used{lab.cpus(ada), lab.cpus(bob), lab.cpus(MemberId{3})};
  CHECK(used == std::multiset<std::uint64_t>{1, 2, 4});
}

TEST_CASE("a wide job keeps a member, and only work that ends in time backfills") {
  Lab lab({4}, {});
  const msg::Grant slow = lab.run(first, {.item_timeout_ms = 60'000, .cpus = 2}, 40s);
  lab.open(second, 1, {.cpus = 4});
  lab.open(third, 100, {.item_timeout_ms = 30'000});
  CHECK(lab.describe(third).waiting == "1 member: kept for job 2");
  lab.open(fourth, 100, {.item_timeout_ms = 10'000});
  const msg::Grant brief = lab.grants(ada).at(0);
  CHECK(brief.job == fourth);
  CHECK(RangeSet{brief.items}.count() <= 4);
  lab.finish(ada, slow, 40s);
  CHECK_MESSAGE(lab.grants(ada).empty(), "backfill opens no gap for more");
  lab.finish(ada, brief, 1s);
  CHECK(lab.grants(ada).at(0).job == second);
}

TEST_CASE("work of any length runs in what a wide job will not need") {
  Lab lab({4}, {});
  lab.run(first, {.cpus = 2});
  lab.open(second, 1, {.cpus = 3});
  lab.open(third, 100);
  lab.stage.pass(1s);
  CHECK(lab.slots(third) == 1);
  CHECK(lab.stage.none<msg::Cut>());
}

TEST_CASE("one wide item empties one member, and more only as it waits") {
  Lab lab({2, 2, 2}, {});
  lab.open(first, 1000);
  lab.open(second, 1, {.priority = 1, .cpus = 2});
  lab.stage.pass(1s);
  CHECK(lab.dispatcher.board().claims.size() == 1);
  lab.stage.pass(10s);
  CHECK(lab.dispatcher.board().claims.size() == 2);
}

TEST_CASE("a fair queue deals out an empty fleet by weight") {
  Lab lab({16, 16}, {.queues = {{.name = "default",
                                 .order = msg::QueueOrder::fair_share,
                                 .weights = {{.names = {"ada"}, .weight = 3}}}}});
  lab.stage.give(Leader::job_of(first, 1000, {.user = "bob"}));
  lab.open(second, 1000, {.user = "ada"});
  CHECK(lab.slots(first) == 8);
  CHECK(lab.slots(second) == 24);
  lab.stage.give(msg::QueuesQuery{});
  const msg::QueueLoad load = lab.stage.take<msg::QueueLoads>()->queues.at(0);
  CHECK(load.cpus == 32);
  CHECK(load.shares.at(0).share == 0.75);
}

TEST_CASE("a queue's sums follow its jobs, also past the largest number and back") {
  Lab lab({1}, {});
  const auto sums = [&] {
    lab.stage.give(msg::QueuesQuery{});
    const msg::QueueLoad load = lab.stage.take<msg::QueueLoads>()->queues.at(0);
    return std::vector<std::uint64_t>{load.running_jobs, load.waiting_jobs, load.waiting_items};
  };
  using Sums = std::vector<std::uint64_t>;
  lab.run(first, {});
  lab.open(second, 5);
  CHECK((sums() == Sums{1, 1, 5}));
  lab.stage.give(msg::JobAdvanced{.job = second, .settled = {Range{0, 2}}});
  CHECK((sums() == Sums{1, 1, 3}));
  constexpr std::uint64_t half = std::uint64_t{1} << 63U;
  for (const JobId job : {third, fourth}) {
    msg::JobOpened held = Leader::job_of(job, half);
    held.held = true;
    lab.stage.give(held);
  }
  CHECK((sums() == Sums{1, 3, UINT64_MAX}));
  lab.stage.give(msg::JobAdvanced{.job = third, .over = true});
  CHECK((sums() == Sums{1, 2, half + 3}));
}

TEST_CASE("a turn in a fair queue lasts until its items have started") {
  Lab lab({1}, {.queues = {{.name = "default", .order = msg::QueueOrder::fair_share}}});
  lab.stage.give(Leader::job_of(first, 1000, {.user = "ada"}));
  lab.open(second, 1000, {.user = "bob"});
  const msg::Grant grant = lab.grants(ada).at(0);
  lab.say(ada, Leader::state_of(grant));
  lab.stage.pass(1s);
  CHECK(lab.stage.none<msg::Cut>());
  lab.start(ada, grant);
  CHECK(lab.stage.take<msg::Cut>()->lease == grant.lease);
}

TEST_CASE("a held job gives back what has not started, and goes on when it is released") {
  Lab lab({1}, {});
  lab.open(first, 100);
  const auto before = lab.grants(ada);
  msg::JobOpened news = Leader::job_of(first, 0);
  news.items.clear();
  news.held = true;
  lab.stage.give(news);
  CHECK(lab.stage.take_all<msg::Cut>().size() == before.size());
  for (const msg::Grant& grant : before) lab.give_back(ada, grant);
  CHECK(lab.grants(ada).empty());
  news.held = false;
  lab.stage.give(news);
  lab.stage.pass();
  CHECK(lab.slots(first) == 1);
}

TEST_CASE("changed needs are charged only once the items that began before have gone") {
  Lab lab({4}, {.limits = {cpus_for_each_user(4)}});
  lab.open(first, 100);
  const auto before = lab.grants(ada);
  msg::JobOpened news = Leader::job_of(first, 0, {.cpus = 3, .revision = 1});
  news.items.clear();
  lab.stage.give(news);
  lab.give_back(ada, before.at(1));
  CHECK(lab.grants(ada).empty());
  CHECK(lab.cpus(ada) == 4);
  lab.give_back(ada, before.at(0));
  CHECK(lab.grants(ada).at(0).revision == 1);
  CHECK(lab.cpus(ada) == 3);
  CHECK(lab.dispatcher.board().quotas.counts().begin()->second == 3000);
}

TEST_CASE("jobs that ask for the same share one line and one request for advice") {
  Lab lab({1, 1}, {.plugins = {{.name = "site"}}});
  for (std::uint64_t id = 1; id <= 50; ++id) lab.open(JobId{id}, 1);
  CHECK(lab.dispatcher.board().lineup.lines.size() == 1);
  const auto wanted = lab.stage.take_all<msg::AdviceWanted>();
  REQUIRE(wanted.size() == 1);
  CHECK(lab.describe(first).waiting == "2 members: the plugins have not judged it yet");
  lab.stage.give(msg::Advice{.line = wanted[0]->line,
                             .members = {{.member = ada, .rejected = true, .why = "site: too hot"},
                                         {.member = bob, .plugin = "site", .score = 0.5}}});
  lab.stage.pass();
  CHECK(lab.grants(bob).at(0).job == first);
  CHECK(lab.dispatcher.board().lineup.heads.begin()->second.size() == 1);
  CHECK(lab.describe(second).waiting == "1 member: busy with job 1; 1 member: site: too hot");
  CHECK(lab.describe(second).verdicts.at(1).terms.back().name == "site");
}

}  // namespace mesh::test::sharing_test
