// Founding a fleet from a backup.
#pragma once

#include <string>

#include "base/error.hpp"

namespace mesh {

/// Fills a state folder that has never been used, so that the member `name` resumes in it as the
/// only one of a new fleet. If it refuses the file or the folder, nothing has been written.
Result<> restore_fleet(const std::string& file, const std::string& dir, const std::string& name);

}  // namespace mesh
