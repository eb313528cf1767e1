// A member on real threads, sockets, disks and processes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/runtime.hpp"
#include "base/state_folder.hpp"
#include "blobs/blob_limits.hpp"
#include "schema/link.hpp"

namespace mesh {

struct RealMemberSettings {
  StateFolder folder;
  /// As stored, with this start's incarnation.
  msg::Identity identity;
  /// As advertised.
  std::string address;
  Descriptor fleet_listener;
  Descriptor client_listener;
  /// As in GatewaySettings.
  std::string web_origin;
  Bytes web_secret;
  /// What the member offers, and the CPUs that its own threads can run on.
  msg::Host host;
  std::uint32_t usable_cpus = 1;
  msg::WhenBusy when_busy = msg::WhenBusy::ignore;
  BlobLimits blob_limits;
  bool automatic = false;
  /// Counts only for an automatic member.
  Duration idle_exit{};
  /// The soft limit that user code is given, whatever the member has raised its own to.
  std::uint64_t worker_descriptor_limit = 0;
  /// Whether the trace is on from the first step.
  bool trace = false;
  /// Called on any thread when the member has ended or must end, with its failure if any.
  std::function<void(const std::string&)> on_end;
  /// Called on any thread when the fleet has removed the member, as LinkHome::on_removed.
  std::function<void(bool at_start)> on_removed;
  /// Called on any thread, before `on_end`, when the folder has proved to be a copy.
  std::function<void()> on_copy;
};

/// The path of mesh-worker, which is beside this program.
std::string worker_executable();

/// Starts the member's actors. Destroying it ends them at once.
class RealMember {
 public:
  explicit RealMember(RealMemberSettings settings);

  /// Asks for an orderly stop, which ends in `on_end`.
  void stop();

 private:
  std::unique_ptr<Runtime> runtime_;
  std::shared_ptr<Site> site_;
};

}  // namespace mesh
