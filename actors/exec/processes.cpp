// Reads the process tree from /proc.
#include "exec/processes.hpp"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>
#include <memory>
#include <set>

#include "base/files.hpp"

namespace mesh {
namespace {

/// Room for the ids of all the processes that Linux allows.
constexpr std::size_t max_list_bytes = std::size_t{32} << 20U;

/// Zero if the text does not begin with one.
pid_t leading_id(std::string_view text) {
  pid_t id = 0;
  std::from_chars(text.begin(), text.end(), id);
  return id;
}

std::optional<std::vector<pid_t>> ids_in(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(folder.c_str()), ::closedir);
  if (!listing) return std::nullopt;
  std::vector<pid_t> ids;
  while (const dirent* entry = ::readdir(listing.get())) {
    if (const pid_t id = leading_id(entry->d_name); id > 0) ids.push_back(id);
  }
  return ids;
}

/// For kernels that keep no lists of children.
std::optional<std::vector<pid_t>> scan_for_children(pid_t parent) {
  auto ids = ids_in("/proc");
  if (!ids) return std::nullopt;
  std::erase_if(*ids, [&](pid_t id) {
    const auto stat = read_file(fmt::format("/proc/{}/stat", id), max_list_bytes);
    // The line reads "id (name) S parent ...", and a name may hold anything.
    const std::size_t name_end = stat ? stat->rfind(") ") : std::string::npos;
    return name_end == std::string::npos || leading_id(stat->substr(name_end + 4)) != parent;
  });
  return ids;
}

std::vector<pid_t> descendants() {
  std::vector<pid_t> found = children_of(::getpid()).value_or(std::vector<pid_t>{});
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto children = children_of(found[next]);
    if (children) found.insert(found.end(), children->begin(), children->end());
  }
  return found;
}

/// A process's own, and that of the children which it has reaped.
Duration cpu_time_of(pid_t id) {
  // After its name, the line has eleven other fields and then these four, in clock ticks.
  constexpr int first_field = 11;
  constexpr int fields = 4;
  const auto stat = read_file(fmt::format("/proc/{}/stat", id), max_list_bytes);
  std::size_t space = stat ? stat->rfind(") ") : std::string::npos;
  std::int64_t ticks = 0;
  for (int field = 0; field < first_field + fields && space != std::string::npos; ++field) {
    space = stat->find(' ', space + 1);
    if (field < first_field || space == std::string::npos) continue;
    std::int64_t some = 0;
    std::from_chars(stat->data() + space + 1, stat->data() + stat->size(), some);
    ticks += some;
  }
  return ticks * (Duration{1s} / ::sysconf(_SC_CLK_TCK));
}

std::string soft_limit(int resource) {
  rlimit limit{};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur);
}

}  // namespace

std::optional<std::vector<pid_t>> children_of(pid_t parent) {
  static const bool listed = ::access("/proc/thread-self/children", R_OK) == 0;
  if (!listed) return scan_for_children(parent);
  const auto threads = ids_in(fmt::format("/proc/{}/task", parent));
  if (!threads) return std::nullopt;
  std::vector<pid_t> children;
  for (const pid_t thread : *threads) {
    const auto list =
        read_file(fmt::format("/proc/{}/task/{}/children", parent, thread), max_list_bytes);
    if (!list && thread == parent) return std::nullopt;
    for (std::string_view rest = list ? *list : std::string_view{}; leading_id(rest) > 0;) {
      children.push_back(leading_id(rest));
      rest.remove_prefix(std::min(rest.find(' '), rest.size() - 1) + 1);
    }
  }
  return children;
}

void signal_descendants(int signal) {
  std::set<pid_t> targets;
  for (const pid_t id : descendants()) {
    const pid_t group = ::getpgid(id);
    targets.insert(group > 1 && group != ::getpgrp() ? -group : id);
  }
  for (const pid_t target : targets) {
    ::kill(target, signal);
    // A stopped process would not act on the signal.
    if (signal != SIGKILL && signal != SIGSTOP) ::kill(target, SIGCONT);
  }
}

std::vector<pid_t> threads_of_family() {
  std::vector<pid_t> family = descendants();
  family.push_back(::getpid());
  std::vector<pid_t> threads;
  for (const pid_t id : family) {
    const auto own = ids_in(fmt::format("/proc/{}/task", id));
    if (own) threads.insert(threads.end(), own->begin(), own->end());
  }
  return threads;
}

Duration cpu_time_of_descendants() {
  rusage reaped{};
  ::getrusage(RUSAGE_CHILDREN, &reaped);
  Duration total{};
  for (const timeval& time : {reaped.ru_utime, reaped.ru_stime}) {
    total += time.tv_sec * 1s + time.tv_usec * 1us;
  }
  for (const pid_t id : descendants()) total += cpu_time_of(id);
  return total;
}

std::string last_line(std::string_view printed) {
  constexpr std::size_t longest_bytes = 200;
  printed = printed.substr(0, printed.find_last_not_of(" \t\r\n") + 1);
  return std::string{printed.substr(printed.rfind('\n') + 1, longest_bytes)};
}

std::string describe_ending(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exit code {}", WEXITSTATUS(status));
  const int signal = WTERMSIG(status);
  const char* name = ::sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("killed by signal {}", signal);
  return fmt::format("killed by SIG{} ({})", name, ::sigdescr_np(signal));
}

bool is_shortage(int error) {
  return error == EMFILE || error == ENFILE || error == EAGAIN || error == ENOMEM ||
         error == ENOSPC || error == EDQUOT;
}

std::string describe_shortage(int error) {
  switch (error) {
    case EMFILE:
      return fmt::format("out of file descriptors: ulimit -n is {}; raise it",
                         soft_limit(RLIMIT_NOFILE));
    case ENFILE:
      return "the host is out of file descriptors; raise the sysctl fs.file-max";
    case EAGAIN:
      return fmt::format("out of processes: ulimit -u is {}; raise it, or the cgroup's pids.max",
                         soft_limit(RLIMIT_NPROC));
    case ENOMEM:
      return "out of memory; free some, or raise ulimit -v or the cgroup's memory.max";
    default:
      return errno_text(error);
  }
}

}  // namespace mesh
