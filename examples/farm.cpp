// A gang in which rank 0 gives each task to whichever rank asks first: `-n 4 --setup tasks=100`.
//
// Who does what differs from run to run, but both sides keep and print an account of it. Each task
// comes with a ticket that sums up all the choices before it. So the accounts agree only if every
// rank that was started again has got its messages in the order that the others had seen.
//
// `work=N` makes each task longer. Only rank 0 heeds `pause=TASK:FILE`.
#include "rank_setup.hpp"

namespace {

using mesh::sdk::bytes_of;
using mesh::sdk::Rank;
using rank_setup::mix;
using rank_setup::Settings;

constexpr std::int64_t no_task = -1;

struct Task {
  std::int64_t number;
  std::uint64_t ticket;
};

struct Account {
  std::int64_t tasks;
  std::uint64_t digest;

  void enter(const Task& task) {
    ++tasks;
    digest = mix(digest ^ task.ticket);
  }
};

/// Rank 0's view is this, and then an Account for each rank.
struct Master {
  /// Each is answered by a task or, once for each worker, by the end.
  std::int64_t requests;
  std::int64_t announced;
  std::uint64_t ticket;
  std::uint64_t answers;
};

struct Worker {
  Account account;
  /// To its last task. It goes with the next request.
  std::uint64_t answer;
};

void print_account(const char* side, int rank, const Account& account) {
  std::printf("%s: rank %d, %" PRId64 " tasks, digest %016" PRIx64 "\n", side, rank, account.tasks,
              account.digest);
}

void hand_out(Rank self, Settings& settings) {
  const std::int64_t tasks = settings.number("tasks", 0, INT32_MAX);
  self.resize_view(sizeof(Master) + static_cast<std::size_t>(self.ranks()) * sizeof(Account));
  auto& master = self.view_as<Master>();
  auto* accounts = reinterpret_cast<Account*>(self.view() + sizeof(Master));
  for (; master.requests < tasks + self.ranks() - 1; ++master.requests) {
    settings.begin_step(master.requests, master.announced);
    const mesh::sdk::Received request = self.receive(mesh::sdk::any_rank);
    master.answers += request.as<std::uint64_t>();
    master.ticket = mix(master.ticket + static_cast<std::uint64_t>(request.from()));
    const Task task{master.requests < tasks ? master.requests : no_task, master.ticket};
    self.send(request.from(), bytes_of(task));
    if (task.number == no_task) continue;
    accounts[request.from()].enter(task);
    std::printf("given: task %" PRId64 ", rank %d\n", task.number, request.from());
  }
  for (int rank = 1; rank < self.ranks(); ++rank) print_account("given", rank, accounts[rank]);
  std::printf("sum of answers %016" PRIx64 "\n", master.answers);
}

void work(Rank self, Settings& settings) {
  const std::int64_t rounds = settings.number("work", 1, INT32_MAX);
  auto& worker = self.view_as<Worker>();
  while (true) {
    settings.begin_step(worker.account.tasks);
    const auto task = self.exchange(0, bytes_of(worker.answer), 0).as<Task>();
    if (task.number == no_task) break;
    worker.answer = static_cast<std::uint64_t>(task.number);
    for (std::int64_t round = 0; round < rounds; ++round) worker.answer = mix(worker.answer + 1);
    worker.account.enter(task);
    std::printf("taken: task %" PRId64 ", rank %d\n", task.number, self.rank());
  }
  print_account("taken", self.rank(), worker.account);
}

/// A rank's result is how many tasks it did.
std::int64_t farm(Rank self) {
  if (self.ranks() < 2) self.fail("a farm needs a master and a worker; run it with -n 2 or more");
  Settings settings(self, {{"tasks", 100}, {"work", 100'000}});
  if (self.rank() == 0) {
    hand_out(self, settings);
    return 0;
  }
  work(self, settings);
  return self.view_as<Worker>().account.tasks;
}

}  // namespace

MESH_RANK_PROGRAM(farm)
