// What `mesh top`, the web page and the HTTP API show: the commands' records, in bounded parts.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "client/client.hpp"
#include "client/fleet.hpp"
#include "show/record.hpp"

namespace mesh::cli {

/// One refresh reads the fleet once, and shares it.
struct Reading {
  Client& client;
  const Fleet& fleet;
};

struct MemberPage {
  std::uint64_t offset = 0;
  std::uint64_t limit = 100;
  /// A part of the name or of a label, or the state.
  std::string match;
};

/// Newest first.
struct JobPage {
  /// A state's name, or "active", or empty for all.
  std::string state;
  std::string user;
  JobId before = JobId::none;
  std::uint64_t limit = 50;
};

/// Oldest first. Without `after`, the newest `limit`.
struct EventPage {
  std::optional<std::uint64_t> after;
  std::uint64_t limit = 100;
};

Result<Record> read_overview(const Reading& from);
Result<Record> read_members(const Reading& from, const MemberPage& page);
Result<Record> read_jobs(const Reading& from, const JobPage& page);
Result<Record> read_job(const Reading& from, JobId job);
Result<Record> read_failures(const Reading& from, JobId job, std::uint64_t limit);
Result<Record> read_leases(const Reading& from, JobId job);
Result<Record> read_services(const Reading& from);
Result<Record> read_service(const Reading& from, const std::string& name);
Result<Record> read_decisions(const Reading& from, std::uint64_t limit);
Result<Record> read_queues(const Reading& from);
Result<Record> read_events(const Reading& from, const EventPage& page);
/// Of the leader if `member` is empty.
Result<Record> read_tree(const Reading& from, const std::string& member);

/// A PNG file of the tiles so far.
Result<std::string> read_picture(const Reading& from, JobId job);
/// In Prometheus' text format.
Result<std::string> read_metrics(const Reading& from);

}  // namespace mesh::cli
