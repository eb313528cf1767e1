// How the scheduler gives services cards, and what it waits for.
#include "leader.hpp"

namespace mesh::test {
namespace {

constexpr std::uint64_t gib = std::uint64_t{1} << 30U;

msg::ServiceSpec needing(msg::ServiceSpec spec, std::uint32_t millis) {
  spec.work.front().gpu_millis = millis;
  return spec;
}

/// ann has no card, bob has two of 8 GiB, and cat has one.
struct Carded : Leader {
  Carded() {
    gpus(bob) = {{.mem_bytes = 8 * gib, .uuid = "b0"}, {.mem_bytes = 8 * gib, .uuid = "b1"}};
    gpus(cat) = {{.mem_bytes = 8 * gib, .uuid = "c0"}};
    show_fleet();
  }

  std::vector<msg::Gpu>& gpus(MemberId member) { return fleet[member].record[0].host[0].gpus; }

  std::string cards_of(const std::string& name) {
    std::string text;
    for (const msg::ServiceCard& card : view(name).gpus) {
      text += fmt::format("{}:{} ", card.uuid, card.millis);
    }
    return text;
  }

  bool is_kept_from(const std::string& name, MemberId member, std::string_view words) {
    for (const msg::Verdict& verdict : view(name).verdicts) {
      if (verdict.member != member) continue;
      INFO(verdict.why);
      CHECK(verdict.why.find(words) != std::string::npos);
      return !verdict.eligible;
    }
    return false;
  }
};

TEST_CASE_FIXTURE(Carded, "shares fill one card first, and a service waits until one has room") {
  run_on(bob, needing(program("half"), 500));
  run_on(bob, needing(program("quarter"), 250));
  run_on(cat, needing(program("whole"), 1000));
  CHECK(cards_of("half") == "b0:500 ");
  CHECK(cards_of("quarter") == "b0:250 ");

  commit(msg::DeployServices{.services = {needing(command("pair"), 2000)}});
  CHECK(view("pair").state == msg::ServiceState::pending);
  CHECK(is_kept_from("pair", ann, "no GPU"));
  CHECK(is_kept_from("pair", bob, "other services book 0.75 of GPU 0"));

  commit(msg::UndeployService{.name = "half", .purge = true});
  commit(msg::UndeployService{.name = "quarter", .purge = true});
  obey(bob, msg::Phase::ended);
  pass(1s);
  CHECK(cards_of("pair") == "b0:1000 b1:1000 ");
}

TEST_CASE_FIXTURE(Carded, "a view in device memory books its limit, on a card that it fits on") {
  msg::ServiceSpec spec = program("s");
  spec.device_view = true;
  spec.view_limit_bytes = 2 * gib;
  gpus(cat).front().mem_bytes = gib;
  show_fleet();
  commit(msg::DeployServices{.services = {spec}});
  CHECK(cards_of("s") == "b0:250 ");
  CHECK(is_kept_from("s", cat, "2GiB"));
}

TEST_CASE_FIXTURE(Carded, "a service is loaded only when jobs have left its card") {
  commit(msg::DeployServices{.services = {needing(program("s"), 2000)}});
  obey(bob, msg::Phase::loading);
  const auto reserve = stage.take_all<msg::Reserve>().back();
  CHECK(reserve->gpus == std::vector<msg::GpuBooking>{{bob, 0, 1000}, {bob, 1, 1000}});
  stage.give(msg::JobGrants{.gpus = {{bob, 1, 250}}}, {}, reserve.tag);
  pass(1s);
  CHECK_FALSE(orders[bob].assignments.at(0).granted);
  CHECK(view("s").why.find("leave the GPU") != std::string::npos);
  stage.give(msg::JobGrants{.gpus = {{cat, 0, 1000}}}, {}, reserve.tag);
  pass(1s);
  CHECK(orders[bob].assignments.at(0).granted);
}

TEST_CASE_FIXTURE(Carded, "a move books a card at both ends until it has ended") {
  run_on(bob, needing(program("s"), 1000));
  commit(msg::MoveService{.name = "s", .member = "cat"});
  CHECK(stage.take_all<msg::Reserve>().back()->gpus.size() == 2);
  CHECK(orders[cat].assignments.at(0).instance.at(0).gpus.at(0).uuid == "c0");
  SUBCASE("by a hand-over") {
    end_move("s", true);
    CHECK(cards_of("s") == "c0:1000 ");
  }
  SUBCASE("by being put back") {
    end_move("s", false);
    CHECK(cards_of("s") == "b0:1000 ");
  }
  CHECK(stage.take_all<msg::Reserve>().back()->gpus.size() == 1);
}

TEST_CASE_FIXTURE(Carded, "a card that an outsider uses gets no service, but keeps its own") {
  run_on(bob, needing(program("s"), 1000));
  const msg::GpuLoad used{.foreign = true};
  stage.give(msg::Loads{
      .members = {{.member = bob, .gpus = {used, {}}}, {.member = cat, .gpus = {used}}}});
  commit(msg::MoveService{.name = "s", .member = "cat"});
  CHECK(target_of("s") == MemberId::none);
  CHECK(service("s").outcome_failure.find("outside mesh") != std::string::npos);

  commit(msg::DeployServices{.services = {needing(program("s", "two"), 1000)}});
  REQUIRE(target_of("s") == bob);
  CHECK(stage.take_all<msg::Reserve>().back()->gpus ==
        std::vector<msg::GpuBooking>{{bob, 0, 1000}});
  end_move("s", true);
  CHECK(cards_of("s") == "b0:1000 ");
}

TEST_CASE_FIXTURE(Carded, "a command whose member returns without its card waits, and says why") {
  run_on(cat, needing(command("s"), 1000));
  gpus(cat).clear();
  fleet[cat].record[0].incarnation = fleet[cat].incarnation = 2;
  show_fleet();
  checkins[cat] = {.session = 2U << session_start_bits};
  check_in(cat);
  pass(1s);
  CHECK(view("s").why.find("it has no GPU") != std::string::npos);

  gpus(cat) = {{.mem_bytes = gib, .uuid = "another"}};
  show_fleet();
  CHECK(cards_of("s") == "another:1000 ");
  CHECK(service("s").instance.at(0).origin == msg::Origin::folder);
}

}  // namespace
}  // namespace mesh::test
