// Open jobs in the job book: adds, the close, their inputs, and what other commands do to them.
#include "base/sha256.hpp"
#include "book.hpp"
#include "exec/input_part.hpp"
#include "jobs/spec.hpp"
#include "schema/open_jobs.hpp"

namespace mesh::book_test {
namespace {

msg::JobSpec open_spec(std::uint64_t most = 1000) {
  msg::JobSpec spec = spec_of(most);
  spec.open = true;
  return spec;
}

msg::AddItems add_of(const std::vector<std::string_view>& inputs, bool close = false) {
  return {.job = job, .count = inputs.size(), .part = *encode_part("", inputs), .close = close};
}

const msg::AddItems just_close{.job = job, .close = true};

bool is_refused_with(const Payload& answer, std::string_view words) {
  const auto refusal = answer.as<msg::Failure>();
  return refusal && refusal->message.find(words) != std::string::npos;
}

TEST_CASE("an open job waits for items, and ends only once it is closed") {
  Book book(open_spec());
  CHECK(book.view().items == 0);
  CHECK(book.view().open);
  CHECK(book.view().waiting.starts_with("waits for items"));

  CHECK(book.apply(add_of({"a", "b"})).as<msg::ItemsAdded>()->first == 0);
  CHECK(book.view().queued == 2);
  book.report(ada, run_of({0, 2}));
  CHECK(book.view().state == JobState::pending);
  CHECK(book.view().waiting.starts_with("waits for items"));

  CHECK(book.apply(add_of({"c"}, true)).as<msg::ItemsAdded>()->first == 2);
  CHECK(book.view().state == JobState::running);
  CHECK(!book.view().open);
  CHECK(is_refused_with(book.apply(add_of({"d"})), "is closed"));
  book.report(ada, run_of({2, 3}));
  CHECK(book.view().state == JobState::done);
  CHECK(book.values() == std::vector<std::int64_t>{1, 11, 21});
  CHECK(book.apply(just_close).as<msg::ItemsAdded>()->first == 3);
}

TEST_CASE("closing an idle job ends it, answers those who wait, and frees the jobs after it") {
  Book book(open_spec());
  msg::JobSpec later = spec_of(1);
  later.after = {{job, msg::AfterWhen::success}};
  book.apply(msg::SubmitJob{.spec = encode(later).copy()});
  book.stage.give(msg::ResultsQuery{.job = job, .wanted = {{0, 1000}}, .wait_ms = 1000});
  CHECK(book.stage.none<msg::Results>());
  CHECK(book.jobs().at(JobId{2}).held_back());

  book.apply(just_close);
  CHECK(book.stage.take<msg::Results>()->state == JobState::done);
  CHECK(!book.jobs().at(JobId{2}).held_back());
}

TEST_CASE("a reader that waits gets the result of an item that is added later") {
  Book book(open_spec());
  book.stage.give(msg::ResultsQuery{.job = job, .wanted = {{0, 1000}}, .wait_ms = 1000});
  book.apply(add_of({"a"}));
  CHECK(book.stage.none<msg::ReadResults>());
  book.report(ada, run_of({0, 1}));
  CHECK(book.stage.take<msg::ReadResults>()->rounds.at(0).items == std::vector<Range>{{0, 1}});
}

TEST_CASE("a result for an item that has not been added counts for nothing") {
  Book book(open_spec());
  book.report(ada, run_of({0, 1}));
  book.apply(add_of({"a"}));
  CHECK(book.view().done == 0);
}

TEST_CASE("the dispatcher knows an open job that has no items, and then hears only of new ones") {
  Book book(open_spec());
  book.stage.give(msg::WatchJobs{});
  CHECK(book.stage.take<msg::JobsKnown>()->jobs.at(0).items.empty());
  book.apply(add_of({"a", "b"}));
  book.apply(add_of({"c"}));
  CHECK(book.stage.take<msg::JobGrew>()->items == Range{0, 2});
  CHECK(book.stage.take<msg::JobGrew>()->items == Range{2, 3});
  CHECK(book.stage.none<msg::JobOpened>());
}

TEST_CASE("inputs, the count and the close outlast a restart, and go with the job") {
  Book book(open_spec());
  const std::string hash = sha256(as_bytes("large"));
  book.apply(add_of({"a", "b"}));
  book.apply(msg::AddItems{.job = job, .count = 5, .blob = hash, .close = true});
  book.restart();
  CHECK(book.view().items == 7);
  CHECK(!book.view().open);
  CHECK(book.blobs.find(hash) != nullptr);

  const msg::AddedPart large{.first = 2, .count = 5, .blob = hash};
  const msg::AddedPart small{.count = 2, .part = add_of({"a", "b"}).part};
  CHECK(book.inputs(1).as<msg::Inputs>()->parts == std::vector{small, large});
  CHECK(book.inputs(2).as<msg::Inputs>()->parts == std::vector{large});
  CHECK(book.inputs(6).as<msg::Inputs>()->parts == std::vector{large});
  CHECK(is_refused_with(book.inputs(7), "has been given 7 items"));

  Book ordinary(spec_of(7));
  for (Book* one : {&book, &ordinary}) {
    one->apply(msg::CancelJob{.job = job});
    one->apply(msg::ForgetJob{.job = job});
  }
  CHECK(book.blobs.find(hash) == nullptr);
  CHECK(is_refused_with(book.inputs(0), "was forgotten"));
  CHECK(book.rows() == ordinary.rows());
}

TEST_CASE("a replica that may be behind has the reader of an unknown input ask again") {
  Book book(open_spec());
  book.leading = false;
  CHECK(book.inputs(0).as<msg::Failure>()->fault == Fault::unavailable);
}

TEST_CASE("an add that is unsound or past a limit is refused whole") {
  Book book(open_spec(3), {.max_blobs = 1});
  msg::AddItems miscounted = add_of({"a"}, true);
  miscounted.count = 2;
  CHECK(is_refused_with(book.apply(miscounted), "with the inputs of 1"));
  CHECK(is_refused_with(book.apply(msg::AddItems{.job = job, .count = 1}), "their inputs"));
  CHECK(is_refused_with(book.apply(msg::AddItems{.job = job, .count = 1, .part = Bytes(9)}),
                        "damaged"));
  CHECK(
      is_refused_with(book.apply(msg::AddItems{.job = job, .count = 1, .blob = "x"}), "misnamed"));
  CHECK(is_refused_with(book.apply(add_of({std::string(max_inline_part_bytes, 'x')})), "a blob"));
  CHECK(is_refused_with(book.apply(add_of({"a", "b", "c", "d"})), "its limit is 3"));
  CHECK(book.view().items == 0);
  CHECK(book.view().open);

  book.apply(msg::AddItems{.job = job, .count = 1, .blob = sha256(as_bytes("one"))});
  CHECK(is_refused_with(
      book.apply(msg::AddItems{.job = job, .count = 1, .blob = sha256(as_bytes("two"))}),
      "1 blobs, which is the limit"));
  CHECK(book.view().items == 1);

  Book ordinary(spec_of(3));
  CHECK(is_refused_with(ordinary.apply(add_of({"a"})), "--open"));
  CHECK(is_refused_with(ordinary.inputs(0), "--open"));
}

TEST_CASE("cancelling and retrying items leaves an open job open") {
  Book book(open_spec());
  book.apply(add_of({"a", "b"}));
  CHECK(
      book.apply(msg::CancelJob{.job = job, .positions = {{0, 9}}}).as<msg::JobChanged>()->items ==
      2);
  book.apply(add_of({"c"}));
  CHECK(book.view().queued == 1);
  CHECK(book.apply(msg::RetryJob{.job = job}).as<msg::JobChanged>()->items == 2);
  book.report(ada, run_of({0, 3}));
  CHECK(book.view().done == 3);
  CHECK(book.view().open);
}

TEST_CASE("an open job that was stopped takes no items until it is retried") {
  Book book(open_spec());
  book.stage.give(msg::WatchJobs{});
  book.apply(msg::CancelJob{.job = job, .reason = "by ann"});
  CHECK(!book.view().open);
  CHECK(is_refused_with(book.apply(add_of({"a"})), "has ended (by ann)"));
  book.apply(msg::RetryJob{.job = job});
  CHECK(book.stage.take<msg::JobOpened>()->items.empty());
  CHECK(book.apply(add_of({"a"})).is<msg::ItemsAdded>());

  // Closed meanwhile, it has nothing to wait for.
  book.report(ada, run_of({0, 1}));
  book.apply(msg::CancelJob{.job = job});
  book.apply(just_close);
  CHECK(book.view().state == JobState::cancelled);
  book.apply(msg::RetryJob{.job = job});
  CHECK(book.view().state == JobState::done);
  CHECK(book.stage.none<msg::JobOpened>());
}

TEST_CASE("a held open job takes items and changes, and says that it is held") {
  Book book(open_spec());
  book.apply(msg::HoldJob{.job = job});
  CHECK(book.view().waiting.starts_with("held until"));
  book.apply(add_of({"a"}));
  book.apply(
      msg::ModifyJob{.job = job, .sets = {msg::JobField::max_fails}, .values = {{.max_fails = 1}}});
  CHECK(book.view().state == JobState::held);
  CHECK(book.view().items == 1);
  book.apply(msg::HoldJob{.job = job, .release = true});
  book.report(ada, run_of({0, 1}, {0}));
  CHECK(book.view().state == JobState::failed);
}

TEST_CASE("--open is refused with whatever needs the items known from the start") {
  const auto why_not = [](auto change) {
    msg::JobSpec spec = open_spec();
    change(spec);
    const auto read = read_spec(encode(spec).bytes());
    return read ? "" : read.error().message;
  };
  const auto names = [&](std::string_view option, auto change) {
    const std::string why = why_not(change);
    return why.starts_with("--open does not go with") && why.find(option) != std::string::npos;
  };
  CHECK(why_not([](auto& spec) { spec.send = {"data"}; }).empty());
  CHECK(names("--ranks", [](auto& spec) { spec.ranks = 2; }));
  CHECK(names("--pty", [](auto& spec) { spec.terminal = 1; }));
  CHECK(names("--endless", [](auto& spec) { spec.endless = true; }));
  CHECK(names("--each-line", [](auto& spec) { spec.item_list = "abc"; }));
  CHECK(names("--image", [](auto& spec) { spec.image = "/a.png"; }));
  CHECK(names("--send", [](auto& spec) { spec.send_each = {"{}"}; }));
  CHECK(names("--array", [](auto& spec) { spec.segments = {{5, 1, 9}}; }));
  CHECK(names("GPU program", [](auto& spec) {
    spec.command.clear();
    spec.programs = {{.form = msg::Form::ptx}};
  }));
}

}  // namespace
}  // namespace mesh::book_test
