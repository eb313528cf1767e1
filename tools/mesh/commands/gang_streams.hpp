// What `run`, `logs` and `signal` do for a gang.
#pragma once

#include <optional>

#include "client/gang_ties.hpp"
#include "commands/command.hpp"
#include "commands/gang_printer.hpp"

namespace mesh::cli {

/// The part of `run` that prints the ranks' output, and gives them its input and signals.
class GangSession {
 public:
  GangSession(const Invocation& call, const Job& job);

  Result<> begin() { return ties_.tie(call_.client.place(), job_); }
  /// Prints the next page, after waiting for up to `wait` if there is none.
  Result<> step(Duration wait);
  bool over() const { return printer_.over(); }
  /// After a cancel: prints what the ranks write until they have gone.
  void see_off();

  /// Only JSON has a line for a rank's result.
  Result<> print(const ItemResult& result);

 private:
  const Invocation& call_;
  const Job& job_;
  GangPrinter printer_;
  GangTies ties_;
  std::uint32_t launch_ = 0;
  std::optional<Fleet> fleet_;
};

Result<Exit> gang_logs(const Invocation& call, const Job& job, const RangeSet& ranks,
                       const OutputChoice& choice);

Command signal_command();

}  // namespace mesh::cli
