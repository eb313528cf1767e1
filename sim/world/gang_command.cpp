// A simulated command's rank: it meets the others through PMI, works in rounds and marks some.
#include <fmt/core.h>

#include <deque>

#include "schema/runner.hpp"
#include "world/gang_process.hpp"

namespace mesh::sim {
namespace {

/// Fewer than a gang keeps for a rank, so that a rank that runs ahead loses none.
constexpr std::uint64_t marks_in_a_run = 6;

class GangCommand final : public GangProcess {
 public:
  using GangProcess::GangProcess;

  void start(const Bytes* checkpoint, Context& context) override {
    if (checkpoint != nullptr) {
      const std::vector<std::uint64_t> words = decode<msg::ViewChunk>(*checkpoint).value().layout;
      expect(words.at(0) == (conduct().shared ? 0 : begin().rank), "got another rank's folder");
      round_ = setting_.past.first_round = words.at(1);
      setting_.past.saved_in = words.at(2);
    }
    setting_.past.shares_folder = conduct().shared;
    if (conduct().pmi) {
      requests_ = {"cmd=init pmi_version=1 pmi_subversion=1", "cmd=get_my_kvsname"};
    }
    go_on(context);
  }

  void hear(const Payload& mail, Context& context) override {
    if (const auto answer = mail.as<msg::RankPmi>()) {
      answer_ += as_text(answer->bytes);
      if (!answer_.ends_with('\n')) return;
      take_answer(std::exchange(answer_, {}));
    } else if (const auto marked = mail.as<msg::RankMarked>()) {
      expect(std::exchange(marking_, false), "was answered for a mark that it has not made");
      if (marked->failure.empty()) setting_.past.confirmed.push_back(setting_.past.marked.back());
    } else if (mail.is<msg::Tick>() && !warned_) {
      end_round(context);
    } else {
      return;
    }
    if (!marking_ && !warned_ && !failed) go_on(context);
  }

  void warn(Context& context) override {
    warned_ = true;
    const std::vector<std::uint64_t>& marked = setting_.past.marked;
    const std::uint64_t last = marked.empty() ? setting_.past.first_round : marked.back();
    if (conduct().named && !marking_ && round_ > last && round_ < conduct().rounds) mark(context);
  }

 private:
  void go_on(Context& context) {
    if (!requests_.empty()) {
      return tell(msg::RankPmi{.bytes = to_bytes(as_bytes(requests_.front() + "\n"))}, context);
    }
    if (round_ < conduct().rounds) return compute(context);
    failed = false;
  }

  void take_answer(const std::string& line) {
    expect(!requests_.empty(), "got an answer from PMI that it had not asked for");
    if (requests_.empty()) return;
    const std::string request = std::move(requests_.front());
    requests_.pop_front();
    const std::uint32_t neighbour = (begin().rank + 1) % begin().ranks;
    if (request == "cmd=get_my_kvsname") {
      const std::size_t at = line.find("kvsname=");
      const std::string space = line.substr(at, line.find_first_of(" \n", at) - at);
      requests_ = {
          fmt::format("cmd=put {} key=k{} value=<{}>", space, begin().rank, begin().launch),
          "cmd=barrier_in", fmt::format("cmd=get {} key=k{}", space, neighbour)};
    } else if (request.starts_with("cmd=get ")) {
      expect(line.find(fmt::format("value=<{}>", begin().launch)) != std::string::npos,
             "does not find what its neighbour put in this launch: " + line);
    }
  }

  void end_round(Context& context) {
    if (is_meant_to_fail(round_)) {
      failed = true;
      return;
    }
    ++round_;
    print(fmt::format("launch {} round {}\n", begin().launch, round_), context);
    if (round_ == conduct().rounds) {
      if (conduct().pmi) requests_ = {"cmd=barrier_in", "cmd=finalize"};
    } else if (round_ % (1 + conduct().rounds / marks_in_a_run) == 0) {
      mark(context);
    }
  }

  void mark(Context& context) {
    if (conduct().shared && begin().rank != 0) return;
    marking_ = true;
    setting_.past.marked.push_back(round_);
    tell(msg::RankMark{.name = conduct().named ? fmt::format("round-{}", round_) : "",
                       .shared = conduct().shared,
                       .path = spool({begin().rank, round_, begin().launch}, {})},
         context);
  }

  std::uint64_t round_ = 0;
  std::deque<std::string> requests_;
  std::string answer_;
  bool marking_ = false;
  bool warned_ = false;
};

}  // namespace

std::unique_ptr<GangProcess> make_gang_command(const GangProcess::Setting& setting) {
  return std::make_unique<GangCommand>(setting);
}

}  // namespace mesh::sim
