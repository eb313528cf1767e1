// Follows processes' parents in /proc.
#include "gpu/strangers.hpp"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <memory>

#include "base/files.hpp"
#include "gpu/scout.hpp"

namespace mesh::gpu {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{16} << 20U;
constexpr int max_generations = 256;

/// Zero if the text does not begin with one.
pid_t leading_id(std::string_view text) {
  pid_t id = 0;
  std::from_chars(text.begin(), text.end(), id);
  return id;
}

/// False only if the environment gives no cards, or other cards by their UUIDs.
bool may_see(const std::string& environment, const std::string& uuid) {
  constexpr std::string_view name = "CUDA_VISIBLE_DEVICES=";
  const std::size_t place = environment.find(name);
  if (place == std::string_view::npos) return true;
  const std::string_view list = environment.c_str() + place + name.size();
  if (list.empty()) return false;
  return list.find('-') == std::string_view::npos || list.find(uuid) != std::string_view::npos;
}

}  // namespace

std::string Strangers::read(pid_t id, const char* file) const {
  auto text = read_file(fmt::format("{}/{}/{}", proc_, id, file), max_file_bytes);
  return text ? std::move(*text) : std::string{};
}

bool Strangers::in_hosts_namespace() const {
  // The kernel gives its first pid namespace this fixed number.
  constexpr std::string_view first = "pid:[4026531836]";
  std::array<char, 64> link{};
  return ::readlink((proc_ + "/self/ns/pid").c_str(), link.data(), link.size() - 1) > 0 &&
         link.data() == first;
}

bool Strangers::is_own(pid_t id) const {
  for (int generation = 0; id > 0 && generation < max_generations; ++generation) {
    // The line reads "id (name) S parent ...", and a name may hold anything.
    const std::string stat = read(id, "stat");
    const std::size_t name_end = stat.rfind(") ");
    if (name_end == std::string_view::npos || name_end + 4 > stat.size()) return false;
    if (std::string_view{stat}.substr(0, name_end).ends_with(" (mesh-worker")) return true;
    id = leading_id(std::string_view{stat}.substr(name_end + 4));
  }
  return false;
}

bool Strangers::is_certain(pid_t id) const {
  return !unexplained_ || unexplained_->contains(id) || !read(id, "stat").empty();
}

std::size_t Strangers::count_unlisted(const std::string& uuid,
                                      const std::set<pid_t>& listed) const {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(::opendir(proc_.c_str()), ::closedir);
  std::size_t count = 0;
  while (const dirent* entry = listing ? ::readdir(listing.get()) : nullptr) {
    const pid_t id = leading_id(entry->d_name);
    if (!listed.contains(id) && is_own(id) &&
        read(id, "cmdline").find(scout_mode) == std::string_view::npos &&
        read(id, "maps").find("/libcuda.so") != std::string_view::npos &&
        may_see(read(id, "environ"), uuid)) {
      ++count;
    }
  }
  return count;
}

std::vector<bool> Strangers::judge(const std::vector<CardUsers>& cards) {
  std::set<pid_t> listed;
  for (const CardUsers& card : cards) listed.insert(card.processes.begin(), card.processes.end());
  std::set<pid_t> own;
  std::set<pid_t> unexplained;
  std::vector<bool> verdicts;
  for (const CardUsers& card : cards) {
    std::vector<pid_t> unknown;
    std::size_t presumed = 0;
    for (const pid_t id : card.processes) {
      const bool seen_as_own = is_own(id);
      if (!seen_as_own && own_.contains(id)) ++presumed;
      if (seen_as_own || own_.contains(id)) {
        own.insert(id);
      } else {
        unknown.push_back(id);
      }
    }
    const bool explained = !unknown.empty() && !in_hosts_namespace() &&
                           unknown.size() + presumed <= count_unlisted(card.uuid, listed);
    (explained ? own : unexplained).insert(unknown.begin(), unknown.end());
    verdicts.push_back(!explained && std::any_of(unknown.begin(), unknown.end(),
                                                 [&](pid_t id) { return is_certain(id); }));
  }
  own_ = std::move(own);
  unexplained_ = std::move(unexplained);
  return verdicts;
}

}  // namespace mesh::gpu
