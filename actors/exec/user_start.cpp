// Makes a user's worker its environment, its hatch, and a pipe that leads to the member's log.
#include "exec/user_start.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "base/escape.hpp"
#include "base/files.hpp"

namespace mesh {
namespace {

constexpr std::string_view library_path_variable = "LD_LIBRARY_PATH=";

/// What a worker needs of the member's environment: where the driver and NVRTC are, and how to
/// sanitize. A cache that the driver shared among users would let one choose another's code.
bool is_passed_on(std::string_view variable) {
  const std::string_view name = variable.substr(0, variable.find('='));
  return (name.starts_with("MESH_") && !name.starts_with(user_variable::prefix)) ||
         (name.starts_with("CUDA_") && name != "CUDA_CACHE_PATH") || name.ends_with("SAN_OPTIONS");
}

/// Copies whole lines under the user's name, until the last process has closed the pipe.
void relay_lines(Descriptor pipe, int log, const std::string& user, std::uint64_t left_bytes) {
  std::array<char, 4096> block{};
  std::string line;
  const auto end_line = [&] {
    const std::string text = fmt::format("{}'s {}\n", user, escape_controls(line));
    line.clear();
    left_bytes -= std::min<std::uint64_t>(left_bytes, text.size());
    if (!write_all(log, as_bytes(text))) left_bytes = 0;
  };
  for (ssize_t got = 0; (got = ::read(pipe.get(), block.data(), block.size())) != 0;) {
    if (got < 0 && errno != EINTR) break;
    for (const char letter :
         std::string_view{block.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))}) {
      if (left_bytes == 0) break;
      if (letter != '\n') line += letter;
      if (letter == '\n' || line.size() == block.size()) end_line();
    }
  }
  if (!line.empty()) end_line();
}

}  // namespace

WorkerSettings settings_for(WorkerSettings settings, const std::string& user) {
  if (!settings.users.is_other(user)) return settings;
  const UserFolder folder = settings.users.folder_of(user);
  settings.spool = folder.spool();
  settings.services = folder.services();
  return settings;
}

void UserStart::set(std::string_view name, std::string_view value) {
  variables_.push_back(fmt::format("{}={}", name, value));
}

int UserStart::arrange(const WorkerSettings& settings, const msg::JobSpec& spec,
                       std::uint64_t instance, std::vector<int>& given,
                       std::vector<char*>& variables) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return errno;
  hatch_.reset(ends[0]);
  their_hatch_.reset(ends[1]);
  ::shutdown(hatch_.get(), SHUT_RD);
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  their_log_.reset(ends[1]);
  try {
    std::thread(relay_lines, Descriptor{ends[0]}, settings.log_descriptor, spec.user,
                settings.relay_limit_bytes)
        .detach();
  } catch (const std::system_error& thrown) {
    return thrown.code().value();
  }
  given.at(STDERR_FILENO) = their_log_.get();
  set(user_variable::hatch, std::to_string(given.size()));
  given.push_back(their_hatch_.get());

  set(user_variable::name, spec.user);
  set(user_variable::folder, settings.users.folder_of(spec.user).root);
  if (settings.users.no_root_work) set(user_variable::no_root, "1");
  if (instance != 0) set(user_variable::instance, std::to_string(instance));
  const char* members_path = std::getenv("LD_LIBRARY_PATH");
  if (members_path != nullptr) set("LD_LIBRARY_PATH", members_path);
  variables.pop_back();
  for (const std::string_view variable : variables) {
    if (is_passed_on(variable)) variables_.emplace_back(variable);
    if (!variable.starts_with(library_path_variable)) continue;
    const std::string_view path = variable.substr(library_path_variable.size());
    if (members_path == nullptr || path != members_path) set(user_variable::library_path, path);
  }
  variables.clear();
  for (std::string& variable : variables_) variables.push_back(variable.data());
  variables.push_back(nullptr);
  return 0;
}

}  // namespace mesh
