// Lockstep groups: stepping together, proposals, re-forming, and the loss of a rank's member.
#include <fmt/core.h>

#include <algorithm>

#include "serving.hpp"

namespace mesh::test {
namespace {

std::uint64_t mixed(std::uint64_t word) {
  word += 0x9E3779B97F4A7C15U;
  word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
  word = (word ^ (word >> 27U)) * 0x94D049BB133111EBU;
  return word ^ (word >> 31U);
}

/// What life.so must answer of a generation, computed here on its whole grid.
std::string life_at(std::int64_t generation) {
  constexpr std::size_t size = 64;
  std::vector<int> grid(size * size);
  for (std::size_t cell = 0; cell < grid.size(); ++cell) grid[cell] = mixed(cell) % 3 == 0 ? 1 : 0;
  std::uint64_t digest = 0;
  for (std::int64_t at = 0;; ++at) {
    std::vector<int> next(grid.size());
    for (std::size_t cell = 0; cell < grid.size(); ++cell) {
      if (grid[cell] == 1) digest += mixed(cell);
      int neighbours = -grid[cell];
      for (const std::size_t down : {size - 1, size, size + 1}) {
        for (const std::size_t right : {size - 1, size, size + 1}) {
          neighbours += grid[(cell / size + down) % size * size + (cell + right) % size];
        }
      }
      next[cell] = neighbours == 3 || (neighbours == 2 && grid[cell] == 1) ? 1 : 0;
    }
    digest = mixed(digest);
    if (at == generation) {
      return fmt::format("generation={} alive={} digest={}", at,
                         std::count(grid.begin(), grid.end(), 1), digest);
    }
    grid = std::move(next);
  }
}

Words texts_of(const Json& list) {
  Words texts;
  for (const Json& one : list.elements()) texts.push_back(one.text());
  return texts;
}

/// Ranks run on b, c and d. The scheduler is paused, so that a noisy host brings no proposal.
struct Stepping : Serving {
  Stepping() {
    add_member("d");
    output({"sched", "pause"});
  }

  void deploy_life(const Words& options) {
    output(Words{"deploy", "life", "--program", example("life")} + options);
  }

  Json group() { return json({"group", "life"}).elements().at(0); }

  /// Waits for that generation or a later one, and checks it against one process.
  std::int64_t await_generation(std::int64_t least) {
    std::string answer;
    const auto generation = [&] { return std::stoll(answer.substr(answer.find('=') + 1)); };
    eventually("life gets on", [&] {
      answer = call("life", "get");
      return answer != "generation=none" && generation() >= least;
    });
    CHECK(answer.substr(0, answer.find(" epoch=")) == life_at(generation()));
    return generation();
  }

  void await_epoch(std::int64_t epoch, const Words& members) {
    eventually(fmt::format("life runs in epoch {}", epoch), [&] {
      const Json now = group();
      return now["state"].text() == "running" && now["epoch"].number() >= epoch;
    });
    CHECK(group()["epoch"].number() == epoch);
    CHECK(texts_of(group()["members"]) == members);
  }

  /// The step at which both ranks say that they began that epoch.
  std::int64_t first_step_of(std::int64_t epoch) {
    const std::string words = fmt::format("begins epoch {} at step ", epoch);
    Numbers steps;
    eventually("both ranks have said where they began", [&] {
      steps.clear();
      for (const std::string& line : lines_of(output({"logs", "life"}))) {
        const std::size_t at = line.find(words);
        if (at != std::string::npos) steps.push_back(std::stoll(line.substr(at + words.size())));
      }
      return steps.size() == 2;
    });
    CHECK(steps[0] == steps[1]);
    return steps[0];
  }

  std::size_t decisions(const std::string& event) {
    return occurrences(output({"sched", "log", "--json"}), R"("event":")" + event + '"');
  }
};

TEST_CASE_FIXTURE(Stepping, "ranks step together, and compute what one process does") {
  write("life.toml", "[service.life]\nprogram = '" + example("life") +
                         "'\nsetup = 'pace=0,until=200'\nmembers = ['d', 'b', 'c']\n");
  output({"apply", "life.toml"});
  CHECK(await_generation(200) == 200);
  await_epoch(1, {"d", "b", "c"});
  CHECK(json({"services"}).elements().size() == 1);
  eventually("every rank shows its steps", [&] { return group()["step"].number() >= 202; });
  CHECK(output({"logs", "life", "--item", "2", "--tag"}) ==
        "2\trank 2 of 3 begins epoch 1 at step 0\n");
  CHECK(mesh({"move", "life", "--to", "b"}).code != 0);

  const Words alone{"--setup", "pace=0,until=200", "--group-size", "1"};
  CHECK(
      mentions(mesh(Words{"deploy", "life", "--program", example("life")} + alone).err, "--fresh"));
  deploy_life(alone + Words{"--fresh"});
  CHECK(await_generation(200) == 200);
  CHECK(group()["group_size"].number() == 1);
}

TEST_CASE_FIXTURE(Stepping, "a group that lacks members says so, and starts once they are there") {
  const Ended waited = mesh(
      {"deploy", "life", "--program", example("life"), "--group-size", "4", "--timeout", "1s"});
  CHECK(waited.code == 4);
  eventually("it has a reason", [&] { return !json({"explain", "life"})["why"].is_null(); });
  CHECK(group()["state"].text() == "pending");
  add_member("e");
  await_state("life", "running");
  await_generation(10);
}

TEST_CASE_FIXTURE(Stepping, "a planned re-form loses no step") {
  deploy_life({"--members", "b,c"});
  std::int64_t seen = await_generation(20);
  const auto check_carried = [&](std::int64_t epoch, const Words& members) {
    await_epoch(epoch, members);
    CHECK(first_step_of(epoch) > seen);
    seen = await_generation(first_step_of(epoch) + 5);
    CHECK(group()["lost_state"].is_null());
  };
  output({"drain", "c"});
  check_carried(2, {"b", "d"});
  output({"uncordon", "c"});
  deploy_life({"--members", "c,b"});
  check_carried(3, {"c", "b"});
  output({"undeploy", "life"});
  deploy_life({"--members", "d,c"});
  check_carried(4, {"d", "c"});
  REQUIRE(stop("c") == 0);
  await_epoch(5, {"d", "b"});
  await_generation(seen + 5);
  CHECK(group()["lost_state"].is_null());
}

TEST_CASE_FIXTURE(Stepping,
                  "after kill -9 a proposal waits, and all ranks return to one checkpoint") {
  output({"sched", "autoreform", "off"});
  deploy_life({"--members", "b,c", "--checkpoint-every", "1s"});
  eventually("life has a checkpoint", [&] { return !group()["checkpoint_step"].is_null(); });
  kill("c");
  eventually("life waits with a proposal", [&] {
    const Json now = group();
    return now["state"].text() == "pending" && !now["proposal"].is_null() &&
           now["members"].elements().empty();
  });
  CHECK(texts_of(group()["proposal"]) == Words{"b", "d"});
  CHECK(mentions(mesh({"services"}).err, "group life reform"));
  const std::int64_t checkpoint = group()["checkpoint_step"].number();
  CHECK(checkpoint > 0);

  output({"group", "life", "reform"});
  await_epoch(2, {"b", "d"});
  CHECK(first_step_of(2) == checkpoint);
  await_generation(checkpoint + 20);
  CHECK(mentions(group()["lost_state"].text(), fmt::format("step {}", checkpoint)));
  CHECK(decisions("proposed") == 1);
}

TEST_CASE_FIXTURE(Stepping, "with autoreform a group outlives the member of its first rank") {
  output({"sched", "autoreform", "on"});
  deploy_life({"--members", "b,c"});
  await_generation(20);
  kill("b");
  await_epoch(2, {"d", "c"});
  CHECK(first_step_of(2) == 0);
  await_generation(20);
  CHECK(mentions(group()["lost_state"].text(), "all state lost"));
}

TEST_CASE_FIXTURE(Stepping, "a set without the slow member is proposed once, and taken by hand") {
  output({"sched", "resume"});
  output({"sched", "autoreform", "off"});
  output(
      {"deploy", "life", "--program", test_program("laggard"), "--setup", "c", "--members", "b,c"});
  eventually("a set is proposed", [&] { return !group()["proposal"].is_null(); });
  CHECK(texts_of(group()["proposal"]) == Words{"b", "d"});
  const std::int64_t proposed_at = group()["step"].number();
  eventually("it steps on", [&] { return group()["step"].number() >= proposed_at + 5; });
  await_epoch(1, {"b", "c"});
  CHECK(decisions("proposed") == 1);

  output({"group", "life", "reform"});
  await_epoch(2, {"b", "d"});
  const std::string answer = call("life", "steps");
  const std::int64_t steps = std::stoll(answer);
  CHECK(steps >= proposed_at + 5);
  CHECK(answer == fmt::format("{0} {0}", steps));
  CHECK(group()["proposal"].is_null());
}

}  // namespace
}  // namespace mesh::test
