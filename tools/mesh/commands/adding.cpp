// `add` and `close`: gives an open job its items, and says that there are no more.
#include "commands/adding.hpp"

#include "client/job.hpp"
#include "client/open_inputs.hpp"
#include "commands/result_lines.hpp"
#include "exec/input_part.hpp"
#include "input/line_feed.hpp"
#include "show/text.hpp"
#include "stream/command.hpp"

namespace mesh::cli {
namespace {

/// Commits values in parts that need no blob, and prints the numbers that each part gets.
class ValueAdder {
 public:
  ValueAdder(const Invocation& call, JobId job) : call_(call), job_(job) {}

  Result<> add(std::span<const std::string_view> values) {
    while (!values.empty()) {
      std::size_t count = 0;
      for (std::size_t bytes = 0; count < values.size(); ++count) {
        bytes += values[count].size();
        if (part_bytes_for(count + 1, bytes) > max_inline_part_bytes) break;
      }
      const auto first = add_part(client_, job_, {}, values.first(count));
      if (!first) return first.error();
      print(*first + 1, values.first(count));
      added_ += count;
      values = values.subspan(count);
    }
    return {};
  }

  Result<> add_all(LineFeed& feed) {
    while (true) {
      const auto values = feed.next();
      if (!values) return values.error();
      if (values->empty()) return {};
      if (auto added = add(*values); !added) return added;
    }
  }

  Result<> close() {
    const auto closed = add_part(client_, job_, {}, {}, true);
    return closed ? Result<>{} : closed.error();
  }

  /// An error that comes midway must not read as if nothing had happened.
  Error with_progress(Error error) const {
    if (error.fault == Fault::unavailable) {
      error.message += fmt::format(". The next items may or may not have been added; see `{}`",
                                   call_.command_line(fmt::format("job {}", raw(job_))));
      return error;
    }
    if (added_ == 0) return error;
    error.message += fmt::format(". Job {} has the {} before that", raw(job_),
                                 added_ == 1 ? "item" : counted(added_, "item"));
    return error;
  }

 private:
  void print(std::uint64_t number, std::span<const std::string_view> values) {
    for (const std::string_view value : values) {
      std::string line = std::to_string(number++);
      if (call_.wants_json()) {
        line.insert(0, R"({"item":)");
        append_json_bytes(line, "value", value);
        line += '}';
      }
      call_.console.print(line += '\n');
    }
    call_.console.flush();
  }

  const Invocation& call_;
  JobId job_;
  Client client_{call_.client.place(), call_.console, feeding_settings};
  std::uint64_t added_ = 0;
};

Result<std::vector<std::string_view>> values_to_add(const Arguments& arguments) {
  const std::vector<std::string_view> values(arguments.operands.begin() + 1,
                                             arguments.operands.end());
  if (arguments.has("null") && !arguments.has("each-line")) {
    return bad_input("-0 is for --each-line; add that or leave it out");
  }
  if (values.empty() && !arguments.has("each-line") && !arguments.has("close")) {
    return bad_input("there is nothing to add; give values, or --each-line FILE, or - for stdin");
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (const auto sound = check_added_value(values[index]); !sound) {
      return bad_input("value {}: {}", index + 1, sound.error().message);
    }
  }
  return values;
}

Result<Exit> add_to_job(const Invocation& call) {
  const Arguments& arguments = call.arguments;
  const auto id = parse_job_id(arguments.operands.front());
  if (!id) return id.error();
  const auto values = values_to_add(arguments);
  if (!values) return values.error();
  // A mistyped id must not come to light only when a pipe gives its first line.
  if (const auto view = view_job(call.client, {.job = *id}); !view) return view.error();
  std::optional<LineFeed> feed;
  if (arguments.has("each-line")) {
    auto opened = LineFeed::open(arguments.text("each-line"), arguments.has("null"));
    if (!opened) return opened.error();
    feed = std::move(*opened);
  }
  ValueAdder adder(call, *id);
  Result<> done = adder.add(*values);
  if (done && feed) done = adder.add_all(*feed);
  if (done && arguments.has("close")) done = adder.close();
  if (!done) return adder.with_progress(done.error());
  return Exit::success;
}

Result<Exit> close_jobs(const Invocation& call) {
  std::vector<JobId> ids;
  for (const std::string& word : call.arguments.operands) {
    const auto id = parse_job_id(word);
    if (!id) return id.error();
    ids.push_back(*id);
  }
  // One job's refusal does not spare the others, and the last one is the command's error.
  Result<Exit> outcome = Exit::success;
  for (const JobId id : ids) {
    const auto items = add_part(call.client, id, {}, {}, true);
    if (items) {
      call.confirm(fmt::format("job {} is closed, with {}", raw(id), counted(*items, "item")),
                   {{"id", raw(id)}, {"items", *items}});
      continue;
    }
    if (!outcome) call.console.note(outcome.error().message);
    outcome = items.error();
    if (items.error().fault == Fault::unavailable) break;
  }
  return outcome;
}

}  // namespace

std::vector<Command> open_job_commands() {
  return {
      {{.name = "add",
        .summary = "Give an open job more items, and print their numbers",
        .operands = Operands::many,
        .operand_name = "ID [VALUE]...",
        .options = {{"each-line", "FILE", "One item for each line that is not empty; - is stdin"},
                    {"null", "", "With --each-line, split at NUL bytes", '0'},
                    {"close", "", "Close the job after these items"},
                    {"json", "", "Print a line of JSON for each item"}},
        .examples = {"mesh add 7 a.wav b.wav",
                     "find . -name '*.wav' -print0 | mesh add 7 --each-line - -0 --close"}},
       add_to_job},
      {{.name = "close",
        .summary = "Have open jobs take no more items, and end when theirs have run",
        .operands = Operands::many,
        .operand_name = "ID...",
        .options = {{"json", "", "Print a line of JSON for each job"}},
        .examples = {"mesh close 7 && mesh wait 7"}},
       close_jobs},
      stream_command(),
  };
}

}  // namespace mesh::cli
