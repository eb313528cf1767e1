// The GPU worker's actor and its real process, on the double's cards.
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "../exec/bench.hpp"
#include "base/files.hpp"
#include "rig.hpp"
#include "schema/cards.hpp"

namespace mesh::test {
namespace {

struct OnCard : Rig {
  WorkerBench bench;

  OnCard() : Rig(FakeGpus::Values{{"cards", "2"}}) { use("antics"); }

  void use(const std::string& twin) {
    bench.start.program = FakeGpus::program(twin);
    bench.start.variant = 1;
    bench.start.gpus = {FakeGpus::uuid(1)};
    bench.spec.programs = {{.name = "mine.so"}, {.name = "mine.ptx", .form = msg::Form::ptx}};
  }

  void await_launch() const {
    eventually([&] { return !gpus.launches().empty(); });
  }

  void check_refusal(msg::Refusal refusal, std::string_view words) {
    const msg::WorkerRefused refused = bench.refusal();
    CHECK(refused.refusal == refusal);
    CHECK(mentions(refused.why, words));
    CHECK(gpus.users(1).empty());
  }
};

/// Traces a process and never waits for it, so that it cannot be reaped, like one in the driver.
class Grip {
 public:
  explicit Grip(pid_t victim) {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    tracer_ = ::fork();
    if (tracer_ == 0) {
      holds_ = ::ptrace(PTRACE_SEIZE, victim, nullptr, nullptr) == 0;
      if (::write(ends[1], &holds_, sizeof holds_) > 0) ::sleep(120);
      ::_exit(0);
    }
    REQUIRE(tracer_ > 0);
    CHECK(::read(ends[0], &holds_, sizeof holds_) > 0);
    for (const int end : ends) ::close(end);
  }
  Grip(const Grip&) = delete;
  Grip& operator=(const Grip&) = delete;
  ~Grip() {
    ::kill(tracer_, SIGKILL);
    ::waitpid(tracer_, nullptr, 0);
  }

  bool holds() const { return holds_; }

 private:
  pid_t tracer_ = 0;
  bool holds_ = false;
};

/// Items are numbered from 1, and those with a note have no value.
void check_values(const Heard& heard, std::int64_t factor, std::int64_t offset = 0) {
  std::vector<std::int64_t> expected;
  for (std::uint64_t position = 0; position < heard.done.count(); ++position) {
    const auto note = heard.notes.find(position);
    const bool failed = note != heard.notes.end() && note->second.failed;
    expected.push_back(failed ? 0 : factor * static_cast<std::int64_t>(position + 1) + offset);
  }
  CHECK((heard.values == expected));
}

TEST_CASE_FIXTURE(OnCard,
                  "a worker runs its items on its own card, and leaves it when it retires") {
  const Heard& heard = bench.run(200'000);
  check_values(heard, 1);
  CHECK(heard.largest_message_bytes < 256 * 1024);
  CHECK(bench.await<msg::WorkerWidth>().items == 2048);
  for (const auto& launch : gpus.launches()) CHECK(launch.card == 1);
  REQUIRE(gpus.users(1).size() == 1);
  const auto at_exec = read_file(fmt::format("/proc/{}/environ", gpus.users(1).front()), SIZE_MAX);
  CHECK((at_exec->find("CUDA_VISIBLE_DEVICES=" + FakeGpus::uuid(1)) != std::string::npos));
  bench.retire();
  CHECK(gpus.users(1).empty());
}

TEST_CASE_FIXTURE(OnCard, "items keep their numbers across the segments of an array") {
  bench.spec.segments = {{3, 1, 2}, {10, 10, 2}, {99, 1, 1}};
  CHECK(bench.run(5).values == std::vector<std::int64_t>{3, 4, 10, 20, 99});
}

TEST_CASE_FIXTURE(OnCard, "payloads arrive in packs that many items share") {
  bench.spec.setup = "pf";
  bench.spec.op = 1000;
  const Heard& heard = bench.run(3000);
  check_values(heard, 4);
  std::map<std::string, std::string> packs;
  for (const auto& [position, note] : heard.notes) {
    if (note.failed) continue;
    const msg::Output& payload = note.outputs.at(0);
    if (!packs.contains(payload.path)) packs[payload.path] = *read_file(payload.path, SIZE_MAX);
    const auto number = static_cast<unsigned>(position + 1);
    std::array expected{number, number + 1, number + 2, number + 3};
    REQUIRE(packs[payload.path].substr(payload.offset, payload.size) ==
            as_text(gpu::bytes_of(expected)));
  }
  CHECK(heard.notes.size() == 3000);
  CHECK(heard.notes.at(999).why == "even");
  CHECK(packs.size() < 10);
}

TEST_CASE_FIXTURE(OnCard, "a stray pointer fails its item alone") {
  use("faulty");
  bench.spec.op = 3000;
  const Heard& heard = bench.run(5000);
  REQUIRE(heard.notes.size() == 1);
  CHECK(heard.notes.at(2999).why ==
        "CUDA_ERROR_ILLEGAL_ADDRESS (an illegal memory access was encountered)");
  check_values(heard, 3, 1);
}

TEST_CASE_FIXTURE(OnCard, "an item that hangs is timed out alone") {
  gpus.set("hang_at", "2");
  bench.spec.item_timeout_ms = 2000;
  const Heard& heard = bench.run(2);
  REQUIRE(heard.notes.size() == 1);
  CHECK(heard.notes.at(1).why == "timed out after 2s");
  check_values(heard, 1);
}

TEST_CASE_FIXTURE(OnCard, "faults that do not come again blame nobody, and at last the card") {
  gpus.set("fault_once_at", "1,150,250");
  CHECK(bench.run(100).notes.empty());
  bench.assign(2, {100, 200});
  CHECK(bench.await_end(2).notes.empty());
  bench.assign(3, {200, 300});
  const auto refused = bench.await<msg::WorkerRefused>();
  CHECK(refused.refusal == msg::Refusal::bad_device);
  CHECK(mentions(refused.why, "3 times with no item to blame, last: CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST_CASE_FIXTURE(OnCard,
                  "a card that breaks under an item is given up, and the item is not blamed") {
  bench.spawn_ready();
  gpus.set("broken", "1");
  bench.assign(1, {0, 1});
  const auto refused = bench.await<msg::WorkerRefused>();
  CHECK(refused.refusal == msg::Refusal::bad_device);
  CHECK(mentions(refused.why, "known to be good: CUDA_ERROR_LAUNCH_FAILED"));
  CHECK(gpus.launches().size() == 1);
}

TEST_CASE_FIXTURE(OnCard, "launches shrink until they fit in memory") {
  gpus.set("launch_limit", "100");
  check_values(bench.run(5000), 1);
  gpus.set("launch_limit", "0");
  bench.assign(2, {5000, 6000});
  CHECK(bench.await<msg::WorkerRefused>().refusal == msg::Refusal::no_room);
}

TEST_CASE_FIXTURE(OnCard, "an aborted batch ends only when nothing of it is on the card") {
  gpus.set("hang_at", "1");
  bench.spec.setup = "p";
  bench.spawn_ready();
  bench.assign(1, {0, 100'000});
  await_launch();
  const std::vector<int> before = gpus.users(1);
  CHECK(bench.peek(0).running);
  CHECK(bench.trim(1, 10) == Range{99'990, 100'000});
  bench.tell(msg::WorkerAbort{.batch = 1});
  CHECK(bench.await_end(1).done.empty());
  CHECK(none_alive(before));
  CHECK(bench.spool_is_empty());
  bench.assign(2, {1, 5});
  CHECK(bench.await_end(2).done.count() == 4);
}

TEST_CASE_FIXTURE(OnCard, "a process that is killed from outside loses no item") {
  gpus.set("hang_at", "1");
  bench.spawn_ready();
  bench.assign(1, {0, 1});
  await_launch();
  ::kill(gpus.users(1).at(0), SIGKILL);
  gpus.set("hang_at", "");
  CHECK(bench.await_end(1).values == std::vector<std::int64_t>{1});
}

TEST_CASE_FIXTURE(OnCard, "what keeps a worker from starting is put down to the right party") {
  bench.spec.setup = "e";
  check_refusal(msg::Refusal::unusable, "mine.ptx: its setup failed: no scene");
  bench.spec.setup = "c";
  check_refusal(msg::Refusal::unusable, "its setup failed: CUDA_ERROR_LAUNCH_FAILED");
  use("builtin");
  check_refusal(msg::Refusal::unusable, "no kernel mesh_gpu_run");
  use("antics");
  gpus.set("module_error", "222");
  check_refusal(msg::Refusal::unsupported, "update the driver");
  gpus.set("init", "crash");
  check_refusal(msg::Refusal::bad_device, "the driver died (killed by SIGABRT");
  bench.spec.item_list = "hash";
  check_refusal(msg::Refusal::unsupported, "no item list");
}

TEST_CASE_FIXTURE(OnCard, "a kernel in which every item faults is unusable") {
  gpus.set("fault_at", "1,2,3,4,5,6,7,8,9,10");
  bench.spawn_ready();
  bench.assign(1, {0, 10});
  const auto refused = bench.await<msg::WorkerRefused>();
  CHECK(refused.refusal == msg::Refusal::unusable);
  CHECK(mentions(refused.why, "8 items in a row faulted on the GPU, the last with CUDA_ERROR_ILL"));
}

TEST_CASE_FIXTURE(OnCard, "a card is given up when its process does not go after it is killed") {
  bench.settings.obedience = 20ms;
  bench.spec.item_timeout_ms = 100;
  gpus.set("hang_at", "1");
  bench.spawn_ready();
  const Grip grip(gpus.users(1).at(0));
  if (!grip.holds()) {
    MESSAGE("skipped, since ptrace is not allowed here");
    return;
  }
  bench.assign(1, {0, 1});
  const auto refused = bench.await<msg::WorkerRefused>();
  CHECK(refused.refusal == msg::Refusal::bad_device);
  CHECK(mentions(refused.why, "stuck in the driver"));
}

}  // namespace
}  // namespace mesh::test
