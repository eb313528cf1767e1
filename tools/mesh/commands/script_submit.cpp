// Reads the script, finds its partition among the fleet's queues, and gives its warnings.
#include "commands/script_submit.hpp"

#include <algorithm>

#include "commands/policy.hpp"
#include "input/script_option.hpp"
#include "input/slurm_values.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// A script from a cluster names that cluster's partitions, which a fleet need not have.
Result<> choose_partition(Client& client, ScriptJob& job) {
  const auto policy = fetch_policy(client);
  if (!policy) return policy.error();
  Words queues;
  for (const msg::QueueRules& queue : policy->queues) queues.push_back(queue.name);
  if (queues.empty()) queues = {"default"};
  const std::string list = job.arguments.text("queue");
  const Words partitions = split_list(list, ',');
  if (const auto chosen = std::ranges::find_first_of(partitions, queues);
      chosen != partitions.end()) {
    job.arguments.options["queue"] = {*chosen};
    return {};
  }
  job.arguments.options.erase("queue");
  job.file.warn(
      job.lines.at("queue"),
      fmt::format("#SBATCH --partition={} is ignored; the fleet has no such queue, only {}",
                  shortened(list, 60), shortened(joined(queues), 200)));
  return {};
}

}  // namespace

Result<Exit> perform_with_script(const Invocation& call, std::string_view name,
                                 std::vector<Option> (*options)(),
                                 Result<Exit> (*perform)(const Invocation&)) {
  if (!call.arguments.has("script")) return perform(call);
  const bool dry = call.arguments.has("dry-run");
  const bool follows = name == "run" && !dry;
  // The first line of `run` is the job's id.
  if (follows) call.console.hold_messages();
  auto job = read_script_job(call.arguments,
                             {.name = name, .operands = Operands::command, .options = options()});
  if (!job) return job.error();
  if (job->names_partitions && !dry) {
    if (const auto chosen = choose_partition(call.client, *job); !chosen) return chosen.error();
  }
  for (const auto& [line, warning] : job->file.warnings) call.console.warn(warning);
  if (follows && job->output_line != 0) {
    call.console.note(fmt::format("{}:{}: the output goes to the file that this line names",
                                  job->file.source.name, job->output_line));
  }
  const Result<Exit> outcome = perform({job->arguments, call.console, call.client});
  return outcome ? outcome : job->located(outcome.error());
}

}  // namespace mesh::cli
