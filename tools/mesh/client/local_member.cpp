// Finds the state folder and spawns mesh-node.
#include "client/local_member.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "base/user_name.hpp"
#include "input/job_draft.hpp"
#include "net/client_folder.hpp"

namespace mesh::cli {
namespace {

/// A start opens the database, and a join also waits for a leader.
constexpr Duration start_limit = 30s;
constexpr int ready_descriptor = 3;
constexpr std::uint64_t quoted_log_bytes = 1024;

std::vector<std::string> member_environment(const std::string& join_token) {
  std::vector<std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view{*entry}.starts_with("MESH_JOIN=")) variables.emplace_back(*entry);
  }
  if (!join_token.empty()) variables.push_back("MESH_JOIN=" + join_token);
  return variables;
}

/// The child keeps nothing of this command: no terminal, folder, pipe or signal setting.
Result<pid_t> spawn_detached(std::vector<std::string> words, std::vector<std::string> variables,
                             int log, int ready) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, log, STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, ready, ready_descriptor);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_addclosefrom_np(&files, ready_descriptor + 1);
  ::posix_spawn_file_actions_addchdir_np(&files, "/");
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  ::sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = ::posix_spawn(&child, words.front().c_str(), &files, &attributes,
                                  pointers_to(words).data(), pointers_to(variables).data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error == 0) return child;
  return unavailable("cannot start {}: {}; it belongs in the same folder as mesh", words.front(),
                     errno_text(error));
}

std::string last_line(int log, std::uint64_t since) {
  const auto end = static_cast<std::uint64_t>(std::max<off_t>(0, ::lseek(log, 0, SEEK_END)));
  const auto bytes =
      read_at(log, std::max(since, end - std::min(end, quoted_log_bytes)), quoted_log_bytes);
  std::string_view text = bytes ? as_text(*bytes) : "";
  while (text.ends_with('\n')) text.remove_suffix(1);
  return text.empty() ? "it gave no reason" : std::string{text.substr(text.rfind('\n') + 1)};
}

bool is_foreign(const StateFolder& folder) {
  struct stat lock {};
  if (::stat(folder.lock().c_str(), &lock) == 0) return lock.st_uid != ::geteuid();
  return errno == EACCES;
}

bool is_owned_by(const StateFolder& folder, uid_t user) {
  struct stat status {};
  return ::stat(folder.root.c_str(), &status) == 0 && status.st_uid == user;
}

/// The first unit counts, as it does for systemd. One that is masked is a link to /dev/null.
bool has_system_service(const Installation& installation) {
  for (const std::string& units : installation.unit_folders) {
    struct stat unit {};
    if (::stat((units + "/mesh-node.service").c_str(), &unit) == 0) return S_ISREG(unit.st_mode);
  }
  return false;
}

}  // namespace

std::string beside_this_executable(std::string_view name) {
  std::string path(PATH_MAX, '\0');
  const ssize_t size = ::readlink("/proc/self/exe", path.data(), path.size());
  path.resize(size < 0 ? 0 : static_cast<std::size_t>(size));
  return path.substr(0, path.rfind('/') + 1) + std::string{name};
}

Result<Place> find_place(std::string dir, const Installation& installation) {
  Place place{.node_program = installation.node_program};
  if (place.node_program.empty()) place.node_program = beside_this_executable("mesh-node");
  if (dir.empty()) dir = variable("MESH_DIR");
  if (dir.empty()) {
    place.service = has_system_service(installation);
    dir = place.service ? installation.service_folder : default_state_folder();
  }
  auto root = absolute_path(dir);
  if (!root) return root.error();
  place.folder.root = std::move(*root);
  place.foreign = is_foreign(place.folder);
  place.remote = ClientFolder{place.folder}.is_logged_in();
  place.autostart =
      !place.service && !place.remote && !place.foreign && variable("MESH_AUTOSTART") != "0";
  return place;
}

Result<> check_server(const StateFolder& folder, const Descriptor& socket) {
  ucred server{};
  socklen_t size = sizeof server;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &server, &size) != 0) {
    return system_failure("cannot tell who serves " + folder.socket());
  }
  if (server.uid == 0 || server.uid == ::geteuid() ||
      (::geteuid() == 0 && is_owned_by(folder, server.uid))) {
    return {};
  }
  const Result<std::string> name = user_name(server.uid);
  return failure(
      "the member in {} runs as {}, not as you ({}) or root, so nothing was sent to it; ask as "
      "that "
      "user, or name a state folder of your own with --dir",
      folder.root, name ? *name : std::to_string(server.uid), own_user_name());
}

bool exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0;
}

bool is_new(const StateFolder& folder) {
  return !exists(folder.identity());
}

bool has_peers(const StateFolder& folder) {
  return exists(folder.root + "/peers");
}

bool is_held(const StateFolder& folder) {
  const auto lock = open_file(folder.lock(), O_RDONLY);
  return lock && ::flock(lock->get(), LOCK_SH | LOCK_NB) != 0;
}

Result<> make_folders(const std::string& path) {
  // Every user may reach the socket of root's member.
  const mode_t mode = ::geteuid() == 0 ? 0711 : 0700;
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (!exists(folder) && ::mkdir(folder.c_str(), mode) != 0 && errno != EEXIST) {
      return unavailable("cannot make the folder {}: {}; name another with --dir", folder,
                         errno_text(errno));
    }
  }
  return {};
}

Result<> start_member(const Place& place, std::vector<std::string> flags,
                      const std::string& join_token) {
  const StateFolder& folder = place.folder;
  if (auto made = make_folders(folder.root); !made) return made;
  const auto log = open_file(folder.log(), O_RDWR | O_CREAT | O_APPEND);
  if (!log) return unavailable("{}; name another folder with --dir", log.error().message);
  const auto log_start = static_cast<std::uint64_t>(::lseek(log->get(), 0, SEEK_END));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return system_failure("cannot make a pipe");
  const Descriptor ready(ends[0]);
  Descriptor childs_end(ends[1]);

  flags.insert(flags.begin(), {place.node_program, "--dir", folder.root});
  flags.insert(flags.end(), {"--ready-fd", std::to_string(ready_descriptor)});
  if (is_new(folder)) flags.insert(flags.end(), {"--listen", "127.0.0.1:0"});
  const auto child = spawn_detached(std::move(flags), member_environment(join_token), log->get(),
                                    childs_end.get());
  if (!child) return child.error();
  childs_end.reset();

  pollfd news{.fd = ready.get(), .events = POLLIN};
  int events = 0;
  do {
    events = ::poll(&news, 1, static_cast<int>(to_ms(start_limit)));
  } while (events < 0 && errno == EINTR);
  if (events <= 0) {
    return unavailable("the member in {} was not ready after {}; see {}", folder.root,
                       format_duration(start_limit), folder.log());
  }
  if (char byte = 0; ::read(ready.get(), &byte, 1) == 1) return {};
  // The pipe may close before the member has logged why it gives up.
  const Instant deadline = now() + 1s;
  while (::waitpid(*child, nullptr, WNOHANG) == 0 && now() < deadline) nap(1ms);
  return unavailable("the member in {} did not start: {}; see {}", folder.root,
                     last_line(log->get(), log_start), folder.log());
}

Instant now() {
  return std::chrono::steady_clock::now();
}

void nap(Duration duration) {
  ::poll(nullptr, 0, static_cast<int>(to_ms(duration)));
}

}  // namespace mesh::cli
