// Reads the files in /proc of a few chosen processes.
#include "exec/family.hpp"

#include <dirent.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>
#include <set>

#include "base/files.hpp"
#include "exec/processes.hpp"

namespace mesh {
namespace {

/// With more new ids than this, it is cheaper to ask which of them are still in use.
constexpr pid_t most_tried_ids = 1024;
/// A process has its id a moment before it shows, so this many of the newest get a second try.
constexpr pid_t retried_ids = 64;

std::int64_t leading_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

/// `key` is a line's start, from the newline before it to its colon.
std::uint64_t bytes_at(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return 0;
  return static_cast<std::uint64_t>(leading_number(text.substr(at + key.size()))) * 1024;
}

/// Nothing if there is none such. A thread has no parent.
std::optional<Relative> read_relative(pid_t id) {
  // As proc(5) numbers them. The second is the name, which may hold anything.
  constexpr std::size_t parent = 4;
  constexpr std::size_t first_time = 14;
  constexpr std::size_t last_time = 17;
  constexpr std::size_t exit_signal = 38;
  const std::string stat = read_kernel_file(fmt::format("/proc/{}/stat", id));
  std::array<std::int64_t, exit_signal + 1> fields{};
  std::size_t space = stat.rfind(") ");
  for (std::size_t field = 3; field < fields.size(); ++field) {
    if (space != std::string::npos) space = stat.find(' ', space + 1);
    if (space == std::string::npos) return std::nullopt;
    fields[field] = leading_number(std::string_view{stat}.substr(space));
  }
  std::int64_t ticks = 0;
  for (std::size_t field = first_time; field <= last_time; ++field) ticks += fields[field];
  return Relative{.id = id,
                  .parent = fields[exit_signal] < 0 ? 0 : static_cast<pid_t>(fields[parent]),
                  .cpu_us = static_cast<std::uint64_t>(ticks * 1'000'000 / ::sysconf(_SC_CLK_TCK))};
}

pid_t newest_id() {
  const std::string load = read_kernel_file("/proc/loadavg");
  return static_cast<pid_t>(leading_number(std::string_view{load}.substr(load.rfind(' ') + 1)));
}

/// Those after `last` and up to `newest` that may be in use, oldest first. Ids wrap around.
std::vector<pid_t> ids_between(pid_t last, pid_t newest) {
  std::vector<pid_t> ids;
  if (last <= newest && newest - last <= most_tried_ids) {
    for (pid_t id = last + 1; id <= newest; ++id) ids.push_back(id);
    return ids;
  }
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir("/proc"), ::closedir);
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const auto id = static_cast<pid_t>(leading_number(std::data(entry->d_name)));
    const bool between = last <= newest ? last < id && id <= newest : last < id || id <= newest;
    if (id > 0 && between) ids.push_back(id);
  }
  std::stable_partition(ids.begin(), ids.end(), [&](pid_t id) { return id > last; });
  return ids;
}

}  // namespace

bool Family::kernel_lists_children() {
  static const bool listed = ::access("/proc/thread-self/children", R_OK) == 0;
  return listed;
}

const std::vector<Relative>& Family::look() {
  if (listed_) {
    walk_lists();
  } else {
    follow_births();
  }
  return relatives_;
}

void Family::walk_lists() {
  relatives_.clear();
  std::set<pid_t> seen;
  const auto add_children = [&](pid_t parent) {
    for (const pid_t id : children_of(parent).value_or(std::vector<pid_t>{})) {
      const auto child = seen.insert(id).second ? read_relative(id) : std::nullopt;
      if (child) relatives_.push_back(*child);
    }
  };
  add_children(::getpid());
  for (std::size_t next = 0; next < relatives_.size();) add_children(relatives_[next++].id);
}

/// Orphans come to this process, so the parent of a descendant is always in the family, and older.
void Family::follow_births() {
  std::set<pid_t> family{::getpid()};
  std::vector<pid_t> ids;
  for (const Relative& known : std::exchange(relatives_, {})) ids.push_back(known.id);
  for (const pid_t id : std::exchange(unborn_, {})) ids.push_back(id);
  const std::size_t tried_before = ids.size();
  if (const pid_t newest = newest_id(); newest > 0) {
    for (const pid_t id : ids_between(std::exchange(last_id_, newest), newest)) ids.push_back(id);
  }
  for (std::size_t index = 0; index < ids.size(); ++index) {
    const pid_t id = ids[index];
    const std::optional<Relative> one = read_relative(id);
    if (one && family.contains(one->parent) && family.insert(id).second) relatives_.push_back(*one);
    if (!one && index >= tried_before && id > last_id_ - retried_ids) unborn_.push_back(id);
  }
}

Footprint footprint_of(pid_t id) {
  const std::string status = read_kernel_file(fmt::format("/proc/{}/status", id));
  return {.held_bytes = bytes_at(status, "\nRssAnon:") + bytes_at(status, "\nRssShmem:") +
                        bytes_at(status, "\nVmSwap:"),
          .peak_rss_bytes = bytes_at(status, "\nVmHWM:")};
}

std::optional<std::uint64_t> share_of(const Relative& process) {
  // Between vfork and exec a child has its parent's very memory, and both would show all of it.
  if (::syscall(SYS_kcmp, process.id, process.parent, KCMP_VM, 0, 0) == 0) return 0;
  const std::string sums = read_kernel_file(fmt::format("/proc/{}/smaps_rollup", process.id));
  if (sums.empty()) return std::nullopt;
  const bool by_sort = sums.find("\nPss_Anon:") != std::string::npos;
  return bytes_at(sums, "\nSwapPss:") +
         (by_sort ? bytes_at(sums, "\nPss_Anon:") + bytes_at(sums, "\nPss_Shmem:")
                  : bytes_at(sums, "\nPss:"));
}

}  // namespace mesh
