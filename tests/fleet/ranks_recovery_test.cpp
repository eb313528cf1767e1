// Gangs of programs that lose ranks, members, loggers and leaders, and still print the right thing.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "harness/diary.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

constexpr int ranks = 4;
const std::string plate = "size=64,steps=400";
/// So that only a full log makes a rank save.
const Words no_period{"--checkpoint-every", "1h"};
/// A rank of `plate` fills it in some 60 steps.
const Words small_log{"--message-log", "64K"};

/// Six members with room for one rank each, of which five vote.
class Recovery : public Story {
 public:
  Recovery() {
    for (const char* name : {"a", "b", "c", "d", "e", "f"}) add(name, {"--cpus", "1"});
    await_voters(5);
  }

  /// The gang waits at each of `pauses` until the test lets it go on.
  void launch(const std::string& program, std::string setup, const Numbers& pauses,
              const Words& flags) {
    for (const std::int64_t step : pauses) setup += fmt::format(",pause={0}:go{0}", step);
    id = submit(Words{"-n", std::to_string(ranks), "--program", example(program), "--setup",
                      setup + ",diary=diary"} +
                flags);
  }

  std::vector<RankProcess> processes(int rank) const {
    return processes_in(scratch() / "diary", rank);
  }
  std::string member_of(int rank) const { return processes(rank).back().member; }
  Json standing(int rank) { return job(id)["gang"].elements().at(static_cast<std::size_t>(rank)); }
  std::string events() { return job(id)["events"].dump(); }

  void await_pause(int rank, std::int64_t step, std::size_t lives = 1) const {
    eventually(fmt::format("process {} of rank {} is at step {}", lives, rank, step), [&] {
      const auto all = processes(rank);
      return all.size() >= lives && all.back().paused_at == step;
    });
  }
  void await_all_at(std::int64_t step) const {
    for (int rank = 0; rank < ranks; ++rank) await_pause(rank, step);
  }
  void go_on(std::int64_t step) { write(fmt::format("go{}", step), ""); }

  /// Waits until a living member other than its own has the rank's checkpoint, and names it.
  std::string await_holder(int rank) {
    std::string holder;
    eventually("another member holds the checkpoint", [&] {
      const Json row = standing(rank);
      const Json hash = row["checkpoint"];
      if (hash.is_null() || row["member"].is_null()) return false;
      for (const std::string& name : running_members()) {
        if (name == row["member"].text()) continue;
        if (std::filesystem::exists(folder(name) + "/blobs/" + hash.text())) holder = name;
      }
      return !holder.empty();
    });
    return holder;
  }

  /// As one rank alone works it out.
  std::string true_checksum() {
    return output({"run", "-n", "1", "--program", example("heat"), "--setup", plate});
  }

  void check_heat(const Numbers& pauses) {
    await_job(id, "done");
    CHECK(output({"logs", id}) == true_checksum());
    std::string announcements;
    for (int rank = 0; rank < ranks; ++rank) {
      for (const std::int64_t step : pauses) {
        announcements += fmt::format("rank {} pauses at {}\n", rank, step);
      }
    }
    CHECK(output({"logs", id, "--stderr"}) == announcements);
  }

  /// The farm's lines that begin with `side` and hold `words`, less that beginning, and sorted.
  Words story_of(const std::string& side, const std::string& words) {
    Words story;
    for (const std::string& line : lines_of(output({"logs", id}))) {
      if (!line.starts_with(side) || !mentions(line, words)) continue;
      story.push_back(line.substr(side.size()));
    }
    std::sort(story.begin(), story.end());
    return story;
  }

  /// The workers end with the same accounts as the master, and the answers are right.
  void check_accounts(std::size_t tasks) {
    await_job(id, "done");
    CHECK(story_of("given", "digest").size() == ranks - 1);
    CHECK(story_of("given", "digest") == story_of("taken", "digest"));
    const Words sums = story_of("", "sum of answers");
    REQUIRE(sums.size() == 1);
    CHECK(mentions(output({"run", "-n", "2", "--program", example("farm"), "--setup",
                           fmt::format("tasks={}", tasks)}),
                   sums.front()));
  }

  /// Also, both sides have printed each task once, and agree on who did it.
  void check_farm(std::size_t tasks) {
    check_accounts(tasks);
    CHECK(story_of("given: task", "").size() == tasks);
    CHECK(story_of("given: task", "") == story_of("taken: task", ""));
  }

  /// A rank has had one process, and one more for each time that its member was killed or it is
  /// named here.
  void check_starts(const std::vector<int>& also = {}) {
    for (int rank = 0; rank < ranks; ++rank) {
      CAPTURE(rank);
      const auto expected = 1 + std::count(also.begin(), also.end(), rank) +
                            std::count(lost_.begin(), lost_.end(), rank);
      CHECK(std::ssize(processes(rank)) == expected);
      CHECK(standing(rank)["starts"].number() == expected);
    }
    CHECK(!mentions(events(), "all ranks start again"));
  }

  void lose(const std::string& name) {
    for (int rank = 0; rank < ranks; ++rank) {
      if (member_of(rank) == name) lost_.push_back(rank);
    }
    kill(name);
  }

  /// Both are frozen first, so that neither can make up for the other's loss.
  void lose_at_once(const std::string& one, const std::string& other) {
    for (const std::string& name : {one, other}) process(name).signal(SIGSTOP);
    for (const std::string& name : {one, other}) kill(name);
  }

  /// Until each rank that was lost with its member has a process again.
  void await_replacements() {
    eventually("every rank runs again", [&] {
      return std::all_of(lost_.begin(), lost_.end(), [&](int rank) {
        return std::ssize(processes(rank)) > std::count(lost_.begin(), lost_.end(), rank);
      });
    });
  }

  /// The farm's master has come to that task, and every worker has started.
  void await_farm_at(std::int64_t task) const {
    await_pause(0, task);
    for (int rank = 1; rank < ranks; ++rank) {
      eventually("the worker has started", [&] { return !processes(rank).empty(); });
    }
  }

  std::string id;

 private:
  std::vector<int> lost_;
};

TEST_CASE_FIXTURE(Recovery, "heat.so on four ranks prints the checksum of one rank, once") {
  const std::string checksum = true_checksum();
  CHECK(checksum.starts_with("checksum "));
  for (const Words& flags : {Words{}, Words{"--no-replay"}, Words{"--checkpoint-every", "50ms"},
                             Words{"--message-log", "16K"}}) {
    CHECK(output(Words{"run", "-n", "4", "--program", example("heat"), "--setup", plate} + flags) ==
          checksum);
  }
  check_refused({"run", "--program", example("heat")}, {"ranks of a gang", "add -n"});
  check_refused({"run", "-n", "2", "--program", example("noop")}, {"mesh_rank_entry"});
}

TEST_CASE_FIXTURE(Recovery,
                  "a killed member's rank replays from the beginning, and no other does") {
  launch("heat", plate, {150}, no_period);
  await_all_at(150);
  lose(member_of(1));
  go_on(150);
  check_heat({150});
  check_starts();
  CHECK(processes(1).back().first_step == 0);
}

TEST_CASE_FIXTURE(Recovery,
                  "two members are killed in turn, and a small log has made checkpoints") {
  launch("heat", plate, {150, 350}, no_period + small_log);
  for (const auto& [rank, step] : {std::pair{2, 150}, std::pair{1, 350}}) {
    await_all_at(step);
    await_holder(rank);
    lose(member_of(rank));
    await_pause(rank, step, 2);
    CHECK(processes(rank).back().first_step > 0);
    go_on(step);
  }
  check_heat({150, 350});
  check_starts();
}

TEST_CASE_FIXTURE(Recovery, "two neighbours that are lost at once replay together") {
  launch("heat", plate, {150}, no_period);
  await_all_at(150);
  lose_at_once(member_of(1), member_of(2));
  go_on(150);
  check_heat({150});
  check_starts({1, 2});
}

TEST_CASE_FIXTURE(Recovery, "a rank whose process is killed starts again, and uses no attempt") {
  launch("heat", plate, {150}, {"--checkpoint-every", "100ms"});
  await_all_at(150);
  await_holder(0);
  ::kill(processes(0).back().pid, SIGKILL);
  go_on(150);
  check_heat({150});
  check_starts({0});
}

TEST_CASE_FIXTURE(Recovery, "a drain moves a rank with its view, and it repeats no step") {
  launch("heat", plate, {150}, no_period);
  await_all_at(150);
  const std::string drained = member_of(2);
  output({"drain", drained});
  await_pause(2, 150, 2);
  CHECK(member_of(2) != drained);
  CHECK(processes(2).back().first_step == 150);
  go_on(150);
  check_heat({150});
  check_starts({2});
}

TEST_CASE_FIXTURE(Recovery, "with --no-replay a loss starts all ranks again, and says so") {
  launch("heat", plate, {150}, {"--no-replay"});
  await_all_at(150);
  kill(member_of(3));
  await_pause(0, 150, 2);
  go_on(150);
  await_job(id, "done");
  CHECK(output({"logs", id}) == true_checksum());
  CHECK(mentions(events(), "all ranks start again from the beginning"));
}

TEST_CASE_FIXTURE(Recovery, "a rank outlives the leader, and then its own member") {
  launch("heat", plate, {150, 350}, no_period);
  await_all_at(150);
  lose(await_leader());
  go_on(150);
  await_all_at(350);
  lose(member_of(2));
  go_on(350);
  check_heat({150, 350});
  check_starts();
}

TEST_CASE_FIXTURE(Recovery, "a checkpoint's lost holder is replaced before its rank needs it") {
  launch("heat", plate, {150}, no_period + small_log);
  await_all_at(150);
  lose(await_holder(1));
  await_replacements();
  await_holder(1);
  lose(member_of(1));
  go_on(150);
  check_heat({150});
  check_starts();
  CHECK(processes(1).back().first_step > 0);
}

TEST_CASE_FIXTURE(Recovery, "a master that receives from any rank is replayed in the same order") {
  launch("farm", "tasks=300", {100, 200}, no_period);
  await_farm_at(100);
  lose(member_of(0));
  go_on(100);
  await_pause(0, 200, 2);
  ::kill(processes(2).back().pid, SIGKILL);
  go_on(200);
  check_farm(300);
  check_starts({2});
}

TEST_CASE_FIXTURE(Recovery, "a lost logger is replaced and filled before its rank needs it") {
  launch("farm", "tasks=300", {100}, no_period);
  await_farm_at(100);
  const auto logger = [&] {
    const Json name = standing(0)["logger"];
    return name.is_null() ? "" : name.text();
  };
  eventually("the master has a logger", [&] { return !logger().empty(); });
  const std::string first = logger();
  REQUIRE(first != member_of(0));
  lose(first);
  await_replacements();
  eventually("it has another", [&] { return !logger().empty() && logger() != first; });
  lose(member_of(0));
  go_on(100);
  check_farm(300);
  check_starts();
}

TEST_CASE_FIXTURE(Recovery, "a master lost with its logger starts the gang again, which says so") {
  launch("farm", "tasks=300", {100}, no_period);
  await_farm_at(100);
  eventually("the master has a logger", [&] { return !standing(0)["logger"].is_null(); });
  lose_at_once(member_of(0), standing(0)["logger"].text());
  go_on(100);
  check_accounts(300);
  CHECK(mentions(events(), "rank 0 cannot go on: the record of its receives is not to be had"));
  CHECK(mentions(events(), "all ranks start again from the beginning"));
}

TEST_CASE_FIXTURE(Recovery,
                  "a rank lost with its checkpoint starts the gang again, which says so") {
  id = submit({"-n", "2", "--program", test_program("wayward"), "--setup", "save once", "--op",
               "21", "--checkpoint-every", "100ms"});
  await_lines("waiting", 1);
  const std::string holder = await_holder(1);
  lose_at_once(standing(1)["member"].text(), holder);
  write("go", "");
  await_job(id, "done");
  CHECK(output({"logs", id}) == "42\n");
  CHECK(mentions(events(), "rank 1 cannot go on: its checkpoint is not to be had"));
  CHECK(mentions(events(), "all ranks start again from the beginning"));
}

TEST_CASE_FIXTURE(Recovery, "a second attempt starts all ranks from the coordinated checkpoint") {
  launch("heat", plate, {150}, {"--checkpoint-every", "100ms", "--attempts", "2"});
  await_all_at(150);
  // A seal follows each round.
  const std::int64_t enough = job(id)["checkpoints"].number() + std::int64_t{4} * ranks;
  eventually("rounds have passed", [&] { return job(id)["checkpoints"].number() >= enough; });
  ::kill(processes(3).back().pid, SIGTERM);
  for (int rank = 0; rank < ranks; ++rank) {
    await_pause(rank, 150, 2);
    CHECK(processes(rank).back().first_step > 0);
  }
  go_on(150);
  await_job(id, "done");
  CHECK(output({"logs", id}) == true_checksum());
  CHECK(mentions(events(), "all ranks start again from"));
}

TEST_CASE_FIXTURE(Recovery, "checkpoints that have been replaced do not pile up") {
  launch("heat", plate, {150}, {"--checkpoint-every", "50ms"});
  await_all_at(150);
  eventually("many were taken", [&] { return job(id)["checkpoints"].number() >= 40; });
  go_on(150);
  check_heat({150});
  // The program on each member, and two copies each of a rank's latest, coordinated and next.
  eventually("the others have gone", [&] {
    return lines_of(shell("find members/*/blobs -maxdepth 1 -type f").out).size() <= 6 + ranks * 6;
  });
}

TEST_CASE_FIXTURE(Recovery, "mesh run shows each line once, and the loss, while a rank replays") {
  add("desk", {"--cpus", "0"});
  Process run(client({"run", "-n", "4", "--program", example("farm"), "--setup",
                      "tasks=300,pause=100:go100,diary=diary"},
                     "desk"));
  await_farm_at(100);
  eventually("it has shown task 99", [&] { return mentions(run.out(), "given: task 99,"); });
  const std::string lost = member_of(0);
  lose(lost);
  go_on(100);
  const Ended ended = run.wait();
  CHECK(ended.code == 0);
  CHECK(occurrences(ended.out, "given: task") == 300);
  CHECK(occurrences(ended.out, "taken: task") == 300);
  CHECK(occurrences(ended.err, "rank 0 pauses at 100") == 1);
  CHECK(mentions(ended.err, "rank 0 was lost with " + lost));
  CHECK(mentions(ended.err, "rank 0 starts again on"));
}

}  // namespace
}  // namespace mesh::test
