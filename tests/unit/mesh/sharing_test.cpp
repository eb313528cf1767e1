// The options, commands and views by which jobs share a fleet.
#include <algorithm>

#include "fake_member.hpp"

namespace mesh::test {
namespace {

using msg::AfterWhen;
using msg::JobField;

struct Sharing : CommandLine {
  Sharing() {
    member.answer<msg::ModifyJob>(msg::JobChanged{});
    member.answer<msg::HoldJob>(msg::JobChanged{});
    member.listen(folder);
  }

  void check_refused(const Words& words, std::string_view why) {
    const Ended ended = mesh(words);
    CHECK(ended.code == 2);
    CHECK_MESSAGE(has(ended.err, why), ended.err);
  }
};

TEST_CASE_FIXTURE(Sharing, "the options for sharing reach the job's description") {
  REQUIRE(mesh({"submit",          "-q",       "long",        "--project", "moon",
                "--resource",      "seat=0.5", "--cores",     "3",         "--pack",
                "--hold",          "--after",  "4,2",         "--after",   "2",
                "--after-failure", "3",        "--after-any", "1",         "true"})
              .code == 0);
  CHECK(spec.queue == "long");
  CHECK(spec.project == "moon");
  CHECK(spec.resources == std::vector{msg::Amount{.name = "seat", .millis = 500}});
  CHECK((spec.cpus == 3 && spec.pin_cores && !spec.cpus_unsaid && spec.hold));
  CHECK(spec.spread == msg::Spread::pack);
  CHECK(spec.after == std::vector<msg::After>{{JobId{1}, AfterWhen::either},
                                              {JobId{2}, AfterWhen::success},
                                              {JobId{3}, AfterWhen::failure},
                                              {JobId{4}, AfterWhen::success}});
  mesh({"submit", "true"});
  CHECK(spec.cpus_unsaid);
}

TEST_CASE_FIXTURE(Sharing, "a service has a queue, a project and resources, also from a file") {
  member.answer<msg::DeployServices>(bad_input("enough"));
  mesh({"deploy", "web", "-q", "long", "--project", "moon", "--resource", "seat=0.5", "true"});
  const std::string keys = "[service.web]\ncommand = ['true']\nqueue = 'long'\nproject = 'moon'\n";
  mesh({"apply", scratch.write("a.toml", keys + "resource = { seat = 0.5 }")});
  const auto deploys = member.heard<msg::DeployServices>();
  REQUIRE(deploys.size() == 2);
  for (const msg::DeployServices& deploy : deploys) {
    const msg::JobSpec& work = deploy.services.at(0).work.at(0);
    CHECK((work.queue == "long" && work.project == "moon" && work.cpus == 0 && work.cpus_unsaid));
    CHECK(work.resources == std::vector{msg::Amount{.name = "seat", .millis = 500}});
  }
  check_refused({"apply", scratch.write("b.toml", keys + "resource = { seat = -1 }")},
                "b.toml:5: resource: '-1' is not an amount");
}

TEST_CASE_FIXTURE(Sharing, "options that make no sense are refused before any request") {
  check_refused({"submit", "--cores", "2", "-c", "2", "true"}, "exclude each other");
  check_refused({"submit", "--pack", "--spread", "true"}, "exclude each other");
  check_refused({"submit", "--after", "1,", "true"}, "--after: '' is not a job id");
  check_refused({"submit", "--after", "1", "--after-any", "1", "true"}, "two conditions");
  check_refused({"submit", "--resource", "seat", "true"}, "NAME=N");
  check_refused({"submit", "--resource", "a=1", "--resource", "a=2", "true"}, "twice");
  check_refused({"submit", "-q", "", "true"}, "--queue is empty");
  check_refused({"modify", "7"}, "nothing to change");
  check_refused({"modify", "7", "--unset", "cwd"}, "'cwd' is not among name, priority");
  check_refused({"modify", "7", "--unset", "mem", "--mem", "1G"}, "exclude each other");
  CHECK(member.asks().empty());
}

TEST_CASE_FIXTURE(Sharing, "modify marks only what was named") {
  REQUIRE(mesh({"modify", "7", "--priority", "0", "-c", "2", "--unset", "deadline"}).code == 0);
  const msg::ModifyJob change = member.heard<msg::ModifyJob>().at(0);
  CHECK(change.sets ==
        std::vector{JobField::priority, JobField::deadline, JobField::cpus, JobField::pin_cores});
  CHECK(change.values.at(0).cpus == 2);
  check_refused({"modify", "7", "--on", "m9"}, "no member is named 'm9'");
}

TEST_CASE_FIXTURE(Sharing, "a job that no member could ever run draws one warning") {
  view.state = msg::JobState::pending;
  view.never = "3 members: no seat";
  const Ended ended = mesh({"submit", "--resource", "seat=1", "true"});
  CHECK(ended.code == 0);
  CHECK(ended.out == "7\n");
  CHECK(has(ended.err, view.never));
  CHECK(has(mesh({"explain", "7"}).out, view.never));
  CHECK(has(mesh({"modify", "7", "-q", "long"}).err, view.never));
  const std::string large = mesh({"submit", "-c", "5", "true"}).err;
  CHECK(std::count(large.begin(), large.end(), '\n') == 1);
}

TEST_CASE_FIXTURE(Sharing, "a long list is one array, whatever the pages, and can be narrowed") {
  constexpr std::uint64_t jobs = 5001;
  member.on<msg::JobsQuery>([](const auto& query) {
    msg::JobViews page;
    for (auto id = raw(query.after) + 1; id <= jobs && page.jobs.size() < 777; ++id) {
      page.jobs.push_back({.id = JobId{id}, .user = id == 4000 ? "ada" : "bob", .queue = "q"});
      page.more = id < jobs;
    }
    return page;
  });
  const std::string all = mesh({"jobs", "--json"}).out;
  CHECK(all.starts_with(R"([{"id":1,)"));
  CHECK(has(all, R"(},{"id":5001,)"));
  CHECK(all.ends_with("}]\n"));
  const std::string own = mesh({"jobs", "--user", "ada", "-q", "q"}).out;
  CHECK(std::count(own.begin(), own.end(), '\n') == 2);
  CHECK(has(own, "\n4000 "));
  CHECK(mesh({"jobs", "--queue", "other", "--json"}).out == "[]\n");
}

}  // namespace
}  // namespace mesh::test
