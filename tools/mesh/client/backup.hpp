// Copies one committed state of a running fleet, and the blobs that it names, into a file.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "client/client.hpp"
#include "schema/backup.hpp"

namespace mesh::cli {

struct BackupSummary {
  msg::BackupHeading heading;
  msg::BackupEnd end;
  std::uint64_t bytes = 0;
  /// It was read with no leader.
  bool stale = false;
  /// Deployed, and without a checkpoint.
  std::vector<std::string> unsaved_services;
};

/// After a failure the path is as it was. Unless `partial`, a blob that is not to be had is one.
Result<BackupSummary> write_backup(Client& client, Console& console, const std::string& path,
                                   bool partial);

}  // namespace mesh::cli
