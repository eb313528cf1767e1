// What the service book accepts, refuses and keeps.
#include "leader.hpp"
#include "services/limits.hpp"

namespace mesh::test::service_book_test {

std::string refusal(const Payload& answer) {
  return answer.as<msg::Failure>().value_or(msg::Failure{.message = "accepted"}).message;
}

bool says(const Payload& answer, const std::string& words) {
  INFO(refusal(answer));
  return refusal(answer).find(words) != std::string::npos;
}

msg::DeployServices chain() {
  return {
      .services = {program("a"), program("b"), program("c")},
      .channels = {{.name = "ab", .from = "a", .to = "b"}, {.name = "bc", .from = "b", .to = "c"}},
      .whole = true};
}

TEST_CASE("a name that could pass for a job's id, a flag or a path is refused") {
  Leader leader;
  for (const char* name : {"", "12", "-x", "../x", "a b", "a\x1b[2J"}) {
    CHECK(says(leader.commit(msg::DeployServices{.services = {program(name)}}), "cannot name"));
  }
  CHECK(leader.table().services.empty());
}

TEST_CASE("a deploy of more services than a fleet holds is told their number") {
  Leader leader;
  const msg::DeployServices deploy{.services = std::vector(1025, program("a"))};
  CHECK(says(leader.commit(deploy), "1025 services are over a fleet's limit of 1024"));
}

TEST_CASE("a deploy with one mistake changes nothing") {
  Leader leader;
  msg::DeployServices deploy = chain();
  std::string expected;
  SUBCASE("a cycle") {
    deploy.channels.push_back({.name = "ca", .from = "c", .to = "a"});
    expected = "cycle";
  }
  SUBCASE("an end that is not there") {
    deploy.channels.back().to = "d";
    expected = "no service 'd'";
  }
  SUBCASE("an end that is a command") {
    deploy.services.back() = command("c");
    expected = "only programs have channels";
  }
  SUBCASE("no capacity") {
    deploy.channels.back().capacity = 0;
    expected = "capacity";
  }
  SUBCASE("a member that is not there") {
    deploy.services.back().work.front().on = {"dan"};
    expected = "no member 'dan'";
  }
  SUBCASE("a selection that does not parse") {
    deploy.services.back().work.front().select = "mem > 4";
    expected = "unit";
  }
  CHECK(says(leader.commit(deploy), expected));
  CHECK(leader.table().services.empty());
  CHECK(leader.rows.empty());
}

TEST_CASE("a file applied again keeps the channels that it still has, and drops the others") {
  Leader leader;
  leader.commit(chain());
  const ChannelId kept = leader.table().channels.begin()->first;
  msg::DeployServices shorter = chain();
  shorter.channels.pop_back();
  leader.commit(shorter);
  REQUIRE(leader.table().channels.size() == 1);
  CHECK(leader.table().channels.begin()->first == kept);
}

TEST_CASE("new content keeps the view only under the same layout") {
  Leader leader;
  leader.run_on(bob, program("s"));
  msg::ServiceSpec next = program("s", "two");
  SUBCASE("the same layout moves onto the same member, and a put-back restores what ran") {
    leader.commit(msg::DeployServices{.services = {next}});
    CHECK(leader.target_of("s") == bob);
    leader.end_move("s", false);
    CHECK(work_of(spec_of(leader.service("s"))).programs.front().hash == "one");
    CHECK(leader.service("s").outcome_failure == "so chosen; what ran before goes on");
  }
  SUBCASE("another is refused, unless the view is given up") {
    next.layout = 2;
    CHECK(says(leader.commit(msg::DeployServices{.services = {next}}), "has layout 1"));
    leader.commit(msg::DeployServices{.services = {next}, .fresh = true});
    CHECK(leader.orders[bob].assignments.at(0).duty == msg::Duty::purge);
    leader.obey(bob, msg::Phase::ended);
    CHECK(leader.service("s").instance.at(0).origin == msg::Origin::fresh);
    CHECK(leader.service("s").lost_state.empty());
  }
}

TEST_CASE("a move has one ending, whichever is committed first") {
  Leader leader;
  leader.run_on(ann, program("s"));
  leader.commit(msg::MoveService{.name = "s", .member = "bob"});
  const MoveId move = leader.service("s").move;
  const auto end = [&](bool hand_over, Term term) {
    const Payload ending = msg::EndMove{.move = move, .hand_over = hand_over};
    leader.commit(msg::Decide{.term = term, .kind = ending.kind(), .body = ending.copy()});
  };
  end(true, Term{7});
  CHECK(leader.service("s").move == move);
  end(false, Term{1});
  end(true, Term{1});
  CHECK(member_of(leader.service("s")) == ann);
  CHECK(leader.service("s").moves == 0);
}

TEST_CASE("a service names its program until it is purged") {
  Leader leader;
  const std::string hash(64, 'a');
  msg::ServiceSpec spec = program("s", hash);
  // No member can run it, so nothing has to stop first.
  spec.work.front().programs.front().arch = "other";
  leader.commit(msg::DeployServices{.services = {spec}});
  leader.commit(msg::UndeployService{.name = "s"});
  CHECK(leader.blobs.find(hash) != nullptr);
  leader.commit(msg::UndeployService{.name = "s", .purge = true});
  CHECK(leader.blobs.count() == 0);
}

TEST_CASE("a book is rebuilt whole from its rows, and its log is bounded") {
  Leader leader;
  leader.commit(chain());
  leader.run_on(ann, program("s"));
  leader.commit(msg::MoveService{.name = "s", .member = "bob"});
  for (std::size_t count = 0; count <= service_limits::decisions; ++count) {
    leader.commit(msg::SteerScheduler{.steering = msg::Steering::pause});
  }
  std::map<std::pair<msg::Space, std::uint64_t>, msg::Row> rows;
  for (const msg::RowChange& change : leader.rows) {
    const std::pair key{change.key.space(), change.key.a()};
    rows[key] = {.key = change.key, .value = change.value};
    if (change.erase) rows.erase(key);
  }
  ServiceBook rebuilt(leader.members, leader.blobs, leader.policy);
  std::size_t decisions = 0;
  for (const auto& [key, row] : rows) {
    CHECK(rebuilt.restore(row));
    decisions += key.first == msg::Space::decisions ? 1 : 0;
  }
  CHECK(decisions == service_limits::decisions);
  CHECK(rebuilt.table().moves.size() == 1);
  CHECK((rebuilt.table().services == leader.table().services));
  CHECK((rebuilt.table().moves == leader.table().moves));
  CHECK((rebuilt.table().channels == leader.table().channels));
  CHECK((rebuilt.table().scheduler == leader.table().scheduler));
}

}  // namespace mesh::test::service_book_test
