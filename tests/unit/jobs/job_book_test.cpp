// The job book's rules for results and commands.
#include "book.hpp"

namespace mesh::book_test {
namespace {

using Values = std::vector<std::int64_t>;

TEST_CASE("the first result stands, and a later one counts as a duplicate") {
  Book book(spec_of(4));
  book.report(ada, run_of({1, 3}));
  book.report(bob, run_of({0, 4}, {}, 2));
  CHECK(book.view().state == JobState::done);
  CHECK(book.view().dupes == 2);
  CHECK(book.values() == Values{2, 11, 21, 32});
}

TEST_CASE("a report that is sent twice counts once, and one that skips ahead not at all") {
  Book book(spec_of(4));
  msg::Report report{.member = ada,
                     .session = 5,
                     .serial = 1,
                     .leases = {{.job = job, .runs = {pack(run_of({0, 2}))}}}};
  book.apply(report);
  book.restart();
  book.apply(report);
  report.serial = 3;
  report.leases[0].runs = {pack(run_of({2, 4}))};
  CHECK(book.apply(report).as<msg::Reporter>()->serial == 1);
  CHECK(book.view().done == 2);
  CHECK(book.view().dupes == 0);
}

TEST_CASE("a failed item is tried again until its attempts are used") {
  msg::JobSpec spec = spec_of(3);
  spec.attempts = 2;
  Book book(spec);
  book.stage.give(msg::WatchJobs{});
  book.report(ada, run_of({0, 3}, {1}));
  CHECK(book.stage.take<msg::JobAdvanced>()->again == std::vector{msg::OpenItems{only(1), 2}});
  book.report(bob, run_of(only(1), {1}));
  CHECK(book.view().dupes == 1);
  book.report(bob, run_of(only(1), {1}, 2));
  CHECK(book.view().state == JobState::failed);
  CHECK(book.view().retried == 1);
  CHECK(book.values() == Values{1, 12, 21});
}

TEST_CASE("a retry sets failures aside, and their new results take their places") {
  Book book(spec_of(5));
  book.report(ada, run_of({0, 5}, {1, 3}));
  CHECK(book.apply(msg::RetryJob{.job = job}).as<msg::JobChanged>()->items == 2);
  CHECK(book.values() == Values{1, 21, 41});
  book.report(bob, run_of(only(1), {}, 2));
  book.report(bob, run_of(only(3), {3}, 2));
  const msg::JobView before = book.view();
  book.restart();
  CHECK(book.view() == before);
  CHECK(book.values() == Values{1, 12, 21, 32, 41});
  CHECK(book.page({Range{0, 5}}, true).covered == std::vector{only(3)});
}

TEST_CASE("a terminal session is not retried") {
  msg::JobSpec spec = spec_of(1);
  spec.terminal = 77;
  Book book(spec);
  book.report(ada, run_of(only(0), {0}));
  const auto refusal = book.apply(msg::RetryJob{.job = job}).as<msg::Failure>().value();
  CHECK(refusal.fault == Fault::bad_input);
  CHECK(refusal.message.find("mesh run --pty") != std::string::npos);
  CHECK(book.view().state == JobState::failed);
}

TEST_CASE("an item fails at its crash limit, with no attempt charged") {
  msg::JobSpec spec = spec_of(1);
  spec.crash_limit = 2;
  Book book(spec);
  const msg::ItemsLost loss{.job = job, .member = bob, .running = {only(0)}};
  book.apply(loss);
  CHECK(book.view().failed == 0);
  book.apply(loss);
  const msg::Run run = book.page({only(0)}).runs.at(0);
  CHECK(run.attempt == 0);
  CHECK(run.notes.at(0).why.find("--crash-limit 2") != std::string::npos);
}

TEST_CASE("cancelling a trillion items takes a few rows, and they are read a page at a time") {
  constexpr std::uint64_t trillion = 1'000'000'000'000;
  Book book(spec_of(trillion));
  book.apply(msg::CancelJob{.job = job, .positions = {{5, trillion}}});
  CHECK(book.view().failed == trillion - 5);
  CHECK(book.rows() < 10);
  const msg::Results page = book.page({Range{0, trillion}});
  CHECK(page.more);
  CHECK(page.runs.at(0).notes.size() == length(page.covered.at(0)));
}

TEST_CASE("retrying some items of a cancelled job leaves the others cancelled") {
  Book book(spec_of(4));
  book.apply(msg::CancelJob{.job = job, .reason = "enough"});
  CHECK(book.view().reason == "enough");
  book.apply(msg::RetryJob{.job = job, .positions = {only(2)}});
  CHECK(book.view().queued == 1);
  CHECK(book.view().failed == 3);
}

TEST_CASE("a job stops at --max-fails, and an ending from before a retry does not touch it") {
  msg::JobSpec spec = spec_of(9);
  spec.max_fails = 2;
  Book book(spec);
  book.report(ada, run_of({0, 3}, {0, 2}));
  CHECK(book.view().state == JobState::failed);
  book.apply(msg::RetryJob{.job = job});
  book.apply(msg::EndJob{.job = job, .opening = 0, .state = JobState::deadline});
  CHECK(book.view().state == JobState::running);
}

TEST_CASE("a key names its job until that is forgotten, and ids are never reused") {
  msg::JobSpec spec = spec_of(1);
  spec.key = "nightly";
  Book book(spec);
  const msg::SubmitJob again{.spec = encode(spec).copy()};
  CHECK(book.apply(again).as<msg::Submitted>() == msg::Submitted{.job = job, .existed = true});
  CHECK(book.apply(msg::ForgetJob{.job = job}).is<msg::Failure>());
  book.report(ada, run_of({0, 1}));
  book.apply(msg::ForgetJob{.job = job});
  // The last id, the reporter, and whom to charge for use that is reported late.
  CHECK(book.rows() == 3);
  book.restart();
  CHECK(book.apply(again).as<msg::Submitted>()->job == JobId{2});
}

TEST_CASE("a job has a reason to wait before a new leader's dispatcher has started") {
  Book book(spec_of(2));
  book.stage.give(msg::JobsQuery{.job = job});
  CHECK(book.stage.take<msg::JobViews>()->jobs.at(0).waiting ==
        "the fleet has no leader that lends yet");
}

TEST_CASE("a question waits for the job to end, or for its time") {
  Book book(spec_of(2));
  book.stage.give(msg::JobsQuery{.job = job, .wait_ms = 500});
  book.report(ada, run_of({0, 1}));
  CHECK(book.stage.none<msg::JobViews>());
  book.stage.pass(500ms);
  CHECK(book.stage.take<msg::JobViews>()->jobs.at(0).done == 1);
  book.stage.give(msg::JobsQuery{.job = job, .wait_ms = 500});
  book.report(ada, run_of({1, 2}));
  CHECK(book.stage.take<msg::JobViews>()->jobs.at(0).state == JobState::done);
}

TEST_CASE("values are packed in the fewest bytes that hold them all") {
  const std::map<std::int64_t, int> widths{{0, 1},      {127, 1},       {-128, 1},     {128, 2},
                                           {-32769, 4}, {1LL << 31, 8}, {INT64_MIN, 8}};
  for (const auto& [value, width] : widths) {
    const msg::Run run{.range = {0, 2}, .values = {-1, value}};
    CHECK(pack(run).width == width);
    CHECK((unpack(pack(run)) == run));
  }
  CHECK_FALSE(unpack(pack({.range = {0, 3}, .values = {1}})));
}

TEST_CASE("a run is read, cut and stored without being unpacked") {
  for (const std::int64_t large : {std::int64_t{100}, std::int64_t{-70'000}, INT64_MAX}) {
    for (const bool sparse : {false, true}) {
      msg::Run run{.range = {5, 8}, .attempt = 2, .sparse = sparse, .values = {-1, large, 3}};
      if (sparse) run.positions = {5, 6, 7};
      run.notes.push_back({.position = 6, .why = "a note"});
      msg::PackedRun packed = pack(run);
      CHECK(value_at(packed, 6) == large);
      CHECK(value_at(packed, 8) == 0);
      CHECK((unpack(slice(packed, {6, 20})) == slice(run, {6, 20})));
      CHECK((decode<msg::StoredRun>(stored_row_of(packed)) == msg::StoredRun{.run = {packed}}));
      packed.values.push_back(0);
      CHECK_FALSE(is_sound(packed));
    }
  }
  CHECK_FALSE(is_sound(msg::PackedRun{.run = {{.range = {0, 1}, .sparse = true}}, .width = 0}));
}

TEST_CASE("a sparse run is cut and joined by its positions") {
  const msg::Run run{.range = {0, 100}, .sparse = true, .positions = {3, 50}, .values = {7, 8}};
  msg::Run head = slice(run, {0, 50});
  msg::Run tail = slice(run, {50, 200});
  CHECK(head.values == Values{7});
  CHECK(value_at(tail, 50) == 8);
  CHECK(value_at(tail, 51) == 0);
  REQUIRE(join(head, tail));
  CHECK(head == run);
}

}  // namespace
}  // namespace mesh::book_test
