// What differs in the start of a worker that is to become another user.
//
// It starts as root, so nothing that the user chose may reach its loader. It then belongs to the
// user, so it may have nothing of the member's: not its log, and few of its variables.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "exec/worker_settings.hpp"
#include "schema/work.hpp"

namespace mesh {

/// The variables by which mesh-worker is told whom to become.
namespace user_variable {
constexpr const char* prefix = "MESH_AS_";
constexpr const char* name = "MESH_AS_USER";
/// The root of its UserFolder.
constexpr const char* folder = "MESH_AS_FOLDER";
/// The number of the hatch, which is the highest descriptor that it is given.
constexpr const char* hatch = "MESH_AS_HATCH";
/// The next three are set only where they apply.
constexpr const char* no_root = "MESH_AS_NO_ROOT";
constexpr const char* instance = "MESH_AS_INSTANCE";
/// The job's LD_LIBRARY_PATH, with which it runs itself again once it is the user.
constexpr const char* library_path = "MESH_AS_LIBRARY_PATH";
/// Set for that second run: the number of the open folder.
constexpr const char* open_folder = "MESH_AS_OPEN_FOLDER";
}  // namespace user_variable

/// With the user's own spool and services, if that is not the member's own user.
WorkerSettings settings_for(WorkerSettings settings, const std::string& user);

class UserStart {
 public:
  /// Changes what the process would otherwise be given: its descriptors from 0 up, and its
  /// variables with a null at the end. Both then hold as long as this does. `instance` is a
  /// service's, or 0. Returns an errno, or 0.
  int arrange(const WorkerSettings& settings, const msg::JobSpec& spec, std::uint64_t instance,
              std::vector<int>& given, std::vector<char*>& variables);

  /// The member's end.
  Descriptor take_hatch() { return std::move(hatch_); }

 private:
  void set(std::string_view name, std::string_view value);

  Descriptor hatch_;
  Descriptor their_hatch_;
  Descriptor their_log_;
  std::vector<std::string> variables_;
};

}  // namespace mesh
