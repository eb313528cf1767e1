// The history of real members, as `mesh events` shows it through a failover and a restart.
#include <algorithm>
#include <csignal>

#include "serving.hpp"

namespace mesh::test {
namespace {

std::string told(const Json& event) {
  return event["serial"].dump() + " " + event["time_ms"].dump() + " " + event["text"].text();
}

struct Recounting : Serving {
  Words history(const std::string& via) {
    Words events;
    for (const Json& event : json({"events", "-n", "1000"}, via).elements()) {
      events.push_back(told(event));
    }
    return events;
  }

  void await_event(const std::string& text) {
    eventually("the history says that " + text, [&] {
      return mentions(output({"events", "-n", "1000"}, "b"), text);
    });
  }
};

bool begins_with(const Words& whole, const Words& start) {
  return whole.size() >= start.size() && std::equal(start.begin(), start.end(), whole.begin());
}

TEST_CASE_FIXTURE(Recounting, "the history is followed through a leader's loss, and outlives all") {
  Process follower(client({"events", "-f", "-n", "1000", "--json"}, "b"));
  eventually("it follows", [&] { return mentions(follower.out(), "c joined the fleet"); });
  deploy_counter({"--on", "b"});
  output({"move", "counter", "--to", "c"});
  await_event("counter moved from b to c, with a gap of");
  output({"resource", "matlab=2"});
  await_event("changed the policy, to version 1");

  kill("a");
  await_event("a was lost");
  await_event(await_leader() + " was elected leader");
  resume("a");
  await_event("a is back after a restart");
  output({"cordon", "a"});
  output({"uncordon", "a"});
  eventually("it has followed", [&] { return mentions(follower.out(), "a was uncordoned\","); });

  const std::string printed = follower.out();
  const std::vector<Json> followed = Json::parse_lines(printed.substr(0, printed.rfind('\n') + 1));
  CHECK(numbers_of(followed, "serial") == from_to(1, std::ssize(followed)));
  CHECK(followed.at(0)["text"].text() == "a joined the fleet");
  for (const char* once : {"b joined", "counter moved", "after a restart", "a was cordoned"}) {
    CHECK_MESSAGE(occurrences(printed, once) == 1, once);
  }
  Words before;
  for (const Json& event : followed) before.push_back(told(event));
  CHECK(begins_with(history("a"), before));

  follower.signal(SIGINT);
  CHECK(follower.wait().code == 130);
  for (const char* name : {"a", "b", "c"}) kill(name);
  for (const char* name : {"a", "c"}) resume(name);
  await_leader();
  CHECK(begins_with(history("c"), before));
  eventually("b is on record as lost", [&] { return mentions(output({"events"}), "b was lost"); });
}

}  // namespace
}  // namespace mesh::test
