// The sending end of a rank's lanes: the window, repeats, and the size of the log.
#include "gangs/sent_log.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>

#include "gangs/replay_settings.hpp"

namespace mesh {
namespace {

void send_packet(RankLane name, const msg::RankPacket& packet, const RankSeat& seat,
                 Context& context) {
  const std::optional<Address> peer = seat.peer(rank_of(name));
  if (!peer) return;
  if (packet.bytes.size() > replay_settings.max_control_packet_bytes) {
    context.send_bulk(*peer, packet);
  } else {
    context.send(*peer, packet);
  }
}

}  // namespace

bool SentLog::OutLane::awaits_answer() const {
  return reader.incarnation != 0 &&
         (reader.arrived < released || covered < reader.saved || reader.saved < reader.pressed);
}

SentLog::OutLane& SentLog::lane_named(RankLane name, const RankSeat& seat) {
  const auto [place, is_new] = lanes_.try_emplace(name);
  if (is_new) meet(place->second, incarnation_at(seat, name));
  return place->second;
}

/// Its checkpoint has at least what is covered, so a window from there needs no handshake.
void SentLog::meet(OutLane& lane, std::uint64_t incarnation) {
  lane.reader = {.incarnation = incarnation,
                 .sent = lane.covered,
                 .arrived = lane.covered,
                 .taken = lane.covered,
                 .saved = lane.covered,
                 .limit = lane.covered + bounds_.window};
  trim_and_count(lane);
}

void SentLog::trim_and_count(OutLane& lane) {
  lane.bytes.drop_before(lane.covered);
  const std::uint64_t taken = std::clamp(lane.reader.taken, lane.bytes.first(), lane.bytes.end());
  const KeptBytes now{.untaken = lane.bytes.end() - taken,
                      .taken = taken - lane.bytes.first(),
                      .unsaved = taken - std::clamp(lane.reader.saved, lane.bytes.first(), taken)};
  kept_.untaken += now.untaken - lane.kept.untaken;
  kept_.taken += now.taken - lane.kept.taken;
  kept_.unsaved += now.unsaved - lane.kept.unsaved;
  lane.kept = now;
}

std::uint64_t SentLog::add(RankLane name, ByteView message, const RankSeat& seat) {
  OutLane& lane = lane_named(name, seat);
  const MessageHead head{.size = static_cast<std::uint32_t>(message.size()), .sum = lane.sum};
  lane.bytes.append(std::bit_cast<std::array<std::uint8_t, sizeof head>>(head));
  lane.bytes.append(message);
  lane.sum = sum_after(lane.sum, message);
  trim_and_count(lane);
  return lane.bytes.end();
}

void SentLog::release(RankLane name, std::uint64_t end, const RankSeat& seat, Context& context) {
  OutLane& lane = lanes_.at(name);
  lane.released = end;
  busy_ = true;
  pump(name, lane, seat, context);
}

msg::RankPacket SentLog::empty_packet(RankLane name, const OutLane& lane,
                                      const RankSeat& seat) const {
  return {.route = route_to(seat, name), .seal = seal_, .press = lane.reader.pressed};
}

bool SentLog::pump(RankLane name, OutLane& lane, const RankSeat& seat, Context& context) const {
  LaneReader& reader = lane.reader;
  const std::uint64_t stop =
      std::min({lane.released, reader.limit, reader.arrived + bounds_.window});
  if (reader.incarnation == 0 || reader.sent >= stop) return false;
  while (reader.sent < stop) {
    msg::RankPacket packet = empty_packet(name, lane, seat);
    packet.offset = reader.sent;
    reader.sent = std::min(stop, reader.sent + replay_settings.max_packet_bytes);
    lane.bytes.copy(packet.offset, reader.sent, packet.bytes);
    send_packet(name, packet, seat, context);
  }
  return true;
}

/// The lanes that are pressed hold at least half of what is unsaved.
void SentLog::press(RankLane name, OutLane& lane, const RankSeat& seat, Context& context) const {
  if (kept_.unsaved < bounds_.urgent() || lane.reader.saved < lane.reader.pressed) return;
  if (lane.kept.unsaved <= kept_.unsaved / (2 * lanes_.size())) return;
  lane.reader.pressed = lane.bytes.first() + lane.kept.taken;
  send_packet(name, empty_packet(name, lane, seat), seat, context);
}

void SentLog::on(RankLane name, const msg::RankReceipt& receipt, const RankSeat& seat,
                 Context& context) {
  OutLane& lane = lane_named(name, seat);
  LaneReader& reader = lane.reader;
  if (receipt.covered > receipt.taken || receipt.taken > receipt.arrived) return;
  if (receipt.arrived > reader.arrived || receipt.limit > reader.limit ||
      receipt.covered > lane.covered) {
    reader.silent_ticks = reader.resends = 0;
  }
  reader.arrived = std::max(reader.arrived, receipt.arrived);
  reader.taken = std::max(reader.taken, receipt.taken);
  reader.limit = std::max(reader.limit, receipt.limit);
  lane.covered = std::max(lane.covered, receipt.covered);
  // It goes back when a save has failed.
  reader.saved = std::clamp(receipt.saved, lane.covered, reader.taken);
  reader.sent = receipt.again ? reader.arrived : std::max(reader.sent, reader.arrived);
  trim_and_count(lane);
  pump(name, lane, seat, context);
  press(name, lane, seat, context);
  busy_ = busy_ || lane.awaits_answer() || kept_.unsaved >= bounds_.urgent();
  if (!receipt.waiting || !finished_) return;
  msg::RankPacket packet = empty_packet(name, lane, seat);
  packet.offset = lane.bytes.end();
  packet.last = true;
  send_packet(name, packet, seat, context);
}

void SentLog::follow_orders(const RankSeat& seat, Context& context) {
  for (auto& [name, lane] : lanes_) {
    const std::uint64_t incarnation = incarnation_at(seat, name);
    if (incarnation == lane.reader.incarnation) continue;
    meet(lane, incarnation);
    pump(name, lane, seat, context);
    busy_ = true;
  }
}

void SentLog::tick(const RankSeat& seat, Context& context) {
  busy_ = false;
  for (auto& [name, lane] : lanes_) {
    press(name, lane, seat, context);
    LaneReader& reader = lane.reader;
    if (!lane.awaits_answer()) {
      reader.silent_ticks = reader.resends = 0;
      continue;
    }
    busy_ = true;
    const std::uint32_t patience = replay_settings.resend_ticks << reader.resends;
    if (++reader.silent_ticks < std::min(patience, replay_settings.max_resend_ticks)) continue;
    reader.silent_ticks = 0;
    if (patience < replay_settings.max_resend_ticks) ++reader.resends;
    reader.sent = reader.arrived;
    if (pump(name, lane, seat, context)) continue;
    send_packet(name, empty_packet(name, lane, seat), seat, context);
  }
}

std::uint64_t SentLog::room() const {
  return bounds_.hard - std::min(bounds_.hard, std::max(kept_.untaken, kept_.taken));
}

std::vector<std::uint32_t> SentLog::debtors() const {
  if (kept_.unsaved < bounds_.log) return {};
  std::vector<std::pair<std::uint64_t, std::uint32_t>> debts;
  debts.reserve(lanes_.size());
  for (const auto& [name, lane] : lanes_) debts.emplace_back(lane.kept.unsaved, rank_of(name));
  std::sort(debts.begin(), debts.end(), std::greater{});
  std::vector<std::uint32_t> ranks;
  std::uint64_t left = kept_.unsaved;
  for (const auto& [bytes, rank] : debts) {
    if (left <= bounds_.log / 2) break;
    left -= bytes;
    ranks.push_back(rank);
  }
  std::sort(ranks.begin(), ranks.end());
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

std::uint32_t SentLog::heaviest(std::uint64_t KeptBytes::*sort) const {
  const auto most = std::max_element(lanes_.begin(), lanes_.end(), [&](auto& one, auto& other) {
    return one.second.kept.*sort < other.second.kept.*sort;
  });
  return most == lanes_.end() ? 0 : rank_of(most->first);
}

bool SentLog::is_drained() const {
  return std::all_of(lanes_.begin(), lanes_.end(), [](const auto& entry) {
    const OutLane& lane = entry.second;
    return lane.reader.arrived >= std::min(lane.bytes.end(), lane.reader.limit);
  });
}

std::uint64_t SentLog::balance(const RankSeat& seat) const {
  std::uint64_t sum = 0;
  for (const auto& [name, lane] : lanes_) {
    const LaneReader& reader = lane.reader;
    if (reader.arrived == 0) continue;
    sum += fingerprint({seat.incarnation, reader.incarnation, raw(name) % 2, reader.arrived,
                        reader.taken, lane.covered, reader.limit});
  }
  return sum;
}

std::vector<msg::SavedLane> SentLog::save() const {
  std::vector<msg::SavedLane> saved;
  saved.reserve(lanes_.size());
  for (const auto& [name, lane] : lanes_) {
    saved.emplace_back(lane.bytes.first(), lane.bytes.end(), raw(name), lane.sum);
  }
  return saved;
}

void SentLog::hold(bool held) {
  for (auto& [name, lane] : lanes_) lane.bytes.hold(held);
}

void SentLog::restore(const msg::SavedLane& saved, ByteQueue bytes) {
  OutLane& lane = lanes_[RankLane{saved.lane()}];
  lane.bytes = std::move(bytes);
  lane.sum = saved.sum();
  lane.released = saved.end();
  lane.covered = saved.first();
  meet(lane, 0);
}

}  // namespace mesh
