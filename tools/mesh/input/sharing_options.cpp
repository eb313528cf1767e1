// Reads a job's queue, project, named resources, placement, and the jobs that it comes after.
#include "input/sharing_options.hpp"

#include <algorithm>
#include <map>

#include "client/job.hpp"
#include "policy/amounts.hpp"

namespace mesh::cli {
namespace {

using Conditions = std::map<JobId, msg::AfterWhen>;

Result<> read_after(const Arguments& arguments, std::string_view option, msg::AfterWhen when,
                    Conditions& conditions) {
  for (const std::string& list : arguments.all(option)) {
    for (std::size_t start = 0; start <= list.size();) {
      const std::size_t end = std::min(list.find(',', start), list.size());
      const auto id = parse_job_id(std::string_view{list}.substr(start, end - start));
      if (!id) return in_option(option, id.error());
      if (conditions.try_emplace(*id, when).first->second != when) {
        return bad_input("--{}: job {} is named with two conditions; keep one", option, raw(*id));
      }
      start = end + 1;
    }
  }
  return {};
}

Result<> read_turn(const Arguments& arguments, msg::JobSpec& spec) {
  spec.hold = arguments.has("hold");
  Conditions conditions;
  for (const auto& [option, when] : {std::pair{"after", msg::AfterWhen::success},
                                     std::pair{"after-failure", msg::AfterWhen::failure},
                                     std::pair{"after-any", msg::AfterWhen::either}}) {
    if (auto read = read_after(arguments, option, when, conditions); !read) return read;
  }
  for (const auto& [job, when] : conditions) spec.after.emplace_back(job, when);
  return {};
}

Result<> read_resources(const Arguments& arguments, msg::JobSpec& spec) {
  for (const std::string& text : arguments.all("resource")) {
    auto amount = parse_resource(text);
    if (!amount) return in_option("resource", amount.error());
    spec.resources.push_back(std::move(*amount));
  }
  const auto sound = check_amounts(spec.resources);
  return sound ? sound : in_option("resource", sound.error());
}

Result<> read_allocation(const Arguments& arguments, msg::JobSpec& spec) {
  if (auto one = arguments.at_most_one_of({"cpus", "cores"}); !one) return one;
  if (auto one = arguments.at_most_one_of({"spread", "pack"}); !one) return one;
  const auto cores = arguments.number("cores", spec.cpus, 1, INT32_MAX);
  if (!cores) return cores.error();
  spec.cpus = static_cast<std::uint32_t>(*cores);
  spec.pin_cores = arguments.has("cores");
  spec.cpus_unsaid = !spec.pin_cores && !arguments.has("cpus");
  if (arguments.has("spread")) spec.spread = msg::Spread::spread;
  if (arguments.has("pack")) spec.spread = msg::Spread::pack;
  return {};
}

}  // namespace

std::vector<Option> sharing_options() {
  return {
      {"cores", "N", "As --cpus, but an item has them to itself and is pinned to them"},
      resource_option,
      {"spread", "", "Put items on the emptiest members first"},
      {"pack", "", "Put items on the fullest members first"},
      queue_option,
      project_option,
      {"after", "JOB[,JOB]", "Start once these have succeeded; may be repeated", '\0', true},
      {"after-failure", "JOB[,JOB]", "Start once these have ended without success", '\0', true},
      {"after-any", "JOB[,JOB]", "Start once these have ended, in any way", '\0', true},
      {"hold", "", "Start nothing until `mesh release`"},
  };
}

Result<> read_sharing(const Arguments& arguments, msg::JobSpec& spec) {
  for (const std::string_view name : {"queue", "project"}) {
    if (arguments.has(name) && arguments.text(name).empty()) {
      return bad_input("--{} is empty; give it a value or leave it out", name);
    }
  }
  spec.queue = arguments.text("queue");
  spec.project = arguments.text("project");
  if (auto read = read_allocation(arguments, spec); !read) return read;
  if (auto read = read_resources(arguments, spec); !read) return read;
  return read_turn(arguments, spec);
}

}  // namespace mesh::cli
