// Submitting, changing and showing gangs.
#include "fake_member.hpp"
#include "schema/gang_book.hpp"

namespace mesh::test {
namespace {

struct Ganging : CommandLine {
  Ganging() { member.listen(folder); }

  void check_refused(Words words, std::string_view cause) {
    words.insert(words.begin(), "submit");
    words.emplace_back("true");
    const Ended ended = mesh(words);
    CHECK(ended.code == 2);
    CHECK_MESSAGE(has(ended.err, cause), ended.err);
  }
};

TEST_CASE_FIXTURE(Ganging, "-n makes the ranks a job's items, from 0") {
  REQUIRE(mesh({"submit", "-n", "6", "--ranks-per-member", "2", "true"}).code == 0);
  const auto sent = decode<msg::JobSpec>(member.heard<msg::SubmitJob>().at(0).spec).value();
  CHECK(sent.ranks == 6);
  CHECK(sent.ranks_per_member == 2);
  CHECK(sent.segments == std::vector<msg::Segment>{{0, 1, 6}});
  CHECK(mesh({"run", "-n", "2", "--dry-run", "echo", "{}"}).out == "echo 0\necho 1\n");
}

TEST_CASE_FIXTURE(Ganging, "what makes no sense for a gang is refused before any member is asked") {
  check_refused({"-n", "0"}, "--ranks");
  check_refused({"-n", "1025"}, "1024");
  check_refused({"-n", "2", "--ranks-per-member", "0"}, "--ranks-per-member");
  check_refused({"-n", "2", "-a", "1-3"}, "leave out --array or -n");
  check_refused({"-n", "2", "--each-line", "-"}, "leave out --each-line or -n");
  check_refused({"-n", "2", "-j", "1"}, "all its ranks at once");
  check_refused({"-n", "2", "--mode", "collect"}, "leave out --mode or -n");
  check_refused({"-n", "2", "--no-replay"}, "--no-replay is for the ranks of a --program");
  check_refused({"-n", "2", "--message-log", "lots"}, "--message-log");
  check_refused({"-n", "2", "--checkpoint-every", "0s"}, "longer than 0");
  check_refused({"--ranks-per-member", "2"}, "add -n N");
  CHECK(member.asks().empty());
}

TEST_CASE_FIXTURE(Ganging, "a command's gang is warned that no period makes it save") {
  const Ended ended = mesh({"submit", "-n", "2", "--checkpoint-every", "1m", "true"});
  CHECK(ended.code == 0);
  CHECK(has(ended.err, "--checkpoint-every has no effect on a command"));
}

TEST_CASE_FIXTURE(Ganging, "a gang's needs can change while it waits, and not while it runs") {
  member.answer<msg::ModifyJob>(msg::JobChanged{});
  view.ranks = 2;
  CHECK(mesh({"modify", "7", "--mem", "1G"}).code == 0);
  view.leased = 2;
  const Ended refused = mesh({"modify", "7", "--mem", "2G"});
  CHECK(refused.code == 2);
  CHECK(has(refused.err, "keep their --mem"));
  CHECK(mesh({"modify", "7", "--priority", "3"}).code == 0);
  CHECK(member.heard<msg::ModifyJob>().size() == 2);
}

TEST_CASE_FIXTURE(Ganging, "`job` shows a gang's ranks, its last checkpoint and its events") {
  spec = {.segments = {{0, 1, 2}}, .command = {"true"}, .ranks = 2};
  view.ranks = 2;
  member.answer<msg::GangQuery>(msg::GangState{
      .record = {{.launch = 2,
                  .ranks = {{.member = MemberId{1}, .starts = 2},
                            {.starts = 1, .crashes = 1, .checkpoint = {{.bytes = 2048}}}},
                  .checkpoints = 3,
                  .checkpoint_name = "step-30",
                  .checkpoint_ms = 1'700'000'000'000,
                  .events = {{.serial = 1, .wall_ms = 1500, .text = "rank 1 was lost"}}}}});
  const std::string sheet = mesh({"job", "7"}).out;
  CHECK_MESSAGE(has(sheet, "step-30, 2023-11-1"), sheet);
  CHECK_MESSAGE(has(sheet, "rank 1 was lost"), sheet);
  CHECK_MESSAGE(has(sheet, "CRASHES  SAVED  CHECKPOINT  LOGGER"), sheet);
  const std::string json = mesh({"job", "7", "--json"}).out;
  CHECK_MESSAGE(has(json, R"("launches":2)"), json);
  CHECK_MESSAGE(has(json, R"({"rank":1,"member":null,"starts":1,"crashes":1,"saved_bytes":2048,)"),
                json);
}

}  // namespace
}  // namespace mesh::test
