// A simulated program's rank. All that it sends and prints depends on the order of all that it has
// received, so a replay in another order cannot go unnoticed.
#include <fmt/core.h>

#include <cstring>
#include <deque>

#include "schema/runner.hpp"
#include "world/gang_letter.hpp"
#include "world/gang_process.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t bytes_for_each_message = 64;
constexpr std::uint64_t rounds_per_ring = 5;
constexpr std::uint64_t rounds_per_line = 3;

class GangProgram final : public GangProcess {
 public:
  using GangProcess::GangProcess;

  void start(const Bytes* checkpoint, Context& context) override {
    RankPast& past = setting_.past;
    for (auto* list : lists()) list->resize(2 * std::size_t{begin().ranks});
    if (checkpoint != nullptr) {
      const auto file = decode<msg::ViewChunk>(*checkpoint).value();
      auto word = file.layout.begin();
      expect(*word++ == begin().rank, "got another rank's view");
      for (auto* field : {&round_, &chain_, &choices_, &past.saved_in}) *field = *word++;
      for (auto* list : lists()) {
        for (std::uint64_t& one : *list) one = *word++;
      }
      past.first_round = round_;
      past.printed = as_text(ByteView{file.bytes}.first(*word));
      msg::RankTraffic traffic{.bytes = to_bytes(ByteView{file.bytes}.subspan(*word)),
                               .last = true};
      // Faults seldom take both copies of a checkpoint for long enough, so some are found damaged.
      if (conduct().failing_attempts > 0 && conduct().pick(begin().incarnation, 0, 0) % 4 == 0) {
        traffic.bytes.pop_back();
        return tell(traffic, context);
      }
      tell(traffic, context);
    }
    compute(context);
  }

  void hear(const Payload& mail, Context& context) override {
    if (mail.is<msg::Tick>()) {
      reach_safe_point(context);
    } else if (mail.is<msg::RankSaveWanted>()) {
      save_wanted_ = true;
    } else if (const auto traffic = mail.as<msg::RankTraffic>()) {
      take_traffic(*traffic, context);
    } else if (const auto room = mail.as<msg::RankSendRoom>()) {
      send_limit_ = std::max(send_limit_, room->limit);
      if (!sends_.empty()) exchange(context);
    } else if (const auto delivered = mail.as<msg::RankDelivered>()) {
      take(*delivered);
      exchange(context);
    }
  }

 private:
  std::array<std::vector<std::uint64_t>*, 4> lists() {
    return {&sent_counts_, &received_counts_, &setting_.past.sent, &setting_.past.received};
  }

  static std::size_t place_of(std::uint64_t peer, bool collective) {
    return 2 * peer + (collective ? 1 : 0);
  }

  void reach_safe_point(Context& context) {
    if (!std::exchange(save_wanted_, false)) return begin_round(context);
    at_rest_ = true;
    tell(msg::RankAtRest{}, context);
  }

  void take_traffic(const msg::RankTraffic& traffic, Context& context) {
    expect(at_rest_, "was sent its traffic while it was not at rest");
    traffic_.insert(traffic_.end(), traffic.bytes.begin(), traffic.bytes.end());
    if (!traffic.last) return;
    at_rest_ = false;
    std::vector<std::uint64_t> words{begin().rank, round_, chain_, choices_, begin().launch};
    for (const auto* list : lists()) words.insert(words.end(), list->begin(), list->end());
    const std::string& printed = setting_.past.printed;
    words.push_back(printed.size());
    traffic_.insert(traffic_.begin(), printed.begin(), printed.end());
    msg::RankSaved saved{.path = spool(words, std::exchange(traffic_, {}))};
    if (saved.path.empty()) saved.failure = "No space left on device";
    // A real one goes on while its view is written.
    if (!traffic.stay) begin_round(context);
    tell(saved, context);
  }

  bool sends_to(std::uint64_t from, std::uint64_t to) const {
    return conduct().pick(round_, from + 1, to + 1) % 5 < 2;
  }

  void begin_round(Context& context) {
    const std::uint32_t self = begin().rank;
    const std::uint32_t ranks = begin().ranks;
    const bool from_any = conduct().any_source && conduct().pick(0, 0, self + 1) % 4 != 0;
    for (std::uint32_t peer = 0; peer < ranks; ++peer) {
      if (sends_to(self, peer)) sends_.emplace_back(peer, false);
      if (sends_to(peer, self))
        receives_.push_back({.from = from_any ? -1 : static_cast<int>(peer)});
    }
    if (round_ % rounds_per_ring == 0) {
      sends_.emplace_back((self + 1) % ranks, true);
      receives_.push_back(
          {.from = static_cast<int>((self + ranks - 1) % ranks), .collective = true});
    }
    exchange(context);
  }

  void exchange(Context& context) {
    for (; !sends_.empty(); sends_.pop_front()) {
      if (sent_bytes_ >= send_limit_) return;
      send(sends_.front().first, sends_.front().second, context);
    }
    if (!receives_.empty()) return tell(receives_.front(), context);
    if (is_meant_to_fail(round_)) {
      failed = true;
      return;
    }
    if (++round_ % rounds_per_line == 0) {
      print(fmt::format("{} {} {:x}\n", choices_, round_, chain_), context);
    }
    if (round_ < conduct().rounds) return compute(context);
    failed = false;
  }

  void send(std::uint32_t to, bool collective, Context& context) {
    const std::size_t place = place_of(to, collective);
    const Letter letter{begin().rank, sent_counts_[place]++, chain_, choices_};
    setting_.past.sent[place] = conduct().pick(setting_.past.sent[place], letter.chain);
    Bytes bytes(sizeof letter + conduct().pick(round_, to, 1) % (conduct().message_bytes + 1));
    std::memcpy(bytes.data(), &letter, sizeof letter);
    sent_bytes_ += bytes.size() + bytes_for_each_message;
    tell(msg::RankSend{.to = to, .collective = collective, .bytes = std::move(bytes)}, context);
  }

  void take(const msg::RankDelivered& delivered) {
    Letter letter;
    if (receives_.empty() || delivered.bytes.size() < sizeof letter) {
      return expect(false, "was given a message that it had not asked for");
    }
    const msg::RankReceive asked = receives_.front();
    receives_.pop_front();
    std::memcpy(static_cast<void*>(&letter), delivered.bytes.data(), sizeof letter);
    expect(letter.from == delivered.from &&
               (asked.from < 0 || std::cmp_equal(asked.from, letter.from)),
           "was given a message of another rank");
    const std::size_t place = place_of(letter.from, asked.collective);
    expect(letter.index >= received_counts_.at(place), "was given a message again");
    expect(letter.index <= received_counts_.at(place), "has missed a message");
    ++received_counts_[place];
    if (asked.from < 0) ++choices_;
    setting_.past.received[place] = conduct().pick(setting_.past.received[place], letter.chain);
    chain_ = conduct().pick(chain_, letter.from, letter.chain);
  }

  // Its view, with the hashes and the output in its past.
  std::uint64_t round_ = 0;
  std::uint64_t chain_ = 0;
  std::uint64_t choices_ = 0;
  std::vector<std::uint64_t> sent_counts_;
  std::vector<std::uint64_t> received_counts_;

  // What is left of this round.
  std::deque<std::pair<std::uint32_t, bool>> sends_;
  std::deque<msg::RankReceive> receives_;

  std::uint64_t sent_bytes_ = 0;
  std::uint64_t send_limit_ = 0;
  bool save_wanted_ = false;
  bool at_rest_ = false;
  Bytes traffic_;
};

}  // namespace

std::unique_ptr<GangProcess> make_gang_program(const GangProcess::Setting& setting) {
  return std::make_unique<GangProgram>(setting);
}

}  // namespace mesh::sim
