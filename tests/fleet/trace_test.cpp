// Traces of real members: recording, replaying, showing and exporting.
#include <map>
#include <set>

#include "net/identity.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

struct Traced : Story {
  std::string trace(const std::string& name) const { return folder(name) + "/trace"; }
  std::string first_segment(const std::string& name) const {
    return content_of(trace(name) + "/000001.trace");
  }

  /// Needs no running member.
  Ended tool(const Words& arguments) { return mesh(Words{"trace"} + arguments, "a"); }

  std::vector<Json> steps(const Words& arguments) {
    return Json::parse_lines(output(Words{"trace", "show", "--json"} + arguments, "a"));
  }

  void check_filters(const std::string& id, const std::string& leader) {
    const std::vector<Json> all = steps({trace(leader)});
    const std::vector<Json> lent = steps({"--actor", "dispatcher", "--job", id, trace(leader)});
    REQUIRE(!lent.empty());
    for (const Json& step : lent) CHECK(step["actor"].text() == "dispatcher");
    CHECK(steps({"--job", "999", trace(leader)}).empty());

    const std::string time = lent.front()["time"].text();
    const std::vector<Json> then = steps({"--since", time, "--until", time, trace(leader)});
    CHECK(!then.empty());
    for (const Json& step : then) CHECK(step["time"].text() == time);
    CHECK(steps({"--since", "1ms", trace(leader)}).size() < all.size());

    const std::string number = std::to_string(lent.back()["step"].number());
    const Ended stopped = tool({"replay", "--until", number, trace(leader)});
    CHECK(stopped.code == 0);
    CHECK(mentions(stopped.out, "dispatcher before this step"));
    const Ended in_json = tool({"replay", "--json", "--until", number, trace(leader)});
    CHECK(Json::parse(in_json.out)["actor"].text() == "dispatcher");
  }

  void check_timeline() {
    const Json timeline = Json::parse(tool({"export", trace("a"), trace("b"), trace("c")}).out);
    std::set<std::string> members;
    std::map<std::int64_t, std::int64_t> arrow_starts;
    int between_members = 0;
    for (const Json& event : timeline["traceEvents"].elements()) {
      if (event["name"].text() == "process_name") members.insert(event["args"]["name"].text());
      const std::string phase = event["ph"].text();
      if (phase == "s") arrow_starts[event["id"].number()] = event["pid"].number();
      if (phase == "f" && arrow_starts.at(event["id"].number()) != event["pid"].number()) {
        ++between_members;
      }
    }
    CHECK(members.size() == 3);
    CHECK(between_members > 0);
  }
};

TEST_CASE_FIXTURE(Traced, "a run in which the leader is killed replays with no difference") {
  for (const char* name : {"a", "b", "c"}) add(name, {"--cpus", "1", "--trace"});
  await_voters(3);
  const std::string leader = await_leader();
  const std::string id = submit({"--array", "1-60", "--shell", held});
  await_starts(3);
  eventually("the leader's trace holds the job, unasked", [&] {
    return !steps({"--actor", "executor", "--job", id, trace(leader)}).empty();
  });
  kill(leader);
  await_leader();
  open_gate();
  output({"wait", id});
  resume(leader, {"--trace"});
  await_member(leader, "up");
  complete({"--on", leader, "--", "true"});
  for (const std::string& name : running_members()) CHECK(stop(name) == 0);

  const Ended replayed = tool({"replay", scratch() / "members"});
  CHECK_MESSAGE(replayed.code == 0, replayed.out, replayed.err);
  CHECK(occurrences(replayed.out, "no difference") == 3);
  CHECK(tool({"replay", trace(leader) + "/000002.trace"}).code == 0);
  check_filters(id, leader);
  check_timeline();
}

TEST_CASE_FIXTURE(Traced, "a trace holds no token and no key") {
  add("a", {"--cpus", "1", "--trace"});
  const std::string token = invite();
  start("b", member_launch("b", {"--cpus", "1", "--trace", "--join", token}));
  await_member("b", "up");
  for (const std::string& name : running_members()) CHECK(stop(name) == 0);

  const std::string both = first_segment("a") + first_segment("b");
  CHECK(mentions(tool({"show", trace("a")}).out, "Invitation"));
  CHECK(both.find(token.substr(token.size() - 32)) == std::string::npos);
  for (const char* name : {"a", "b"}) {
    const auto identity = load_identity(folder(name) + "/identity");
    REQUIRE(identity);
    CHECK(both.find(as_text(identity->key)) == std::string::npos);
    CHECK(both.find(as_text(identity->authority_key)) == std::string::npos);
  }
}

TEST_CASE_FIXTURE(Traced, "a member records only when it is told to, and bad input is refused") {
  write("member.toml", "trace = true\n");
  add("a", {"--config", scratch() / "member.toml"});
  CHECK(stop("a") == 0);
  resume("a");
  CHECK(stop("a") == 0);
  CHECK(mentions(tool({"replay", folder("a")}).out, "from 1 segment"));
  CHECK(Json::parse(tool({"replay", "--json", folder("a")}).out)["difference"].is_null());
  CHECK(Json::parse(tool({"export", "--json", folder("a")}).out).has("traceEvents"));

  CHECK(mentions(tool({"--help"}).out, "Example"));
  for (const Words& wrong : std::vector<Words>{{"replay", scratch() / "nothing"},
                                               {"replay", scratch() / "member.toml"},
                                               {"replay", "--until", "5", trace("a")},
                                               {"replay", "--wait", trace("a")},
                                               {"show", "--actor", "nobody", trace("a")},
                                               {"show", "--since", "noon", trace("a")},
                                               {"export"},
                                               {"play", trace("a")}}) {
    CHECK_MESSAGE(tool(wrong).code == 2, wrong);
  }
}

}  // namespace
}  // namespace mesh::test
