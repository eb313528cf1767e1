// Both ends of the socket to a scout: a byte asks, and one packet answers.
#include "gpu/scout.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <thread>

#include "base/boot_time.hpp"
#include "base/files.hpp"
#include "gpu/driver.hpp"
#include "gpu/nvml.hpp"

namespace mesh::gpu {
namespace {

/// Room for the answer about some hundreds of cards.
constexpr std::size_t max_answer_bytes = std::size_t{64} << 10U;
constexpr std::size_t max_loader_cache_bytes = std::size_t{16} << 20U;
/// A scout that is stuck for this long ends itself, since its member may have gone.
constexpr unsigned longest_errand_seconds = 120;
/// What outlasts this is stuck in the driver, and is left behind.
constexpr Duration longest_burial = 500ms;

/// LD_LIBRARY_PATH, the executable's own path, and the system's folders.
std::vector<std::string> loader_folders() {
  const std::unique_ptr<void, int (*)(void*)> self(::dlopen(nullptr, RTLD_LAZY), ::dlclose);
  Dl_serinfo sizes{};
  if (!self || ::dlinfo(self.get(), RTLD_DI_SERINFOSIZE, &sizes) != 0) return {};
  std::vector<Dl_serinfo> room(sizes.dls_size / sizeof sizes + 1, sizes);
  if (::dlinfo(self.get(), RTLD_DI_SERINFO, room.data()) != 0) return {};
  std::vector<std::string> folders;
  const auto* paths = reinterpret_cast<const Dl_serpath*>(
      reinterpret_cast<const char*>(room.data()) + offsetof(Dl_serinfo, dls_serpath));
  for (const Dl_serpath& path : std::span{paths, sizes.dls_cnt}) {
    folders.emplace_back(path.dls_name);
  }
  return folders;
}

msg::Host look_at_driver() {
  auto inventory = start_driver();
  if (!inventory) return {.no_gpus = inventory.error().why};
  return {.gpus = std::move(inventory->cards), .cuda_version = inventory->cuda_version};
}

}  // namespace

bool is_installed(std::string_view library) {
  for (const std::string& folder : loader_folders()) {
    if (::access(fmt::format("{}/{}", folder, library).c_str(), F_OK) == 0) return true;
  }
  const auto cache = read_file("/etc/ld.so.cache", max_loader_cache_bytes);
  return cache && cache->find(library) != std::string::npos;
}

Result<std::unique_ptr<Scout>> Scout::start(const std::string& helper,
                                            const std::vector<std::string>& uuids) {
  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair.data()) != 0) {
    return system_failure("cannot make a socket");
  }
  auto scout = std::make_unique<Scout>();
  scout->socket_.reset(pair[0]);
  const Descriptor theirs(pair[1]);
  std::vector<char*> arguments{const_cast<char*>(helper.c_str()),
                               const_cast<char*>(scout_mode.data())};
  for (const std::string& uuid : uuids) arguments.push_back(const_cast<char*>(uuid.c_str()));
  arguments.push_back(nullptr);

  // It stays in the member's session, or it would be taken for a dead worker's orphan.
  posix_spawn_file_actions_t actions{};
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    ::posix_spawn_file_actions_addopen(&actions, output, "/dev/null", O_WRONLY, 0);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  pid_t id = 0;
  const int error = ::posix_spawn(&id, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return failure("cannot start {}: {}", helper, errno_text(error));
  scout->id_ = id;
  return scout;
}

Scout::~Scout() {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  const Instant deadline = boot_time() + longest_burial;
  while (::waitpid(id_, nullptr, WNOHANG) == 0 && boot_time() < deadline) {
    std::this_thread::sleep_for(200us);
  }
}

Result<std::optional<Bytes>> Scout::ask(Duration patience) {
  const Error died = failure("the process that asked it died");
  if (!std::exchange(owed_, true) && ::send(socket_.get(), "?", 1, MSG_NOSIGNAL) < 0) return died;
  const Instant deadline = boot_time() + patience;
  pollfd socket{socket_.get(), POLLIN, 0};
  while (::poll(&socket, 1, static_cast<int>(to_ms(deadline - boot_time()))) < 0 &&
         errno == EINTR) {
  }
  if (socket.revents == 0) return std::optional<Bytes>{};
  Bytes answer(max_answer_bytes);
  const ssize_t size = ::recv(socket_.get(), answer.data(), answer.size(), MSG_DONTWAIT);
  if (size <= 0) return died;
  owed_ = false;
  answer.resize(static_cast<std::size_t>(size));
  return std::optional{std::move(answer)};
}

int serve_as_scout(const std::vector<std::string>& uuids) {
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  std::optional<Nvml> nvml;
  for (char question = 0; ::recv(STDIN_FILENO, &question, 1, 0) > 0;) {
    ::alarm(longest_errand_seconds);
    if (!uuids.empty() && !nvml) nvml.emplace();
    const Payload answer =
        nvml ? encode(msg::Load{.gpus = nvml->sample(uuids)}) : encode(look_at_driver());
    ::alarm(0);
    if (::send(STDIN_FILENO, answer.bytes().data(), answer.bytes().size(), MSG_NOSIGNAL) < 0) break;
  }
  return 0;
}

}  // namespace mesh::gpu
