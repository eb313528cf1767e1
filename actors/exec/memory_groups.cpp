// Decides whether a cgroup is the member's to manage, and writes to its files.
#include "exec/memory_groups.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "base/cgroup_folders.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "exec/delegated_cgroup.hpp"

namespace mesh {
namespace {

constexpr std::string_view member_leaf = "/mesh-member";
constexpr std::string_view worker_prefix = "mesh-worker-";
constexpr std::size_t max_group_file_bytes = std::size_t{1} << 20U;

std::string group_file_text(const std::string& path) {
  auto text = read_file(path, max_group_file_bytes);
  return text ? std::move(*text) : std::string{};
}

Result<> put(const std::string& path, std::string_view text) {
  const auto file = open_file(path, O_WRONLY | O_TRUNC);
  if (!file) return file.error();
  if (!write_all(file->get(), as_bytes(text))) return system_failure("cannot write to " + path);
  return {};
}

bool lists_memory(const std::string& path) {
  std::string words = " " + group_file_text(path) + " ";
  std::replace(words.begin(), words.end(), '\n', ' ');
  return words.find(" memory ") != std::string::npos;
}

bool is_own(const std::string& path) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid();
}

/// That this process may write there is not enough: root may anywhere, and a user may in all that
/// the user's own systemd manages.
bool is_delegated(const std::string& path, const std::string& mount) {
  for (const char* name : {"user.delegate", "trusted.delegate"}) {
    char mark = '\0';
    if (::getxattr(path.c_str(), name, &mark, 1) == 1 && mark == '1') return true;
  }
  // The top of a container's tree. That of the host has no such file.
  if (path == mount) return ::access((path + "/cgroup.type").c_str(), F_OK) == 0;
  return ::geteuid() != 0 && is_own(path) && !is_own(path + "/..");
}

std::vector<std::string> worker_groups_in(const std::string& path) {
  std::vector<std::string> groups;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(path.c_str()), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const std::string_view name = std::data(entry->d_name);
    if (name.starts_with(worker_prefix)) groups.push_back(fmt::format("{}/{}", path, name));
  }
  return groups;
}

Result<std::string> find_delegated(const std::string& root, bool alone) {
  std::vector<std::string> folders;
  for (CgroupFolder& folder : cgroup_folders(root)) {
    while (folder.path.ends_with('/')) folder.path.pop_back();
    if (folder.version2) folders.push_back(std::move(folder.path));
  }
  if (folders.empty()) return failure("this host has no cgroup v2");
  const std::string& own = folders.front();
  // After a crash the leaf is the only place where a new member can be started.
  const std::string path =
      own.ends_with(member_leaf) ? own.substr(0, own.size() - member_leaf.size()) : own;
  if (!lists_memory(path + "/cgroup.controllers")) {
    return failure("the cgroup {} has no memory controller", path);
  }
  if (!is_delegated(path, folders.back())) return failure("the cgroup {} is not delegated", path);
  if (alone && group_file_text(own + "/cgroup.procs") != fmt::format("{}\n", ::getpid())) {
    return failure("the cgroup {} has other processes", own);
  }
  return path;
}

}  // namespace

Result<std::string> delegated_cgroup() {
  return find_delegated({}, false);
}

CgroupSystem CgroupSystem::real() {
  // Whatever the umask, a worker that runs as another user must be able to read its group's files.
  constexpr mode_t mode = 0755;
  return {.make =
              [](const std::string& path) {
                return ::mkdir(path.c_str(), mode) == 0 && ::chmod(path.c_str(), mode) == 0;
              },
          .remove = [](const std::string& path) { return ::rmdir(path.c_str()) == 0; }};
}

Result<std::shared_ptr<MemoryGroups>> MemoryGroups::take(CgroupSystem system) {
  auto path = find_delegated(system.root, true);
  if (!path) return path.error();
  auto groups = std::make_shared<MemoryGroups>(std::move(system), std::move(*path));
  if (const Result<> settled = groups->settle_in(); !settled) return settled.error();
  for (const std::string& left : worker_groups_in(groups->path_)) groups->release(left);
  return groups;
}

Result<> MemoryGroups::settle_in() {
  const std::string leaf = path_ + std::string{member_leaf};
  if (!system_.make(leaf) && errno != EEXIST) return system_failure("cannot make " + leaf);
  settled_ = true;
  if (auto moved = put(leaf + "/cgroup.procs", fmt::format("{}\n", ::getpid())); !moved) {
    return moved;
  }
  return put(path_ + "/cgroup.subtree_control", "+memory");
}

MemoryGroups::~MemoryGroups() {
  if (!settled_) return;
  remove_released();
  // Each step fails harmlessly while something still needs what it would take away.
  if (put(path_ + "/cgroup.subtree_control", "-memory") &&
      put(path_ + "/cgroup.procs", fmt::format("{}\n", ::getpid()))) {
    system_.remove(path_ + std::string{member_leaf});
  }
}

Result<MemoryGroups::Group> MemoryGroups::confine(pid_t process, std::uint64_t limit_bytes) {
  Group group;
  {
    const std::lock_guard lock(mutex_);
    remove_released();
    do {
      group.path = fmt::format("{}/{}{}", path_, worker_prefix, ++last_group_);
    } while (std::find(released_.begin(), released_.end(), group.path) != released_.end());
  }
  if (!system_.make(group.path)) return system_failure("cannot make " + group.path);
  group.bounds_swap = static_cast<bool>(put(group.path + "/memory.swap.max", "0"));
  Result<> done = put(group.path + "/memory.max", std::to_string(limit_bytes));
  if (done) done = put(group.path + "/cgroup.procs", fmt::format("{}\n", process));
  if (done) return group;
  system_.remove(group.path);
  return done.error();
}

void MemoryGroups::release(const std::string& group) {
  const std::lock_guard lock(mutex_);
  released_.push_back(group);
  remove_released();
}

void MemoryGroups::remove_released() {
  std::erase_if(released_, [&](const std::string& group) {
    if (system_.remove(group) || errno == ENOENT) return true;
    return put(group + "/cgroup.kill", "1") && system_.remove(group);
  });
}

std::uint64_t ooms_in(const std::string& events_path) {
  constexpr std::string_view key = "\noom ";
  const std::string events = "\n" + group_file_text(events_path);
  std::uint64_t count = 0;
  if (const std::size_t at = events.find(key); at != std::string::npos) {
    std::from_chars(events.data() + at + key.size(), events.data() + events.size(), count);
  }
  return count;
}

std::shared_ptr<MemoryGroups> choose_memory_enforcement() {
  const auto groups = MemoryGroups::take();
  if (!groups) {
    log::info("--mem is enforced by watching resident memory, since {}", groups.error().message);
    return nullptr;
  }
  log::info("--mem is enforced by cgroup v2, in {}", (*groups)->path());
  return *groups;
}

}  // namespace mesh
