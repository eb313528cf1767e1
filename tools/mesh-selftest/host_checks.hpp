// What `mesh selftest` checks on a host, for the member that runs or would run in one folder.
#pragma once

#include <optional>
#include <string>

#include "client/client.hpp"
#include "options.hpp"
#include "schema/api.hpp"

namespace mesh::selftest {

struct Verdict {
  /// A member works in spite of a warning.
  enum class Grade { ok, skipped, warning, failed };

  Grade grade = Grade::ok;
  std::string detail;
  /// How to mend a warning or a failure.
  std::string fix;
};

inline Verdict passed(std::string detail) {
  return {Verdict::Grade::ok, std::move(detail)};
}
inline Verdict skipped(std::string detail) {
  return {Verdict::Grade::skipped, std::move(detail)};
}
inline Verdict warned(std::string detail, std::string fix) {
  return {Verdict::Grade::warning, std::move(detail), std::move(fix)};
}
inline Verdict failed(std::string detail, std::string fix) {
  return {Verdict::Grade::failed, std::move(detail), std::move(fix)};
}

struct Subject {
  cli::Client& client;
  NodeOptions given;
  /// Empty for a new folder, and for another user's.
  Result<msg::Identity> identity;
  /// The remembered ones, with the given ones over them.
  msg::MemberFlags flags;
  /// The answer of the member that holds the folder, if one does.
  std::optional<Result<msg::Status>> status;

  const cli::Place& place() const { return client.place(); }
  /// Null if none answers, or only an automatic one, which a proper start replaces.
  const msg::Status* member() const {
    return status && *status && !(*status)->automatic ? &**status : nullptr;
  }
};

// disk_checks.cpp
Verdict check_folder(const Subject& subject);
Verdict check_room(const Subject& subject);
Verdict check_sync(const Subject& subject);

// network_checks.cpp
Verdict check_port(const Subject& subject);
Verdict check_http_port(const Subject& subject);
Verdict check_address(const Subject& subject);
Verdict check_peers(const Subject& subject);

// system_checks.cpp
Verdict check_member(const Subject& subject);
Verdict check_offer(const Subject& subject);
Verdict check_cgroups(const Subject& subject);
Verdict check_descriptors(const Subject& subject);
Verdict check_clock(const Subject& subject);
Verdict check_logout(const Subject& subject);
Verdict check_driver(const Subject& subject);

}  // namespace mesh::selftest
