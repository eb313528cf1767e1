// A job's use on its way from workers, through reports, into its record and the accounts.
#include "book.hpp"
#include "jobs/executor.hpp"
#include "jobs/use_tally.hpp"
#include "schema/consensus.hpp"

namespace mesh::book_test {
namespace {

constexpr LeaseId lease{1};
constexpr Term term{3};
constexpr Address leader = remote(bob, Role::dispatcher);

/// A member that runs one item on two CPUs and half a card.
struct Running {
  Running() {
    stage.give(msg::ExecutorStart{
        .session = 8,
        .self = {{.host = {{.cpus = 2, .gpus = {{.mem_bytes = 1000, .uuid = "GPU-0"}}}}}}});
    stage.give(msg::RollCall{.term = term, .roll = 1}, leader);
    stage.give(
        msg::Grant{
            .term = term,
            .session = 8,
            .lease = lease,
            .job = job,
            .items = {{0, 1}},
            .attempt = 1,
            .slots = 1,
            .spec = encode(msg::JobSpec{.command = {"true"}, .cpus = 2, .gpu_millis = 500}).copy(),
            .cards = 1},
        leader);
    worker = stage.take<msg::WorkerStart>().to;
    stage.give(msg::WorkerReady{}, worker);
    batch = stage.take<msg::WorkerAssign>()->batch;
  }

  /// Lets time pass, and returns the reports that were made, each of which is confirmed.
  std::vector<msg::Report> reports_in(Duration time) {
    std::vector<msg::Report> reports;
    for (; time > 0s; time -= 100ms) {
      stage.pass(100ms);
      for (const auto& sent : stage.take_all<msg::Propose>()) {
        reports.push_back(decode<msg::Report>(sent->body).value());
        stage.give(msg::Reporter{.session = 8, .serial = reports.back().serial});
      }
    }
    return reports;
  }

  Executor executor;
  test::Stage stage{executor, remote(ada, Role::executor)};
  Address worker;
  std::uint64_t batch = 0;
};

TEST_CASE_FIXTURE(Running, "a short job's use travels with its result, in one commit") {
  CHECK(reports_in(1s).empty());
  stage.give(msg::WorkerUse{.cpu_us = 700'000, .peak_rss_bytes = 5}, worker);
  stage.give(msg::WorkerResults{.batch = batch, .runs = {run_of({0, 1})}}, worker);
  stage.pass(1ms);
  stage.give(msg::WorkerResults{.batch = batch, .ended = true}, worker);
  const auto reports = reports_in(20s);
  REQUIRE(reports.size() == 1);
  CHECK(reports[0].uses ==
        std::vector<msg::JobUse>{{job, 700'000, 1'000'000, 2'000'000, 500'000, 5}});
}

TEST_CASE_FIXTURE(Running,
                  "a long item is reported every few seconds, and to its end if cancelled") {
  auto reports = reports_in(60s);
  CHECK(reports.size() == 11);
  stage.give(msg::EndLease{.term = term, .lease = lease, .job_over = true}, leader);
  stage.give(msg::WorkerUse{.cpu_us = 9}, worker);
  stage.give(msg::WorkerResults{.batch = batch, .ended = true}, worker);
  reports.push_back(reports_in(1s).at(0));
  msg::JobUse total;
  for (const msg::Report& report : reports) total = combined(total, report.uses.at(0));
  CHECK(total == msg::JobUse{job, 9, 60'000'000, 120'000'000, 30'000'000, 0});
  CHECK(reports_in(20s).empty());
}

struct Booked {
  static msg::JobSpec spec() {
    msg::JobSpec made = spec_of(1);
    made.user = "ada";
    return made;
  }

  void report(std::uint64_t serial) {
    book.apply(msg::Report{.member = ada,
                           .session = 1,
                           .serial = serial,
                           .uses = {{job, 1000, 2000, 4000, 500, serial}}});
  }

  std::vector<msg::Account> lines() {
    book.stage.give(msg::UsageQuery{.by_user = true, .by_queue = true});
    return book.stage.take<msg::UsageLines>()->lines;
  }

  Book book{spec()};
};

TEST_CASE_FIXTURE(Booked, "use counts once though its report repeats, and outlasts a restart") {
  for (const std::uint64_t serial : {1U, 1U, 2U, 1U, 2U}) report(serial);
  book.restart();
  const msg::JobView view = book.view();
  CHECK((view.cpu_us == 2000 && view.wall_us == 4000 && view.gpu_us == 1000));
  CHECK(view.peak_rss_bytes == 2);
  const msg::Account account = lines().at(0);
  CHECK((account.user == "ada" && account.jobs == 1 && account.held_cpu_us == 8000));
}

TEST_CASE_FIXTURE(Booked, "a forgotten job stays in the accounts, with the use that came late") {
  report(1);
  book.apply(msg::CancelJob{.job = job});
  book.apply(msg::ForgetJob{.job = job});
  book.restart();
  report(2);
  CHECK(!book.has_job());
  CHECK(lines().at(0).cpu_us == 2000);
}

TEST_CASE_FIXTURE(Booked, "a job that changes queue is charged where it was at the time") {
  report(1);
  msg::Policy policy;
  policy.queues = {{.name = "urgent"}};
  policy.default_queue = "urgent";
  book.apply(msg::ApplyPolicy{.policy = {policy}});
  book.apply(
      msg::ModifyJob{.job = job, .sets = {msg::JobField::queue}, .values = {{.queue = "urgent"}}});
  report(2);
  report(3);
  const std::vector<msg::Account> both = lines();
  REQUIRE(both.size() == 2);
  CHECK((both[0].queue == "default" && both[0].cpu_us == 1000 && both[0].jobs == 1));
  CHECK((both[1].queue == "urgent" && both[1].cpu_us == 2000 && both[1].jobs == 0));
}

TEST_CASE_FIXTURE(Booked, "a new leader's dispatcher is told what was held before") {
  report(1);
  book.stage.give(msg::WatchJobs{.term = term});
  const msg::PastUse past = book.stage.take<msg::JobsKnown>()->past.at(0);
  CHECK(past.user == "ada");
  CHECK(past.cpu_s == doctest::Approx(0.004));
}

}  // namespace
}  // namespace mesh::book_test
