// What the job book takes of a gang, and its counts of members' losses.
#include "book.hpp"

namespace mesh::book_test {
namespace {

msg::JobSpec gang_of(std::uint32_t ranks) {
  return {.segments = {{0, 1, ranks}}, .command = {"true"}, .ranks = ranks};
}

std::string refusal_of(Book& book, const Payload& command) {
  return book.apply(command).as<msg::Failure>().value_or(msg::Failure{}).message;
}

TEST_CASE("the job book refuses a gang that no client of ours would send") {
  Book book(gang_of(1024));
  CHECK(book.view().ranks == 1024);
  msg::JobSpec spec = gang_of(2);
  std::string cause;
  SUBCASE("too large") {
    spec = gang_of(1025);
    cause = "1 to 1024 ranks";
  }
  SUBCASE("other items") {
    spec.segments = {{1, 1, 2}};
    cause = "items are its ranks";
  }
  SUBCASE("a terminal") {
    spec.terminal = 1;
    cause = "--pty";
  }
  SUBCASE("a GPU program") {
    spec.command.clear();
    spec.programs = {{.name = "a.ptx", .hash = "97", .form = msg::Form::ptx}};
    cause = "a.ptx is a GPU program";
  }
  SUBCASE("a log that could exhaust a member") {
    spec.command.clear();
    spec.programs = {{.name = "a.so", .hash = "97"}};
    spec.message_log_bytes = (std::uint64_t{1} << 30U) + 1;
    cause = "--message-log is at most 1 GiB";
  }
  SUBCASE("a setting without ranks") {
    spec = spec_of(2);
    spec.ranks_per_member = 1;
    cause = "add -n";
  }
  const std::string refusal = refusal_of(book, msg::SubmitJob{.spec = encode(spec).copy()});
  CHECK_MESSAGE(refusal.find(cause) != std::string::npos, refusal);
}

TEST_CASE("a gang cannot be given a cap later") {
  Book book(gang_of(2));
  const msg::ModifyJob change{
      .job = job, .sets = {msg::JobField::max_running}, .values = {{.max_running = 1}}};
  CHECK(refusal_of(book, change) == "a gang runs all its ranks at once; leave out -j");
}

TEST_CASE("each loss of a member counts once, and the next leader is told the counts") {
  Book book(spec_of(4));
  for (const std::uint64_t episode : {5U, 5U, 0U, 9U, 5U}) {
    book.apply(msg::ItemsLost{.job = job, .member = bob, .episode = episode});
  }
  book.apply(msg::ItemsLost{.job = job, .member = ada});
  book.restart();
  book.stage.give(msg::WatchJobs{.term = Term{2}});
  const auto losses = book.stage.take<msg::JobsKnown>()->losses;
  REQUIRE(losses.size() == 1);
  CHECK(losses[0].member == bob);
  CHECK(losses[0].count == 2);
}

}  // namespace
}  // namespace mesh::book_test
