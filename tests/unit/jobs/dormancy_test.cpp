// A job book whose ended jobs go dormant answers just as one that keeps them all in memory.
#include <algorithm>

#include "base/random.hpp"
#include "book.hpp"

namespace mesh::dormancy_test {

using book_test::ada;
using book_test::Book;
using book_test::run_of;
using book_test::spec_of;
using msg::JobState;

constexpr DormancySettings at_once{.awake_jobs = 0, .recalled_jobs = 0};
constexpr DormancySettings never{.awake_jobs = 1'000'000};

Payload submit_of(const msg::JobSpec& spec) {
  return msg::SubmitJob{.spec = encode(spec).copy()};
}

/// Commands and questions of every kind, about jobs old and new.
class Chatter {
 public:
  explicit Chatter(std::uint64_t seed) : random_(seed) {}

  Payload next() { return random_.one_in(3) ? question() : command(); }

 private:
  JobId any_job() {
    const std::uint64_t back = random_.below(random_.one_in(2) ? 4 : submits_);
    return JobId{submits_ - std::min(submits_, back)};
  }
  std::string any_user() { return fmt::format("user{}", random_.below(3)); }

  msg::JobSpec any_spec() {
    msg::JobSpec spec = spec_of(2);
    spec.user = any_user();
    spec.forget_after_ms = 1000 * random_.below(2);
    if (random_.one_in(4)) spec.key = std::to_string(random_.below(20));
    if (random_.one_in(3))
      spec.after = {{any_job(), static_cast<msg::AfterWhen>(random_.below(3))}};
    return spec;
  }

  Payload report() {
    const std::vector<std::uint64_t> failed(random_.below(2), 0);
    return msg::Report{.member = ada,
                       .session = 1,
                       .serial = ++reports_,
                       .leases = {{.job = any_job(), .runs = {pack(run_of({0, 2}, failed))}}},
                       .uses = {{any_job(), 1, 1, 1, 0, 0}}};
  }

  Payload command() {
    const JobId job = any_job();
    const std::vector<std::function<Payload()>> sorts{
        [&] { return report(); },
        [&] { return msg::CancelJob{.job = job}; },
        [&] { return msg::CancelJob{.job = job, .positions = {only(0)}}; },
        [&] { return msg::RetryJob{.job = job}; },
        [&] { return msg::ForgetJob{.job = job}; },
        [&] { return msg::HoldJob{.job = job, .release = random_.one_in(2)}; },
        [&] { return msg::ItemsLost{.job = job, .member = ada, .running = {only(1)}}; },
        [&] { return msg::EndJob{.job = job, .state = JobState::deadline}; },
        [&] { return msg::MarkFetched{.job = job, .positions = {only(0)}}; },
        [&] { return msg::NotePicture{.job = job}; },
        [&] { return msg::FoldImage{.job = job}; },
        [&] { return msg::AddItems{.job = job, .close = true}; },
        [&] {
          return msg::ModifyJob{.job = job, .sets = {msg::JobField::after}, .values = {any_spec()}};
        },
        [&] {
          return msg::ExpireJobs{
              .jobs = {
                  {.job = job, .forget_after_ms = 1000, .ended_ms = test::Stage::start_wall_ms}}};
        }};
    if (!random_.one_in(4)) return sorts[random_.one_in(3) ? 0 : random_.below(sorts.size())]();
    const msg::JobSpec spec = any_spec();
    if (spec.key.empty() && spec.after.empty()) ++submits_;
    return submit_of(spec);
  }

  msg::JobPageQuery any_page() {
    msg::JobPageQuery query{.before = any_job(),
                            .limit = static_cast<std::uint32_t>(random_.below(8))};
    if (random_.one_in(2)) query.user = any_user();
    for (std::uint64_t left = random_.below(3); left > 0; --left) {
      query.states.push_back(static_cast<JobState>(random_.below(raw(JobState::MAX) + 1U)));
    }
    return query;
  }

  Payload question() {
    const JobId job = any_job();
    const std::vector<std::function<Payload()>> sorts{
        [&] { return msg::JobsQuery{.job = job, .detail = true}; },
        [&] { return msg::JobsQuery{.after = job, .only_active = random_.one_in(4)}; },
        [&] {
          return msg::ResultsQuery{.job = job, .wanted = {{0, 2}}};
        },
        [&] { return msg::JobImageQuery{.job = job}; },
        [&] { return msg::InputsQuery{.job = job}; },
        [&] { return msg::JobTimelineQuery{.job = job}; },
        [&] { return msg::JobTotalsQuery{}; },
        [&] { return any_page(); },
        [&] { return msg::SiftJobs{.query = {any_page()}, .running = {job}}; }};
    return sorts[random_.below(sorts.size())]();
  }

  Random random_;
  std::uint64_t submits_ = 1;
  std::uint64_t reports_ = 0;
};

/// What it answers, or else the last thing that it sends.
std::pair<Kind, Bytes> outcome(Book& book, const Payload& message) {
  Payload answer = book.apply(message);
  if (!book.stage.outbox.empty()) answer = book.stage.outbox.back().payload;
  book.stage.outbox.clear();
  return {answer.kind(), answer.copy()};
}

TEST_CASE("no answer shows whether a job is dormant, and no row shows what was recalled") {
  for (std::uint64_t seed = 1; seed <= 9; ++seed) {
    CAPTURE(seed);
    const std::size_t awake = seed % 3;
    Book plain(spec_of(2), {}, never);
    Book restarting(spec_of(2), {}, {.awake_jobs = awake, .recalled_jobs = 0});
    Book roomy(spec_of(2), {}, {.awake_jobs = awake, .recalled_jobs = 40});
    Chatter chatter(seed);
    for (int step = 0; step < 2000; ++step) {
      CAPTURE(step);
      const Payload message = chatter.next();
      const auto expected = outcome(plain, message);
      REQUIRE((outcome(restarting, message) == expected));
      REQUIRE((outcome(roomy, message) == expected));
      if (step % 97 == 0) restarting.restart();
    }
    CHECK(restarting.has_rows_of(roomy));
    CHECK(restarting.recalls > 100);
    CHECK(plain.recalls == 0);
  }
}

TEST_CASE("a start reads neither the rows of dormant jobs, nor the gaps between them") {
  Book book(spec_of(1), {}, at_once);
  for (std::uint64_t id = 2; id <= 1000; ++id) {
    book.apply(submit_of(spec_of(1)));
    if (id != 500) book.apply(msg::CancelJob{.job = JobId{id}});
    if (id % 2 == 1) book.apply(msg::ForgetJob{.job = JobId{id}});
  }
  book.restart();
  CHECK(book.jobs().size() == 2);
  CHECK(book.jobs().contains(JobId{500}));
  // In each of three spaces: up to job 1, job 500, and the jobs to come.
  CHECK(book.job_book().also_restores().size() == 3 * 3);

  book.apply(msg::CancelJob{.job = JobId{1}});
  book.apply(msg::CancelJob{.job = JobId{500}});
  for (std::uint64_t id = 1; id <= 1000; ++id) book.apply(msg::ForgetJob{.job = JobId{id}});
  CHECK(book.rows_in(msg::Space::dormant_jobs) == 0);
}

TEST_CASE("a page ends early when its dormant jobs are heavy") {
  msg::JobSpec heavy = spec_of(1);
  heavy.command.resize(31, std::string(100'000, 'x'));
  Book book(heavy, {}, at_once);
  for (std::uint64_t id = 1; id <= 4; ++id) {
    if (id > 1) book.apply(submit_of(heavy));
    book.apply(msg::CancelJob{.job = JobId{id}});
  }
  book.restart();
  book.stage.give(msg::JobsQuery{});
  const auto first = book.stage.take<msg::JobViews>();
  CHECK(first->jobs.size() == 3);
  CHECK(first->more);
  CHECK(book.jobs().size() == 3);
  book.stage.give(msg::JobsQuery{.after = JobId{3}});
  CHECK(book.stage.take<msg::JobViews>()->jobs.at(0).id == JobId{4});
}

TEST_CASE("a job stays in memory until the rows that made it dormant are on disk") {
  Book book(spec_of(1), {}, at_once);
  book.is_disk_stalled = true;
  book.apply(msg::CancelJob{.job = book_test::job});
  for (int turn = 0; turn < 3; ++turn) book.apply(msg::JobTotalsQuery{});
  CHECK(book.has_job());
  book.is_disk_stalled = false;
  book.apply(msg::JobTotalsQuery{});
  CHECK_FALSE(book.has_job());
  CHECK(*book.job_book().owner_of(book_test::job) == "");
}

TEST_CASE("a dormant job whose rows are missing is damage") {
  Book book(spec_of(1), {}, at_once);
  book.apply(msg::CancelJob{.job = book_test::job});
  book.restart();
  JobBook& jobs = book.job_book();
  REQUIRE_FALSE(jobs.prepare(msg::RetryJob{.job = book_test::job}));
  REQUIRE_FALSE(jobs.begin_recall(0).empty());
  CHECK(jobs.end_recall().error().message.starts_with("the database is damaged"));
}

TEST_CASE("a new archivist learns of a dormant job from a page, or when it wakes") {
  msg::JobSpec spec = spec_of(1);
  spec.forget_after_ms = 1000;
  Book book(spec, {}, at_once);
  book.apply(msg::CancelJob{.job = book_test::job});
  book.restart();
  book.stage.give(msg::WatchChores{});
  const auto awake = book.stage.take<msg::JobChores>();
  CHECK(awake->jobs.empty());
  CHECK(awake->more);

  book.apply(msg::CancelJob{.job = book_test::job});
  CHECK(book.stage.take<msg::JobChore>()->forget_after_ms == 1000);

  book.stage.give(msg::DormantChoresQuery{.after = awake->last});
  const auto page = book.stage.take<msg::JobChores>();
  CHECK_FALSE(page->more);
  book.apply(msg::ExpireJobs{.jobs = page->jobs});
  CHECK_FALSE(book.job_book().owner_of(book_test::job));
}

}  // namespace mesh::dormancy_test
