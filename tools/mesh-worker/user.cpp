// All that runs as root in another user's worker: a lookup, the user's folders, and the change.
#include "user.hpp"

#include <fcntl.h>
#include <grp.h>
#include <linux/keyctl.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <map>
#include <vector>

#include "base/environment.hpp"
#include "base/files.hpp"
#include "base/user_folders.hpp"
#include "channel.hpp"
#include "exec/hatch.hpp"
#include "exec/service_files.hpp"
#include "exec/user_start.hpp"
#include "schema/runner_process.hpp"

namespace mesh::worker {
namespace {

constexpr mode_t closed = 0700;
constexpr mode_t passable = 0711;

struct Account {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
  std::vector<gid_t> groups;
  std::string home;
};

/// Empty in a worker of the member's own user.
struct Lodging {
  Descriptor hatch;
  std::string folder;
  /// What stands for `folder` in paths.
  std::string way_in;
  std::map<std::string, Descriptor> borrowed;
};

Lodging& lodging() {
  static Lodging one;
  return one;
}

int descriptor_in(const char* name) {
  return static_cast<int>(leading_number(variable(name)));
}

Result<Account> look_up(const std::string& name) {
  errno = 0;
  const passwd* entry = ::getpwnam(name.c_str());
  if (entry == nullptr && errno != 0 && errno != ENOENT && errno != ESRCH) {
    return system_failure("cannot look up the user " + name);
  }
  if (entry == nullptr) return failure("no user {} on this host; add the account there", name);
  Account account{name, entry->pw_uid, entry->pw_gid, {}, entry->pw_dir};
  if (account.uid == 0 && !variable(user_variable::no_root).empty()) {
    return failure("it refuses root's work, by --no-root-work, and {} is root there", name);
  }
  int count = 32;
  do {
    account.groups.resize(static_cast<std::size_t>(count));
  } while (::getgrouplist(name.c_str(), account.gid, account.groups.data(), &count) < 0 &&
           static_cast<std::size_t>(count) > account.groups.size());
  account.groups.resize(std::min(account.groups.size(), static_cast<std::size_t>(count)));
  return account;
}

/// Only in a folder of root's, where no user can have put a link.
bool make_folder(const std::string& path, uid_t owner, gid_t group, mode_t mode) {
  struct stat status {};
  if (::mkdir(path.c_str(), mode) != 0 && errno != EEXIST) return false;
  return ::stat(path.c_str(), &status) == 0 &&
         (status.st_uid == owner || ::chown(path.c_str(), owner, group) == 0) &&
         ((status.st_mode & ACCESSPERMS) == mode || ::chmod(path.c_str(), mode) == 0);
}

Result<> make_folders(const UserFolder& folder, const Account& account) {
  const std::string instance = variable(user_variable::instance);
  std::vector<std::string> above{folder.root.substr(0, folder.root.rfind('/')), folder.root};
  std::vector<std::string> own{folder.spool(), folder.kernels()};
  if (!instance.empty()) {
    const ServiceFiles files(folder.services());
    above.push_back(folder.services());
    own.insert(own.end(), {files.folders(), files.locks(), files.lost(), files.output()});
  }
  for (const std::string& path : above) {
    if (!make_folder(path, 0, 0, passable)) return system_failure("cannot make " + path);
  }
  for (const std::string& path : own) {
    if (!make_folder(path, account.uid, account.gid, closed)) {
      return system_failure("cannot make " + path);
    }
  }
  if (instance.empty()) return {};
  ::mkdir(folder.instances().c_str(), closed);
  const auto note = open_file(folder.instances() + "/" + instance, O_WRONLY | O_CREAT | O_TRUNC);
  return note ? Result<>{} : note.error();
}

Result<> take_account(const Account& account) {
  Result<> dropped = drop_rights(account.name, account.uid, account.gid, account.groups);
  if (!dropped) return dropped;
  // The change has cleared both of these. The process holds nothing that is not the user's, and
  // its own files in /proc are needed. If the user stops it, it must still see its member die.
  ::prctl(PR_SET_DUMPABLE, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);
  ::setenv("HOME", account.home.c_str(), 1);
  return {};
}

/// Returns the user's folder, open.
Result<Descriptor> change_user(char** arguments) {
  const auto account = look_up(variable(user_variable::name));
  if (!account) return account.error();
  // What a name service has kept open was opened as root.
  ::closefrom(descriptor_in(user_variable::hatch) + 1);
  const UserFolder folder{variable(user_variable::folder)};
  if (auto made = make_folders(folder, *account); !made) return made.error();
  Descriptor open_folder(::open(folder.root.c_str(), O_PATH | O_DIRECTORY));
  if (!open_folder) return system_failure("cannot open " + folder.root);
  if (auto dropped = take_account(*account); !dropped) return dropped.error();
  if (std::getenv(user_variable::library_path) == nullptr) return open_folder;
  ::setenv("LD_LIBRARY_PATH", variable(user_variable::library_path).c_str(), 1);
  ::setenv(user_variable::open_folder, std::to_string(open_folder.get()).c_str(), 1);
  ::execv("/proc/self/exe", arguments);
  return system_failure(fmt::format("cannot run {} as {}", arguments[0], account->name));
}

}  // namespace

void refuse_to_serve(const Error& error) {
  Channel channel{Descriptor{STDIN_FILENO}};
  // Every actor begins with two frames, and a socket that is closed unread loses the answer.
  const bool is_service = channel.await().payload.is<msg::ServiceSetup>();
  channel.await();
  if (!is_service) channel.refuse(msg::Refusal::missing, error.message);
  channel.send(msg::RunnerFailed{.trouble = msg::Trouble::failed, .why = error.message});
  leave(0);
}

Result<> drop_rights(const std::string& name, uid_t user, gid_t group,
                     std::span<const gid_t> groups) {
  // Whoever has the member's session keyring may use root's keys.
  ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);
  if (::chdir("/") != 0 || ::setgroups(groups.size(), groups.data()) != 0 ||
      ::setresgid(group, group, group) != 0 || ::setresuid(user, user, user) != 0) {
    return system_failure("cannot become the user " + name);
  }
  if (user != 0 && ::setuid(0) == 0) {
    return failure("the user {} would keep root's rights; start mesh-node without securebits",
                   name);
  }
  return {};
}

void become_user(char** arguments) {
  if (std::getenv(user_variable::name) == nullptr) return;
  Result<Descriptor> folder =
      variable(user_variable::open_folder).empty()
          ? change_user(arguments)
          : Result<Descriptor>{Descriptor{descriptor_in(user_variable::open_folder)}};
  if (!folder) refuse_to_serve(folder.error());
  Lodging& own = lodging();
  own.hatch.reset(descriptor_in(user_variable::hatch));
  ::fcntl(own.hatch.get(), F_SETFD, FD_CLOEXEC);
  own.folder = own.way_in = variable(user_variable::folder);
  if (::access(own.folder.c_str(), X_OK) == 0) return;
  ::fcntl(folder->get(), F_SETFD, FD_CLOEXEC);
  own.way_in = fmt::format("/proc/{}/fd/{}", ::getpid(), folder->release());
}

std::string reachable(const std::string& path) {
  const Lodging& own = lodging();
  return path.starts_with(own.folder) ? own.way_in + path.substr(own.folder.size()) : path;
}

std::string borrow(const std::string& path) {
  Lodging& own = lodging();
  if (!own.hatch || path.empty()) return path;
  HandedFile handed = take_from(own.hatch.get());
  // Whoever opens the path reports the trouble, and a missing blob must be seen to be missing.
  if (handed.error == ENOENT) return "/proc/self/fd" + path.substr(path.rfind('/'));
  if (!handed.file) return path;
  std::string place = fmt::format("/proc/self/fd/{}", handed.file.get());
  own.borrowed[place] = std::move(handed.file);
  return place;
}

bool is_borrowed(const std::string& path) {
  return lodging().borrowed.contains(path);
}

void give_back(const std::string& path) {
  lodging().borrowed.erase(path);
}

}  // namespace mesh::worker
