// Fleets of many hosts, and of hosts that are far apart.
#include <fmt/core.h>

#include <map>

#include "hosts.hpp"

namespace mesh::test::wide_fleets {
namespace {

constexpr std::size_t many_hosts = 64;
constexpr Duration one_way = 50ms;

/// Runs one item on each member, kills the leader meanwhile, and checks that only the leader's item
/// ran again and that each has its result.
void lose_leader_under_job(Hosts& hosts) {
  const std::size_t members = hosts.running_members().size();
  const std::string id = hosts.submit(
      {"--array", fmt::format("1-{}", members), "--shell", held + "echo item $MESH_ITEM"});
  std::map<std::string, std::int64_t> item_on;
  for (const Start& start : hosts.await_starts(members)) item_on[start.member] = start.item;
  REQUIRE(item_on.size() == members);

  const std::string lost = hosts.await_leader();
  hosts.kill(lost);
  CHECK(hosts.await_leader() != lost);
  hosts.await_member(lost, "lost");
  hosts.open_gate();
  hosts.output({"wait", id});

  std::string outputs;
  for (std::size_t item = 1; item <= members; ++item) outputs += fmt::format("item {}\n", item);
  CHECK(hosts.output({"logs", id}, hosts.running_members().back()) == outputs);
  const std::vector<Start> starts = hosts.starts();
  REQUIRE(starts.size() == members + 1);
  CHECK(starts.back().item == item_on.at(lost));
}

std::size_t members_up(Hosts& hosts) {
  std::size_t count = 0;
  for (const Json& row : hosts.json({"members"}).elements()) {
    count += row["state"].text() == "up" ? 1 : 0;
  }
  return count;
}

/// The first founds the fleet, and the others join with one token.
void form_fleet(Hosts& hosts, const Words& names) {
  std::string token;
  for (const std::string& name : names) {
    Launch launch = hosts.launch_on_host(name);
    if (!token.empty()) launch.env.push_back("MESH_JOIN=" + token);
    hosts.start(name, launch);
    if (token.empty()) token = hosts.invite();
  }
  eventually("all members are up", [&] { return members_up(hosts) == names.size(); });
}

/// By the kernel's own timing of the members' connections, which a slow machine only lengthens.
void check_far_apart(Hosts& hosts, const Words& names) {
  for (const std::string& from : names) {
    for (const std::string& to : names) {
      if (from == to) continue;
      std::vector<Duration> trips;
      eventually(fmt::format("{} is connected to {}", from, to), [&] {
        trips = hosts.network.round_trips(from, to);
        return !trips.empty();
      });
      // wirefilter counts whole milliseconds, so each of four passages may be one short.
      CHECK(to_ms(std::ranges::min(trips)) >= to_ms(2 * one_way - 4ms));
    }
  }
}

/// Moves a counter with 1 MiB of state while it is called.
void move_under_calls(Hosts& hosts, const std::string& from, const std::string& to) {
  hosts.output({"deploy", "counter", "--program", example("counter"), "--on", from});
  hosts.output({"call", "counter", "fill 1M"});
  Launch stream = hosts.client({});
  stream.argv = {"sh", "-c",
                 R"(until [ -e enough ]; do echo add 1; sleep 0.2; done | "$0" call counter -)",
                 built("bin/mesh")};
  Process caller(stream);
  const auto await_answer = [&] {
    const std::size_t before = caller.out().size();
    eventually("a call is answered",
               [&] { return caller.out().size() > before || !caller.running(); });
  };
  await_answer();
  hosts.output({"move", "counter", "--to", to});
  await_answer();
  hosts.write("enough", "");
  const Ended ended = caller.wait();
  REQUIRE_MESSAGE(ended.code == 0, ended.err);

  std::int64_t total = 0;
  for (const std::string& answer : lines_of(ended.out)) REQUIRE(answer == std::to_string(++total));
  CHECK(hosts.output({"call", "counter", "get"}, to) == fmt::format("{}\n", total));
  const Json row = hosts.json({"services"}).elements().at(0);
  CHECK(row["member"].text() == to);
  CHECK(row["lost_state"].is_null());
  hosts.output({"undeploy", "counter"});
}

TEST_SUITE("needs-namespaces") {
  TEST_CASE("64 members form a fleet, run a job and survive the loss of their leader") {
    if (!has_namespaces()) return;
    Hosts hosts;
    Words names;
    while (names.size() < many_hosts) {
      hosts.network.add_host(names.emplace_back(fmt::format("m{:02}", names.size() + 1)));
    }
    hosts.network.pin_neighbours();
    form_fleet(hosts, names);
    hosts.await_voters(5);

    lose_leader_under_job(hosts);
    const std::string id = hosts.complete({"--array", "1-256", "--", "true"}, names.back());
    CHECK(hosts.job(id)["done"].number() == 256);
    CHECK(members_up(hosts) == many_hosts - 1);
  }

  TEST_CASE("members that are 50 ms apart run a job, elect a leader and move a service") {
    if (!has_namespaces()) return;
    if (const std::string why = why_no_delay(); !why.empty()) {
      MESSAGE("skipped: tap devices are not permitted here: ", why);
      return;
    }
    Hosts hosts;
    const Words names{"a", "b", "c"};
    for (const std::string& name : names) {
      hosts.network.add_host(name);
      // A packet crosses its sender's link and its receiver's.
      hosts.network.delay(name, one_way / 2, hosts.scratch().path());
    }
    form_fleet(hosts, names);
    hosts.await_voters(3);
    check_far_apart(hosts, names);

    lose_leader_under_job(hosts);
    const Words left = hosts.running_members();
    move_under_calls(hosts, left.at(0), left.at(1));
    check_far_apart(hosts, left);
  }
}

}  // namespace
}  // namespace mesh::test::wide_fleets
