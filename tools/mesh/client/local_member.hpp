// The member on this host: which folder it lives in, whether it runs, and how to start it.
#pragma once

#include <string>
#include <vector>

#include "base/state_folder.hpp"
#include "base/time.hpp"

namespace mesh::cli {

/// Where mesh is on this host.
struct Installation {
  /// Empty for the `mesh-node` beside this executable.
  std::string node_program;
  std::vector<std::string> unit_folders{"/etc/systemd/system", "/usr/local/lib/systemd/system",
                                        "/usr/lib/systemd/system", "/lib/systemd/system"};
  std::string service_folder = "/var/lib/mesh";
};

/// The member that a command talks to.
struct Place {
  StateFolder folder;
  /// It belongs to the system service, so only the service manager starts and stops it.
  bool service = false;
  /// MESH_AUTOSTART allows a start.
  bool autostart = false;
  std::string node_program;
  /// The folder holds no member but a client's certificate, so the member is on another host.
  bool remote = false;
  /// The folder is another user's, so no member is started in it.
  bool foreign = false;
};

std::string beside_this_executable(std::string_view name);

/// `dir` is the value of --dir, or empty.
Result<Place> find_place(std::string dir, const Installation& installation);

/// A request may hold the user's environment, so it goes only to a member that is the user's own
/// or root's. Root may also ask the member of the user who owns the folder.
Result<> check_server(const StateFolder& folder, const Descriptor& socket);

bool exists(const std::string& path);
bool is_new(const StateFolder& folder);
bool has_peers(const StateFolder& folder);
/// Whether a process holds the folder, though it may not be listening yet, or any more.
bool is_held(const StateFolder& folder);

Result<> make_folders(const std::string& path);

/// Starts a member in the background, on a free loopback port if its folder is new, and returns
/// when its socket listens. An error quotes the end of its log.
Result<> start_member(const Place& place, std::vector<std::string> flags,
                      const std::string& join_token = {});

Instant now();

/// A signal ends it early.
void nap(Duration duration);

}  // namespace mesh::cli
