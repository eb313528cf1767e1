// Items that are stopped by another signal and grace period than their job's.
#include <csignal>

#include "bench.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(WorkerBench, "a command is warned by the signal of its abort") {
  spec.shell = "trap 'echo $$ >>pids' USR2; echo $$ >>pids; while :; do sleep 1; done";
  spec.grace_ms = 0;
  spawn_ready();
  assign(1, {0, 1});
  await_pids(1);
  tell(msg::WorkerAbort{.batch = 1, .signal = SIGUSR2, .grace_ms = 600'000});
  ::kill(await_pids(2).front(), SIGKILL);
  CHECK(await_end(1).done.empty());
}

TEST_CASE_FIXTURE(WorkerBench, "an item that stays is killed after the grace period of its abort") {
  SUBCASE("a command") {
    spec.shell = "trap '' TERM; echo $$ >pids; exec sleep 600";
  }
  SUBCASE("a program") {
    use_antic("stubborn", 1);
  }
  spec.grace_ms = 600'000;
  settings.obedience = 1h;
  spawn_ready();
  assign(1, {0, 1});
  const auto pids = await_pids(1);
  tell(msg::WorkerAbort{.batch = 1, .grace_ms = 0});
  CHECK(await_end(1).done.empty());
  CHECK(none_alive(pids));
}

TEST_CASE_FIXTURE(WorkerBench, "a program that ignores its job's signal gets that of its abort") {
  use_antic("stubborn", 1);
  spec.grace_ms = 600'000;
  spawn_ready();
  assign(1, {0, 1});
  await_pids(1);
  tell(msg::WorkerAbort{.batch = 1, .signal = SIGUSR2});
  CHECK(await_end(1).done.empty());
}

}  // namespace
}  // namespace mesh::test
