// `mesh usage`: what it asks, and how it shows the answer.
#include "schema/usage.hpp"

#include "fake_member.hpp"
#include "input/moment.hpp"

namespace mesh::test {
namespace {

struct Usage : CommandLine {
  Usage() {
    member.on<msg::UsageQuery>([](const msg::UsageQuery& query) {
      if (!query.after.empty()) {
        return msg::UsageLines{.lines = {{.user = "bob", .project = "=1+1,\x1b", .jobs = 1}}};
      }
      return msg::UsageLines{.lines = {{.user = "ada",
                                        .project = "moon",
                                        .jobs = 2,
                                        .cpu_us = 1'500'000,
                                        .held_cpu_us = 4'000'000,
                                        .wall_us = 2'000'000,
                                        .peak_rss_bytes = 2048}},
                             .more = true};
    });
    member.listen(folder);
  }
};

TEST_CASE_FIXTURE(Usage, "usage is a table, CSV or JSON, and names stay text") {
  CHECK(mesh({"usage", "--by", "project,user", "--csv"}).out ==
        "project,user,jobs,cpu_s,held_cpu_s,gpu_s,wall_s,peak_rss_bytes\n"
        "\"'=1+1,\x1b\",bob,1,0.000,0.000,0.000,0.000,0\n"
        "moon,ada,2,1.500,4.000,0.000,2.000,2048\n");
  const std::string table = mesh({"usage"}).out;
  CHECK(has(table, "HELD CPU"));
  CHECK(has(table, "=1+1,\\x1b"));
  CHECK(has(mesh({"usage", "--by", "user", "--json"}).out,
            R"({"user":"ada","jobs":2,"cpu_s":1.5,"held_cpu_s":4.0,"gpu_s":0.0,"wall_s":2.0,)"));
}

TEST_CASE_FIXTURE(Usage, "usage asks for the period, the users and the names that were given") {
  mesh({"usage", "--since", "1970-01-02Z", "--until", "1970-01-03T00:00:01Z", "--user", "ada",
        "--by", "queue"});
  CHECK(member.heard<msg::UsageQuery>().at(0) ==
        msg::UsageQuery{
            .since_ms = 86'400'000, .until_ms = 172'801'000, .by_queue = true, .users = {"ada"}});
  CHECK(*cli::parse_moment("90s", 100'000) == 10'000);
}

TEST_CASE_FIXTURE(Usage, "usage refuses what it cannot read, and says why") {
  for (const auto& [words, why] : std::vector<std::pair<Words, std::string>>{
           {{"usage", "--since", "7"}, "--since: '7' is not a time"},
           {{"usage", "--until", "2026-02-30"}, "not in the calendar"},
           {{"usage", "--since", "1d", "--until", "2d"}, "period is empty"},
           {{"usage", "--by", "user,host"}, "'host' is not user"},
           {{"usage", "--csv", "--json"}, "--csv"}}) {
    const Ended ended = mesh(words);
    CHECK(ended.code == 2);
    CHECK(has(ended.err, why));
  }
  CHECK(member.heard<msg::UsageQuery>().empty());
}

}  // namespace
}  // namespace mesh::test
