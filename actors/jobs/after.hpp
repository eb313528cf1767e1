// What --after asks of another job's ending, and the words for it.
#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "schema/jobs.hpp"

namespace mesh {

/// Refuses a list that is too long, or names a job twice.
Result<> check_after(const std::vector<msg::After>& after);

/// Every ending but `done` is a failure.
bool meets(const msg::After& need, msg::JobState ending);

/// Such as "job 3 to succeed and job 4 to end".
std::string awaited_text(const std::vector<msg::After>& awaits);

/// Such as "it needs job 3 to succeed, and that failed".
std::string why_unmet(const msg::After& need, msg::JobState ending);

}  // namespace mesh
