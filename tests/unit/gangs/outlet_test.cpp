// A rank's output on its way to the gang, and its input and signals on their way to its worker.
#include "gangs/outlet.hpp"

#include "gangs/inlet.hpp"
#include "gangs/stream_settings.hpp"
#include "schema/rank_process.hpp"
#include "support/stage.hpp"

namespace mesh {
namespace {

using msg::Stream;

constexpr std::size_t max_line = stream_settings.max_line_bytes;

/// Rank 0 of a followed command, in its incarnation 5.
struct Piped : Actor {
  Piped() { begin(1, 5); }

  void receive(const Envelope& mail, Context& context) override {
    if (deed) return std::exchange(deed, {})(context);
    if (!outlet.receive(mail, seat, context)) inlet.receive(mail, seat, context);
  }
  void act(std::function<void(Context&)> what) {
    deed = std::move(what);
    stage.give(msg::Start{});
  }
  void begin(std::uint32_t launch, std::uint64_t incarnation) {
    seat.launch = launch;
    seat.incarnation = incarnation;
    outlet.begin(seat);
    act([&](Context& context) { inlet.begin(seat, context); });
  }
  void print(std::string_view text, Stream stream = Stream::out) {
    act([&](Context& context) { outlet.print(stream, as_bytes(text), seat, context); });
  }
  void finish() {
    act([&](Context& context) { outlet.finish(seat, context); });
  }
  void keep(const msg::RankOutput& sent, bool held = false) {
    stage.give(
        msg::RankOutputKept{.incarnation = sent.incarnation, .serial = sent.serial, .held = held},
        seat.gang());
  }
  /// Commits all that is sent, and returns it piece by piece.
  std::vector<std::string> keep_all() {
    std::vector<std::string> pieces;
    while (const auto sent = stage.maybe<msg::RankOutput>()) {
      for (const auto& lines : sent->message.lines) pieces.emplace_back(as_text(lines.bytes));
      keep(sent->message);
    }
    return pieces;
  }
  void feed(std::uint32_t launch, std::uint64_t offset, std::string_view text, bool ends = false) {
    stage.give(
        msg::RankFeed{
            .launch = launch, .offset = offset, .bytes = to_bytes(as_bytes(text)), .ends = ends},
        seat.gang());
  }
  std::string input() {
    std::string all;
    for (const auto& one : stage.take_all<msg::RankInput>()) {
      all += std::string{as_text(one->bytes)} + (one->ends ? "$" : "");
    }
    return all;
  }

  RankSeat seat{.job = JobId{1}, .spec = {.ranks = 2, .follower = 9}, .leader = MemberId{1}};
  Outlet outlet;
  Inlet inlet;
  std::function<void(Context&)> deed;
  test::Stage stage{*this, rank_at(MemberId{2}, LeaseId{7})};
};

using Pieces = std::vector<std::string>;

TEST_CASE_FIXTURE(Piped, "whole lines go at once, and an unfinished one at the end") {
  print("on");
  CHECK(keep_all().empty());
  print("e\ntwo\nth");
  print("oops\n", Stream::err);
  CHECK_FALSE(outlet.committed());
  CHECK((keep_all() == Pieces{"one\ntwo\n", "oops\n"}));
  finish();
  const auto last = stage.take<msg::RankOutput>();
  CHECK(last->lines.at(0).offset == 8);
  CHECK(as_text(last->lines.at(0).bytes) == "th");
  CHECK_FALSE(outlet.committed());
  keep(last.message);
  CHECK(outlet.committed());
  stage.pass(1min);
  CHECK(stage.none<msg::RankOutput>());
}

TEST_CASE_FIXTURE(Piped, "only a line that is over the limit is cut") {
  const std::string fits = std::string(max_line - 1, 'a') + "\n";
  print("first\n");
  print("short\n" + fits + std::string(max_line + 3, 'b') + "\n");
  CHECK((keep_all() == Pieces{"first\n", "short\n", fits, std::string(max_line, 'b'), "bbb\n"}));
}

TEST_CASE_FIXTURE(Piped, "lines are repeated until they are kept, and at once to a new leader") {
  print("a\n");
  const auto first = stage.take<msg::RankOutput>();
  print("b\n");
  stage.pass(stream_settings.resend);
  CHECK((stage.take<msg::RankOutput>().message == first.message));
  seat.leader = MemberId{3};
  seat.orders.term = Term{2};
  act([&](Context& context) { outlet.on_orders(seat, context); });
  CHECK(stage.take<msg::RankOutput>().to.member == MemberId{3});
  keep(first.message);
  keep(first.message);
  CHECK_FALSE(outlet.committed());
  CHECK((keep_all() == Pieces{"b\n"}));
}

TEST_CASE_FIXTURE(Piped, "room comes with commits, and none while the rank is held") {
  const std::string line = std::string(stream_settings.room_bytes - 1, 'x') + "\n";
  print(line);
  CHECK(stage.none<msg::RankPrintRoom>());
  keep(stage.take<msg::RankOutput>().message, true);
  CHECK(stage.none<msg::RankPrintRoom>());
  stage.pass(stream_settings.resend);
  const auto question = stage.take<msg::RankOutput>();
  CHECK(question->lines.empty());
  keep(question.message);
  CHECK(stage.take<msg::RankPrintRoom>()->limit == 2 * line.size());

  print(std::string(line.size(), 'y'));
  CHECK(stage.take<msg::RankPrintRoom>()->limit == 3 * line.size());
}

TEST_CASE_FIXTURE(Piped, "a life from a checkpoint goes on at its offsets, with its open line") {
  print("kept\n");
  keep_all();
  print("sent\nbeg");
  const msg::OutletState saved = outlet.save();
  stage.outbox.clear();
  begin(1, 6);
  act([&](Context& context) { outlet.restore(saved, seat, context); });
  const auto again = stage.take<msg::RankOutput>();
  CHECK(again->incarnation == 6);
  CHECK(again->lines.at(0).offset == 5);
  keep(again.message);
  print("un\n");
  CHECK((keep_all() == Pieces{"begun\n"}));
}

TEST_CASE_FIXTURE(Piped, "input reaches the worker once, and no faster than its pipe takes it") {
  feed(1, 0, "ab");
  feed(1, 0, "abc");
  CHECK(input() == "abc");
  const std::string block(stream_settings.input_bytes, 'x');
  feed(1, 3, block);
  stage.outbox.clear();
  feed(1, 3 + block.size(), "end", true);
  CHECK(stage.outbox.empty());
  stage.give(msg::RankInputTaken{.total = 100});
  CHECK(input() == "end$");
  CHECK(stage.take<msg::GangFed>()->closed);
}

TEST_CASE_FIXTURE(Piped, "input that comes before its launch waits for it") {
  feed(1, 0, "old");
  stage.outbox.clear();
  feed(2, 0, "new");
  CHECK(input().empty());
  begin(2, 8);
  CHECK(input() == "new");
  feed(1, 3, "late");
  CHECK(input().empty());
}

TEST_CASE_FIXTURE(Piped, "a signal is given once, and not to a life that began after it") {
  const auto signal = [&](std::uint64_t incarnation, std::vector<msg::GangSignal> signals) {
    stage.give(msg::RankSignals{.incarnation = incarnation, .signals = std::move(signals)},
               seat.gang());
    return stage.take_all<msg::RankSignal>().size();
  };
  CHECK(signal(5, {{1, 5, 10}}) == 1);
  CHECK(signal(5, {{1, 5, 10}, {2, 5, 10}}) == 1);
  CHECK(stage.take_all<msg::RankSignalled>().back()->serial == 2);
  CHECK(signal(6, {{3, 5, 10}, {4, 6, 12}}) == 0);
  CHECK(stage.none<msg::RankSignalled>());
  begin(1, 6);
  CHECK(signal(6, {{3, 5, 10}, {4, 6, 12}}) == 1);
}

}  // namespace
}  // namespace mesh
