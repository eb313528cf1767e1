// The advisor, with the test in the place of the dispatcher, the blobs and the plugins' actors.
#include "plugins/advisor.hpp"

#include <mesh/plugin.h>

#include <cmath>

#include "base/error.hpp"
#include "plugins/settings.hpp"
#include "schema/blobs.hpp"
#include "schema/policy_book.hpp"
#include "support/stage.hpp"

namespace mesh::test {
namespace {

const msg::PluginVerdict accepted{.answer = MESH_ACCEPT, .score = 0.5};
const msg::PluginVerdict rejected{.answer = MESH_REJECT, .reason = "not\nhere"};

struct Court {
  Court() {
    stage.give(msg::AdvisorStart{.term = Term{1}});
    stage.take<msg::WatchPolicy>();
  }

  void apply(std::vector<msg::PluginRules> plugins) {
    stage.give(msg::PolicyNews{.policy = {{.plugins = std::move(plugins)}}});
  }

  void show_fleet(std::uint64_t members) {
    msg::FleetView fleet;
    for (std::uint64_t id = 1; id <= members; ++id) {
      fleet.members.push_back(
          {.record = {{.id = MemberId{id}, .name = std::to_string(id), .host = {{.cpus = 1}}}}});
    }
    stage.give(fleet);
  }

  /// Plays the roster, the survey and the blobs, and has each new plugin get ready.
  void serve() {
    if (stage.maybe<msg::WatchFleet>()) show_fleet(2);
    if (stage.maybe<msg::LoadsQuery>()) stage.give(loads);
    for (const auto& fetch : stage.take_all<msg::BlobFetch>()) {
      stage.give(msg::BlobHere{.path = fetch->hash}, local(Role::blobs), fetch.tag);
    }
    for (const auto& start : stage.take_all<msg::PluginStart>()) {
      stage.give(msg::PluginReady{}, start.to);
    }
  }

  void want(std::uint64_t line, const std::string& user = "ada", const std::string& queue = "q") {
    stage.give(msg::AdviceWanted{.line = line, .spec = {{.user = user, .queue = queue}}});
    serve();
  }

  /// Returns the user that the question was about.
  std::string answer(std::vector<msg::PluginVerdict> verdicts) {
    serve();
    const auto question = stage.take<msg::PluginQuestion>();
    stage.give(msg::PluginAnswer{.verdicts = std::move(verdicts)}, question.to);
    return question->request.at(0).user;
  }

  void crash() {
    serve();
    const Address plugin = stage.take<msg::PluginQuestion>().to;
    stage.give(msg::Exited{.role = plugin.role, .key = plugin.key, .failure = "ended: SIGSEGV"});
  }

  /// The trouble of advice in which both members are accepted.
  std::string trouble() {
    const auto advice = stage.take<msg::Advice>();
    REQUIRE(advice->members.size() == 2);
    for (const msg::MemberAdvice& one : advice->members) CHECK_FALSE(one.rejected);
    return advice->trouble;
  }

  Advisor advisor;
  Stage stage{advisor, remote(MemberId{1}, Role::advisor)};
  msg::Loads loads;
};

struct Advised : Court {
  Advised() { apply({{.name = "site", .hash = "h"}}); }
};

TEST_CASE_FIXTURE(Advised, "nothing runs until a line asks, and nothing after the last has ended") {
  stage.pass(1h);
  CHECK(stage.outbox.empty());

  want(7);
  CHECK(stage.none<msg::Advice>());
  answer({accepted, rejected});
  const auto advice = stage.take<msg::Advice>();
  CHECK(advice.to.role == Role::dispatcher);
  CHECK(advice->line == 7);
  CHECK(advice->members.at(0).score == 0.5);
  CHECK(advice->members.at(1).rejected);
  CHECK(advice->members.at(1).why == "plugin site: not\\x0ahere");

  stage.give(msg::AdviceEnd{.line = 7});
  stage.outbox.clear();
  stage.pass(1h);
  stage.take<msg::PluginEnd>();
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Advised, "a line is judged again for a new member or load, and told of changes") {
  want(1);
  answer({accepted, accepted});
  stage.take<msg::Advice>();
  show_fleet(2);
  stage.pass(plugin_settings.load_period);
  serve();
  CHECK(stage.none<msg::PluginQuestion>());

  loads.members = {{.member = MemberId{2}, .cpu_use = 0.9}};
  stage.pass(plugin_settings.load_period);
  answer({accepted, accepted});
  CHECK(stage.take_all<msg::PluginMembers>().back()->members.at(1).load.at(0).cpu_use == 0.9);
  CHECK(stage.none<msg::Advice>());

  show_fleet(3);
  answer({accepted, accepted, rejected});
  CHECK(stage.take<msg::Advice>()->members.size() == 3);
}

TEST_CASE_FIXTURE(Court, "a line that comes before its policy is not waved through") {
  want(1);
  CHECK(stage.none<msg::Advice>());
  apply({{.name = "site", .hash = "h"}});
  answer({rejected, rejected});
  CHECK(stage.take<msg::Advice>()->members.at(0).rejected);
}

TEST_CASE_FIXTURE(Court, "a member that only one of two plugins has judged is left out") {
  apply({{.name = "a", .hash = "h"}, {.name = "b", .hash = "i"}});
  stage.give(msg::AdviceWanted{.line = 1, .spec = {{}}});
  stage.give(loads);
  show_fleet(1);
  for (const auto& fetch : stage.take_all<msg::BlobFetch>()) {
    stage.give(msg::BlobHere{}, local(Role::blobs), fetch.tag);
  }
  stage.outbox.clear();
  stage.give(msg::PluginReady{}, stage.spawned.at(0));
  answer({accepted});
  show_fleet(2);
  stage.give(msg::PluginReady{}, stage.spawned.at(1));
  answer({accepted, accepted});
  const auto advice = stage.take<msg::Advice>();
  REQUIRE(advice->members.size() == 2);
  CHECK(advice->members[0].member == advice->members[1].member);
}

TEST_CASE_FIXTURE(Court, "a plugin that takes its time holds up no other queue") {
  apply({{.name = "slow", .hash = "h", .queues = {"q"}},
         {.name = "quick", .hash = "i", .queues = {"other"}}});
  want(1);
  stage.take<msg::PluginQuestion>();
  want(2, "ada", "other");
  answer({accepted, accepted});
  CHECK(stage.take<msg::Advice>()->line == 2);
}

TEST_CASE_FIXTURE(Advised, "a faulty plugin is ended, and members count as accepted") {
  want(1);
  std::string expected;
  SUBCASE("it hangs") {
    stage.pass(1s);
    expected = "passed its deadline of 1s";
  }
  SUBCASE("it crashes") {
    crash();
    expected = "ended: SIGSEGV";
  }
  SUBCASE("its score is no number") {
    answer({rejected, {.answer = MESH_ACCEPT, .score = std::nan("")}});
    expected = "gave the score nan, which is not from -1 to 1";
  }
  SUBCASE("it neither accepts nor rejects") {
    answer({rejected, {}});
    expected = "returned 0, which is neither MESH_ACCEPT nor MESH_REJECT";
  }
  SUBCASE("it leaves a member out") {
    answer({rejected});
    expected = "gave 1 verdicts on 2 members";
  }
  CHECK(trouble() == "plugin site " + expected + "; members count as accepted meanwhile");
  stage.take<msg::PluginEnd>();

  stage.outbox.clear();
  stage.pass(1s);
  answer({accepted, accepted});
  CHECK(trouble().empty());
}

TEST_CASE_FIXTURE(Advised, "a plugin that cannot be had is tried less and less often") {
  stage.give(msg::AdviceWanted{.line = 1, .spec = {{}}});
  std::vector<std::uint64_t> tries_s;
  for (std::uint64_t second = 0; second < 200; ++second) {
    if (stage.maybe<msg::WatchFleet>()) show_fleet(2);
    if (stage.maybe<msg::LoadsQuery>()) stage.give(loads);
    if (const auto fetch = stage.maybe<msg::BlobFetch>()) {
      tries_s.push_back(second);
      stage.give(failure("nobody has it"), local(Role::blobs), fetch->tag);
    }
    stage.pass(1s);
  }
  CHECK(tries_s == std::vector<std::uint64_t>{0, 1, 3, 7, 15, 31, 63, 123, 183});
  CHECK(trouble().starts_with("plugin site cannot be fetched: nobody has it"));
  CHECK(stage.none<msg::Advice>());
}

TEST_CASE_FIXTURE(Advised, "a request that crashes the plugin does not switch it off for others") {
  want(1, "eve");
  want(2, "ada");
  crash();
  CHECK_FALSE(trouble().empty());
  CHECK(answer({rejected, rejected}) == "ada");
  CHECK(stage.take<msg::Advice>()->members.at(0).rejected);

  show_fleet(3);
  CHECK(answer({rejected, rejected, rejected}) == "ada");
  CHECK(stage.none<msg::PluginQuestion>());
}

TEST_CASE_FIXTURE(Advised, "many lines are heard one at a time, and a new one need not wait") {
  for (std::uint64_t line = 1; line <= 100; ++line) want(line);
  for (std::uint64_t line = 1; line <= 100; ++line) answer({accepted, accepted});
  CHECK(stage.take_all<msg::Advice>().size() == 100);

  show_fleet(1);
  want(101, "newcomer");
  answer({accepted});
  CHECK(answer({accepted}) == "newcomer");

  stage.take_all<msg::Advice>();
  crash();
  crash();
  CHECK(stage.take_all<msg::Advice>().size() <= 2 * plugin_settings.hearings_in_a_step);
  stage.pass();
  CHECK(stage.take_all<msg::Advice>().size() > 60);
}

TEST_CASE_FIXTURE(Advised, "a new policy keeps a plugin's process unless that has changed") {
  want(1);
  answer({accepted, accepted});
  apply({{.name = "site", .hash = "h", .queues = {"q"}}});
  answer({accepted, accepted});
  CHECK(stage.spawned.size() == 1);

  apply({{.name = "site", .hash = "h", .setup = "stricter"}});
  CHECK(stage.take<msg::PluginEnd>().to == stage.spawned.at(0));
  answer({rejected, rejected});
  CHECK(stage.take_all<msg::Advice>().back()->members.at(0).rejected);
  apply({});
  CHECK(stage.take<msg::PluginEnd>().to == stage.spawned.at(1));
}

}  // namespace
}  // namespace mesh::test
