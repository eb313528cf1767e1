// `mesh events`: how it pages, follows and words the history.
#include "schema/events.hpp"

#include "fake_member.hpp"

namespace mesh::test {
namespace {

/// Of a book that holds the policy changes `first` to `last`, and answers with two at a time.
msg::FleetEvents page_of(const msg::EventsQuery& query, std::uint64_t first, std::uint64_t last) {
  msg::FleetEvents page{.first = first, .last = last};
  for (std::uint64_t serial = std::max(first, query.after + 1);
       serial <= last && page.events.size() < std::min(query.limit, 2U); ++serial) {
    page.events.push_back({.serial = serial,
                           .kind = msg::EventKind::policy,
                           .amount = serial,
                           .subject = "a\x1b[2J"});
  }
  return page;
}

TEST_CASE_FIXTURE(CommandLine, "events shows the latest over several pages, and names stay text") {
  member.on<msg::EventsQuery>([](const msg::EventsQuery& query) { return page_of(query, 3, 9); });
  member.listen(folder);
  const Ended five = mesh({"events", "-n", "5"});
  CHECK(std::count(five.out.begin(), five.out.end(), '\n') == 6);
  CHECK(has(five.out, "policy    a\\x1b[2J changed the policy, to version 5\n"));
  CHECK(has(five.out, "version 9\n"));
  const Ended all = mesh({"events", "--json"});
  CHECK(all.out.starts_with(R"([{"serial":3,"time_ms":0,"kind":"policy","member":null,)"));
  CHECK(all.err.empty());
  CHECK(mesh({"events", "-n", "0", "--json"}).out == "[]\n");
  CHECK(mesh({"events", "-n", "-1"}).code == 2);
}

TEST_CASE_FIXTURE(CommandLine, "a follower outwaits an election, and says how many it has missed") {
  member.on<msg::EventsQuery>([turn = 0](const msg::EventsQuery& query) mutable -> Payload {
    if (++turn <= 2) return page_of(query, 1, 1);
    if (turn == 3) return unavailable("there is no leader");
    return turn == 4 ? Payload{page_of(query, 8, 8)} : failure("enough");
  });
  member.listen(folder);
  const Ended ended = mesh({"events", "-f", "--json"});
  CHECK(std::count(ended.out.begin(), ended.out.end(), '\n') == 2);
  CHECK(has(ended.out, "}\n{\"serial\":8,"));
  CHECK(ended.err ==
        "mesh: still following, but there is no leader\n"
        "mesh: missed 6 events, which the fleet no longer keeps\nmesh: enough\n");
}

}  // namespace
}  // namespace mesh::test
