// The real disk: one SQLite database in WAL mode.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "store/disk.hpp"

namespace mesh {

struct SqliteSettings {
  /// Large pages cut the system calls for a large value, and make a small commit write more.
  std::uint64_t page_bytes = 16U << 10U;
  /// Enough that a large value does not push out the tree pages of its own transaction.
  std::uint64_t cache_bytes = 2U << 20U;
  /// The write-ahead log is copied into the database at this size, which sets the longest stall.
  std::uint64_t checkpoint_bytes = 8U << 20U;
  /// A view keeps the write-ahead log from being reused. Views are dropped at this size.
  std::uint64_t max_wal_bytes = std::uint64_t{4} << 30U;
};

/// Refuses a database of a newer format. It changes, makes and locks no file, so it may come before
/// anything else. One that it cannot read passes, since opening that says what is wrong.
Result<> check_database_format(const std::string& path);

/// Touches nothing until it is opened.
std::unique_ptr<Disk> make_sqlite_disk(std::string path, const SqliteSettings& settings = {});

}  // namespace mesh
