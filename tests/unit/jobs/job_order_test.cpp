// Jobs in the book that are held, come after others, pass admission, or are changed in place.
#include "book.hpp"

namespace mesh::book_test {
namespace {

using msg::AfterWhen;
using msg::JobField;

msg::After on_success(JobId id) {
  return {id, AfterWhen::success};
}

/// The first job has one item, and a dispatcher watches.
struct Jobs {
  Jobs() {
    book.stage.give(msg::WatchJobs{.term = Term{1}});
    book.stage.outbox.clear();
  }

  Payload offer(const msg::JobSpec& spec) {
    return book.apply(msg::SubmitJob{.spec = encode(spec).copy()});
  }

  JobId submit(const msg::JobSpec& spec) {
    const auto submitted = offer(spec).as<msg::Submitted>();
    REQUIRE(submitted);
    return submitted->job;
  }

  static msg::JobSpec following(std::vector<msg::After> after, std::uint64_t items = 1) {
    msg::JobSpec spec = spec_of(items);
    if (items == 0) spec.segments.clear();
    spec.after = std::move(after);
    return spec;
  }

  void report(JobId id, const msg::Run& run) {
    book.apply(msg::Report{.member = ada,
                           .session = 1,
                           .serial = ++serial,
                           .leases = {{.job = id, .runs = {pack(run)}}}});
  }

  void succeed(JobId id, std::uint32_t attempt = 1) { report(id, run_of({0, 1}, {}, attempt)); }
  void fail(JobId id) { report(id, run_of({0, 1}, {0})); }

  Payload modify(JobId id, std::vector<JobField> fields, const msg::JobSpec& values) {
    return book.apply(msg::ModifyJob{.job = id, .sets = std::move(fields), .values = {values}});
  }

  void apply_policy(const msg::Policy& policy) {
    REQUIRE(
        book.apply(msg::ApplyPolicy{.based_on = book.policy.policy().version, .policy = {policy}})
            .is<msg::PolicyApplied>());
  }

  msg::JobView view(JobId id) const {
    return book.jobs().at(id).view(true, test::Stage::start_wall_ms);
  }
  msg::JobSpec spec(JobId id) const { return book.jobs().at(id).spec(); }

  /// The last that the dispatcher was told of a job.
  msg::JobOpened told(JobId id) {
    for (const auto& sent : book.stage.take_all<msg::JobOpened>()) news[sent->job] = sent.message;
    return news.at(id);
  }

  Book book{spec_of(1)};
  std::uint64_t serial = 0;
  std::map<JobId, msg::JobOpened> news;
};

std::string refusal(const Payload& answer) {
  const auto error = answer.as<msg::Failure>();
  REQUIRE(error);
  return error->message;
}

TEST_CASE_FIXTURE(Jobs, "a job waits for all that it comes after, also across a restart") {
  const JobId other = submit(spec_of(1));
  const JobId last = submit(following({on_success(job), {other, AfterWhen::either}}));
  CHECK(told(last).held);
  CHECK(view(last).state == JobState::pending);
  CHECK(view(last).waiting == "needs job 1 to succeed and job 2 to end");
  fail(other);
  book.restart();
  book.stage.give(msg::WatchJobs{.term = Term{2}});
  CHECK(book.stage.take<msg::JobsKnown>()->jobs.back().held);
  CHECK(view(last).waiting == "needs job 1 to succeed");

  book.stage.pass(1h);
  succeed(job);
  CHECK_FALSE(told(last).held);
  CHECK(told(last).items.empty());
  CHECK(told(last).opened_ms == test::Stage::start_wall_ms + to_ms(1h));
}

TEST_CASE_FIXTURE(Jobs, "an ending frees the jobs that it suits, and cancels the others") {
  const JobId next = submit(following({on_success(job)}));
  const JobId rescue = submit(following({{job, AfterWhen::failure}}));
  SUBCASE("success") {
    succeed(job);
    CHECK_FALSE(told(next).held);
    CHECK(view(rescue).state == JobState::cancelled);
    CHECK(view(rescue).reason == "it needs job 1 to fail, and that succeeded");
  }
  SUBCASE("a cancel") {
    book.apply(msg::CancelJob{.job = job});
    CHECK_FALSE(told(rescue).held);
    CHECK(view(next).reason == "it needs job 1 to succeed, and that was cancelled");
    CHECK(book.stage.take_all<msg::JobAdvanced>().back()->job == next);
  }
}

TEST_CASE_FIXTURE(Jobs, "a failure goes down a long chain") {
  JobId last = job;
  for (int link = 0; link < 30'000; ++link) last = submit(following({on_success(last)}));
  CHECK(refusal(modify(job, {JobField::after}, {.after = {on_success(last)}})) ==
        "--after: job 30001 itself comes after job 1, so neither could ever run");
  fail(job);
  CHECK(view(last).state == JobState::cancelled);
}

TEST_CASE_FIXTURE(Jobs, "a retry waits again, once the job before has been retried") {
  const JobId next = submit(following({on_success(job)}));
  fail(job);
  CHECK(refusal(book.apply(msg::RetryJob{.job = next})).starts_with("job 2 cannot run: it needs"));
  book.apply(msg::RetryJob{.job = job});
  book.apply(msg::RetryJob{.job = next});
  CHECK(told(next).held);
  CHECK(told(next).items.size() == 1);
  succeed(job, 2);
  CHECK_FALSE(told(next).held);

  fail(next);
  book.apply(msg::ForgetJob{.job = job});
  CHECK(book.apply(msg::RetryJob{.job = next}).is<msg::JobChanged>());
  CHECK_FALSE(told(next).held);
}

TEST_CASE_FIXTURE(Jobs, "a job may come after one that has ended, but not after an unknown one") {
  CHECK(
      refusal(offer(following({on_success(JobId{2})}))).starts_with("--after: there is no job 2"));
  succeed(job);
  CHECK_FALSE(told(submit(following({on_success(job)}))).held);
  CHECK(view(submit(following({{job, AfterWhen::failure}}))).state == JobState::cancelled);
  book.apply(msg::ForgetJob{.job = job});
  CHECK(refusal(offer(following({on_success(job)}))).starts_with("--after: job 1 was forgotten"));
  CHECK_FALSE(told(submit(following({{job, AfterWhen::either}}))).held);
}

TEST_CASE_FIXTURE(Jobs, "a job of no items keeps its place in a chain") {
  const JobId empty = submit(following({on_success(job)}, 0));
  const JobId last = submit(following({on_success(empty)}));
  fail(job);
  for (const JobId id : {job, empty, last}) book.apply(msg::RetryJob{.job = id});
  CHECK(view(empty).state == JobState::pending);
  CHECK(told(last).held);
  succeed(job, 2);
  CHECK(view(empty).state == JobState::done);
  CHECK_FALSE(told(last).held);
  CHECK_FALSE(news.contains(empty));
}

TEST_CASE_FIXTURE(Jobs, "a job runs only when it is both released and due") {
  msg::JobSpec held = following({on_success(job)});
  held.hold = true;
  const JobId id = submit(held);
  CHECK(view(id).state == JobState::held);
  book.apply(msg::HoldJob{.job = id, .release = true});
  CHECK(told(id).held);
  book.apply(msg::HoldJob{.job = id});
  succeed(job);
  CHECK(told(id).held);
  CHECK(view(id).waiting == "held until `mesh release 2`");
  book.apply(msg::HoldJob{.job = id, .release = true});
  CHECK_FALSE(told(id).held);
  CHECK(refusal(book.apply(msg::HoldJob{.job = job})).starts_with("job 1 has ended"));
}

TEST_CASE_FIXTURE(Jobs, "modify replaces what a job comes after, also by a later job") {
  const JobId later = submit(spec_of(1));
  const JobId latest = submit(spec_of(1));
  CHECK(refusal(modify(job, {JobField::after}, {.after = {on_success(job)}})).ends_with("itself"));
  modify(job, {JobField::after}, {.after = {on_success(later)}});
  CHECK(told(job).held);
  modify(job, {JobField::after}, {.after = {on_success(latest)}});
  fail(later);
  CHECK(view(job).waiting == "needs job 3 to succeed");
  CHECK(refusal(modify(job, {JobField::after}, {.after = {on_success(later)}}))
            .starts_with("--after: job 1 could never run"));
  modify(job, {JobField::after}, {});
  CHECK_FALSE(told(job).held);
  fail(latest);
  CHECK(view(job).state == JobState::pending);
}

TEST_CASE_FIXTURE(Jobs, "modify changes all that it names or nothing, and the job follows") {
  const JobId id = submit(spec_of(3));
  CHECK(refusal(modify(id, {JobField::name, JobField::attempts}, {.name = "n", .attempts = 0}))
            .ends_with("at least 1"));
  CHECK(view(id).name.empty());
  modify(id, {JobField::name}, {.name = "n", .priority = 9});
  CHECK(spec(id).revision == 0);
  modify(id, {JobField::priority, JobField::attempts}, {.priority = 4, .attempts = 2});
  CHECK(decode<msg::JobSpec>(told(id).spec)->revision == 1);
  CHECK(told(id).items.empty());
  CHECK(view(id).name == "n");
  CHECK(view(id).priority == 4);

  fail(id);
  CHECK(view(id).failed == 0);
  report(id, run_of({0, 1}, {0}, 2));
  modify(id, {JobField::max_fails}, {.max_fails = 1});
  CHECK(view(id).state == JobState::failed);
  CHECK(book.stage.take_all<msg::JobAdvanced>().back()->over);
  CHECK(book.jobs().size() == 2);
}

TEST_CASE_FIXTURE(Jobs, "an item that is past a lowered --attempts ends with its next failure") {
  modify(job, {JobField::attempts}, {.attempts = 9});
  for (const std::uint32_t attempt : {1U, 2U, 3U}) report(job, run_of({0, 1}, {0}, attempt));
  modify(job, {JobField::attempts}, {.attempts = 3});
  CHECK(view(job).failed == 0);
  report(job, run_of({0, 1}, {0}, 4));
  CHECK(view(job).state == JobState::failed);
}

TEST_CASE_FIXTURE(Jobs, "a retry gets the run time that its queue has by then") {
  fail(job);
  apply_policy({.default_queue = "default",
                .queues = {{.name = "default",
                            .max_run_ms = 60'000,
                            .default_resources = {{.name = "seat", .millis = 1}}}}});
  book.apply(msg::RetryJob{.job = job});
  const msg::JobSpec again = decode<msg::JobSpec>(told(job).spec).value();
  CHECK(again.item_timeout_ms == 60'000);
  CHECK(again.revision == 1);
  CHECK(again.resources.empty());
  book.restart();
  CHECK(spec(job) == again);
}

TEST_CASE_FIXTURE(Jobs, "modify changes the resources that it names, and keeps the others") {
  const msg::Amount disk{.name = "disk", .millis = 1};
  const msg::Amount seat{.name = "seat", .millis = 2};
  modify(job, {JobField::resources}, {.resources = {seat}});
  modify(job, {JobField::resources}, {.resources = {disk}});
  CHECK(spec(job).resources == std::vector{disk, seat});
  modify(job, {JobField::resources}, {.resources = {{.name = "seat"}}});
  CHECK(spec(job).resources == std::vector{disk});
  modify(job, {JobField::resources}, {});
  CHECK(spec(job).resources.empty());
}

TEST_CASE_FIXTURE(Jobs,
                  "a closed queue takes no submit and no retry, but its jobs can be changed") {
  apply_policy({.default_queue = "a", .queues = {{.name = "a", .default_cpus = 3}}});
  msg::JobSpec plain = spec_of(1);
  plain.cpus_unsaid = true;
  const JobId id = submit(plain);
  CHECK(decode<msg::JobSpec>(told(id).spec)->cpus == 3);
  CHECK(view(id).queue == "a");

  apply_policy({.default_queue = "b", .queues = {{.name = "a", .closed = true}, {.name = "b"}}});
  plain.queue = "a";
  CHECK(refusal(offer(plain)).starts_with("the queue a is closed"));
  CHECK(modify(id, {JobField::priority}, {.priority = -1}).is<msg::JobChanged>());
  fail(id);
  CHECK(refusal(book.apply(msg::RetryJob{.job = id})).ends_with("choose from b"));
  modify(id, {JobField::queue}, {.queue = "b"});
  book.apply(msg::RetryJob{.job = id});
  CHECK(decode<msg::JobSpec>(told(id).spec)->queue == "b");
}

TEST_CASE_FIXTURE(Jobs, "each user has keys of their own") {
  msg::JobSpec keyed = spec_of(1);
  keyed.key = "nightly";
  keyed.user = "ada";
  const JobId first = submit(keyed);
  keyed.user = "bob";
  const JobId second = submit(keyed);
  CHECK(second != first);
  succeed(first);
  book.apply(msg::ForgetJob{.job = first});
  CHECK(submit(keyed) == second);
}

TEST_CASE_FIXTURE(Jobs, "the dispatcher hears of successes and quick failures, once each") {
  msg::JobSpec twice = spec_of(9);
  twice.attempts = 2;
  const JobId id = submit(twice);
  msg::Run run = run_of({0, 5}, {1, 3});
  run.notes[0].wall_us = 4'000'000;
  run.notes[1].wall_us = 6'000'000;
  report(id, run);
  report(id, run);
  book.apply(msg::CancelJob{.job = id, .positions = {{8, 9}}});
  std::vector<std::uint64_t> counts;
  for (const auto& sent : book.stage.take_all<msg::JobAdvanced>()) {
    counts.insert(counts.end(), {sent->successes, sent->quick_failures});
  }
  CHECK(counts == std::vector<std::uint64_t>{3, 1, 0, 0, 0, 0});
}

TEST_CASE_FIXTURE(Jobs, "a new dispatcher learns the jobs a thousand at a time") {
  for (int more = 0; more < 1999; ++more) submit(spec_of(1));
  book.stage.give(msg::WatchJobs{.term = Term{2}});
  const auto parts = book.stage.take_all<msg::JobsKnown>();
  REQUIRE(parts.size() == 2);
  CHECK(parts[0]->more);
  CHECK_FALSE(parts[1]->more);
  CHECK(parts[1]->term == Term{2});
  CHECK(parts[1]->jobs.front().job == JobId{1001});
  CHECK(parts[1]->jobs.back().job == JobId{2000});
}

}  // namespace
}  // namespace mesh::book_test
