// The files and the questions by which a state folder changes hands.
#include "tenancy.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/frame.hpp"
#include "base/log.hpp"
#include "base/time.hpp"
#include "exec/member_users.hpp"
#include "exec/service_files.hpp"
#include "net/client_folder.hpp"
#include "net/identity.hpp"
#include "schema/api.hpp"
#include "schema/services.hpp"

namespace mesh {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

struct TenancySettings {
  /// For a holder that does not answer, because it is starting or stopping.
  static constexpr Duration silent_holder = 5s;
  /// For a holder that was told to stop, and gives its items their grace period.
  static constexpr Duration stopping_holder = 40s;
  static constexpr Duration lock_poll = 10ms;
  static constexpr Duration status_timeout = 1s;
  /// Longer than the desk waits for a leader.
  static constexpr Duration read_timeout = 15s;
};

template <Message Reply>
Result<Reply> ask_member(const StateFolder& folder, const Payload& request, Duration timeout) {
  const auto socket = connect_to_member(folder);
  if (!socket) return socket.error();
  Bytes bytes;
  append_frame(bytes,
               {.from = local(Role::client, socket_protocol),
                .to = local(Role::desk),
                .tag = 1,
                .payload = msg::Ask{
                    .request = random_number(), .kind = request.kind(), .body = request.copy()}});
  const Error silence = unavailable("the member in {} does not answer", folder.root);
  if (::send(socket->get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) return silence;
  FrameReader frames;
  for (;;) {
    pollfd wanted{.fd = socket->get(), .events = POLLIN};
    std::array<std::uint8_t, 16384> block{};
    if (::poll(&wanted, 1, static_cast<int>(to_ms(timeout))) != 1) return silence;
    const ssize_t got = ::recv(socket->get(), block.data(), block.size(), 0);
    if (got <= 0) return silence;
    frames.feed({block.data(), static_cast<std::size_t>(got)});
    const auto next = frames.next();
    if (!next) return next.error();
    const std::optional<Envelope>& frame = *next;
    if (!frame) continue;
    auto answer = frame->payload.as<msg::Answer>();
    if (!answer) return silence;
    const Payload body{answer->kind, std::move(answer->body)};
    if (auto reply = body.as<Reply>()) return std::move(*reply);
    return body.as<msg::Failure>().value_or(silence);
  }
}

Error held_by(const StateFolder& folder, std::string_view holder) {
  return failure("{} is already running in {}; stop it, or give this member its own --dir", holder,
                 folder.root);
}

std::string joining_key_path(const StateFolder& folder) {
  return folder.root + "/joining-key";
}

}  // namespace

Result<StateFolder> prepare_folder(const std::string& path) {
  if (ClientFolder{{path}}.is_logged_in()) {
    return bad_input(
        "{} holds a client's certificate; run `mesh logout` first, or give this member its own "
        "--dir",
        path);
  }
  std::error_code error;
  if (fs::create_directories(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  const fs::path root = error ? fs::path{} : fs::canonical(path, error);
  if (error) return failure("cannot use {} as a state folder: {}", path, error.message());
  return StateFolder{root.string()};
}

bool file_exists(const std::string& path) {
  // A file that cannot be looked at must not pass for one that is missing.
  return ::access(path.c_str(), F_OK) == 0 || errno != ENOENT;
}

Result<Descriptor> lock_folder(const StateFolder& folder, bool take_over) {
  auto lock = open_file(folder.lock(), O_RDWR | O_CREAT);
  if (!lock) return lock;
  Instant deadline = Clock::now() + TenancySettings::silent_holder;
  std::uint64_t stopping_pid = 0;
  while (::flock(lock->get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return system_failure("cannot lock " + folder.lock());
    const auto holder =
        ask_member<msg::Status>(folder, msg::StatusQuery{}, TenancySettings::status_timeout);
    if (holder && !(holder->automatic && take_over)) {
      return held_by(folder, fmt::format("member {} (process {})", holder->self, holder->pid));
    }
    if (holder && holder->pid != stopping_pid) {
      log::info("taking over from the automatic member {}", holder->self);
      // Its answer may be lost to its end; the lock is what tells.
      static_cast<void>(
          ask_member<msg::Done>(folder, msg::StopMember{}, TenancySettings::status_timeout));
      stopping_pid = holder->pid;
      deadline = Clock::now() + TenancySettings::stopping_holder;
    }
    if (Clock::now() >= deadline) {
      const auto identity = load_identity(folder.identity());
      return held_by(folder, identity ? "member " + identity->name : "another mesh-node");
    }
    std::this_thread::sleep_for(TenancySettings::lock_poll);
  }
  return lock;
}

Result<bool> has_work(const StateFolder& folder) {
  const auto active = ask_member<msg::JobViews>(folder, msg::JobsQuery{.only_active = true},
                                                TenancySettings::read_timeout);
  if (!active) return active.error();
  if (!active->jobs.empty() || active->more) return true;
  const auto views =
      ask_member<msg::ServiceViews>(folder, msg::ServicesQuery{}, TenancySettings::read_timeout);
  if (!views) return views.error();
  return !views->services.empty();
}

Result<> empty_spool(const StateFolder& folder) {
  empty_user_spools(folder);
  // Items may have left folders there that are read-only.
  if (auto removed = remove_tree(folder.spool()); !removed) return removed;
  if (::mkdir(folder.spool().c_str(), 0700) != 0) {
    return system_failure("cannot make " + folder.spool());
  }
  return {};
}

Result<> set_state_aside(const StateFolder& folder) {
  std::string aside;
  // The identity goes first: without it, whatever a crash leaves behind is moved at the next start.
  for (const std::string& path : {folder.identity(), folder.database(), folder.database() + "-wal",
                                  folder.database() + "-shm", folder.segments(), folder.blobs(),
                                  folder.peers(), folder.services(), users_folder(folder)}) {
    if (!file_exists(path)) continue;
    for (int number = 1; aside.empty(); ++number) {
      const std::string candidate = fmt::format("{}/replaced-{}", folder.root, number);
      if (::mkdir(candidate.c_str(), 0700) == 0) {
        aside = candidate;
      } else if (errno != EEXIST) {
        return system_failure("cannot make " + candidate);
      }
    }
    if (std::rename(path.c_str(), (aside + path.substr(folder.root.size())).c_str()) != 0) {
      return system_failure("cannot move " + path);
    }
  }
  if (aside.empty()) return {};
  log::info("the former member's state is kept in {}", aside);
  if (auto synced = sync_folder(aside); !synced) return synced;
  return sync_folder(folder.root);
}

Result<PrivateKey> joining_key(const StateFolder& folder) {
  constexpr std::size_t limit_bytes = 1024;
  const std::string path = joining_key_path(folder);
  if (const auto kept = read_file(path, limit_bytes)) {
    if (auto key = PrivateKey::parse(as_bytes(*kept))) return std::move(*key);
  }
  PrivateKey key = PrivateKey::generate();
  if (const auto saved = replace_file(path, key.secret()); !saved) return saved.error();
  return key;
}

void forget_joining_key(const StateFolder& folder) {
  ::unlink(joining_key_path(folder).c_str());
}

}  // namespace mesh
