// Holds each move and each answer to the promises of docs/services.md.
#include "soak_counter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <thread>

namespace mesh::bench {
namespace {

/// A whole move takes some tens of these.
constexpr Duration flight_poll = 500us;

}  // namespace

SoakCounter::SoakCounter(Fleet& fleet, const std::string& spared, const std::string& home)
    : fleet_(fleet),
      deploy_{"deploy",
              "counter",
              "--program",
              test::example("counter"),
              "--checkpoint-every",
              "1s",
              "--select",
              fmt::format("name != \"{}\"", spared)} {
  fleet_.output({"sched", "pause"});
  fleet_.output(deploy_ + Words{"--on", home});
  fleet_.output({"call", "counter", "fill 64K"});
  test::Launch calls = fleet_.client({});
  calls.argv = {"sh", "-c",
                R"(until [ -e enough ]; do echo add 1; sleep 0.05; done | "$0" call counter -)",
                test::built("bin/mesh")};
  caller_.emplace(calls);
}

test::Json SoakCounter::row() {
  return fleet_.json({"services"}).elements().at(0);
}

std::string SoakCounter::home() {
  return row()["member"].text();
}

bool SoakCounter::holds_view(const std::string& member) {
  const std::filesystem::directory_iterator open(
      fmt::format("/proc/{}/fd", fleet_.process(member).pid()));
  return std::any_of(begin(open), end(open), [](const std::filesystem::directory_entry& entry) {
    std::error_code closed_meanwhile;
    return std::filesystem::read_symlink(entry, closed_meanwhile)
        .string()
        .starts_with("/memfd:mesh-view");
  });
}

void SoakCounter::await_one_copy() {
  const std::string present = home();
  test::eventually("only the counter's member has a copy of it", [&] {
    const Words members = fleet_.running_members();
    return std::all_of(members.begin(), members.end(), [&](const std::string& member) {
      return holds_view(member) == (member == present);
    });
  });
}

void SoakCounter::place(const std::string& member) {
  fleet_.output({"move", "counter", "--to", member});
  await_one_copy();
}

void SoakCounter::await_checkpoint() {
  saved_total_ = take_answers();
  // The first new checkpoint may have been taken before now, and the second cannot.
  for (int count = 0; count < 2; ++count) {
    const std::string before = row()["checkpoint_ms"].dump();
    test::eventually("the counter has a new checkpoint on two members", [&] {
      const test::Json now = row();
      return now["checkpoint_ms"].dump() != before && now["checkpoint_copies"].number() >= 2;
    });
  }
}

void SoakCounter::begin_move(const std::string& target) {
  const test::Json before = row();
  source_ = before["member"].text();
  target_ = target;
  moves_before_ = before["moves"].number();
  take_answers();
  move_.emplace(fleet_.client({"move", "counter", "--to", target}));
}

void SoakCounter::await_flight() {
  // A move that has ended well has left its view there.
  for (bool running = true; !holds_view(target_); running = move_->running()) {
    if (!running) throw std::runtime_error("a move never began: " + move_->err());
    std::this_thread::sleep_for(flight_poll);
  }
}

void SoakCounter::end_move(const std::string& victim) {
  const test::Ended moved = move_->wait();
  const bool handed_over = row()["moves"].number() > moves_before_;
  const bool hit = victim == source_ || victim == target_;
  lost_ = may_go_back_ = victim == (handed_over ? target_ : source_);
  const bool put_back = moved.code == 1 && moved.err.find("put back") != std::string::npos;
  // A target may be killed after the hand-over and before it has said that it runs.
  if (handed_over ? moved.code != 0 && !lost_ : !(hit && put_back)) {
    throw std::runtime_error(
        fmt::format("with {} killed, a move from {} to {} was{} handed over and ended with {}: {}",
                    victim, source_, target_, handed_over ? "" : " not", moved.code, moved.err));
  }
  if (!hit) return;
  ++(handed_over ? hand_overs_before_loss_ : lost_ ? lost_sources_ : lost_targets_);
  if (!handed_over) target_ = source_;
}

std::int64_t SoakCounter::take_answers() {
  const std::string printed = caller_->out();
  const std::size_t end = printed.rfind('\n') + 1;
  const std::size_t first = std::exchange(taken_bytes_, end);
  for (const std::string& line : test::lines_of(printed.substr(first, end - first))) {
    const std::int64_t answer = std::stoll(line);
    const bool restarted = answer <= total_ && answer > saved_total_;
    if (answer != total_ + 1 && !(restarted && std::exchange(may_go_back_, false))) {
      throw std::runtime_error(fmt::format("the counter answered {} after {}, with {} saved",
                                           answer, total_, saved_total_));
    }
    total_ = answer;
    ++calls_;
  }
  return total_;
}

void SoakCounter::check_round() {
  test::eventually("the counter runs", [&] {
    const test::Json now = row();
    return now["state"].text() == "running" && now["lost_state"].is_null() != lost_;
  });
  // It is the second answer from now that is sure to be the present copy's.
  take_answers();
  const std::int64_t enough = calls_ + 2;
  test::eventually("calls are answered", [&] {
    if (!caller_->running()) throw std::runtime_error("a call failed: " + caller_->err());
    take_answers();
    return calls_ >= enough;
  });
  may_go_back_ = false;
  const test::Json now = row();
  if (lost_ ? now["lost_state"].text().find("checkpoint") == std::string::npos
            : now["member"].text() != target_) {
    throw std::runtime_error("the counter is not as its move should have left it: " + now.dump());
  }
  await_one_copy();
  for (const std::string& member : fleet_.running_members()) {
    const std::int64_t least = take_answers();
    const std::int64_t seen = std::stoll(fleet_.output({"call", "counter", "get"}, member));
    if (seen < least || seen > take_answers() + 1) {
      throw std::runtime_error(
          fmt::format("through {} the counter is at {}, and not at {}", member, seen, total_));
    }
  }
  // That clears its note of lost state.
  if (lost_) fleet_.output(deploy_);
}

Rows SoakCounter::finish() {
  fleet_.scratch().write("enough", "");
  const test::Ended ended = caller_->wait();
  const std::string total = fmt::format("{}\n", take_answers());
  if (ended.code != 0 || fleet_.output({"call", "counter", "get"}) != total) {
    throw std::runtime_error("the counter did not count each call once. " + ended.err);
  }
  return {{.work = "moves that lost their target; their source",
           .figure = fmt::format("{}; {}", lost_targets_, lost_sources_),
           .target = "some of each",
           .holds = lost_targets_ > 0 && lost_sources_ > 0,
           .note = fmt::format("{} more were handed over as one of their members was killed; {} "
                               "moves and {} calls in all",
                               hand_overs_before_loss_, row()["moves"].number(), calls_)}};
}

}  // namespace mesh::bench
