// Which checkpoints a gang's record names, through its end, its retry and its forgetting.
#include "gangs/gang_book.hpp"

#include "base/ranges.hpp"
#include "base/sha256.hpp"
#include "support/stage.hpp"

namespace mesh::gang_book_test {

constexpr JobId job{1};

msg::RankCheckpoint saved(std::string_view content) {
  return {.hash = sha256(as_bytes(content)), .holders = {MemberId{1}, MemberId{2}}};
}

/// A running gang of two. Both ranks have the checkpoint "shared", and rank 0 the mark "partial".
struct Booked : Actor {
  Booked() {
    const msg::JobSpec spec{.segments = {{0, 1, 2}}, .command = {"x"}, .ranks = 2};
    REQUIRE(apply(msg::SubmitJob{.spec = encode(spec).copy()}).is<msg::Submitted>());
    for (msg::RankRecord& rank : record.ranks) rank.checkpoint = {saved("shared")};
    record.ranks[0].marks = {saved("partial")};
    change();
    REQUIRE(names("shared"));
    REQUIRE(names("partial"));
  }

  void receive(const Envelope& mail, Context& context) override {
    std::vector<msg::RowChange> changes;
    Applying applying{.context = context, .index = ++index, .changes = changes};
    answer = book.apply(mail.payload, applying);
    if (!answer) answer = jobs.apply(mail.payload, applying);
  }

  Payload apply(const Payload& command) {
    stage.give(command);
    return answer.value();
  }
  void change(std::vector<msg::Run> results = {}) {
    ++record.version;
    apply(msg::ChangeGang{.record = {record}, .results = std::move(results)});
  }
  bool names(std::string_view content) const { return blobs.find(saved(content).hash) != nullptr; }

  BlobBook blobs;
  PolicyBook policy{blobs};
  JobBook jobs{blobs, policy};
  StreamBook streams{jobs};
  GangBook book{jobs, blobs, streams};
  msg::GangRecord record{.job = job, .launch = 1, .running = true, .ranks = {{}, {}}};
  std::uint64_t index = 0;
  std::optional<Payload> answer;
  test::Stage stage{*this, remote(MemberId{1}, Role::replica)};
};

TEST_CASE_FIXTURE(Booked, "a checkpoint is named for as long as any rank has it") {
  record.ranks[0].checkpoint = std::exchange(record.ranks[0].marks, {});
  change();
  CHECK(names("shared"));
  CHECK(names("partial"));
  record.ranks[1].checkpoint = {saved("next")};
  change();
  CHECK_FALSE(names("shared"));
}

TEST_CASE_FIXTURE(Booked, "a gang that is done names nothing") {
  change({{.range = only(0), .values = {0}}, {.range = only(1), .values = {0}}});
  CHECK(jobs.jobs().at(job).record().state == msg::JobState::done);
  CHECK(blobs.count() == 0);
}

TEST_CASE_FIXTURE(Booked, "a cancelled gang keeps its checkpoint until it is forgotten") {
  apply(msg::CancelJob{.job = job});
  CHECK(names("shared"));
  CHECK_FALSE(names("partial"));

  // A plan from before the cancel is in vain, also after a retry.
  apply(msg::RetryJob{.job = job});
  ++record.version;
  change();
  CHECK_FALSE(book.find(job)->running);

  apply(msg::CancelJob{.job = job});
  apply(msg::ForgetJob{.job = job});
  CHECK(book.find(job) == nullptr);
  CHECK(blobs.count() == 0);
}

TEST_CASE_FIXTURE(Booked, "no single rank is cancelled or retried") {
  CHECK(apply(msg::CancelJob{.job = job, .positions = {only(1)}}).is<msg::Failure>());
  CHECK_FALSE(jobs.jobs().at(job).over());
  apply(msg::CancelJob{.job = job});
  CHECK(apply(msg::RetryJob{.job = job, .positions = {only(1)}}).is<msg::Failure>());
  CHECK(jobs.jobs().at(job).over());
}

}  // namespace mesh::gang_book_test
