// Checks, recovers and restores the database of a member whose actors do not run.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/ids.hpp"
#include "schema/fleet.hpp"
#include "schema/store.hpp"

namespace mesh {

/// Reads the first few rows, to find damage before the member speaks to anybody. A database
/// that is missing is made, unless it `must_exist`.
Result<> check_database(const std::string& path, bool must_exist);

/// Whether a service is on record, even one that is undeployed and only keeps its view.
Result<bool> holds_services(const std::string& path);

struct LogEnd {
  /// 0 when the member holds no replica.
  std::uint64_t index = 0;
  Term term = Term::none;
  /// When the leader took the last command, or 0 if the log holds none.
  std::uint64_t wall_ms = 0;
};

/// Fails if any row is damaged.
Result<LogEnd> find_log_end(const std::string& path);

/// Adds to the log, in a new term and in one synced write, that `survivor` alone votes and that
/// the other members are removed. Doing so twice does no harm. Those entries have the time of the
/// log's last command, or else `wall_ms`.
Result<> seat_alone(const std::string& path, const msg::MemberRecord& survivor,
                    std::uint64_t wall_ms = 0);

/// Gives the next replicated rows, and none at the end.
using RowSource = std::function<Result<std::vector<msg::Row>>()>;

/// Makes a database that holds these rows, and an empty log that goes on from them.
Result<> make_database(const std::string& path, const RowSource& next_rows);

}  // namespace mesh
