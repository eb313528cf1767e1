// Keeps a rank's process, which may be another user's, to the protocol of rank_process.fbs.
#include "exec/rank_passage.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/frame.hpp"
#include "exec/checkpoint_door.hpp"
#include "exec/rank_send_room.hpp"
#include "exec/rank_spool.hpp"
#include "exec/worker_memory.hpp"

namespace mesh {
namespace {

/// Two pipes of the largest size that a user may ask for are emptied whatever the room.
constexpr std::uint64_t print_overdraft_bytes = std::uint64_t{4} << 20U;

template <Message... Kinds>
bool is_any_of(const Payload& payload) {
  return (payload.is<Kinds>() || ...);
}

}  // namespace

RankPassage::RankPassage(msg::RankBegin begin, bool program, std::string spool_prefix)
    : begin_(std::move(begin)),
      program_(program),
      spool_prefix_(std::move(spool_prefix)),
      restoring_(!begin_.checkpoint.empty()) {}

bool RankPassage::is_for_process(const Payload& payload) {
  return is_any_of<msg::RankDelivered, msg::RankSendRoom, msg::RankPrintRoom, msg::RankInput,
                   msg::RankPmi, msg::RankSignal, msg::RankFail, msg::RankMarked,
                   msg::RankSaveWanted, msg::RankTraffic>(payload);
}

bool RankPassage::overdrawn() const {
  return printed_bytes_ - std::min(printed_bytes_, print_room_) > print_overdraft_bytes ||
         sent_bytes_ - std::min(sent_bytes_, send_room_) > max_frame_bytes;
}

void RankPassage::post(const Payload& payload) {
  if (const auto room = payload.as<msg::RankPrintRoom>()) {
    print_room_ = std::max(print_room_, room->limit);
  }
  if (const auto room = payload.as<msg::RankSendRoom>()) {
    send_room_ = std::max(send_room_, room->limit);
  }
  if (const auto input = payload.as<msg::RankInput>()) input_bytes_ += input->bytes.size();
  if (!failure_) failure_ = payload.as<msg::RankFail>();
  if (payload.is<msg::RankPmi>()) unanswered_pmi_bytes_ = 0;
  if (payload.is<msg::RankMarked>()) marking_ = false;
  if (payload.is<msg::RankDelivered>()) receiving_ = false;
  if (payload.is<msg::RankSaveWanted>()) ++saves_wanted_;
  if (!begun()) held_.push_back(payload);
}

std::vector<Payload> RankPassage::begin(std::uint64_t serial) {
  serial_ = serial;
  held_.insert(held_.begin(), Payload{begin_});
  return std::exchange(held_, {});
}

std::optional<Payload> RankPassage::admit(const Payload& frame) {
  std::optional<Payload> admitted;
  if (!begun()) return admitted;
  const auto as_it_is = [&](const auto& message) {
    if (check(message)) admitted = frame;
  };
  const auto corrected = [&](auto message) {
    if (check(message)) admitted = Payload{message};
  };
  if (program_) {
    dispatch<msg::RankSend, msg::RankSendWaits, msg::RankReceive, msg::RankPrinted, msg::RankAtRest,
             msg::RankTraffic>(frame, as_it_is);
    dispatch<msg::RankSaved, msg::RankUnrestorable>(frame, corrected);
  } else {
    dispatch<msg::RankPrinted, msg::RankPmi, msg::RankInputTaken>(frame, as_it_is);
    dispatch<msg::RankMark, msg::RankUnrestorable>(frame, corrected);
  }
  return admitted;
}

void RankPassage::remove_draft() const {
  if (begun()) ::unlink(rank_spool_path(spool_prefix_, *serial_, files_).c_str());
}

bool RankPassage::check(const msg::RankPrinted& printed) {
  printed_bytes_ += printed.bytes.size();
  return (printed.stream == msg::Stream::out || printed.stream == msg::Stream::err) &&
         !printed.bytes.empty() && printed.bytes.size() <= max_rank_piece_bytes;
}

bool RankPassage::check(const msg::RankInputTaken& taken) {
  const msg::RankInputTaken before = std::exchange(input_taken_, taken);
  return !before.closed && taken.total <= input_bytes_ &&
         (taken.closed ? taken.total >= before.total : taken.total > before.total);
}

bool RankPassage::check(const msg::RankPmi& pmi) {
  unanswered_pmi_bytes_ += pmi.bytes.size();
  // The process starts its own count again only when an answer has reached it.
  return !pmi.bytes.empty() && pmi.bytes.size() <= max_rank_piece_bytes &&
         unanswered_pmi_bytes_ <= max_frame_bytes;
}

bool RankPassage::check(msg::RankMark& mark) {
  return !std::exchange(marking_, true) && (mark.name.empty() || is_checkpoint_name(mark.name)) &&
         (!mark.shared || begin_.rank == 0) &&
         (mark.path.empty() || take_file(mark.path, mark.bytes));
}

bool RankPassage::check(const msg::RankSend& send) {
  sent_bytes_ += room_taken_by(send);
  return send.to < begin_.ranks;
}

bool RankPassage::check(const msg::RankSendWaits& /*waits*/) {
  return std::exchange(waited_at_, sent_bytes_) != sent_bytes_;
}

bool RankPassage::check(const msg::RankReceive& receive) {
  return !std::exchange(receiving_, true) && std::cmp_less(receive.from, begin_.ranks);
}

bool RankPassage::check(const msg::RankAtRest& /*at_rest*/) {
  if (saves_wanted_ == 0) return false;
  --saves_wanted_;
  ++saves_begun_;
  return true;
}

bool RankPassage::check(const msg::RankTraffic& traffic) {
  return std::exchange(restoring_, !traffic.last);
}

bool RankPassage::check(msg::RankSaved& saved) {
  if (saves_begun_ == 0) return false;
  --saves_begun_;
  if (saved.failure.empty()) return take_file(saved.path, saved.bytes);
  saved = {.failure = saved.failure.substr(0, max_why_bytes)};
  return true;
}

bool RankPassage::check(msg::RankUnrestorable& unrestorable) {
  unrestorable.why.resize(std::min(unrestorable.why.size(), max_why_bytes));
  return !std::exchange(begin_.checkpoint, {}).empty();
}

bool RankPassage::take_file(std::string& path, std::uint64_t& bytes) {
  path = rank_spool_path(spool_prefix_, *serial_, files_);
  struct stat about {};
  if (::lstat(path.c_str(), &about) != 0 || !S_ISREG(about.st_mode)) return false;
  bytes = static_cast<std::uint64_t>(about.st_size);
  ++files_;
  return true;
}

}  // namespace mesh
