// The receiving end of a rank's lanes: order, repeats, room, and matching receives to messages.
#include "gangs/rank_inbox.hpp"

#include <algorithm>
#include <cstring>

#include "gangs/replay_settings.hpp"

namespace mesh {
namespace {

/// About what it costs to keep a packet apart, so that small ones cannot take many windows.
constexpr std::uint64_t early_overhead_bytes = 128;

}  // namespace

bool RankInbox::InLane::add(std::uint64_t offset, ByteView more) {
  const std::uint64_t known = bytes.end() - offset;
  if (known >= more.size()) return false;
  bytes.append(more.subspan(known));
  return true;
}

RankInbox::InLane& RankInbox::lane_named(RankLane name, const RankSeat& seat) {
  const auto [place, is_new] = lanes_.try_emplace(name);
  if (is_new) meet(name, place->second, incarnation_at(seat, name));
  return place->second;
}

void RankInbox::meet(RankLane name, InLane& lane, std::uint64_t incarnation) {
  const std::uint64_t taken = lane.bytes.first();
  lane = {.bytes = ByteQueue{taken},
          .sum = lane.sum,
          .saved = lane.saved,
          .covered = lane.covered,
          .incarnation = incarnation,
          .limit = taken + window_,
          .told_limit = window_};
  stocked_.erase(name);
  if (favoured_ == name) favoured_.reset();
}

void RankInbox::follow_orders(const RankSeat& seat) {
  for (auto& [name, lane] : lanes_) {
    const std::uint64_t incarnation = incarnation_at(seat, name);
    if (incarnation != lane.incarnation) meet(name, lane, incarnation);
  }
}

void RankInbox::on(RankLane name, const msg::RankPacket& packet, const RankSeat& seat,
                   Context& context) {
  InLane& lane = lane_named(name, seat);
  if (packet.last) {
    lane.last = packet.offset;
    return;
  }
  pressed_ = pressed_ || lane.saved < std::min(packet.press, lane.bytes.first());
  const std::uint64_t size = packet.bytes.size();
  if (packet.offset > lane.limit || size > lane.limit - packet.offset) return;
  if (packet.offset > lane.bytes.end()) {
    if (size == 0 || lane.early_bytes + size > window_) return;
    if (lane.early.size() >= window_ / early_overhead_bytes) return;
    if (lane.early.try_emplace(packet.offset, packet.bytes).second) lane.early_bytes += size;
    return;
  }
  if (!lane.add(packet.offset, packet.bytes)) return tell(name, lane, seat, context);
  while (!lane.early.empty() && lane.early.begin()->first <= lane.bytes.end()) {
    const auto next = lane.early.extract(lane.early.begin());
    lane.early_bytes -= next.mapped().size();
    lane.add(next.key(), next.mapped());
  }
  if (!is_collective(name)) stocked_.insert(name);
  acknowledge(name, lane, seat, context);
}

void RankInbox::acknowledge(RankLane name, InLane& lane, const RankSeat& seat, Context& context) {
  const std::uint64_t news =
      std::max(lane.bytes.end() - lane.told_arrived, lane.limit - lane.told_limit);
  if (news >= window_ / 2) return tell(name, lane, seat, context);
  owed_.insert(name);
}

void RankInbox::tell(RankLane name, InLane& lane, const RankSeat& seat, Context& context,
                     msg::RankReceipt receipt) {
  owed_.erase(name);
  const std::optional<Address> peer = seat.peer(rank_of(name));
  if (!peer) return;
  receipt.route = route_to(seat, name);
  receipt.arrived = lane.told_arrived = lane.bytes.end();
  receipt.taken = lane.bytes.first();
  receipt.saved = lane.saved;
  receipt.covered = lane.covered;
  receipt.limit = lane.told_limit = lane.limit;
  context.send(*peer, receipt);
}

void RankInbox::ask_again(RankLane name, const RankSeat& seat, Context& context) {
  tell(name, lane_named(name, seat), seat, context, {.again = true});
}

void RankInbox::say_waiting(RankLane name, const RankSeat& seat, Context& context) {
  tell(name, lane_named(name, seat), seat, context, {.waiting = true});
}

void RankInbox::send_owed_receipts(const RankSeat& seat, Context& context) {
  for (const RankLane name : std::exchange(owed_, {})) tell(name, lanes_.at(name), seat, context);
}

void RankInbox::send_all_receipts(const RankSeat& seat, Context& context) {
  for (auto& [name, lane] : lanes_) tell(name, lane, seat, context);
}

std::optional<std::uint64_t> RankInbox::next_end(RankLane name, const InLane& lane) {
  MessageHead head;
  if (lane.bytes.size() < sizeof head) return std::nullopt;
  const std::uint64_t body = lane.bytes.first() + sizeof head;
  Bytes bytes;
  lane.bytes.copy(lane.bytes.first(), body, bytes);
  std::memcpy(&head, bytes.data(), sizeof head);
  if (head.sum == lane.sum && head.size <= replay_settings.max_message_bytes) {
    return body + head.size;
  }
  diverged_ = rank_of(name);
  return std::nullopt;
}

std::optional<msg::RankDelivered> RankInbox::take(RankLane name, const RankSeat& seat,
                                                  Context& context) {
  InLane& lane = lane_named(name, seat);
  const std::optional<std::uint64_t> end = next_end(name, lane);
  if (!end || *end > lane.bytes.end()) {
    const std::uint64_t needed = end.value_or(lane.bytes.first() + sizeof(MessageHead));
    lane.limit = std::max(lane.limit, needed);
    if (needed > lane.told_limit && lane.incarnation != 0) tell(name, lane, seat, context);
    return std::nullopt;
  }
  msg::RankDelivered message{.from = rank_of(name)};
  lane.bytes.copy(lane.bytes.first() + sizeof(MessageHead), *end, message.bytes);
  lane.bytes.drop_before(*end);
  lane.sum = sum_after(lane.sum, message.bytes);
  lane.limit = std::max(lane.limit, *end + window_);
  // A rank's own checkpoint has both ends of its lane to itself.
  if (!replays(seat.spec) || message.from == seat.rank) lane.saved = lane.covered = *end;
  if (lane.bytes.size() == 0) stocked_.erase(name);
  if (favoured_ == name) favoured_.reset();
  acknowledge(name, lane, seat, context);
  return message;
}

std::optional<msg::RankDelivered> RankInbox::take_any(const RankSeat& seat, Context& context) {
  std::optional<RankLane> partial;
  auto next = stocked_.upper_bound(turn_);
  for (std::size_t count = 0; count < stocked_.size(); ++count, ++next) {
    if (next == stocked_.end()) next = stocked_.begin();
    const RankLane name = *next;
    InLane& lane = lanes_.at(name);
    const std::optional<std::uint64_t> end = next_end(name, lane);
    if (end && *end <= lane.bytes.end()) {
      turn_ = name;
      return take(name, seat, context);
    }
    if (!partial && end && *end > lane.told_limit) partial = name;
  }
  if (favoured_ || !partial) return std::nullopt;
  favoured_ = partial;
  return take(*partial, seat, context);
}

bool RankInbox::is_exhausted(RankLane name) const {
  const auto found = lanes_.find(name);
  if (found == lanes_.end()) return false;
  const InLane& lane = found->second;
  return lane.last && *lane.last <= lane.bytes.first();
}

std::uint64_t RankInbox::balance(const RankSeat& seat) const {
  std::uint64_t sum = 0;
  for (const auto& [name, lane] : lanes_) {
    if (lane.bytes.end() == 0) continue;
    sum -= fingerprint({lane.incarnation, seat.incarnation, raw(name) % 2, lane.bytes.end(),
                        lane.bytes.first(), lane.covered, lane.limit});
  }
  return sum;
}

std::vector<msg::SavedLane> RankInbox::save(const RankSeat& seat, Context& context) {
  pressed_ = false;
  std::vector<msg::SavedLane> saved;
  saved.reserve(lanes_.size());
  for (auto& [name, lane] : lanes_) {
    const std::uint64_t taken = lane.bytes.first();
    saved.emplace_back(taken, taken, raw(name), lane.sum);
    if (std::exchange(lane.saved, taken) != taken) tell(name, lane, seat, context);
  }
  return saved;
}

void RankInbox::settle_save(bool committed, const RankSeat& seat, Context& context) {
  for (auto& [name, lane] : lanes_) {
    if (lane.saved == lane.covered) continue;
    lane.saved = lane.covered = committed ? lane.saved : lane.covered;
    tell(name, lane, seat, context);
  }
}

void RankInbox::restore(const msg::SavedLane& saved) {
  const RankLane name{saved.lane()};
  InLane& lane = lanes_[name];
  lane = {.bytes = ByteQueue{saved.end()},
          .sum = saved.sum(),
          .saved = saved.end(),
          .covered = saved.end()};
  meet(name, lane, 0);
}

}  // namespace mesh
