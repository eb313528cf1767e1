// Gathers output into one command at a time, and keeps track of the follower.
#include "gangs/gang_streams.hpp"

#include <algorithm>
#include <utility>

#include "gangs/seat.hpp"
#include "gangs/stream_settings.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t own_tags = std::uint64_t{1} << 63U;

bool is_sound(const msg::RankOutput& output) {
  return output.lines.size() <= 2 &&
         std::ranges::all_of(output.lines, [](const msg::PrintedBytes& lines) {
           return lines.stream <= msg::Stream::err &&
                  lines.bytes.size() <= stream_settings.max_line_bytes;
         });
}

}  // namespace

void GangStreams::on_job(JobId job, const msg::JobSpec& spec, std::uint32_t opening,
                         Context& context) {
  if (opening != 0 && std::exchange(follower_, 0) != 0) abandon(context);
  if (std::exchange(job_, job) == job) return;
  has_input_ = spec.follower != 0 && spec.programs.empty();
  follower_ = opening == 0 ? spec.follower : 0;
  context.send(local(Role::replica), msg::StreamsQuery{.job = job});
}

void GangStreams::on_record(const msg::GangRecord& record, Context& context) {
  launch_ = record.launch;
  running_ = record.running;
  places_.resize(record.ranks.size());
  for (std::size_t rank = 0; rank < places_.size(); ++rank) {
    const msg::RankRecord& own = record.ranks[rank];
    places_[rank].seat = rank_at(own.member, own.lease);
    places_[rank].incarnation = own.incarnation;
  }
  repeat(context);
}

bool GangStreams::receive(const Envelope& mail, Context& context) {
  if (const auto tick = mail.payload.as<msg::Tick>()) return on_tick(tick->serial, context);
  if (mail.from.role == Role::replica) {
    const auto state = mail.payload.as<msg::StreamsState>();
    if (state) on_state(*state, context);
    if (proposal_ != 0 && mail.tag == proposal_) on_outcome(mail.payload, context);
    return state || (mail.tag & own_tags) != 0;
  }
  const auto take = [&](auto&& message) { on(std::forward<decltype(message)>(message), context); };
  if (mail.from.role == Role::rank) {
    return dispatch<msg::RankOutput, msg::GangFed, msg::RankSignalled>(mail.payload, take);
  }
  // The stream book passes these on in the name of a desk, once they are authorised.
  return dispatch<msg::FollowGang, msg::FeedGang>(mail.payload, take);
}

void GangStreams::on(msg::RankOutput output, Context& context) {
  if (output.rank >= places_.size() || !is_sound(output)) return;
  const Place& place = places_[output.rank];
  const Receipt receipt{context.sender(), output.rank, output.incarnation, output.serial};
  // The record names no incarnation for a process that it has told to stop.
  const bool present = context.sender() == place.seat && output.launch == launch_ &&
                       (place.incarnation == output.incarnation || place.incarnation == 0);
  if (!present) {
    // It must not wait for what will never be kept.
    context.reply(msg::RankOutputKept{.incarnation = output.incarnation, .serial = output.serial});
    return;
  }
  if (output.lines.empty()) {
    if (known_) acknowledge(receipt, context);
    return;
  }
  if (waiting_bytes_ >= stream_settings.waiting_bytes || !busy_.insert(output.rank).second) return;
  Waiting& waiting = waiting_.emplace_back(Waiting{.receipt = receipt});
  for (msg::PrintedBytes& lines : output.lines) {
    waiting.bytes += lines.bytes.size();
    waiting.pieces.push_back({.rank = output.rank,
                              .launch = output.launch,
                              .stream = lines.stream,
                              .offset = lines.offset,
                              .bytes = std::move(lines.bytes)});
  }
  waiting_bytes_ += waiting.bytes;
  propose(context);
}

void GangStreams::say(std::string event, Context& context) {
  waiting_.push_back(
      {.pieces = {{.launch = launch_, .stream = msg::Stream::err, .event = std::move(event)}}});
  propose(context);
}

void GangStreams::propose(Context& context) {
  if (!known_ || proposal_ != 0 || waiting_.empty()) return;
  const Instant due = paid_until_ - stream_settings.commit_burst * stream_settings.commit_gap;
  if (context.now() >= due) {
    paid_until_ = std::max(paid_until_, context.now()) + stream_settings.commit_gap;
  } else if (waiting_bytes_ < stream_settings.prompt_bytes) {
    if (!std::exchange(pace_set_, true)) {
      context.after(due - context.now(), msg::Tick{.serial = pace_tick});
    }
    return;
  }
  msg::AppendOutput append{.job = job_, .read = read_, .abandoned = abandoned_};
  std::size_t bytes = 0;
  for (; !waiting_.empty() && bytes < stream_settings.command_bytes; waiting_.pop_front()) {
    Waiting& next = waiting_.front();
    std::ranges::move(next.pieces, std::back_inserter(append.pieces));
    if (next.receipt) proposed_.push_back(*next.receipt);
    bytes += next.bytes;
  }
  waiting_bytes_ -= bytes;
  const Payload command = append;
  proposal_ = next_tag(context);
  context.send(local(Role::replica), msg::Propose{.kind = command.kind(), .body = command.copy()},
               proposal_);
}

void GangStreams::on_state(const msg::StreamsState& state, Context& context) {
  end_ = std::max(end_, state.end);
  read_ = std::max(read_, state.read);
  const bool first = !std::exchange(known_, true);
  if (first && follower_ != 0 && !state.abandoned) {
    abandoned_ = false;
    watch_follower(context);
  }
  if (first || state.signals != signals_) {
    signals_ = state.signals;
    repeat(context);
  }
  propose(context);
}

/// After a refusal the ranks send their lines again.
void GangStreams::on_outcome(const Payload& outcome, Context& context) {
  proposal_ = 0;
  for (const Receipt& receipt : std::exchange(proposed_, {})) {
    busy_.erase(receipt.rank);
    if (outcome.is<msg::StreamsState>()) acknowledge(receipt, context);
  }
  propose(context);
}

void GangStreams::acknowledge(const Receipt& receipt, Context& context) {
  const bool held = holds_back();
  if (held) held_[receipt.rank] = receipt;
  context.send(receipt.sender,
               msg::RankOutputKept{
                   .incarnation = receipt.incarnation, .serial = receipt.serial, .held = held});
}

bool GangStreams::holds_back() const {
  return !abandoned_ && end_ > read_ && end_ - read_ > stream_settings.unread_bytes;
}

void GangStreams::release(Context& context) {
  if (holds_back()) return;
  for (const auto& [rank, receipt] : std::exchange(held_, {})) acknowledge(receipt, context);
}

void GangStreams::on(const msg::FollowGang& follow, Context& context) {
  if (follower_ == 0 || follow.follower != follower_) return;
  silence_ = {};
  if (follow.leaves) {
    follower_ = 0;
    abandon(context);
    return;
  }
  abandoned_ = false;
  read_ = std::max(read_, follow.position);
  release(context);
  watch_follower(context);
}

void GangStreams::watch_follower(Context& context) {
  if (abandoned_) return;
  if (silence_ >= stream_settings.patience) {
    abandon(context);
  } else if (!std::exchange(watch_set_, true)) {
    context.after(stream_settings.beat, msg::Tick{.serial = watch_tick});
  }
}

void GangStreams::abandon(Context& context) {
  abandoned_ = true;
  release(context);
  repeat(context);
}

bool GangStreams::on_tick(std::uint64_t serial, Context& context) {
  if (serial == pace_tick) {
    pace_set_ = false;
    propose(context);
  } else if (serial == watch_tick) {
    watch_set_ = false;
    silence_ += stream_settings.beat;
    watch_follower(context);
  } else if (serial == repeat_tick) {
    repeat_set_ = false;
    repeat(context);
  }
  return serial >= pace_tick && serial <= repeat_tick;
}

std::uint64_t GangStreams::next_tag(const Context& context) {
  return serials_.next(context) | own_tags;
}

}  // namespace mesh
