// How long four MPI ranks take from the command to its end, beside MPICH's own launcher.
#include <fmt/core.h>

#include <stdexcept>

#include "benchmark.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

/// A start takes a fraction of a second and varies much, so each repeat is several.
constexpr int starts_per_repeat = 6;

double seconds_for(const test::Launch& launch) {
  const test::Ended ended = succeed(launch);
  if (ended.out != "25 primes below 100, world size 4\n") {
    throw std::runtime_error("a wrong result: " + ended.out);
  }
  return to_seconds(ended.took);
}

}  // namespace

Rows mpi_start(int repeats) {
  Fleet fleet;
  // Both launchers put all four ranks on this host, however few cores it has.
  fleet.add("a", {"--cpus", "4"});
  const Words program{test::built("examples/mpi_primes"), "100"};
  const test::Launch with_mesh = fleet.client(Words{"run", "-n", "4", "--"} + program);
  const test::Launch with_mpiexec{.argv = Words{"mpiexec.mpich", "-n", "4"} + program};
  const std::vector<Samples> seconds = interleave(
      repeats * starts_per_repeat,
      {[&] { return seconds_for(with_mesh); }, [&] { return seconds_for(with_mpiexec); }});

  const double ratio = seconds[0].median() / seconds[1].median();
  return {{.work = "starting four MPI ranks",
           .figure = fmt::format("{:.0f} ms", seconds[0].median() * 1e3),
           .baseline = fmt::format("{:.0f} ms (mpiexec.mpich)", seconds[1].median() * 1e3),
           .ratio = fmt::format("{:.2f} x the time", ratio),
           .target = "no longer",
           .holds = ratio <= 1,
           .note = fmt::format("mesh {} ms, mpiexec {} ms", seconds[0].range(1e3),
                               seconds[1].range(1e3))}};
}

}  // namespace mesh::bench
