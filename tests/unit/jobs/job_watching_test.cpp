// The job book's pages and counts for those who watch.
#include <algorithm>

#include "base/random.hpp"
#include "book.hpp"

namespace mesh::book_test {
namespace {

using Ids = std::vector<std::uint64_t>;

struct WatchedBook {
  WatchedBook() : book(spec_of(2)) {}

  JobId submit(const std::string& user, msg::JobSpec spec = spec_of(2)) {
    spec.user = user;
    const auto taken = book.apply(msg::SubmitJob{.spec = encode(spec).copy()}).as<msg::Submitted>();
    return taken ? taken->job : JobId::none;
  }

  void report(JobId id, const msg::Run& run) {
    book.apply(msg::Report{.member = bob,
                           .session = 1,
                           .serial = ++serial,
                           .leases = {{.job = id, .runs = {pack(run)}}}});
  }

  template <Message Answer>
  Answer ask(const Payload& question) {
    book.stage.outbox.clear();
    book.stage.give(question);
    return book.stage.take<Answer>().message;
  }

  static Ids ids_of(const std::vector<msg::JobView>& views) {
    Ids ids;
    for (const msg::JobView& view : views) ids.push_back(raw(view.id));
    return ids;
  }

  /// Page by page.
  Ids all_of(msg::JobPageQuery query) {
    Ids ids;
    for (bool more = true; more; query.before = ids.empty() ? JobId::none : JobId{ids.back()}) {
      const auto page = ask<msg::JobViews>(query);
      REQUIRE((page.more ? page.jobs.size() == query.limit : page.jobs.size() <= query.limit));
      for (const std::uint64_t id : ids_of(page.jobs)) ids.push_back(id);
      more = page.more;
    }
    return ids;
  }

  void check_against_every_job() {
    msg::JobTotals totals{.jobs = Ids(std::size(wire::EnumValuesJobState()))};
    std::map<JobState, Ids> of_ann;
    Ids all;
    for (const auto& [id, one] : book.jobs()) {
      const msg::JobView view = one.view(false, 0);
      ++totals.jobs.at(static_cast<std::size_t>(view.state));
      totals.items_done += view.done;
      totals.items_failed += view.failed;
      totals.items_queued += view.queued;
      totals.dupes += view.dupes;
      all.insert(all.begin(), raw(id));
      if (view.user == "ann") of_ann[view.state].insert(of_ann[view.state].begin(), raw(id));
    }
    REQUIRE(ask<msg::JobTotals>(msg::JobTotalsQuery{}) == totals);
    REQUIRE(all_of({.limit = 7}) == all);
    for (const JobState state : wire::EnumValuesJobState()) {
      REQUIRE(all_of({.states = {state}, .user = "ann", .limit = 2}) == of_ann[state]);
      if (!of_ann[state].empty()) seen.insert(state);
    }
  }

  Book book;
  std::uint64_t serial = 0;
  std::set<JobState> seen;
};

TEST_CASE_FIXTURE(WatchedBook, "pages and counts agree with the jobs after any commands") {
  Random random(1);
  std::uint64_t last = 1;
  for (int step = 0; step < 600; ++step) {
    CAPTURE(step);
    const JobId id{last - random.below(std::min<std::uint64_t>(last, 8))};
    const std::uint64_t item = random.below(2);
    msg::JobSpec spec = spec_of(2);
    switch (random.below(12)) {
      case 0:
        spec.after = {{id, random.one_in(2) ? msg::AfterWhen::MIN : msg::AfterWhen::MAX}};
        [[fallthrough]];
      case 1:
        last = std::max(last, raw(submit(random.one_in(3) ? "bea" : "ann", spec)));
        break;
      case 2:
        book.apply(msg::HoldJob{.job = id, .release = random.one_in(2)});
        break;
      case 3:
        book.apply(msg::CancelJob{.job = id});
        break;
      case 4:
        book.apply(msg::RetryJob{.job = id});
        break;
      case 5:
        book.apply(msg::ForgetJob{.job = id});
        break;
      case 6:
        book.apply(msg::EndJob{.job = id, .state = JobState::deadline});
        break;
      case 7:
        book.apply(msg::ModifyJob{.job = id, .sets = {msg::JobField::after}, .values = {spec}});
        break;
      default:
        report(id, run_of(only(item), random.one_in(4) ? Ids{item} : Ids{}));
    }
    if (step % 100 == 99) book.restart();
    check_against_every_job();
  }
  CHECK(seen.size() == std::size(wire::EnumValuesJobState()));
}

TEST_CASE_FIXTURE(WatchedBook, "on a leader, leases and not results say which jobs are running") {
  for (const char* user : {"ann", "bea", "ann", "ann"}) submit(user);
  report(JobId{2}, run_of(only(0)));
  book.apply(msg::HoldJob{.job = JobId{5}});
  book.stage.give(msg::WatchJobs{});
  const auto page = [&](const msg::JobPageQuery& query) {
    auto sift = ask<msg::SiftJobs>(query);
    sift.running = {JobId{3}, JobId{4}, JobId{5}};
    return ids_of(ask<msg::DescribeJobs>(sift).jobs);
  };
  CHECK(page({.states = {JobState::running}, .limit = 9}) == Ids{4, 3});
  CHECK(page({.states = {JobState::running}, .user = "bea", .limit = 9}) == Ids{3});
  CHECK(page({.states = {JobState::running}, .before = JobId{4}, .limit = 9}) == Ids{3});
  CHECK(page({.states = {JobState::pending}, .limit = 9}) == Ids{2, 1});
  CHECK(page({.states = {JobState::pending, JobState::held}, .limit = 2}) == Ids{5, 2});
}

TEST_CASE_FIXTURE(WatchedBook, "a member's work gets its names, or else its commands") {
  msg::JobSpec named = spec_of(1);
  named.name = "render";
  const msg::MemberWork lent{.work = {{.job = job}, {.job = submit("ann", named)}}};
  const auto work = ask<msg::MembersWork>(msg::MembersWork{.members = {lent}}).members.at(0).work;
  CHECK(work.at(0).name == "true");
  CHECK(work.at(1).name == "render");
  CHECK(work.at(1).user == "ann");
}

TEST_CASE_FIXTURE(WatchedBook,
                  "with no leader there are no leases, and an unknown job is refused") {
  CHECK(ask<msg::MembersWork>(msg::MembersWorkQuery{.members = {ada}}).members.empty());
  CHECK(ask<msg::JobTimeline>(msg::JobTimelineQuery{.job = job}).leases.empty());
  CHECK(ask<msg::Failure>(msg::JobTimelineQuery{.job = JobId{9}}).fault == Fault::bad_input);
  CHECK(ask<msg::JobViews>(msg::JobPageQuery{.user = "nobody", .limit = 9}).jobs.empty());
}

}  // namespace
}  // namespace mesh::book_test
