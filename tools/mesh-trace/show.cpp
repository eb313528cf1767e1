// `mesh trace show`: the recorded steps that pass the filters.
#include <algorithm>
#include <ctime>

#include "base/units.hpp"
#include "catalog/catalog.hpp"
#include "show/record.hpp"
#include "show/text.hpp"
#include "trace/mail.hpp"
#include "trace/step_text.hpp"
#include "trace_command.hpp"

namespace mesh::cli {
namespace {

std::string time_text(Duration time) {
  const std::time_t seconds = time / 1s;
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::string text(32, '\0');
  text.resize(std::strftime(text.data(), text.size(), "%FT%T", &parts));
  return fmt::format("{}.{:06}Z", text, time % 1s / 1us);
}

/// A time since 1970, or since the first step.
struct Moment {
  Duration time{};
  bool relative = false;

  Duration from(Duration first) const { return relative ? first + time : time; }
};

Result<Moment> moment_of(const Arguments& arguments, std::string_view option, Duration fallback) {
  if (!arguments.has(option)) return Moment{fallback};
  const std::string text = arguments.text(option);
  const Error wrong = bad_input(
      "--{}: '{}' is neither a time in UTC, as 2030-01-31T09:30:00.5Z, nor a time after the first "
      "step, as 2.5s",
      option, text);
  std::tm parts{};
  const char* end = ::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (end == nullptr) {
    const auto after = parse_duration(text);
    // A duration may be written as H:MM:SS elsewhere, but here that would pass for a time of day.
    if (!after || text.find(':') != std::string::npos) return wrong;
    return Moment{*after, true};
  }
  std::string_view rest = end;
  if (rest.ends_with('Z')) rest.remove_suffix(1);
  Duration time = from_ms(static_cast<std::uint64_t>(std::max(::timegm(&parts), 0L)) * 1000);
  if (rest.empty()) return Moment{time};
  if (rest.front() != '.') return wrong;
  Duration place = 1s;
  for (const char digit : rest.substr(1)) {
    if (digit < '0' || digit > '9') return wrong;
    place /= 10;
    time += (digit - '0') * place;
  }
  return Moment{time};
}

Result<> check_actor(const std::string& name) {
  const std::string role = name.substr(0, name.find('/'));
  Words roles;
  for (const Role known : wire::EnumValuesRole()) {
    if (known != Role::none) roles.emplace_back(wire::EnumNameRole(known));
  }
  if (std::find(roles.begin(), roles.end(), role) != roles.end()) return {};
  return bad_input("--actor: '{}' is not one of {}", role, joined(roles));
}

struct Filter {
  Words actors;
  JobId job = JobId::none;
  Moment since;
  Moment until;

  bool passes(const TimedStep& timed, Duration first) const {
    // Times are shown in microseconds, and one that was copied from a step takes that step in.
    const Duration time = timed.time - timed.time % 1us;
    const Duration start = first - first % 1us;
    if (time < since.from(start) || time > until.from(start)) return false;
    const auto names_it = [&](const std::string& name) {
      return name == name_of(actor_of(timed.step)) || name == name_of(local(timed.step.role));
    };
    if (!actors.empty() && std::none_of(actors.begin(), actors.end(), names_it)) return false;
    if (job == JobId::none) return true;
    const std::vector<JobId> jobs = jobs_of(timed.step);
    return std::find(jobs.begin(), jobs.end(), job) != jobs.end();
  }
};

Result<Filter> filter_of(const Arguments& arguments) {
  for (const std::string& name : arguments.all("actor")) {
    if (const Result<> known = check_actor(name); !known) return known.error();
  }
  const auto job = arguments.number("job", 0, 1);
  if (!job) return job.error();
  const auto since = moment_of(arguments, "since", Duration::min());
  if (!since) return since.error();
  const auto until = moment_of(arguments, "until", Duration::max());
  if (!until) return until.error();
  return Filter{arguments.all("actor"), static_cast<JobId>(*job), *since, *until};
}

Record record_for(const TimedStep& timed) {
  const msg::TraceStep& step = timed.step;
  const msg::TraceMail& input = step.input.front();
  Words effects;
  for (const msg::TraceMail& one : step.effects)
    effects.push_back(effect_text(actor_of(step), one));
  return {{"step", step.number},
          {"time", time_text(timed.time)},
          {"member", timed.name},
          {"actor", name_of(actor_of(step))},
          {"cause", step.cause == 0 ? Value{} : Value{step.cause}},
          {"busy_s", to_seconds(Duration{step.busy_ns})},
          {"from", name_from(step.member, sender_of(input))},
          {"kind", name_of(input.kind)},
          {"message", message_text(input)},
          {"effects", std::move(effects)}};
}

Result<> show(const Arguments& arguments, const std::vector<Trace>& traces, Console& console) {
  const auto filter = filter_of(arguments);
  if (!filter) return filter.error();
  StepMerge steps(traces);
  Duration first = Duration::max();
  while (console.write_error() == 0) {
    const auto next = steps.next();
    if (!next) return next.error();
    const std::optional<TimedStep>& timed = *next;
    if (!timed) break;
    if (first == Duration::max()) first = timed->time;
    if (!filter->passes(*timed, first)) continue;
    console.print(arguments.has("json") ? to_json(record_for(*timed)) : step_lines(*timed));
  }
  return {};
}

}  // namespace

std::string step_lines(const TimedStep& timed) {
  const msg::TraceStep& step = timed.step;
  std::string lines =
      fmt::format("{} {} {} {}{}\n  {}\n", step.number, time_text(timed.time),
                  printable(timed.name), name_of(actor_of(step)),
                  step.cause == 0 ? "" : fmt::format(" (cause {})", step.cause), input_text(step));
  for (const msg::TraceMail& one : step.effects) {
    lines += fmt::format("  -> {}\n", effect_text(actor_of(step), one));
  }
  return lines;
}

TraceCommand show_command() {
  return {
      {.name = "trace show",
       .summary = "List recorded steps, each with its input and its effects",
       .operands = Operands::many,
       .operand_name = "PATH...",
       .options = {{"actor", "ACTOR", "Only this role, or this ROLE/KEY; may be repeated", '\0',
                    true},
                   {"job", "JOB", "Only steps with a message that names this job"},
                   {"since", "TIME", "From this time in UTC, or this long after the first step"},
                   {"until", "TIME", "Up to such a time"},
                   {"json", "", "Print a line of JSON for each step"}},
       .examples = {"mesh trace show --actor dispatcher --job 7 --since 2s DIR/trace"}},
      show};
}

}  // namespace mesh::cli
