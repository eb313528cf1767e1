// What jobs name among the blobs, what they make again, and when they may be forgotten.
#include "book.hpp"

namespace mesh::book_test {
namespace {

using msg::BlobStanding;

constexpr MemberId cyd{3};

std::string hash_of(char digit) {
  std::string hash(64, digit);
  return hash;
}

msg::JobSpec program_of(std::uint64_t items) {
  return {.segments = {{1, 1, items}},
          .programs = {{.name = "p.so", .hash = hash_of('f')}},
          .forget_after_ms = 1000};
}

msg::JobSpec image_of(std::uint64_t items) {
  msg::JobSpec spec = program_of(items);
  spec.image = "/out.png";
  spec.keep = msg::Keep::count;
  return spec;
}

/// All its items have their output in one blob, on ada and bob.
msg::Run packed(const Range& range, char blob, msg::Stream stream = msg::Stream::payload) {
  msg::Run run{.range = range, .attempt = 1, .sparse = true};
  for (auto item = range.first(); item < range.end(); ++item) {
    run.notes.push_back(
        {.position = item,
         .outputs = {{.stream = stream, .hash = hash_of(blob), .holders = {ada, bob}}}});
  }
  return run;
}

msg::LoseBlob loss_of(char blob) {
  return {.hash = hash_of(blob), .holders = {ada, bob}};
}

msg::FoldImage fold_of(std::uint64_t serial, char blob, std::vector<Range> folded) {
  return {.job = job,
          .sum = {{.serial = serial,
                   .hash = hash_of(blob),
                   .holders = {ada, bob},
                   .folded = std::move(folded)}}};
}

BlobStanding standing(Book& book, char blob, MemberId member) {
  book.stage.give(msg::BlobStandingsQuery{.member = member, .hashes = {hash_of(blob)}});
  return book.stage.take<msg::BlobStandings>()->standings.at(0);
}

msg::JobImage image_in(Book& book) {
  book.stage.give(msg::JobImageQuery{.job = job});
  return book.stage.take<msg::JobImage>().message;
}

TEST_CASE("a job names its program and its outputs until it is forgotten, also after a restart") {
  Book book(program_of(4));
  book.report(ada, packed({0, 4}, 'a'));
  book.restart();
  CHECK(standing(book, 'f', cyd) == BlobStanding::held);
  CHECK(standing(book, 'a', bob) == BlobStanding::held);
  CHECK(standing(book, 'a', cyd) == BlobStanding::spare);
  CHECK(standing(book, 'b', ada) == BlobStanding::unnamed);
  book.stage.give(msg::HeldBlobsQuery{.member = bob});
  CHECK(book.stage.take<msg::HeldBlobs>()->hashes == std::vector{hash_of('a')});

  book.apply(msg::SubmitJob{.spec = encode(program_of(1)).copy()});
  book.apply(msg::ForgetJob{.job = job});
  book.restart();
  CHECK(standing(book, 'a', bob) == BlobStanding::unnamed);
  CHECK_MESSAGE(standing(book, 'f', bob) == BlobStanding::held, "the second job runs it too");
}

TEST_CASE("any copy counts while the book knows of fewer than two") {
  Book book(program_of(4));
  book.report(ada, packed({0, 4}, 'a'));
  book.apply(msg::NoteCopies{.copies = {{.hash = hash_of('a'), .member = bob}}});
  CHECK(standing(book, 'a', cyd) == BlobStanding::held);
  book.stage.give(msg::JobsQuery{.job = job, .count_blobs = true});
  const msg::JobView view = book.stage.take<msg::JobViews>()->jobs.at(0);
  CHECK(view.blobs == 2);
  CHECK(view.degraded_blobs == 1);
}

TEST_CASE("a result that does not stand names nothing") {
  Book book(program_of(4));
  book.report(ada, packed({0, 2}, 'a'));
  book.report(bob, packed({0, 2}, 'b'));
  CHECK(standing(book, 'b', bob) == BlobStanding::unnamed);
  CHECK(book.view().unfetched == 2);
}

TEST_CASE("a late fetch is followed by five minutes, whoever leads") {
  msg::JobSpec spec = program_of(1);
  spec.forget_after_ms = to_ms(1h);
  Book book(spec);
  book.report(ada, packed({0, 1}, 'a', msg::Stream::files));
  book.stage.pass(2h);
  book.apply(msg::MarkFetched{.job = job, .positions = {{0, 1}}});
  book.restart();
  CHECK(book.chore().forget_after_ms == to_ms(2h + 5min));
}

TEST_CASE("a job is not forgotten while it has files that nobody has fetched") {
  Book book(program_of(4));
  book.report(ada, packed({0, 4}, 'a', msg::Stream::files));
  CHECK(book.apply(msg::MarkFetched{.job = job, .positions = {{0, 3}}})
            .as<msg::JobChanged>()
            ->items == 3);
  book.restart();
  CHECK(book.chore().forget_after_ms == 0);
  book.stage.give(msg::ResultsQuery{.job = job, .wanted = {{0, 4}}, .only_unfetched = true});
  CHECK(book.stage.take<msg::ReadResults>()->rounds.at(0).items == std::vector<Range>{{3, 4}});

  book.apply(msg::MarkFetched{.job = job, .positions = {{0, 100}}});
  const msg::JobChore seen = book.chore();
  CHECK(seen.forget_after_ms == 1000);
  SUBCASE("and then it is") {
    book.apply(msg::ExpireJobs{.jobs = {seen}});
    CHECK_FALSE(book.has_job());
  }
  SUBCASE("unless its time has been changed meanwhile") {
    book.apply(msg::ModifyJob{.job = job, .sets_forget_after = true});
    book.apply(msg::ExpireJobs{.jobs = {seen}});
    book.restart();
    book.apply(msg::ExpireJobs{.jobs = {book.chore()}});
    CHECK(book.has_job());
  }
}

TEST_CASE("items whose payloads are lost run again, unless they were fetched") {
  Book book(program_of(6));
  book.report(ada, packed({0, 4}, 'a'));
  book.report(ada, packed({4, 6}, 'b'));
  book.apply(msg::MarkFetched{.job = job, .positions = {{0, 1}}});
  book.stage.give(msg::WatchJobs{});
  book.apply(msg::LoseBlob{.hash = hash_of('a'), .holders = {ada}});
  CHECK_MESSAGE(book.view().state == JobState::done,
                "bob has a copy that the curator did not know");

  book.apply(loss_of('a'));
  CHECK(book.stage.take<msg::JobOpened>()->items == std::vector<msg::OpenItems>{{{1, 4}, 1}});
  book.restart();
  CHECK(book.view().state == JobState::running);
  CHECK(book.view().done == 3);
  CHECK(book.view().unfetched == 2);

  book.report(bob, packed({1, 4}, 'c'));
  book.apply(loss_of('a'));
  CHECK(book.view().state == JobState::done);
  CHECK(book.view().unfetched == 5);
  CHECK(book.page({{1, 4}}).runs.at(0).notes.at(0).outputs.at(0).hash == hash_of('c'));
}

TEST_CASE("a lost log runs nothing again, and a cancelled job waits for its lost payloads") {
  Book book(program_of(6));
  book.report(ada, packed({0, 2}, 'a', msg::Stream::out));
  book.report(ada, packed({2, 4}, 'b'));
  book.apply(msg::CancelJob{.job = job});
  book.apply(loss_of('a'));
  CHECK(book.view().done == 4);
  book.apply(loss_of('b'));
  CHECK(book.view().state == JobState::cancelled);
  CHECK(book.view().unfetched == 2);
  CHECK(standing(book, 'b', ada) == BlobStanding::held);

  book.apply(msg::RetryJob{.job = job});
  book.apply(loss_of('b'));
  CHECK(book.view().done == 2);
}

TEST_CASE("an item whose output could not be stored leaves nothing to fetch") {
  Book book(program_of(1));
  msg::Run run = packed({0, 1}, 'a');
  run.notes[0] = {.failed = true, .outputs = {{.stream = msg::Stream::payload, .cut = true}}};
  book.report(ada, run);
  CHECK(book.chore().forget_after_ms == 1000);
}

TEST_CASE("a fold past an item that runs again keeps the row of an earlier one") {
  Book book(image_of(100));
  msg::Run run = packed({0, 4}, 'c');
  run.notes[0].outputs[0].hash = hash_of('a');
  run.notes[1].outputs[0].hash = hash_of('b');
  book.report(ada, run);
  book.apply(loss_of('b'));
  book.apply(fold_of(1, '1', {{2, 4}}));
  CHECK(book.page({{0, 1}}).runs.at(0).notes.at(0).outputs.at(0).hash == hash_of('a'));
}

TEST_CASE("a pack that is lost when it is partly folded is released") {
  Book book(image_of(100));
  book.report(ada, packed({0, 4}, 'a'));
  book.apply(fold_of(1, '1', {{0, 2}}));
  book.apply(loss_of('a'));
  CHECK(book.view().done == 2);
  CHECK(standing(book, 'a', ada) == BlobStanding::unnamed);
}

TEST_CASE("a job that passes the limit of blobs stops, and loses no result") {
  Book book(program_of(6), {.max_blobs = 2});
  book.report(ada, packed({0, 2}, 'a'));
  CHECK(book.view().state == JobState::running);
  book.report(ada, packed({2, 4}, 'b'));
  CHECK(book.view().state == JobState::failed);
  CHECK(book.view().reason.find("mesh forget") != std::string::npos);
  CHECK(standing(book, 'b', ada) == BlobStanding::held);
  CHECK(book.apply(msg::SubmitJob{.spec = encode(program_of(1)).copy()}).is<msg::Failure>());
}

TEST_CASE("a fold releases the payloads that are wholly in the sum, and their rows") {
  Book book(image_of(100));
  book.report(ada, packed({0, 4}, 'a'));
  book.report(ada, packed({4, 8}, 'b'));
  CHECK(book.apply(fold_of(1, '1', {{0, 6}})).is<msg::Done>());
  CHECK_MESSAGE(book.apply(fold_of(1, '2', {{0, 8}})).is<msg::Failure>(), "it came second");
  CHECK(book.apply(fold_of(2, '2', {{1, 8}})).is<msg::Failure>());
  book.restart();
  CHECK(standing(book, 'a', ada) == BlobStanding::unnamed);
  CHECK(standing(book, 'b', ada) == BlobStanding::held);
  CHECK(image_in(book).unfolded == 2);
  CHECK(image_in(book).sum.at(0).holders == std::vector{ada, bob});
  CHECK(book.page({{6, 8}}).runs.at(0).notes.size() == 2);

  book.apply(fold_of(2, '2', {{0, 8}}));
  CHECK(standing(book, '1', ada) == BlobStanding::unnamed);
  const std::size_t rows = book.rows();
  book.report(ada, packed({8, 12}, 'c'));
  book.apply(fold_of(3, '3', {{0, 12}}));
  CHECK(book.rows() == rows);
}

TEST_CASE("a fold keeps the reasons of failed items, and frees the rows after them") {
  Book book(image_of(100));
  msg::Run run = packed({0, 5}, 'a');
  run.notes[2] = {.position = 2, .failed = true, .why = "no"};
  book.report(ada, run);
  book.apply(fold_of(1, '1', {{0, 2}, {3, 5}}));
  const msg::Results page = book.page({{0, 5}});
  REQUIRE(page.runs.size() == 1);
  CHECK(page.runs[0].notes.at(0).why == "no");
  CHECK(book.page({{3, 5}}).runs.empty());
}

TEST_CASE("an item that reached the sum and also ran again is not folded twice") {
  Book book(image_of(100));
  book.report(ada, packed({0, 4}, 'a'));
  book.apply(loss_of('a'));
  book.apply(fold_of(1, '1', {{0, 4}}));
  book.report(bob, packed({0, 4}, 'b'));
  CHECK(image_in(book).unfolded == 0);
  CHECK(standing(book, 'b', bob) == BlobStanding::unnamed);
}

TEST_CASE("a lost sum runs its items again, unless the picture is finished") {
  Book book(image_of(6));
  book.report(ada, packed({0, 4}, 'a'));
  book.apply(fold_of(1, '1', {{0, 4}}));
  book.report(ada, packed({4, 6}, 'b'));
  SUBCASE("before") {
    book.apply(loss_of('1'));
    CHECK(book.view().done == 2);
    CHECK(image_in(book).sum.at(0) == msg::ImageSum{.serial = 2});
    CHECK(image_in(book).unfolded == 2);
  }
  SUBCASE("after") {
    book.apply(fold_of(2, '2', {{0, 6}}));
    book.apply(msg::NotePicture{.job = job, .version = image_in(book).version});
    book.apply(loss_of('2'));
    CHECK(book.view().state == JobState::done);
  }
}

TEST_CASE("a picture is due after each result and each change of tone") {
  Book book(image_of(4));
  CHECK_FALSE(book.view().picture_due);
  book.report(ada, packed({0, 4}, 'a'));
  book.apply(fold_of(1, '1', {{0, 4}}));
  const std::uint64_t version = image_in(book).version;
  book.apply(msg::ModifyJob{.job = job, .sets_exposure = true, .exposure = 2});
  book.apply(msg::NotePicture{.job = job, .version = version});
  book.restart();
  CHECK(book.view().picture_due);
  CHECK(decode<msg::JobSpec>(image_in(book).spec)->exposure == 2);

  book.apply(msg::NotePicture{.job = job, .version = version + 1, .trouble = "the disk is full"});
  CHECK_FALSE(book.view().picture_due);
  CHECK_MESSAGE(book.chore().forget_after_ms == 0, "nobody has the picture");
  book.apply(msg::NotePicture{.job = job, .version = version + 1});
  CHECK(book.chore().forget_after_ms == 1000);
}

TEST_CASE("a fetched picture lets its job be forgotten, and leaves the origin's file due") {
  Book book(image_of(4));
  book.report(ada, packed({0, 4}, 'a'));
  book.apply(fold_of(1, '1', {{0, 4}}));
  CHECK(book.chore().forget_after_ms == 0);
  book.apply(msg::NotePicture{.job = job, .version = image_in(book).version, .fetched = true});
  book.restart();
  CHECK(book.chore().writes);
  CHECK(book.chore().forget_after_ms == 1000);
}

TEST_CASE("files that are sent anew reach the dispatcher, even with nothing to retry") {
  msg::JobSpec spec = spec_of(4);
  spec.sent = hash_of('a');
  Book book(spec);
  book.stage.give(msg::WatchJobs{});
  book.apply(msg::RetryJob{.job = job, .sent = hash_of('b')});
  const auto lent = decode<msg::JobSpec>(book.stage.take<msg::JobOpened>()->spec).value();
  CHECK(lent.sent == hash_of('b'));
  CHECK(lent.revision == 1);
  CHECK(standing(book, 'b', ada) == BlobStanding::held);
}

TEST_CASE("a member's share is kept for each variant") {
  msg::JobSpec spec = program_of(10);
  spec.programs.push_back({.name = "p.fatbin", .hash = hash_of('e'), .form = msg::Form::fatbin});
  Book book(spec);
  msg::Run on_card = run_of({0, 7});
  on_card.variant = 1;
  book.report(ada, on_card);
  book.report(ada, run_of({7, 9}));
  book.restart();
  const msg::Share share = book.view().shares.at(0);
  CHECK(share.done == 9);
  CHECK(share.variants.at(0).done == 2);
  CHECK(share.variants.at(1).name == "p.fatbin");
  CHECK(share.variants.at(1).done == 7);
}

}  // namespace
}  // namespace mesh::book_test
