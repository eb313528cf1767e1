// The process `mesh-remote`, through which a client's folder reaches its fleet.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <string_view>

#include "client/local_member.hpp"

namespace mesh::cli {

/// The process ends with this object, and when its socket closes.
class Tunnel {
 public:
  struct Opened {
    std::unique_ptr<Tunnel> tunnel;
    /// As good as a member's own.
    Descriptor socket;
  };

  /// Tries each member once. Fault::unavailable means that trying again may help.
  static Result<Opened> open(const Place& place, const std::function<bool()>& gives_up);
  /// Gets a certificate, and leaves it in the folder.
  static Result<> log_in(const Place& place, std::string_view token);

  explicit Tunnel(pid_t process) : process_(process) {}
  Tunnel(const Tunnel&) = delete;
  Tunnel& operator=(const Tunnel&) = delete;
  ~Tunnel();

 private:
  pid_t process_;
};

}  // namespace mesh::cli
