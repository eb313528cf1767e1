// Launches on the double's card: what comes back in each mode, and what happens when room is short.
#include "gpu/launcher.hpp"

#include <set>

#include "gpu/bare_loop.hpp"
#include "gpu/program.hpp"
#include "rig.hpp"

namespace mesh::test {
namespace {

using namespace gpu;
using Values = std::vector<std::int64_t>;
using Positions = std::vector<std::uint64_t>;

struct Launching {
  Rig rig;
  Card card = must(Card::open(FakeGpus::uuid(0)));
  std::optional<Gatherer> gatherer = must(Gatherer::probe());
  Module module = must(load(card, *gather_program(FakeGpus::program("antics")), ""));
  JobKernel kernel;
  LaneRules rules{.kernel = &kernel, .gatherer = &gatherer.value()};
  Launcher launcher;

  void prepare(msg::Keep mode, const std::string& antics = "", std::int64_t op = 0) {
    kernel = must(JobKernel::set_up(module, op, antics));
    rules.keep = mode;
    launcher = must(Launcher::create(card, rules));
  }

  Yield run(std::uint64_t first, std::uint64_t count) {
    must(launcher.start({{first, 1, count}}));
    return must(launcher.finish());
  }

  msg::Run only_run(std::uint64_t first, std::uint64_t count) {
    const auto runs = runs_of(run(first, count), first, rules.keep);
    REQUIRE(runs.size() == 1);
    return runs.front();
  }
};

TEST_CASE_FIXTURE(Launching,
                  "three launches are on the card at once, each in a stream of its own") {
  prepare(msg::Keep::collect);
  must(launcher.start({{1, 1, 2}, {10, 5, 3}}));
  must(launcher.start({{7, 1, 1}}));
  must(launcher.start({{8, 1, 1}}));
  CHECK(!launcher.has_room());
  std::set<std::uint64_t> streams;
  for (const auto& launch : rig.gpus.launches()) streams.insert(launch.stream);
  CHECK(streams.size() == 3);
  for (const Values& expected : {Values{1, 2, 10, 15, 20}, Values{7}, Values{8}}) {
    const Yield yield = must(launcher.finish());
    CHECK(Values{yield.values.begin(), yield.values.end()} == expected);
  }
  // The lane is used again, and its values start as zeros again.
  CHECK(only_run(5, 2).values == Values{5, 6});
}

TEST_CASE_FIXTURE(Launching, "mode count makes one run with nothing in it") {
  prepare(msg::Keep::count);
  CHECK(only_run(1, 100'000) == msg::Run{.range = {1, 100'001}, .sparse = true});
}

TEST_CASE_FIXTURE(Launching,
                  "mode nonzero keeps what is not zero, and ends early when that is much") {
  SUBCASE("picked out on the card") {}
  SUBCASE("picked out by the host") {
    rules.gatherer = nullptr;
  }
  rules.max_nonzero = 4;
  prepare(msg::Keep::nonzero, "s", 100'000);
  const msg::Run few = only_run(1, 300'000);
  CHECK(few.positions == Positions{100'000, 200'000, 300'000});
  CHECK(few.values == Values{100'000, 200'000, 300'000});
  CHECK(only_run(1, 1000).values.empty());

  const Yield many = run(1, 700'000);
  CHECK(many.count == 499'999);
  CHECK(many.nonzero.size() == 4);
  CHECK(many.most == 249'999);
}

TEST_CASE_FIXTURE(Launching, "an item that fails itself has its reason, and no value or payload") {
  rules.max_failed = 3;
  prepare(msg::Keep::nonzero, "fp", 3);
  const msg::Run first = only_run(2, 5);
  CHECK(first.positions == Positions{2, 4, 5});
  REQUIRE(first.notes.size() == 5);
  CHECK(first.notes[1] == msg::Note{.position = 3, .failed = true, .why = "odd"});
  CHECK(first.notes[4].why == "even");
  CHECK(first.notes[2].outputs.at(0) ==
        msg::Output{.stream = msg::Stream::payload, .size = 16, .offset = 32});
  CHECK(run(1, 100).count == 11);
  for (int lane = 0; lane < 3; ++lane) CHECK(run(3, 2).failed.size() == 1);
}

TEST_CASE_FIXTURE(Launching, "out of memory halves the launch, down to one item") {
  prepare(msg::Keep::count);
  const std::uint64_t roomy = launcher.capacity();
  rig.gpus.set("allocation_limit", std::to_string(roomy * 8 / 3));
  launcher = {};
  prepare(msg::Keep::count);
  CHECK(launcher.capacity() == roomy / 4);

  rig.gpus.set("launch_limit", "30");
  const std::size_t free = must(card.free_bytes());
  for (std::uint64_t most = launcher.capacity(); most > 30; most /= 2) {
    const Yield yield = run(1, 100);
    CHECK(yield.count == 0);
    CHECK(yield.most == most / 2);
  }
  CHECK(launcher.capacity() > 15);
  CHECK(run(1, 100).count == launcher.capacity());
  CHECK(must(card.free_bytes()) > free);

  rig.gpus.set("launch_limit", "0");
  while (launcher.capacity() > 1) REQUIRE(run(1, 1).count == 0);
  CHECK(trouble_of(launcher.start({{1, 1, 1}})).cause == Cause::no_room);
  rig.gpus.set("allocation_limit", "4");
  CHECK(says(trouble_of(Launcher::create(card, rules)).why, "even one item"));
}

TEST_CASE_FIXTURE(Launching, "the probe tells a broken card from a driver that compiles no PTX") {
  rig.gpus.set("no_jit", "1");
  CHECK(!must(Gatherer::probe()));
  rig.gpus.set("no_jit", "");
  rig.gpus.set("broken", "0");
  CHECK(trouble_of(Gatherer::probe()).cause == Cause::bad_device);
}

TEST_CASE_FIXTURE(Launching, "the bare loop launches every item once") {
  rig.gpus.set("memory", "400000");
  CHECK(must(time_bare_loop(card, module, {.numbers = {5, 2, 30'000}})) > 0s);
  const auto launches = rig.gpus.launches();
  REQUIRE(launches.size() > 2);
  std::uint64_t done = 0;
  for (const auto& launch : std::span{launches}.subspan(1)) {
    CHECK(launch.first == 5 + 2 * done);
    done += launch.count;
  }
  CHECK(done == 30'000);
}

}  // namespace
}  // namespace mesh::test
