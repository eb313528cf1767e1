// Compares messages and lines with what loggers have confirmed and leaders have committed.
#include "checkers/gang_orphans.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "exec/gang_spec.hpp"
#include "schema/exec.hpp"
#include "schema/gang_streams.hpp"
#include "schema/gangs.hpp"
#include "schema/rank_process.hpp"
#include "schema/replay.hpp"
#include "world/gang_letter.hpp"

namespace mesh::sim {

void GangOrphans::on_step(const Step& step) {
  if (step.self.role == Role::rank) on_rank(step);
  if (step.self.role == Role::replica) {
    step.each_sent<msg::GangState>([&](const Address&, const msg::GangState& state) {
      for (const msg::GangRecord& record : state.record) take_record(record);
    });
  }
  if (step.self.role != Role::logger) return;
  step.each_sent<msg::ReceivesLogged>([&](const Address&, const msg::ReceivesLogged& logged) {
    const JobId job = step.mail.payload.as<msg::LogReceives>().value().job;
    std::uint64_t& end = gangs_[job].ends[logged.id];
    end = std::max(end, logged.end);
  });
}

void GangOrphans::take_record(const msg::GangRecord& record) {
  Logging& gang = gangs_[record.job];
  if (record.version <= gang.version) return;
  gang.version = record.version;
  for (std::size_t number = 0; number < record.ranks.size(); ++number) {
    const msg::RankRecord& rank = record.ranks[number];
    SafeReceives& safe = gang.ranks[{record.launch, number}];
    for (const msg::ReceiveOrder& order : rank.script) {
      safe.scripted = order.first + order.sources.size();
    }
    safe.logs.insert(rank.filled_log.id());
  }
}

void GangOrphans::on_rank(const Step& step) {
  if (const auto start = step.mail.payload.as<msg::WorkerStart>()) {
    if (replays(decode<msg::JobSpec>(start->spec).value())) receivers_[step.self] = {start->job};
  }
  const auto found = receivers_.find(step.self);
  if (found == receivers_.end()) return;
  Receiver& receiver = found->second;
  if (const auto orders = step.mail.payload.as<msg::GangOrders>(); orders && !orders->own.empty()) {
    receiver.has_ended = receiver.has_ended ||
                         (orders->launch >= receiver.launch && (!orders->running || orders->over));
  }
  step.each_sent<msg::RankBegin>([&](const Address&, const msg::RankBegin& begin) {
    receiver = {.job = receiver.job, .launch = begin.launch};
  });
  step.each_sent<msg::RankDelivered>([&](const Address&, const msg::RankDelivered& message) {
    check_message(receiver, message.bytes);
  });
  if (receiver.has_ended) return;
  step.each_sent<msg::RankOutput>([&](const Address&, const msg::RankOutput& output) {
    if (output.launch != receiver.launch) return;
    for (const msg::PrintedBytes& lines : output.lines) {
      check_lines(receiver, output.rank, as_text(lines.bytes));
    }
  });
}

void GangOrphans::check_message(const Receiver& receiver, ByteView message) {
  Letter letter;
  if (message.size() < sizeof letter) return;
  std::memcpy(static_cast<void*>(&letter), message.data(), sizeof letter);
  check(receiver, letter.from, letter.choices, "sent");
}

/// Each line begins with its count, so the last has the largest.
void GangOrphans::check_lines(const Receiver& receiver, std::uint32_t rank,
                              std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  lines.remove_prefix(lines.rfind('\n') + 1);
  std::uint64_t choices = 0;
  std::from_chars(lines.begin(), lines.end(), choices);
  check(receiver, rank, choices, "printed");
}

void GangOrphans::check(const Receiver& receiver, std::uint64_t rank, std::uint64_t choices,
                        std::string_view deed) {
  Logging& gang = gangs_[receiver.job];
  const SafeReceives& safe = gang.ranks[{receiver.launch, rank}];
  std::uint64_t count = safe.scripted;
  for (const std::uint64_t log : safe.logs) count = std::max(count, gang.ends[log]);
  if (choices <= count) return;
  world_.fail(fmt::format(
      "job {} may have an orphan: rank {} has {} after {} receives from any source, with {} safe",
      raw(receiver.job), rank, deed, choices, count));
}

}  // namespace mesh::sim
