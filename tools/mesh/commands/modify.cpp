// `modify`: changes a job in place.
#include "commands/modify.hpp"

#include "client/job.hpp"

#include "input/retention.hpp"
#include "input/tone.hpp"

namespace mesh::cli {
namespace {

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

Result<Exit> modify(const Invocation& call) {
  const Arguments& given = call.arguments;
  const auto id = parse_job_id(given.operands.front());
  if (!id) return id.error();
  msg::ModifyJob change{.job = *id};
  for (const Result<>& outcome :
       {read(given, "exposure", parse_exposure, change.sets_exposure, change.exposure),
        read(given, "curve", parse_curve, change.sets_curve, change.curve),
        read(given, forget_after_option.name, parse_forget_after, change.sets_forget_after,
             change.forget_after_ms)}) {
    if (!outcome) return outcome.error();
  }
  if (!change.sets_exposure && !change.sets_curve && !change.sets_forget_after) {
    return bad_input("nothing to change; give --exposure, --curve or --forget-after");
  }
  if (const auto changed = call.client.ask<msg::JobChanged>(change); !changed) {
    return changed.error();
  }
  call.confirm(fmt::format("changed job {}", raw(*id)), {{"id", raw(*id)}});
  return Exit::success;
}

}  // namespace

Command modify_command() {
  return {{.name = "modify",
           .summary = "Change a job in place, while it runs or after its end",
           .operands = Operands::one,
           .operand_name = "ID",
           .options = {{"exposure", "STOPS", "Brighten its image by this many stops, or darken it"},
                       {"curve", "NAME", "Its image's tone curve: aces, reinhard or linear"},
                       forget_after_option,
                       json_option},
           .examples = {"mesh modify 7 --exposure 0.5 --curve reinhard",
                        "mesh modify 7 --forget-after never"}},
          modify};
}

}  // namespace mesh::cli
