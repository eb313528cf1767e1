// Each round starts work of every kind, kills a member under it, and checks every outcome.
#include "soak.hpp"

#include <fmt/core.h>

#include <csignal>
#include <random>
#include <stdexcept>
#include <thread>

#include "gauges.hpp"
#include "harness/local_program.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct SoakSettings {
  /// A round that ends sooner waits, which keeps the load low.
  Duration round = 10s;
  /// The kill falls within this of the work's start, and the commands last about as long.
  Duration kill_within = 1s;
  /// The member that is never killed stalls in one round of so many, if it leads.
  int stall_every = 3;
  int command_items = 24;
  std::size_t program_items = 20'000;
  int adds = 4;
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
    heat_output_ = output_of(submit_heat());
    if (heat_output_.empty()) throw std::runtime_error("heat.so printed no checksum");
    ledger_ = fleet_.submit({"--open", "--", "echo", "{}"});

    fleet_.output({"sched", "pause"});
    fleet_.output({"deploy", "counter", "--program", test::example("counter"), "--on", "b"});
    fleet_.output({"call", "counter", "fill 256K"});
    test::Launch calls = fleet_.client({});
    calls.argv = {"sh", "-c",
                  R"(until [ -e enough ]; do echo add 1; sleep 0.05; done | "$0" call counter -)",
                  test::built("bin/mesh")};
    caller_.emplace(calls);
  }

  /// Returns who was killed.
  std::string play_round() {
    ++rounds_;
    if (rounds_ % soak_settings.stall_every == 0) depose_spared();
    const std::string leader = fleet_.await_leader();
    std::string victim = leader != spared_member && random_() % 2 == 0 ? leader : any_but({});
    leaders_killed_ += victim == leader ? 1 : 0;
    // A service loses its state with its member, as documented, so it keeps off the victim.
    if (counter_home() == victim) fleet_.output({"move", "counter", "--to", any_but({victim})});

    const RoundJobs jobs = submit_round();
    std::this_thread::sleep_for(from_ms(random_() % to_ms(soak_settings.kill_within)));
    test::Process move(
        fleet_.client({"move", "counter", "--to", any_but({victim, counter_home()})}));
    fleet_.output({"add", ledger_, std::to_string(rounds_)});
    fleet_.kill(victim);
    for (int value = 2; value <= soak_settings.adds; ++value) {
      fleet_.output({"add", jobs.open, std::to_string(value)});
    }
    fleet_.output({"close", jobs.open});
    if (const test::Ended moved = move.wait(); moved.code != 0) {
      throw std::runtime_error("a move between living members failed: " + moved.err);
    }

    // Half of the victims return to work that is under way, and half to a log that has moved on.
    const bool returns_early = random_() % 2 == 0;
    if (returns_early) fleet_.resume(victim, member_flags());
    check_round(jobs);
    if (!returns_early) fleet_.resume(victim, member_flags());
    fleet_.await_member(victim, "up");
    if (!caller_->running()) throw std::runtime_error("a call failed: " + caller_->err());
    return victim;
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

  test::Json counter_row() { return fleet_.json({"services"}).elements().at(0); }
  std::string counter_home() { return counter_row()["member"].text(); }

  std::string submit(const Words& arguments) {
    ++jobs_;
    return fleet_.submit(arguments);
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
    // Each leader counts --forget-after anew, and here none leads for long enough.
    fleet_.output(
        {"forget", jobs.program, jobs.open, jobs.commands, jobs.program_gang, jobs.command_gang});
  }

  /// Returns how many calls were answered.
  int check_calls() {
    fleet_.scratch().write("enough", "");
    const test::Ended ended = caller_->wait();
    const int calls = static_cast<int>(test::lines_of(ended.out).size());
    if (ended.code != 0 || calls == 0 || ended.out != numbered_lines(calls) ||
        fleet_.output({"call", "counter", "get"}) != fmt::format("{}\n", calls)) {
      throw std::runtime_error("the counter did not count each call once. " + ended.err);
    }
    return calls;
  }

  Rows finish() {
    fleet_.output({"close", ledger_});
    expect_output(ledger_, numbered_lines(rounds_));
    const int calls = check_calls();
    Rows rows = gauges_.verdicts();
    rows.push_back(
        {.work = "work lost",
         .figure = "none",
         .target = "none",
         .holds = true,
         .note = fmt::format("{} jobs, {} calls, {} moves and {} kills, {} of a leader", jobs_,
                             calls, counter_row()["moves"].number(), rounds_, leaders_killed_)});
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
  std::optional<test::Process> caller_;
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
