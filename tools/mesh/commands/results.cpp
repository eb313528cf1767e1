// `results` and `logs`: what a job's items returned and wrote.
#include <algorithm>
#include <optional>

#include "commands/command.hpp"
#include "commands/fetch.hpp"
#include "commands/gang_streams.hpp"
#include "commands/outputs.hpp"
#include "commands/result_lines.hpp"
#include "commands/services.hpp"
#include "input/array.hpp"

namespace mesh::cli {
namespace {

/// How often `logs -f` looks at the item that it waits for.
constexpr Duration tail_period = 200ms;

/// The job that the operand names, and the positions that --item names or else all.
struct Selection {
  Job job;
  RangeSet positions;

  /// In item order.
  std::vector<msg::RunningItem> running() const {
    std::vector<msg::RunningItem> items = job.view.running;
    std::erase_if(items, [&](const auto& item) { return !positions.contains(item.position()); });
    std::sort(items.begin(), items.end(), [](const auto& left, const auto& right) {
      return left.position() < right.position();
    });
    return items;
  }
};

Result<Selection> select(const Invocation& call) {
  const auto id = parse_job_id(call.arguments.operands.front());
  if (!id) return id.error();
  auto job = open_job(call.client, *id);
  if (!job) return job.error();
  auto positions = call.arguments.has("item")
                       ? select_items(call.arguments.text("item"), job->numbering)
                       : job->positions();
  if (!positions) return in_option("item", positions.error());
  return Selection{std::move(*job), std::move(*positions)};
}

/// Visits each kept result of one page, until the visitor fails or stdout does.
template <class Visit>
Result<> visit_page(const Invocation& call, const Job& job, ResultReader& reader, Duration wait,
                    const Visit& visit) {
  const auto page = reader.next(wait);
  if (!page) return page.error();
  for (const Stretch& stretch : *page) {
    // All that a program's sparse run holds is kept, which includes items for their payloads.
    const bool all_kept = job.is_program() && stretch.run->sparse;
    ResultCursor cursor(stretch, all_kept ? msg::Keep::collect : job.spec.keep);
    for (ItemResult result; call.console.write_error() == 0 && cursor.next(result);) {
      if (auto visited = visit(result); !visited) return visited;
    }
  }
  return {};
}

void note_mode(const Job& job, Console& console) {
  if (job.spec.keep != msg::Keep::count) return;
  console.note(fmt::format("job {} is in mode count, which keeps only failures{}; {} succeeded",
                           raw(job.id), job.is_program() ? " and payloads" : "", job.view.done));
}

LineFormat format_of(const Invocation& call) {
  if (call.wants_json()) return LineFormat::json;
  return call.arguments.has("csv") ? LineFormat::csv : LineFormat::table;
}

Result<Exit> results(const Invocation& call) {
  if (const auto one = call.arguments.at_most_one_of({"json", "csv"}); !one) return one.error();
  if (const auto one = call.arguments.at_most_one_of({"failed", "running"}); !one) {
    return one.error();
  }
  const auto chosen = select(call);
  if (!chosen) return chosen.error();
  const bool stale = call.client.stale();
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  // The headings wait for the first answer, which may be a refusal.
  std::optional<ResultLines> begun;
  const auto lines = [&]() -> ResultLines& {
    return begun ? *begun : begun.emplace(call.console, format_of(call), chosen->job, *fleet);
  };
  if (call.arguments.has("running")) {
    lines().set_stale(stale);
    for (const msg::RunningItem& item : chosen->running()) {
      if (const auto printed = lines().print(item); !printed) return printed.error();
    }
    return Exit::success;
  }
  const bool only_failed = call.arguments.has("failed");
  if (!only_failed) note_mode(chosen->job, call.console);
  const bool only_failures_kept =
      chosen->job.spec.keep == msg::Keep::count && !chosen->job.is_program();
  ResultReader reader(call.client, chosen->job.id, chosen->positions, Order::standing,
                      only_failed || only_failures_kept);
  while (!reader.finished() && call.console.write_error() == 0) {
    const auto printed = visit_page(call, chosen->job, reader, {}, [&](const ItemResult& result) {
      lines().set_stale(reader.stale());
      return only_failed && !result.failed() ? Result<>{} : lines().print(result);
    });
    if (!printed) return printed.error();
  }
  lines();
  return Exit::success;
}

Result<> print_standing(const Invocation& call, const Job& job, RangeSet positions,
                        OutputPrinter& printer) {
  ResultReader reader(call.client, job.id, std::move(positions), Order::standing);
  const auto print = [&](const ItemResult& result) { return printer.print(result); };
  while (!reader.finished() && call.console.write_error() == 0) {
    if (auto printed = visit_page(call, job, reader, {}, print); !printed) return printed;
  }
  return {};
}

/// What stands now, with what running items have written so far in its place.
Result<> print_logs(const Invocation& call, const Selection& chosen, OutputPrinter& printer) {
  RangeSet rest = chosen.positions;
  for (const msg::RunningItem& item : chosen.running()) {
    auto printed =
        print_standing(call, chosen.job, rest.within(Range{0, item.position()}), printer);
    if (!printed) return printed;
    // One that has ended meanwhile stays wanted, and may have its result by the next page.
    rest.erase(Range{0, item.position() + (printer.peek(item) ? 1 : 0)});
  }
  return print_standing(call, chosen.job, rest, printer);
}

void peek_at(const Invocation& call, const Job& job, std::uint64_t position,
             OutputPrinter& printer) {
  const auto view = view_job(call.client, {.job = job.id, .detail = true});
  if (!view) return;
  for (const msg::RunningItem& item : view->running) {
    if (item.position() == position) printer.peek(item);
  }
}

/// The lowest item with no result is printed live, if it can be; the others wait their turn.
Result<> follow_logs(const Invocation& call, const Selection& chosen, OutputPrinter& printer) {
  const Job& job = chosen.job;
  ResultReader reader(call.client, job.id, chosen.positions, Order::item);
  const auto print = [&](const ItemResult& result) { return printer.print(result); };
  Instant next_look = now();
  while (!reader.finished() && call.console.write_error() == 0) {
    if (auto printed = visit_page(call, job, reader, next_look - now() + 1ms, print); !printed) {
      return printed;
    }
    call.console.flush();
    if (reader.finished() || now() < next_look) continue;
    if (printer.can_follow()) peek_at(call, job, reader.head(), printer);
    call.console.check_reader();
    next_look = now() + tail_period;
  }
  return {};
}

Result<Exit> logs(const Invocation& call) {
  if (names_a_service(call)) return service_logs(call);
  const auto chosen = select(call);
  if (!chosen) return chosen.error();
  const OutputChoice choice{
      .only = call.arguments.has("stderr") ? msg::Stream::err : msg::Stream::out,
      .tag = call.arguments.has("tag"),
      .json = call.wants_json()};
  if (chosen->job.spec.ranks != 0) return gang_logs(call, chosen->job, chosen->positions, choice);
  note_mode(chosen->job, call.console);
  OutputPrinter printer(call.client, call.console, chosen->job, choice);
  const auto printed = call.arguments.has("follow") ? follow_logs(call, *chosen, printer)
                                                    : print_logs(call, *chosen, printer);
  if (!printed) return printed.error();
  return printer.incomplete() ? Exit::failed : Exit::success;
}

}  // namespace

std::vector<Command> result_commands() {
  constexpr Option item{"item", "SPEC", "Only these items or ranks, such as 7 or 1-10,20"};
  return {
      {{.name = "results",
        .summary = "Print a job's results in item order",
        .operands = Operands::one,
        .operand_name = "ID",
        .options = {{"failed", "", "Only items that failed"},
                    {"running", "", "The items that are running now"},
                    item,
                    {"json", "", "Print a line of JSON for each item"},
                    {"csv", "", "Print CSV"}},
        .examples = {"mesh results 7 --failed", "mesh results 7 --csv > results.csv"}},
       results},
      {{.name = "logs",
        .summary = "Print the exact bytes that a service wrote, or a job's items, in item order",
        .operands = Operands::one,
        .operand_name = "ID|SERVICE",
        .options =
            {item,
             {"stderr", "", "Their stderr in place of their stdout"},
             {"follow", "", "Go on until the items have ended, or the service is undeployed", 'f'},
             {"tag", "", "Begin each line with its item's value, or its rank, and a tab"},
             {"json", "", "Print a line of JSON for each item, or each piece of a service's"}},
        .examples = {"mesh logs 7 --item 12 --stderr", "mesh logs cache -f"}},
       logs},
      fetch_command(),
      signal_command(),
  };
}

}  // namespace mesh::cli
