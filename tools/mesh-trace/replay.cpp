// `mesh trace replay`: runs each member's trace through the real classes.
#include "trace/replay.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "base/files.hpp"
#include "catalog/catalog.hpp"
#include "client/local_member.hpp"
#include "node/inner_actors.hpp"
#include "show/record.hpp"
#include "show/text.hpp"
#include "trace/step_text.hpp"
#include "trace_command.hpp"

namespace mesh::cli {
namespace {

bool has_debugger() {
  const auto status = read_file("/proc/self/status", std::size_t{1} << 20U);
  return status && status->find("\nTracerPid:\t0\n") == std::string::npos;
}

void await_debugger(Console& console) {
  // Most systems let a debugger attach only to its own children, unless the process allows it.
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  console.flush();
  console.note(fmt::format("waiting for a debugger: gdb -p {}", ::getpid()));
  while (!has_debugger()) nap(100ms);
  static_cast<void>(std::raise(SIGTRAP));
}

Result<std::string> state_of(const Replay& replay, const std::string& name) {
  Words known;
  for (const Address& address : replay.addresses()) {
    if (name_of(address) == name) return state_text(*replay.find(address), SIZE_MAX);
    known.push_back(name_of(address));
  }
  return bad_input("the replay has no state of {} at this step; --actor takes one of: {}", name,
                   joined(known));
}

class MemberReplay {
 public:
  MemberReplay(const Arguments& arguments, std::uint64_t until, Console& console)
      : arguments_(arguments), until_(until), console_(console) {}

  Result<> run(const Trace& files) {
    for (const std::string& file : files) {
      const auto segment = load_segment(file);
      if (!segment) return segment.error();
      if (segment->header.format != 0) name_ = segment->header.name;
      if (segment->torn_bytes > 0) {
        console_.note(fmt::format("{} ends within a record; its last {} are left out", file,
                                  counted(segment->torn_bytes, "byte")));
      }
      const auto stop = replay_.play(*segment, until_);
      if (!stop) return report(file, stop.error());
      if (*stop != nullptr) return pause(file, **stop);
    }
    if (until_ != 0) return bad_input("there is no step {}; `mesh trace show` lists them", until_);
    const Replay::Counts& counts = replay_.counts();
    if (counts.checked == 0) return bad_input("{} holds no step to replay", files.front());
    show(fmt::format("{}: no difference in {} with {}, from {}\n", printable(name_),
                     counted(counts.checked, "step"), counted(counts.effects, "effect"),
                     counted(files.size(), "segment")),
         {{"difference", Value{}},
          {"steps", std::uint64_t{counts.checked}},
          {"effects", std::uint64_t{counts.effects}},
          {"segments", std::uint64_t{files.size()}}});
    return {};
  }

 private:
  void show(const std::string& text, Record record) {
    record.insert(record.begin(), {"member", name_});
    console_.print(arguments_.has("json") ? to_json(record) : text);
  }

  Error report(const std::string& file, const Error& error) {
    if (error.fault != Fault::failed) return bad_input("{}: {}", file, error.message);
    show(fmt::format("{}: {}\n", printable(name_), error.message), {{"difference", error.message}});
    return failure("the replay differs from {}; --until STEP prints the state before a step", file);
  }

  Result<> pause(const std::string& file, const msg::TraceStep& step) {
    const std::string lines = step_lines({name_, from_ms(step.wall_ms), step});
    if (!arguments_.has("wait")) {
      const std::string actor =
          arguments_.has("actor") ? arguments_.text("actor") : name_of(actor_of(step));
      const auto state = state_of(replay_, actor);
      if (!state) return state.error();
      show(fmt::format("{}\n{} before this step:\n{}", lines, actor, *state),
           {{"step", until_}, {"actor", actor}, {"state", *state}});
      return {};
    }
    show(lines, {{"step", until_}, {"actor", name_of(actor_of(step))}});
    await_debugger(console_);
    const Result<> taken = replay_.take(step);
    return taken ? taken : report(file, taken.error());
  }

  const Arguments& arguments_;
  std::uint64_t until_;
  Console& console_;
  Replay replay_{[](const Address& address) { return make_inner_actor(address); }};
  std::string name_;
};

Result<> replay(const Arguments& arguments, const std::vector<Trace>& traces, Console& console) {
  const auto until = arguments.number("until", 0, 1);
  if (!until) return until.error();
  if (Result<> one = arguments.at_most_one_of({"actor", "wait"}); !one) return one;
  if (*until == 0 && (arguments.has("actor") || arguments.has("wait"))) {
    return bad_input("--actor and --wait need --until STEP");
  }
  if (*until != 0 && traces.size() > 1) {
    return bad_input("each member numbers its own steps, so --until takes the trace of only one");
  }
  for (const Trace& files : traces) {
    MemberReplay member(arguments, static_cast<std::uint64_t>(*until), console);
    if (Result<> played = member.run(files); !played) return played;
  }
  return {};
}

}  // namespace

TraceCommand replay_command() {
  return {{.name = "trace replay",
           .summary = "Run recorded steps again, and report the first difference",
           .operands = Operands::many,
           .operand_name = "PATH...",
           .options = {{"until", "STEP", "Stop before this step, and print its actor's state"},
                       {"actor", "ACTOR", "There, print this actor's state instead"},
                       {"wait", "", "There, wait for a debugger, and then run the step"},
                       {"json", "", "Print a line of JSON for each member"}},
           .examples = {"mesh trace replay DIR/trace",
                        "mesh trace replay --until 1000412 --wait DIR/trace"}},
          replay};
}

}  // namespace mesh::cli
