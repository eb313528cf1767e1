// A job's picture as `run` waits for it, and as `fetch` makes it here.
#pragma once

#include <string>

#include "client/job.hpp"
#include "commands/command.hpp"

namespace mesh::cli {

/// For a job that has ended: waits until its file shows every result, and says how that went.
Result<Exit> await_picture(const Invocation& call, const Job& job);

struct FetchedPicture {
  std::string path;
  /// Why it does not show every item that succeeded, if it does not.
  std::string trouble;
};

/// Writes the picture as it stands into `folder`, which must exist, under the name that the job
/// gives it. The job's origin is not needed.
Result<FetchedPicture> fetch_picture(Client& client, const Job& job, const std::string& folder);

}  // namespace mesh::cli
