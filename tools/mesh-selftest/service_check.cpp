// Moves a service whose view is on the card there and back, under calls. A second one stays where
// it is and gets the same calls, so the two must end alike.
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "base/units.hpp"
#include "checks.hpp"
#include "client/local_member.hpp"

namespace mesh::selftest {
namespace {

constexpr std::string_view two_calls = "add 1\nstir 8\n";

Result<> deploy(Trial& trial, const std::string& name) {
  auto done = trial.fleet.mesh(
      {"deploy", name, "--program", trial.example("gpu_counter.so"), "--on", first_member});
  if (!done) return trial.fleet.explained(done.error(), name);
  done = trial.fleet.mesh({"call", name, "fill", std::string{trial.sizes.view}});
  return done ? Result<>{} : done.error();
}

/// One `mesh call -`, which is given its next calls when it has answered the last.
class Caller {
 public:
  explicit Caller(TrialFleet& fleet) : fleet_(fleet) {}

  Result<> begin(const std::string& service) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("cannot make a pipe");
    const Descriptor theirs(ends[0]);
    calls_.reset(ends[1]);
    const auto started = fleet_.begin({"call", service, "-"}, theirs.get());
    if (!started) return started.error();
    process_ = *started;
    return {};
  }

  Result<> call() {
    ++pairs_;
    if (!write_all(calls_.get(), as_bytes(two_calls))) return ended_early();
    return await("a call is answered", [&]() -> Result<bool> {
      const auto answers = read_file(process_.files + ".out", settings.output_bytes);
      if (!answers) return answers.error();
      if (has_ended(process_)) return ended_early();
      return std::count(answers->begin(), answers->end(), '\n') == 2 * pairs_;
    });
  }

  std::int64_t pairs() const { return pairs_; }

  Result<std::string> finish() {
    calls_.reset();
    return fleet_.finish(process_);
  }

 private:
  Error ended_early() {
    const auto ended = finish();
    return ended ? failure("`mesh call` ended early") : ended.error();
  }

  TrialFleet& fleet_;
  Descriptor calls_;
  Started process_;
  std::int64_t pairs_ = 0;
};

/// Returns the gap in milliseconds.
Result<double> move_under_calls(TrialFleet& fleet, Caller& caller, const std::string& member) {
  const auto move = fleet.begin({"move", "moved", "--to", member});
  if (!move) return move.error();
  const Instant deadline = cli::now() + settings.patience;
  do {
    if (const auto called = caller.call(); !called) return called.error();
  } while (!has_ended(*move) && cli::now() < deadline);
  if (const auto moved = fleet.finish(*move); !moved) return moved.error();
  const auto text = fleet.mesh({"explain", "moved", "--json"});
  if (!text) return text.error();
  const auto row = nlohmann::json::parse(*text);
  if (row.at("member") != member || !row.at("lost_state").is_null()) {
    return failure("the service did not arrive on {} with its view", member);
  }
  return row.at("gap_ms").is_number() ? row.at("gap_ms").get<double>() : 0.0;
}

Result<> compare_with_still(TrialFleet& fleet, Caller& moved) {
  const auto answers = moved.finish();
  if (!answers) return answers.error();
  std::string calls;
  for (std::int64_t pair = 0; pair < moved.pairs(); ++pair) calls += two_calls;
  if (auto written = replace_file(fleet.path("calls"), as_bytes(calls)); !written) return written;
  const auto input = open_file(fleet.path("calls"), O_RDONLY);
  const auto still = input ? fleet.begin({"call", "still", "-"}, input->get()) : input.error();
  const auto expected = still ? fleet.finish(*still) : still.error();
  if (!expected) return expected.error();
  if (*answers != *expected || lines_of(*answers).back() != std::to_string(moved.pairs())) {
    return failure("a call was lost or repeated in a move");
  }
  const auto digest = fleet.mesh({"call", "moved", "digest"});
  const auto wanted = digest ? fleet.mesh({"call", "still", "digest"}) : digest;
  if (!wanted) return wanted.error();
  if (*digest != *wanted) return failure("the view that moved differs from the one that did not");
  return {};
}

}  // namespace

Result<Finding> check_service(Trial& trial) {
  Caller caller(trial.fleet);
  Result<> ready = trial.fleet.add(second_member);
  if (ready) ready = deploy(trial, "moved");
  if (ready) ready = deploy(trial, "still");
  if (ready) ready = caller.begin("moved");
  if (!ready) return ready.error();
  double longest_gap_ms = 0;
  for (const char* member : {second_member, first_member}) {
    const auto gap_ms = move_under_calls(trial.fleet, caller, member);
    if (!gap_ms) return gap_ms.error();
    longest_gap_ms = std::max(longest_gap_ms, *gap_ms);
  }
  if (const auto same = compare_with_still(trial.fleet, caller); !same) return same.error();
  std::string text =
      fmt::format("a view of {} moved there and back under calls, and is intact", trial.sizes.view);
  if (trial.shows_times) text += fmt::format("; the longer gap was {:.1f} ms", longest_gap_ms);
  return Finding{std::move(text)};
}

}  // namespace mesh::selftest
