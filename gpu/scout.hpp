// A child process that asks NVIDIA's libraries for the member, so that a hang or a crash in them
// stays outside it.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/payload.hpp"
#include "base/time.hpp"

namespace mesh::gpu {

/// The argument that makes mesh-worker a scout.
constexpr std::string_view scout_mode = "--scout-gpus";

/// With no further arguments it answers with a Host, and with UUIDs with a Load.
class Scout {
 public:
  static Result<std::unique_ptr<Scout>> start(const std::string& helper,
                                              const std::vector<std::string>& uuids);

  Scout() = default;
  Scout(const Scout&) = delete;
  Scout& operator=(const Scout&) = delete;
  ~Scout();

  /// Asks, unless an answer is still owed. Nothing if it does not come in time, and an error if the
  /// scout has died.
  Result<std::optional<Bytes>> ask(Duration patience);

 private:
  pid_t id_ = 0;
  Descriptor socket_;
  bool owed_ = false;
};

/// Whether the loader would find a file of this name. Nothing is loaded.
bool is_installed(std::string_view library);

/// The scout's own side. Returns its exit code once the member has gone.
int serve_as_scout(const std::vector<std::string>& uuids);

}  // namespace mesh::gpu
