// Each round starts work of every kind, kills a member under it, and checks every outcome.
#include "soak.hpp"

#include <fmt/core.h>

#include <array>
#include <csignal>
#include <random>
#include <stdexcept>
#include <thread>

#include "base/units.hpp"
#include "gauges.hpp"
#include "harness/local_program.hpp"
#include "soak_counter.hpp"
#include "soak_history.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct SoakSettings {
  /// A round that ends sooner waits, which keeps the load low.
  Duration round = 10s;
  /// The kill falls within this of the work's start, and the commands last about as long.
  Duration kill_within = 1s;
  /// From the start of a move on its target, which spreads the kills over all its stages.
  Duration hit_within = 20ms;
  /// The member that is never killed stalls in one round of so many, if it leads.
  int stall_every = 3;
  int command_items = 24;
  std::size_t program_items = 20'000;
  int adds = 4;
  /// Longer than a round, so that each outcome can be read.
  Duration forget_after = 30s;
  const char* blob_grace = "30s";
};
constexpr SoakSettings soak_settings;

/// Clients talk to this member. It is never killed, so that its leaks add up.
const std::string spared_member = "a";
const Words mortal_members{"b", "c", "d", "e"};

std::string numbered_lines(int count) {
  std::string lines;
  for (int number = 1; number <= count; ++number) lines += fmt::format("{}\n", number);
  return lines;
}

/// What the victim is to the round's move. The rounds take these in turn.
enum class MoveEnd : std::uint8_t { neither, target, source };
constexpr std::array victims_ends{MoveEnd::neither, MoveEnd::target, MoveEnd::source,
                                  MoveEnd::neither, MoveEnd::target};

/// The ids of one round's jobs.
struct RoundJobs {
  std::string commands;
  std::string program;
  std::string open;
  std::string command_gang;
  std::string program_gang;
};

class Soak {
 public:
  explicit Soak(std::uint32_t seed) : random_(seed), scrambled_(soak_settings.program_items) {
    test::LocalProgram(test::example("scramble"), "").run(1, scrambled_);
  }

  Rows run(Duration length) {
    try {
      begin();
      const Instant start = std::chrono::steady_clock::now();
      while (rounds_ < 2 || std::chrono::steady_clock::now() < start + length) {
        const Instant next = std::chrono::steady_clock::now() + soak_settings.round;
        const std::string victim = play_round();
        std::this_thread::sleep_until(next);
        fmt::print(stderr, "round {}, killed {}: {}\n", rounds_, victim,
                   gauges_.read(fleet_, spared_member));
      }
      return finish();
    } catch (const std::exception& error) {
      throw std::runtime_error(
          fmt::format("in round {}, {}\n{}", rounds_, error.what(), fleet_.report()));
    }
  }

 private:
  static Words member_flags() { return {"--cpus", "2", "--blob-grace", soak_settings.blob_grace}; }

  void begin() {
    fleet_.add(spared_member, member_flags());
    for (const std::string& name : mortal_members) fleet_.add(name, member_flags());
    fleet_.await_voters(1 + mortal_members.size());
    history_.emplace(fleet_, scrambled_);
    heat_output_ = output_of(submit_heat());
    if (heat_output_.empty()) throw std::runtime_error("heat.so printed no checksum");
    ledger_ = fleet_.submit({"--open", "--", "echo", "{}"});
    counter_.emplace(fleet_, spared_member, mortal_members.front());
  }

  /// Returns who was killed.
  std::string play_round() {
    ++rounds_;
    if (rounds_ % soak_settings.stall_every == 0) depose_spared();
    const std::string leader = fleet_.await_leader();
    std::string victim = leader != spared_member && random_() % 2 == 0 ? leader : any_but({});
    leaders_killed_ += victim == leader ? 1 : 0;
    const MoveEnd end = victims_ends.at(static_cast<std::size_t>(rounds_) % victims_ends.size());
    const std::string source = end == MoveEnd::source ? victim : any_but({victim});
    counter_->place(source);
    if (end != MoveEnd::neither) counter_->await_checkpoint();

    const RoundJobs jobs = submit_round();
    history_->submit_kept();
    std::this_thread::sleep_for(from_ms(random_() % to_ms(soak_settings.kill_within)));
    kill_under_move(victim, end, end == MoveEnd::target ? victim : any_but({victim, source}));
    for (int value = 2; value <= soak_settings.adds; ++value) {
      fleet_.output({"add", jobs.open, std::to_string(value)});
    }
    fleet_.output({"close", jobs.open});
    counter_->end_move(victim);

    // Half of the victims return to work that is under way, and half to a log that has moved on.
    const bool returns_early = random_() % 2 == 0;
    if (returns_early) fleet_.resume(victim, member_flags());
    check_round(jobs);
    if (!returns_early) fleet_.resume(victim, member_flags());
    fleet_.await_member(victim, "up");
    counter_->check_round();
    history_->check_round(random_);
    return victim;
  }

  void kill_under_move(const std::string& victim, MoveEnd end, const std::string& target) {
    if (end == MoveEnd::neither) counter_->begin_move(target);
    fleet_.output({"add", ledger_, std::to_string(rounds_)});
    if (end != MoveEnd::neither) {
      counter_->begin_move(target);
      counter_->await_flight();
      // The first kills come at once, so that a short soak too cuts moves short.
      const Duration delay = from_ms(random_() % to_ms(soak_settings.hit_within));
      if (std::cmp_greater(rounds_, victims_ends.size())) std::this_thread::sleep_for(delay);
    }
    fleet_.kill(victim);
  }

  /// Otherwise it would lead for good, and no leader would be killed again.
  void depose_spared() {
    if (fleet_.await_leader() != spared_member) return;
    fleet_.process(spared_member).signal(SIGSTOP);
    test::eventually("another member leads", [&] {
      const test::Json leader = fleet_.json({"status"}, mortal_members.front())["leader"];
      return !leader.is_null() && leader.text() != spared_member;
    });
    fleet_.process(spared_member).signal(SIGCONT);
  }

  std::string any_but(const Words& excluded) {
    Words left = mortal_members;
    for (const std::string& name : excluded) std::erase(left, name);
    return left[random_() % left.size()];
  }

  std::string submit(const Words& arguments) {
    ++jobs_;
    return fleet_.submit(Words{"--forget-after", format_duration(soak_settings.forget_after)} +
                         arguments);
  }

  std::string submit_heat() {
    return submit({"-n", "3", "--program", test::example("heat"), "--setup", "steps=1000,size=64"});
  }

  RoundJobs submit_round() {
    RoundJobs jobs;
    jobs.command_gang = submit({"-n", "3", "--", "sleep", "1"});
    jobs.program = submit({"--array", fmt::format("1-{}", soak_settings.program_items), "--program",
                           test::example("scramble")});
    jobs.open = submit({"--open", "--", "echo", "{}"});
    fleet_.output({"add", jobs.open, "1"});
    jobs.program_gang = submit_heat();
    jobs.commands = submit({"--array", fmt::format("1-{}", soak_settings.command_items), "--shell",
                            "sleep 0.2; echo $MESH_ITEM"});
    return jobs;
  }

  /// The job must end as done.
  std::string output_of(const std::string& id) {
    fleet_.output({"wait", id});
    return fleet_.output({"logs", id});
  }

  void expect_output(const std::string& id, const std::string& expected) {
    const std::string printed = output_of(id);
    if (printed == expected) return;
    throw std::runtime_error(fmt::format("job {} printed\n{}and not\n{}", id, printed, expected));
  }

  void check_round(const RoundJobs& jobs) {
    fleet_.output({"wait", jobs.program});
    read_back(fleet_, jobs.program, scrambled_.size(),
              [&](std::uint64_t item) { return scrambled_.at(item - 1); });
    expect_output(jobs.open, numbered_lines(soak_settings.adds));
    expect_output(jobs.commands, numbered_lines(soak_settings.command_items));
    expect_output(jobs.program_gang, heat_output_);
    expect_output(jobs.command_gang, "");
    history_->expect_forgotten(
        {jobs.program, jobs.open, jobs.commands, jobs.program_gang, jobs.command_gang},
        soak_settings.forget_after);
  }

  Rows finish() {
    fleet_.output({"close", ledger_});
    expect_output(ledger_, numbered_lines(rounds_));
    Rows rows = gauges_.verdicts();
    for (Row& row : counter_->finish()) rows.push_back(std::move(row));
    rows.push_back(
        {.work = "work lost",
         .figure = "none",
         .target = "none",
         .holds = true,
         .note = fmt::format("{} jobs and {} kills, {} of a leader; {} jobs seen to be forgotten",
                             jobs_, rounds_, leaders_killed_, history_->forgotten())});
    const Words faults = fleet_.shut_down();
    if (!faults.empty()) throw std::runtime_error(faults.front());
    return rows;
  }

  Fleet fleet_;
  std::mt19937 random_;
  std::vector<std::int64_t> scrambled_;
  std::string heat_output_;
  /// An open job that lasts the whole soak, and gets an item just before each kill.
  std::string ledger_;
  std::optional<SoakCounter> counter_;
  std::optional<SoakHistory> history_;
  Gauges gauges_;
  int rounds_ = 0;
  int jobs_ = 0;
  int leaders_killed_ = 0;
};

}  // namespace

Rows soak(Duration length, std::uint32_t seed) {
  return Soak(seed).run(length);
}

}  // namespace mesh::bench
