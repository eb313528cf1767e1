// Times a GPU program in a bare loop, and then as a job.
#include <nlohmann/json.hpp>

#include "checks.hpp"
#include "client/local_member.hpp"
#include "gpu/bare_loop.hpp"
#include "gpu/program.hpp"

namespace mesh::selftest {
namespace {

/// A run this much shorter than the timed one tells the rate well enough to size that.
constexpr int trial_fraction = 10;
constexpr double most_items = 1e15;

struct BareRun {
  std::uint64_t items = 0;
  Duration took{};
};

gpu::Checked<BareRun> run_bare(const std::string& uuid, const gpu::Program& program,
                               const std::string& setup, Duration lasting) {
  const auto card = gpu::Card::open(uuid);
  if (!card) return card.error();
  const auto module = gpu::load(*card, program, "");
  if (!module) return module.error();
  BareRun run{.items = 1};
  for (bool sized = false;;) {
    const auto took =
        gpu::time_bare_loop(*card, *module, {.setup = setup, .numbers = {1, 1, run.items}});
    if (!took) return took.error();
    run.took = std::max(*took, Duration{1});
    if (sized) return run;
    sized = run.took >= lasting / trial_fraction;
    const double growth = sized ? to_seconds(lasting) / to_seconds(run.took) : 4;
    const double items = static_cast<double>(run.items) * growth;
    sized = sized || items >= most_items;
    run.items = static_cast<std::uint64_t>(std::clamp(items, 1.0, most_items));
  }
}

/// In a process of its own, which has left the card by the time the job asks for it.
Result<BareRun> time_bare(Trial& trial, const Workload& workload, Duration lasting) {
  const std::string name = workload.name + ".fatbin";
  const auto program = gpu::read_program(trial.example(name), name);
  if (!program) return program.error();
  const auto text = trial.fleet.aside("the bare loop", [&]() -> Result<std::string> {
    const auto run = run_bare(trial.card, *program, workload.setup, lasting);
    if (!run) return failure("{}", run.error().why);
    return fmt::format("{}\n{}\n", run->items, run->took.count());
  });
  if (!text) return text.error();
  const Words numbers = lines_of(*text);
  return BareRun{std::stoull(numbers.at(0)), Duration{std::stoll(numbers.at(1))}};
}

}  // namespace

Result<Timing> time_workload(Trial& trial, const Workload& workload, Duration lasting) {
  const auto bare = time_bare(trial, workload, lasting);
  if (!bare) return bare.error();
  TrialFleet& fleet = trial.fleet;
  Words submit{"submit", "--program", trial.example(workload.name + ".fatbin"),
               "--mode", "count",     "--array=1-" + std::to_string(bare->items)};
  if (!workload.setup.empty()) submit = submit + Words{"--setup", workload.setup};
  const Instant submitted = cli::now();
  const auto id = fleet.mesh(submit + workload.options);
  if (!id) return id.error();
  const std::string job = lines_of(*id).at(0);

  std::uint64_t early = 0;
  const Result<> begun = await("the job has a result", [&]() -> Result<bool> {
    const auto text = fleet.mesh({"job", job, "--json"});
    if (!text) return text.error();
    const auto view = nlohmann::json::parse(*text);
    early = view.at("done");
    return early > 0 || (view.at("state") != "pending" && view.at("state") != "running");
  });
  const Instant first_result = cli::now();
  const auto waited = begun ? fleet.mesh({"wait", job}) : begun.error();
  const Instant ended = cli::now();
  if (!waited) return fleet.give_up(waited.error(), job);

  // A job that was half done at the first look is too short to be timed without its start.
  const bool whole = early > bare->items / 2;
  return Timing{.items = bare->items,
                .bare_rate = static_cast<double>(bare->items) / to_seconds(bare->took),
                .mesh_rate = static_cast<double>(bare->items - (whole ? 0 : early)) /
                             to_seconds(ended - (whole ? submitted : first_result)),
                .start_up = first_result - submitted};
}

}  // namespace mesh::selftest
