// Shares items between two threads, and times them.
#include "plain_loops.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <stdexcept>
#include <thread>

#include "harness/local_program.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

/// As in a worker.
constexpr std::uint64_t plain_items_per_call = 4096;
/// So many that the threads end together, and so few that their counter costs nothing.
constexpr std::uint64_t plain_portions = 1024;

/// `work` takes the thread's index, and the first and the end of some items.
template <class Work>
double seconds_on_two_threads(std::uint64_t items, const Work& work) {
  static_assert(cpus == 2);
  const std::uint64_t portion = std::max<std::uint64_t>(items / plain_portions, 1);
  std::atomic<std::uint64_t> next = 0;
  const auto serve = [&](std::size_t thread) {
    for (auto first = next.fetch_add(portion); first < items; first = next.fetch_add(portion)) {
      work(thread, first, std::min(first + portion, items));
    }
  };
  return seconds_of([&] {
    const std::jthread beside(serve, 1U);
    serve(0);
  });
}

}  // namespace

double plain_program_seconds(const std::string& program, const std::string& setup,
                             std::uint64_t items) {
  const std::array<test::LocalProgram, cpus> copies{
      {{test::example(program), setup}, {test::example(program), setup}}};
  const auto run_some = [&](std::size_t thread, std::uint64_t first, std::uint64_t end) {
    std::array<std::int64_t, plain_items_per_call> values{};
    for (; first < end; first += values.size()) {
      const std::size_t count = std::min<std::uint64_t>(values.size(), end - first);
      copies.at(thread).run(first + 1, {values.data(), count});
    }
  };
  return seconds_on_two_threads(items, run_some);
}

double plain_spawn_seconds(std::string path, std::uint64_t items) {
  const std::array<char*, 2> arguments{path.data(), nullptr};
  std::atomic<bool> failed = false;
  const auto spawn_some = [&](std::size_t /*thread*/, std::uint64_t first, std::uint64_t end) {
    for (; first < end; ++first) {
      pid_t child = 0;
      int status = 0;
      if (::posix_spawn(&child, path.c_str(), nullptr, nullptr, arguments.data(), environ) != 0 ||
          ::waitpid(child, &status, 0) != child || status != 0) {
        failed = true;
      }
    }
  };
  const double seconds = seconds_on_two_threads(items, spawn_some);
  if (failed) throw std::runtime_error(path + " failed in the plain loop");
  return seconds;
}

}  // namespace mesh::bench
