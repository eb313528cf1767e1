// The process's side of rank_process.fbs, for tests.
#include "played_rank.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/checksum.hpp"
#include "gangs/rank_lane.hpp"

namespace mesh::test {

void PlayedRank::receive(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::WorkerStart>()) actor_ = mail.from;
  if (!process_ && !mail.payload.is<msg::RankBegin>()) return;
  dispatch<msg::RankBegin, msg::WorkerAbort, msg::RankFail, msg::RankSendRoom, msg::RankDelivered,
           msg::RankSaveWanted, msg::RankTraffic, msg::Tick>(
      mail.payload, [&](const auto& message) { on(message, context); });
  while (process_ && !process_->waits) {
    PlayedView& view = process_->view;
    const std::vector<Act>& acts = book_.acts[process_->begin.rank];
    if (view.next == acts.size()) {
      book_.finished[process_->begin.incarnation] = view;
      return end({{.values = {0}}}, context);
    }
    if (!perform(acts[view.next], context)) return;
    ++view.next;
  }
}

bool PlayedRank::perform(const Act& act, Context& context) {
  PlayedView& view = process_->view;
  switch (act.sort) {
    case Act::Sort::send:
      return send(act, context);
    case Act::Sort::receive:
      process_->waits = true;
      context.send(actor_, msg::RankReceive{.from = act.peer, .collective = act.collective});
      return false;
    case Act::Sort::print: {
      const std::string line = fmt::format("{:x}\n", view.chain);
      view.printed += line;
      context.send(actor_, msg::RankPrinted{.bytes = to_bytes(as_bytes(line))});
      return true;
    }
    case Act::Sort::compute:
      process_->waits = true;
      context.after(from_ms(act.size), msg::Tick{.serial = process_->begin.incarnation});
      return true;
    case Act::Sort::safe_point:
      process_->waits = std::exchange(process_->save_wanted, false);
      if (process_->waits) context.send(actor_, msg::RankAtRest{});
      return true;
  }
  return true;
}

bool PlayedRank::send(const Act& act, Context& context) {
  if (process_->sent_bytes >= process_->room) {
    if (!std::exchange(process_->told_waiting, true)) context.send(actor_, msg::RankSendWaits{});
    return false;
  }
  PlayedView& view = process_->view;
  const int to = act.peer == Act::back ? view.last_source : act.peer;
  const std::uint64_t number =
      fingerprint({view.chain, view.next, book_.is_erratic ? process_->begin.incarnation : 0});
  Bytes bytes(sizeof number + act.size, static_cast<std::uint8_t>(number));
  std::memcpy(bytes.data(), &number, sizeof number);
  std::uint64_t& digest = view.sent[{to, act.collective}];
  digest = fingerprint({digest, crc32c(bytes)});
  process_->sent_bytes += bytes.size() + 64;
  ++book_.sends;
  context.send(actor_, msg::RankSend{.to = static_cast<std::uint32_t>(to),
                                     .collective = act.collective,
                                     .bytes = std::move(bytes)});
  return true;
}

void PlayedRank::on(const msg::RankBegin& begin, Context& context) {
  process_ = {.begin = begin, .view = {.chain = begin.rank}};
  if (!begin.checkpoint.empty()) {
    const PlayedCheckpoint& file = book_.files.at(begin.checkpoint);
    process_->view = file.view;
    for (const Bytes& piece : file.traffic) {
      context.send(actor_,
                   msg::RankTraffic{.bytes = piece, .last = &piece == &file.traffic.back()});
    }
  }
  book_.began_at[begin.incarnation] = process_->view.next;
}

void PlayedRank::on(const msg::WorkerAbort& /*abort*/, Context& context) {
  end({}, context);
}

void PlayedRank::on(const msg::RankFail& fail, Context& context) {
  end({{.values = {fail.value}, .notes = {{.failed = true, .why = fail.why}}}}, context);
}

void PlayedRank::on(const msg::RankSendRoom& room, Context& /*context*/) {
  process_->room = room.limit;
  process_->told_waiting = false;
}

void PlayedRank::on(const msg::RankDelivered& message, Context& /*context*/) {
  PlayedView& view = process_->view;
  view.last_source = static_cast<int>(message.from);
  const bool collective = book_.acts[process_->begin.rank][view.next++].collective;
  std::uint64_t& digest = view.received[{view.last_source, collective}];
  digest = fingerprint({digest, crc32c(message.bytes)});
  view.chain = fingerprint({view.chain, digest});
  process_->waits = false;
}

void PlayedRank::on(const msg::RankSaveWanted& /*wanted*/, Context& /*context*/) {
  process_->save_wanted = true;
}

void PlayedRank::on(const msg::RankTraffic& piece, Context& context) {
  process_->traffic.push_back(piece.bytes);
  if (!piece.last) return;
  const std::string path = fmt::format("file-{}", book_.files.size());
  book_.files[path] = {process_->view, std::exchange(process_->traffic, {})};
  context.send(actor_, msg::RankSaved{.path = path});
  process_->waits = piece.stay;
}

void PlayedRank::on(const msg::Tick& tick, Context& /*context*/) {
  if (tick.serial == process_->begin.incarnation) process_->waits = false;
}

void PlayedRank::end(std::vector<msg::Run> runs, Context& context) {
  if (!process_) return;
  context.send(actor_,
               msg::WorkerResults{
                   .batch = process_->begin.incarnation, .runs = std::move(runs), .ended = true});
  process_.reset();
}

namespace {

using Sort = Act::Sort;

/// Ranks compute for different times, so that their messages come in changing orders.
template <class Round>
std::vector<std::vector<Act>> program_of(int ranks, int rounds, Round add_round) {
  std::vector<std::vector<Act>> all(static_cast<std::size_t>(ranks));
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<Act>& acts = all[static_cast<std::size_t>(rank)];
    for (int round = 0; round < rounds; ++round) {
      acts.push_back({.sort = Sort::compute, .size = 10U + (rank + round) % 2U});
      add_round(acts, rank);
      acts.insert(acts.end(), {{Sort::print}, {Sort::safe_point}});
    }
  }
  return all;
}

}  // namespace

std::vector<std::vector<Act>> ring(int ranks, int rounds, std::uint64_t bytes) {
  return program_of(ranks, rounds, [&](std::vector<Act>& acts, int rank) {
    const int left = (rank + ranks - 1) % ranks;
    const int right = (rank + 1) % ranks;
    acts.insert(acts.end(), {{Sort::send, left, false, bytes}, {Sort::send, right, false, bytes}});
    acts.push_back({Sort::send, 0, true});
    for (int other = 0; rank == 0 && other < ranks; ++other) {
      acts.push_back({Sort::receive, other, true});
    }
    acts.insert(acts.end(), {{Sort::receive, right}, {Sort::receive, left}});
  });
}

std::vector<std::vector<Act>> farm(int ranks, int rounds) {
  return program_of(ranks, rounds, [&](std::vector<Act>& acts, int rank) {
    if (rank != 0) acts.insert(acts.end(), {{Sort::send, 0}, {Sort::receive, 0}});
    for (int other = 1; rank == 0 && other < ranks; ++other) {
      acts.insert(acts.end(), {{Sort::receive, Act::any}, {Sort::send, Act::back}});
    }
  });
}

std::vector<std::vector<Act>> gossip(int ranks, int rounds, std::uint64_t bytes) {
  return program_of(ranks, rounds, [&](std::vector<Act>& acts, int rank) {
    for (int step = 0; step < ranks; ++step) {
      acts.push_back({Sort::send, (rank + step) % ranks, false, bytes});
    }
    acts.insert(acts.end(), static_cast<std::size_t>(ranks), {Sort::receive, Act::any});
  });
}

}  // namespace mesh::test
