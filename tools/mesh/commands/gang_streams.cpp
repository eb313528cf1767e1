// Follows a gang for `run`, reads its kept output for `logs`, and sends it a signal.
#include "commands/gang_streams.hpp"

#include <cstring>

#include "input/signals.hpp"

namespace mesh::cli {
namespace {

Result<Exit> send_signal(const Invocation& call) {
  const Words& operands = call.arguments.operands;
  if (operands.size() != 2) {
    return bad_input("name one job and one signal, as in `mesh signal 7 USR1`");
  }
  const auto id = parse_job_id(operands.front());
  if (!id) return id.error();
  const auto signal = parse_signal(operands.back());
  if (!signal) return signal.error();
  const auto sent = call.client.ask<msg::Done>(msg::SignalGang{.job = *id, .signal = *signal});
  if (!sent) return sent.error();
  const std::string name = ::sigabbrev_np(*signal);
  call.confirm(fmt::format("sent SIG{} to the ranks of job {}", name, raw(*id)),
               {{"id", raw(*id)}, {"signal", name}});
  return Exit::success;
}

}  // namespace

GangSession::GangSession(const Invocation& call, const Job& job)
    : call_(call),
      job_(job),
      printer_(call.client, call.console, job.id, job.positions(),
               {.tag = call.arguments.has("tag"), .json = call.wants_json()},
               call.arguments.has("keep-order")) {}

Result<> GangSession::step(Duration wait) {
  if (auto printed = printer_.print_page(wait, job_.spec.follower); !printed) return printed;
  if (printer_.over()) {
    ties_.cut();
    return printer_.conclude();
  }
  if (std::exchange(launch_, printer_.launch()) != printer_.launch()) ties_.on_launch(launch_);
  return {};
}

void GangSession::see_off() {
  while (!over() && call_.console.write_error() == 0) {
    if (const auto stepped = step(longest_poll); !stepped) {
      call_.console.note(stepped.error().message);
      return;
    }
  }
}

Result<> GangSession::print(const ItemResult& result) {
  if (!call_.wants_json()) return {};
  if (!fleet_) {
    auto fleet = read_fleet(call_.client);
    if (!fleet) return fleet.error();
    fleet_ = std::move(*fleet);
  }
  return ResultLines(call_.console, LineFormat::json, job_, *fleet_).print(result);
}

Result<Exit> gang_logs(const Invocation& call, const Job& job, const RangeSet& ranks,
                       const OutputChoice& choice) {
  const bool follows = call.arguments.has("follow");
  GangPrinter printer(call.client, call.console, job.id, ranks, choice, !follows);
  while (!(follows ? printer.over() : printer.caught_up()) && call.console.write_error() == 0) {
    const auto printed = printer.print_page(follows ? longest_poll : 0s);
    if (!printed) return printed.error();
    if (follows) call.console.check_reader();
  }
  if (const auto concluded = printer.conclude(); !concluded) return concluded.error();
  return Exit::success;
}

Command signal_command() {
  return {{.name = "signal",
           .summary = "Send a signal to every rank of a gang",
           .operands = Operands::many,
           .operand_name = "ID NAME",
           .options = {json_option},
           .examples = {"mesh signal 7 USR1"}},
          send_signal};
}

}  // namespace mesh::cli
