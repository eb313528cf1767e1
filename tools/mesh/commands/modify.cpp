// `modify`: changes a job in place.
#include "commands/modify.hpp"

#include <algorithm>
#include <array>

#include "client/fleet.hpp"
#include "client/job.hpp"
#include "commands/prospects.hpp"
#include "input/job_draft.hpp"
#include "input/retention.hpp"
#include "input/tone.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using msg::JobField;

struct Modifiable {
  std::string_view option;
  JobField field;
};

/// Which option of a job sets which field.
constexpr std::array changes{Modifiable{"name", JobField::name},
                             Modifiable{"priority", JobField::priority},
                             Modifiable{"queue", JobField::queue},
                             Modifiable{"project", JobField::project},
                             Modifiable{"jobs", JobField::max_running},
                             Modifiable{"attempts", JobField::attempts},
                             Modifiable{"crash-limit", JobField::crash_limit},
                             Modifiable{"max-fails", JobField::max_fails},
                             Modifiable{"item-timeout", JobField::item_timeout},
                             Modifiable{"deadline", JobField::deadline},
                             Modifiable{"grace", JobField::grace},
                             Modifiable{"signal", JobField::signal},
                             Modifiable{"cpus", JobField::cpus},
                             Modifiable{"cores", JobField::cpus},
                             Modifiable{"mem", JobField::mem},
                             Modifiable{"gpus", JobField::gpus},
                             Modifiable{"gpu-mem", JobField::gpu_mem},
                             Modifiable{"resource", JobField::resources},
                             Modifiable{"on", JobField::on},
                             Modifiable{"select", JobField::select},
                             Modifiable{"spread", JobField::spread},
                             Modifiable{"pack", JobField::spread},
                             Modifiable{"after", JobField::after},
                             Modifiable{"after-failure", JobField::after},
                             Modifiable{"after-any", JobField::after}};

const Modifiable* change_by(std::string_view option) {
  const auto* found = std::find_if(changes.begin(), changes.end(),
                                   [&](const Modifiable& one) { return one.option == option; });
  return found == changes.end() ? nullptr : found;
}

Error not_unsettable(const std::string& option) {
  Words known;
  for (const Modifiable& change : changes) known.emplace_back(change.option);
  return bad_input("--unset: '{}' is not among {}", shortened(option, 60), joined(known));
}

/// A field whose option was not given has its default in `values`, which is all that --unset needs.
Result<> read_fields(const Arguments& given, msg::ModifyJob& change) {
  std::map<JobField, std::string_view> set_by;
  for (const auto& [option, field] : changes) {
    if (given.has(option)) set_by[field] = option;
  }
  for (const std::string& option : given.all("unset")) {
    const Modifiable* unset = change_by(option);
    if (unset == nullptr) return not_unsettable(option);
    if (const std::string_view other = set_by[unset->field]; !other.empty()) {
      return bad_input("--{} and --unset {} exclude each other; keep one", other, option);
    }
  }
  if (set_by.empty()) return {};
  if (set_by.contains(JobField::cpus)) set_by.try_emplace(JobField::pin_cores);
  for (const auto& [field, option] : set_by) change.sets.push_back(field);
  return read_changeable(given, change.values.emplace_back());
}

/// Reads an option, if it was given, and marks it as set.
template <class Field, class Parse>
Result<> read(const Arguments& arguments, std::string_view name, Parse parse, bool& given,
              Field& field) {
  given = arguments.has(name);
  if (!given) return {};
  const auto value = parse(arguments.text(name));
  if (!value) return in_option(name, value.error());
  field = *value;
  return {};
}

Result<> check_members(Client& client, const Words& names) {
  if (names.empty()) return {};
  const auto fleet = read_fleet(client);
  if (!fleet) return fleet.error();
  for (const std::string& name : names) {
    if (const auto member = fleet->named(name); !member) return in_option("on", member.error());
  }
  return {};
}

/// A rank keeps these from its start, so a change would leave a gang's ranks unlike each other.
bool is_fixed_for_ranks(JobField field) {
  constexpr std::array fixed{JobField::queue,    JobField::project, JobField::item_timeout,
                             JobField::grace,    JobField::signal,  JobField::cpus,
                             JobField::mem,      JobField::gpus,    JobField::gpu_mem,
                             JobField::resources};
  return std::find(fixed.begin(), fixed.end(), field) != fixed.end();
}

Result<> check_not_running_gang(const Invocation& call, const msg::ModifyJob& change) {
  const auto fixed = std::find_if(change.sets.begin(), change.sets.end(), is_fixed_for_ranks);
  if (fixed == change.sets.end()) return {};
  const auto view = glance_at(call.client, change.job);
  if (!view || view->ranks == 0 || view->leased == 0) return {};
  const auto* option = std::find_if(changes.begin(), changes.end(),
                                    [&](const Modifiable& one) { return one.field == *fixed; });
  return bad_input(
      "job {0} is a gang whose ranks have started, and they keep their --{1}; use `{2}`, modify "
      "it, "
      "and then `{3}`",
      raw(change.job), option->option, call.command_line(fmt::format("cancel {}", raw(change.job))),
      call.command_line(fmt::format("retry {}", raw(change.job))));
}

Result<Exit> modify(const Invocation& call) {
  const Arguments& given = call.arguments;
  const auto id = parse_job_id(given.operands.front());
  if (!id) return id.error();
  msg::ModifyJob change{.job = *id};
  for (const Result<>& outcome :
       {read(given, "exposure", parse_exposure, change.sets_exposure, change.exposure),
        read(given, "curve", parse_curve, change.sets_curve, change.curve),
        read(given, forget_after_option.name, parse_forget_after, change.sets_forget_after,
             change.forget_after_ms),
        read_fields(given, change)}) {
    if (!outcome) return outcome.error();
  }
  if (change == msg::ModifyJob{.job = *id}) {
    return bad_input("nothing to change; give an option that `mesh modify --help` lists");
  }
  if (const auto known = check_members(call.client, given.all("on")); !known) return known.error();
  if (const auto free = check_not_running_gang(call, change); !free) return free.error();
  if (const auto changed = call.client.ask<msg::JobChanged>(change); !changed) {
    return changed.error();
  }
  call.confirm(fmt::format("changed job {}", raw(*id)), {{"id", raw(*id)}});
  if (change.sets.empty()) return Exit::success;
  if (const auto view = glance_at(call.client, *id)) warn_if_never(call, *view);
  return Exit::success;
}

std::vector<Option> modify_options() {
  std::vector<Option> options = job_options();
  std::erase_if(options, [](const Option& option) { return change_by(option.name) == nullptr; });
  options.insert(
      options.end(),
      {{"unset", "OPTION", "Give this option its default again; may be repeated", '\0', true},
       {"exposure", "STOPS", "Brighten its image by this many stops, or darken it"},
       {"curve", "NAME", "Its image's tone curve: aces, reinhard or linear"},
       forget_after_option,
       json_option});
  return options;
}

}  // namespace

Command modify_command() {
  return {{.name = "modify",
           .summary = "Change a job in place, while it waits or runs, or after its end",
           .operands = Operands::one,
           .operand_name = "ID",
           .options = modify_options(),
           .examples = {"mesh modify 7 --priority 10 -q long --unset deadline",
                        "mesh modify 7 --mem 8G && mesh retry 7",
                        "mesh modify 7 --exposure 0.5 --curve reinhard"}},
          modify};
}

}  // namespace mesh::cli
