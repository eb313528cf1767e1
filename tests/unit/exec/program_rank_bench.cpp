// Keeps what ranks say, and carries their messages.
#include "program_rank_bench.hpp"

namespace mesh::test {
namespace {

struct Post {
  std::uint32_t from = 0;
  msg::RankSend send;
};

/// From the senders in turn, so that the pieces of their messages mingle.
bool serve(ProgramRankBench& rank, std::deque<Post>& posts, std::uint32_t& last_sender) {
  const msg::RankReceive wish = *rank.life.receive;
  const auto fits = [&](const Post& post) {
    return post.send.to == rank.begin.rank && post.send.collective == wish.collective &&
           (wish.from < 0 || std::cmp_equal(post.from, wish.from));
  };
  auto found = std::find_if(posts.begin(), posts.end(), [&](const Post& post) {
    return fits(post) && post.from != last_sender;
  });
  if (found == posts.end()) found = std::find_if(posts.begin(), posts.end(), fits);
  if (found == posts.end()) return false;
  last_sender = found->from;
  rank.tell(msg::RankDelivered{.from = found->from, .bytes = std::move(found->send.bytes)});
  rank.life.receive.reset();
  posts.erase(found);
  return true;
}

}  // namespace

ProgramRankBench::ProgramRankBench(const std::string& trick, std::int64_t op) {
  use_program(MESH_TEST_PROGRAMS "/rank_tricks.so");
  spec.setup = trick;
  spec.op = op;
}

void ProgramRankBench::begin_life() {
  spec.ranks = begin.ranks;
  spec.segments = {{0, 1, begin.ranks}};
  if (key == 0) spawn_ready();
  life = {};
  ++begin.incarnation;
  tell(begin);
  assign(begin.incarnation, only(begin.rank));
  tell(msg::RankSendRoom{.limit = send_room});
}

void ProgramRankBench::hear_until(const std::function<bool()>& condition) {
  while (!condition()) {
    if (life.ended) FAIL("it ended first: ", life.note.why, life.unrestorable, life.err);
    hear(next_mail());
  }
}

void ProgramRankBench::await_out(std::string_view text) {
  hear_until([&] { return life.out.find(text) != std::string::npos; });
}

pid_t ProgramRankBench::await_pid() {
  await_out("\n");
  return std::stoi(life.out);
}

void ProgramRankBench::deliver(std::string_view message, std::uint32_t from) {
  hear_until([&] { return life.receive.has_value(); });
  life.receive.reset();
  tell(msg::RankDelivered{.from = from, .bytes = to_bytes(as_bytes(std::string{message} + '\0'))});
}

msg::RankSaved ProgramRankBench::save(std::string_view traffic, bool stay) {
  constexpr std::size_t piece_bytes = std::size_t{1} << 20U;
  hear_until([&] { return life.at_rest; });
  life.at_rest = false;
  do {
    const std::string_view piece = traffic.substr(0, piece_bytes);
    traffic.remove_prefix(piece.size());
    tell(msg::RankTraffic{
        .bytes = to_bytes(as_bytes(piece)), .last = traffic.empty(), .stay = stay});
  } while (!traffic.empty());
  hear_until([&] { return life.saved.has_value(); });
  return *std::exchange(life.saved, {});
}

const ProgramRankBench::Life& ProgramRankBench::await_ending() {
  hear_until([&] { return life.ended; });
  return life;
}

const ProgramRankBench::Life& ProgramRankBench::live() {
  begin_life();
  return await_ending();
}

const ProgramRankBench::Life& ProgramRankBench::abort() {
  tell(msg::WorkerAbort{.batch = begin.incarnation});
  return await_ending();
}

void ProgramRankBench::hear(const Payload& mail) {
  if (const auto printed = mail.as<msg::RankPrinted>()) {
    if (life.value) FAIL("output came after the result");
    (printed->stream == msg::Stream::out ? life.out : life.err) += as_text(printed->bytes);
  }
  if (auto send = mail.as<msg::RankSend>()) {
    life.sends.push_back(std::move(*send));
    life.send_waits = 0;
  }
  if (mail.is<msg::RankSendWaits>()) ++life.send_waits;
  if (const auto receive = mail.as<msg::RankReceive>()) life.receive = receive;
  if (mail.is<msg::RankAtRest>()) life.at_rest = true;
  if (const auto saved = mail.as<msg::RankSaved>()) life.saved = saved;
  if (const auto traffic = mail.as<msg::RankTraffic>()) {
    life.traffic += as_text(traffic->bytes);
    life.has_traffic = traffic->last;
  }
  if (const auto damage = mail.as<msg::RankUnrestorable>()) life.unrestorable = damage->why;
  const auto results = mail.as<msg::WorkerResults>();
  if (!results) return;
  for (const msg::Run& run : results->runs) {
    life.value = run.values.at(0);
    if (!run.notes.empty()) life.note = run.notes.front();
  }
  life.lost = !is_empty(results->lost);
  life.ended = results->ended;
}

std::vector<ProgramRankBench::Life> run_gang(const std::string& program, std::uint32_t ranks,
                                             const std::string& setup, std::int64_t op) {
  std::list<ProgramRankBench> benches;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    ProgramRankBench& bench = benches.emplace_back(setup, op);
    bench.use_program(program);
    bench.begin = {.rank = rank, .ranks = ranks};
    bench.begin_life();
  }
  std::deque<Post> posts;
  std::uint32_t last_sender = 0;
  for (bool moved = true; std::exchange(moved, false);) {
    for (ProgramRankBench& bench : benches) {
      bench.hear_until([&] { return bench.life.receive || bench.life.ended; });
      for (msg::RankSend& send : std::exchange(bench.life.sends, {})) {
        posts.push_back({bench.begin.rank, std::move(send)});
        moved = true;
      }
      if (bench.life.receive && serve(bench, posts, last_sender)) moved = true;
    }
  }
  std::vector<ProgramRankBench::Life> lives;
  for (const ProgramRankBench& bench : benches) lives.push_back(bench.life);
  return lives;
}

}  // namespace mesh::test
