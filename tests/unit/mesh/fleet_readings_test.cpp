// What watchers read of the whole fleet, of its members and jobs, and of a job's leases.
#include <sys/mman.h>

#include "fake_member.hpp"
#include "schema/watch.hpp"
#include "watch/readings.hpp"

namespace mesh::test {
namespace {

struct FleetReadings : CommandLine {
  FleetReadings() {
    fleet.members[1].record[0].host[0].labels = {"rack=north"};
    fleet.members[2].presence = msg::Presence::lost;
    services = {{.name = "cache", .state = msg::ServiceState::running, .member = MemberId{2}},
                {.name = "former", .state = msg::ServiceState::stopped, .member = MemberId{2}}};
    member.answer<msg::StatusQuery>(msg::Status{.self = "m2", .user = "ada"});
    member.answer<msg::JobTotalsQuery>(
        msg::JobTotals{.jobs = {1, 2, 3, 4, 5, 6, 7}, .cpus_lent = 3, .gpu_millis_lent = 1500});
    const msg::JobWork work{.job = JobId{7}, .name = "render", .user = "ada", .running = 3};
    member.answer<msg::MembersWorkQuery>(msg::MembersWork{
        .members = {{.member = MemberId{2}, .cpus = 3, .jobs = 1, .work = {work}}}});
    // Jobs 9 to 1, of which one answer has only two.
    member.on<msg::JobPageQuery>([](const auto& query) {
      msg::JobViews page;
      std::uint64_t id = query.before == JobId::none ? 9 : raw(query.before) - 1;
      for (; id > 0 && page.jobs.size() < std::min(query.limit, 2U); --id) {
        page.jobs.push_back({.id = JobId{id}});
      }
      page.more = id > 0;
      return page;
    });
  }

  cli::Reading connect() {
    member.listen(folder);
    known = *cli::read_fleet(client);
    return {client, known};
  }

  void lose_leader() {
    fleet.leader = MemberId::none;
    member.stale = true;
  }

  static std::string json(const Result<cli::Record>& record) {
    REQUIRE(record);
    return cli::to_json(*record);
  }

  Descriptor said{::memfd_create("said", MFD_CLOEXEC)};
  cli::Console console{said.get(), said.get()};
  cli::Client client{{.folder = {folder}}, console};
  cli::Fleet known;
};

TEST_CASE_FIXTURE(FleetReadings, "the overview counts what is up, lent and deployed") {
  const std::string read = json(cli::read_overview(connect()));
  for (const char* part :
       {R"("leader":"m1")", R"("stale":false)", R"("services":1,)", R"("members":3,)",
        R"("members_up":2,)", R"("members_lost":1,)", R"("cpus":8,)", R"("cpus_lent":3,)",
        R"("gpus_lent":1.5,)", R"("jobs_held":1,)", R"("jobs_deadline":7)"}) {
    CHECK_MESSAGE(has(read, part), read, " lacks ", std::string{part});
  }
}

TEST_CASE_FIXTURE(FleetReadings, "members are matched and paged, each with what runs there") {
  const cli::Reading from = connect();
  const std::string north = json(cli::read_members(from, {.match = "north"}));
  CHECK(north.starts_with(R"({"total":1,"stale":false,"members":[{"name":"m2")"));
  CHECK(has(north, R"("role":"voter","cpus_lent":3,)"));
  CHECK(has(north, R"("work":[{"job":7,"name":"render","user":"ada","running":3}])"));
  CHECK(has(north, R"("services":["cache"])"));
  CHECK(has(json(cli::read_members(from, {.match = "lost"})), R"("name":"m3")"));

  const std::string second = json(cli::read_members(from, {.offset = 1, .limit = 1}));
  CHECK(second.starts_with(R"({"total":3,"stale":false,"members":[{"name":"m2")"));
  CHECK(member.heard<msg::MembersWorkQuery>().back().members == std::vector{MemberId{2}});
  CHECK(has(json(cli::read_members(from, {.offset = UINT64_MAX})), R"("members":[])"));
  CHECK_FALSE(cli::read_members(from, {.limit = 1001}));
}

TEST_CASE_FIXTURE(FleetReadings, "a page of jobs is filled from answers that were cut short") {
  const cli::Reading from = connect();
  const std::string five = json(cli::read_jobs(from, {.state = "active", .limit = 5}));
  CHECK(five.starts_with(R"({"more":true,"stale":false,"jobs":[{"id":9,)"));
  CHECK(has(five, R"({"id":5,)"));
  CHECK_FALSE(has(five, R"({"id":4,)"));
  CHECK(member.heard<msg::JobPageQuery>().back().states.size() == 3);
  CHECK(json(cli::read_jobs(from, {.before = JobId{4}})).starts_with(R"({"more":false,)"));
  CHECK(has(cli::read_jobs(from, {.state = "asleep"}).error().message, "no state of a job"));
  CHECK_FALSE(cli::read_jobs(from, {.limit = 0}));
}

TEST_CASE_FIXTURE(FleetReadings, "a thief's lease is also a steal") {
  const msg::LeaseSpan span{LeaseId{UINT64_MAX},   MemberId{1}, MemberId{2}, 10, 0, 40, 4,
                            msg::LeaseEnding::open};
  member.answer<msg::JobTimelineQuery>(msg::JobTimeline{.leases = {span}, .rates = {{20, 2.5}}});
  const std::string read = json(cli::read_leases(connect(), JobId{7}));
  CHECK(has(read, R"({"lease":"18446744073709551615","member":"m1","start_ms":10,"end_ms":null,)"));
  CHECK(has(read, R"("steals":[{"at_ms":10,"member":"m2","thief":"m1","items":40}])"));
  CHECK(has(read, R"("rates":[{"at_ms":20,"rate":2.5}])"));
}

TEST_CASE_FIXTURE(FleetReadings, "with no leader each reading is stale, and leases are unknown") {
  lose_leader();
  member.answer<msg::JobTimelineQuery>(msg::JobTimeline{});
  const cli::Reading from = connect();
  const std::string overview = json(cli::read_overview(from));
  const std::string members = json(cli::read_members(from, {}));
  for (const std::string& read : {overview, members, json(cli::read_jobs(from, {})),
                                  json(cli::read_leases(from, JobId{7}))}) {
    CHECK(has(read, R"("stale":true)"));
  }
  CHECK(has(overview, R"("leader":null)"));
  CHECK(has(overview, R"("cpus_lent":null)"));
  CHECK(has(overview, R"("jobs_done":4)"));
  CHECK(has(members, R"("cpus_lent":null)"));
}

TEST_CASE_FIXTURE(FleetReadings, "with no replica in reach the fleet and its members still show") {
  lose_leader();
  member.answer<msg::JobTotalsQuery>(FakeMember::silence());
  member.answer<msg::ServicesQuery>(FakeMember::silence());
  const cli::Reading from = connect();
  CHECK(has(json(cli::read_overview(from)), R"("jobs_done":null)"));
  CHECK(has(json(cli::read_members(from, {})), R"("total":3)"));
}

}  // namespace
}  // namespace mesh::test
