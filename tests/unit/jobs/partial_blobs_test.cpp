// Jobs fare the same with a blob book that is still being read as with a whole one.
#include "base/random.hpp"
#include "base/sha256.hpp"
#include "book.hpp"

namespace mesh::partial_blobs_test {

using book_test::ada;
using book_test::bob;
using book_test::Book;
using book_test::spec_of;

std::string hash_numbered(std::uint64_t number) {
  return sha256(as_bytes(std::to_string(number)));
}

Payload submission(const msg::JobSpec& spec) {
  return msg::SubmitJob{.spec = encode(spec).copy()};
}

msg::Run payload_run(std::uint64_t item, const std::string& hash) {
  const msg::Output output{.stream = msg::Stream::payload, .hash = hash, .holders = {ada, bob}};
  return {.range = only(item),
          .attempt = 1,
          .sparse = true,
          .notes = {{.position = item, .outputs = {output}}}};
}

/// Commands and questions that name, release and look at blobs, many of which jobs share.
class Naming {
 public:
  explicit Naming(std::uint64_t seed) : random_(seed) {}

  Payload next() {
    if (random_.one_in(5)) return submit();
    if (random_.one_in(3)) return report();
    if (random_.one_in(40)) return one_for_the_whole_book();
    const JobId job = any_job();
    const std::vector<std::function<Payload()>> sorts{
        [&] { return msg::CancelJob{.job = job}; },
        [&] { return msg::ForgetJob{.job = job}; },
        [&] { return msg::RetryJob{.job = job, .sent = any_hash()}; },
        [&] { return msg::AddItems{.job = job, .count = 1, .blob = any_hash()}; },
        [&] { return fold(job); },
        [&] {
          return msg::ExpireJobs{
              .jobs = {
                  {.job = job, .forget_after_ms = 1000, .ended_ms = test::Stage::start_wall_ms}}};
        },
        [&] {
          return msg::NoteCopies{
              .copies = {{.hash = any_hash(), .member = bob, .held = random_.one_in(2)}}};
        },
        [&] {
          return msg::JobsQuery{.job = job, .detail = true, .count_blobs = job == JobId{submits_}};
        },
        [&] { return msg::JobImageQuery{.job = job}; }};
    return sorts[random_.below(sorts.size())]();
  }

 private:
  JobId any_job() {
    const std::uint64_t back = random_.below(random_.one_in(2) ? 4 : submits_);
    return JobId{submits_ - std::min(submits_ - 1, back)};
  }
  std::string any_hash() { return hash_numbered(random_.below(random_.one_in(2) ? 5 : 500)); }

  Payload submit() {
    ++submits_;
    msg::JobSpec spec = spec_of(2);
    spec.forget_after_ms = 1000;
    spec.open = random_.one_in(3);
    if (spec.open) return submission(spec);
    spec.command.clear();
    spec.programs = {{.name = "p.so", .hash = any_hash()}};
    if (random_.one_in(2)) spec.sent = any_hash();
    if (random_.one_in(2)) spec.image = "/out.png";
    return submission(spec);
  }

  Payload report() {
    msg::Report made{.member = ada, .session = 1, .serial = ++reports_};
    for (std::uint64_t item = 0; item < 2; ++item) {
      made.leases.push_back({.job = any_job(), .runs = {pack(payload_run(item, any_hash()))}});
    }
    return made;
  }

  Payload fold(JobId job) {
    const std::uint64_t serial = 1 + random_.below(2);
    return msg::FoldImage{
        .job = job,
        .sum = {{.serial = serial, .hash = any_hash(), .holders = {ada}, .folded = {{0, serial}}}}};
  }

  Payload one_for_the_whole_book() {
    const std::vector<std::function<Payload()>> sorts{
        [&] {
          return msg::LoseBlob{.hash = any_hash(), .holders = {ada, bob}};
        },
        [&] { return msg::JobsQuery{.job = any_job(), .count_blobs = true}; },
        [&] { return msg::HeldBlobsQuery{.member = bob}; },
        [&] { return msg::BlobStandingsQuery{.member = bob, .hashes = {any_hash()}}; }};
    return sorts[random_.below(sorts.size())]();
  }

  Random random_;
  std::uint64_t submits_ = 1;
  std::uint64_t reports_ = 0;
};

/// Its answer to a command, and all that it sends.
std::vector<Bytes> said_to(Book& book, const Payload& message) {
  std::vector<Bytes> said{book.apply(message).copy()};
  for (const auto& sent : book.stage.outbox) said.push_back(sent.payload.copy());
  book.stage.outbox.clear();
  return said;
}

TEST_CASE("no answer and no row shows how much of the blob book had been read") {
  constexpr DormancySettings few_awake{.awake_jobs = 2, .recalled_jobs = 0};
  for (std::uint64_t seed = 1; seed <= 8; ++seed) {
    CAPTURE(seed);
    // In every other run, the count of blobs decides what is refused.
    const BlobBookSettings settings{.max_blobs = seed % 2 == 0 ? 100U : 1000U};
    Book whole(spec_of(2), settings, few_awake);
    Book restarting(spec_of(2), settings, few_awake);
    Naming naming(seed);
    int partial_steps = 0;
    for (int step = 0; step < 1500; ++step) {
      CAPTURE(step);
      const Payload message = naming.next();
      REQUIRE((said_to(restarting, message) == said_to(whole, message)));
      partial_steps += restarting.blobs.is_whole() ? 0 : 1;
      restarting.fill(seed * seed / 4);
      if (step % 37 == 0) restarting.restart_without_blobs();
    }
    CHECK(restarting.has_rows_of(whole));
    CHECK(partial_steps > 300);
    restarting.restart();
    CHECK((said_to(restarting, msg::SurveyBlobs{}) == said_to(whole, msg::SurveyBlobs{})));
  }
}

TEST_CASE("a new job waits for the rows of its own blobs, and for no others") {
  msg::JobSpec spec{.segments = {{1, 1, 300}},
                    .programs = {{.name = "p.so", .hash = hash_numbered(1000)}}};
  Book book(spec);
  for (std::uint64_t item = 0; item < 300; ++item) {
    book.report(ada, payload_run(item, hash_numbered(item)));
  }
  book.restart_without_blobs();
  CHECK(book.apply(submission(spec)).as<msg::Submitted>()->job == JobId{2});
  book.stage.give(msg::JobsQuery{.job = JobId{1}, .detail = true});
  book.stage.give(msg::JobsQuery{.job = JobId{2}, .count_blobs = true});
  CHECK(book.recalled_blob_rows == 2);
  CHECK(book.blobs.count() == 301);
  CHECK_FALSE(book.blobs.is_whole());
}

}  // namespace mesh::partial_blobs_test
