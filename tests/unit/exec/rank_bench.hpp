// A real worker for a command's rank, with the test in the place of the rank's actor.
#pragma once

#include "bench.hpp"
#include "schema/rank_process.hpp"

namespace mesh::test {

class CommandRankBench : public WorkerBench {
 public:
  /// All that one life has said, in the order that it came.
  struct Life {
    std::string out;
    std::string err;
    std::string pmi;
    std::vector<msg::RankMark> marks;
    msg::RankInputTaken input;
    std::string unrestorable;
    std::optional<std::int64_t> value;
    msg::Note note;
    bool lost = false;
    bool ended = false;
  };

  explicit CommandRankBench(const std::string& script) {
    spec.ranks = 4;
    spec.segments = {{0, 1, 4}};
    spec.command = {"sh", "-c", script};
  }

  /// Rank 0 unless a test says otherwise.
  msg::RankBegin begin{
      .ranks = 4, .local_ranks = 1, .master_address = "127.0.0.1", .master_port = 4242};
  Life life;

  void begin_life() {
    if (key == 0) spawn_ready();
    life = {};
    ++begin.launch;
    ++begin.incarnation;
    tell(begin);
    assign(begin.incarnation, only(begin.rank));
  }

  void hear_until(const std::function<bool()>& condition) {
    while (!condition()) {
      REQUIRE_MESSAGE(!life.ended, "it ended first: ", life.note.why, life.err);
      hear(next_mail());
    }
  }
  void await_out(std::string_view text) {
    hear_until([&] { return life.out.find(text) != std::string::npos; });
  }
  msg::RankMark await_mark(std::size_t count = 1) {
    hear_until([&] { return life.marks.size() >= count; });
    return life.marks.back();
  }
  const Life& await_ending() {
    hear_until([&] { return life.ended; });
    return life;
  }
  const Life& live() {
    begin_life();
    return await_ending();
  }

 private:
  void hear(const Payload& mail) {
    if (const auto printed = mail.as<msg::RankPrinted>()) {
      REQUIRE_MESSAGE(!life.value, "output came after the result");
      (printed->stream == msg::Stream::out ? life.out : life.err) += as_text(printed->bytes);
    }
    if (const auto pmi = mail.as<msg::RankPmi>()) life.pmi += as_text(pmi->bytes);
    if (const auto mark = mail.as<msg::RankMark>()) life.marks.push_back(*mark);
    if (const auto taken = mail.as<msg::RankInputTaken>()) life.input = *taken;
    if (const auto damage = mail.as<msg::RankUnrestorable>()) life.unrestorable = damage->why;
    const auto results = mail.as<msg::WorkerResults>();
    if (!results) return;
    CHECK(results->batch == begin.incarnation);
    for (const msg::Run& run : results->runs) {
      life.value = run.values.at(0);
      life.note = run.notes.at(0);
    }
    life.lost = !is_empty(results->lost);
    life.ended = results->ended;
  }
};

}  // namespace mesh::test
