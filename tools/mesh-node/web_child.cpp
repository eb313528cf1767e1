// Remembers the --http flags, starts mesh-web, and starts it again when it dies.
#include "web_child.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>

#include "api/web_token.hpp"
#include "base/files.hpp"
#include "base/payload.hpp"
#include "net/endpoint.hpp"
#include "node/real_member.hpp"

namespace mesh {
namespace {

constexpr int childs_listener = 3;
constexpr std::size_t max_setup_bytes = std::size_t{64} << 10U;
constexpr Duration start_limit = 30s;
/// The pause before a restart doubles from the first to the last, until a child lasts that long.
constexpr Duration first_pause = 100ms;
constexpr Duration longest_pause = 30s;

std::string web_setup_path(const StateFolder& folder) {
  return folder.root + "/web";
}

Result<msg::WebSetup> load_web_setup(const StateFolder& folder) {
  const auto content = read_file(web_setup_path(folder), max_setup_bytes);
  if (!content) return content.error();
  auto setup = decode<msg::WebSetup>(as_bytes(*content));
  if (!setup || setup->secret.size() != web_secret_bytes) {
    return failure("{} is damaged; delete it, and give --http again", web_setup_path(folder));
  }
  return std::move(*setup);
}

std::string whole_path(const std::string& path) {
  std::error_code ignored;
  return path.empty() ? path : std::filesystem::absolute(path, ignored).string();
}

Result<> check_flags(const msg::WebSetup& setup) {
  if (setup.listen.empty()) return bad_input("--http-cert and --http-key need --http HOST:PORT");
  if (setup.certificate.empty() != setup.key.empty()) {
    return bad_input("--http-cert and --http-key go together");
  }
  if (!setup.key.empty() || is_loopback_address(setup.listen)) return {};
  return bad_input(
      "--http: {} is not a loopback address, so tokens would cross the network; serve it by TLS "
      "with --http-cert and --http-key",
      setup.listen);
}

/// Whether `stop` was signalled. `other` may be -1, and so may `limit_ms`.
bool wait_for(int stop, int other, int limit_ms) {
  std::array wanted{pollfd{.fd = stop, .events = POLLIN}, pollfd{.fd = other, .events = POLLIN}};
  while (::poll(wanted.data(), wanted.size(), limit_ms) < 0 && errno == EINTR) {
  }
  return wanted[0].revents != 0;
}

}  // namespace

Result<std::unique_ptr<WebChild>> WebChild::start(const StateFolder& folder,
                                                  const NodeOptions& options) {
  const std::string path = web_setup_path(folder);
  const bool given = options.http || options.http_cert || options.http_key;
  const bool remembered = ::access(path.c_str(), F_OK) == 0;
  if (options.http == "" && remembered && ::unlink(path.c_str()) != 0) {
    return system_failure("cannot remove " + path);
  }
  if (options.http == "" || (!given && !remembered)) return std::unique_ptr<WebChild>{};

  const auto attempt = [&]() -> Result<std::unique_ptr<WebChild>> {
    auto setup = remembered ? load_web_setup(folder) : msg::WebSetup{.secret = new_web_secret()};
    if (!setup) return setup.error();
    const std::string last_listen = setup->listen;
    setup->listen = options.http.value_or(last_listen);
    setup->certificate = whole_path(options.http_cert.value_or(setup->certificate));
    setup->key = whole_path(options.http_key.value_or(setup->key));
    if (const auto sound = check_flags(*setup); !sound) return sound.error();
    auto child = std::make_unique<WebChild>(folder, std::move(*setup));
    if (const auto opened = child->open(last_listen); !opened) return opened.error();
    return child;
  };
  auto child = attempt();
  if (child || given) return child;
  log::warning("{}; this member starts without its web server", child.error().message);
  return std::unique_ptr<WebChild>{};
}

WebChild::WebChild(StateFolder folder, msg::WebSetup setup)
    : folder_(std::move(folder)), setup_(std::move(setup)), stop_(::eventfd(0, EFD_CLOEXEC)) {}

WebChild::~WebChild() {
  ::eventfd_write(stop_.get(), 1);
  if (keeper_.joinable()) keeper_.join();
  bury();
}

Result<> WebChild::open(const std::string& last_listen) {
  if (!stop_) return failure("out of descriptors; raise `ulimit -n`");
  const auto wanted = parse_endpoint(setup_.listen);
  if (!wanted) return wanted.error();
  // Pages and scrapers know the last port, so it is the first choice even where any will do.
  const auto last = parse_endpoint(last_listen);
  const bool as_before = wanted->port == 0 && last && last->host == wanted->host;
  auto listener = listen_at(as_before ? *last : *wanted);
  if (!listener && as_before) listener = listen_at(*wanted);
  if (!listener) return failure("{}; choose another address with --http", listener.error().message);
  listener_ = std::move(*listener);
  setup_.listen = Endpoint{wanted->host, local_endpoint(listener_.get()).port}.text();

  auto origin = launch();
  if (!origin) return origin.error();
  origin_ = std::move(*origin);
  if (auto saved = replace_file(web_setup_path(folder_), encode(setup_).bytes()); !saved) {
    return saved;
  }
  log::info("the web page is at {}; `mesh web` prints that address with a token", origin_);

  // The thread inherits the mask, and must leave the member's signals to Ending.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  keeper_ = std::thread([this] { keep_running(); });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return {};
}

Result<std::string> WebChild::launch() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_failure("cannot make a socket for mesh-web");
  }
  line_.reset(ends[0]);
  Descriptor childs(ends[1]);
  if (auto sent = write_all(line_.get(), encode(setup_).bytes()); !sent) return sent.error();
  if (auto spawned = spawn(childs.get()); !spawned) return spawned.error();
  childs.reset();

  wait_for(stop_.get(), line_.get(), static_cast<int>(to_ms(start_limit)));
  std::array<char, 4096> said{};
  const ssize_t size = ::recv(line_.get(), said.data(), said.size(), MSG_DONTWAIT);
  std::string text(said.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  if (text.starts_with("http://") || text.starts_with("https://")) return text;
  bury();
  return failure("mesh-web did not start: {}", text.empty() ? "it gave no reason" : text);
}

/// It stays in the member's session, where it is not taken for what a dead worker left.
Result<> WebChild::spawn(int line) {
  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, line, STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, listener_.get(), childs_listener);
  ::posix_spawn_file_actions_addclosefrom_np(&files, childs_listener + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  ::sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::string program = std::filesystem::path(worker_executable()).replace_filename("mesh-web");
  std::string mode = "--for-member";
  const std::array<char*, 4> words{program.data(), mode.data(), folder_.root.data(), nullptr};
  pid_t child = 0;
  const int error = ::posix_spawn(&child, words[0], &files, &attributes, words.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    return failure("cannot run {}: {}; install it beside mesh-node", program, errno_text(error));
  }
  child_ = child;
  return {};
}

void WebChild::keep_running() {
  Duration pause = first_pause;
  while (true) {
    if (child_ != 0) {
      const auto since = std::chrono::steady_clock::now();
      if (wait_for(stop_.get(), line_.get(), -1)) return;
      bury();
      log::warning("mesh-web has ended, and is started again");
      if (std::chrono::steady_clock::now() - since > longest_pause) pause = first_pause;
    }
    if (wait_for(stop_.get(), -1, static_cast<int>(to_ms(pause)))) return;
    pause = std::min(2 * pause, longest_pause);
    if (const auto again = launch(); !again) log::warning("{}", again.error().message);
  }
}

void WebChild::bury() {
  if (child_ == 0) return;
  ::kill(child_, SIGKILL);
  while (::waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
}

}  // namespace mesh
