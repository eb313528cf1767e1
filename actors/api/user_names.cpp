// Runs each lookup on a thread of its own, which nobody waits for.
#include "api/user_names.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

namespace mesh {
namespace {

bool is_ready(const std::future<Result<std::string>>& lookup) {
  return lookup.wait_for(0s) == std::future_status::ready;
}

}  // namespace

std::optional<Result<std::string>> UserNames::of(uid_t uid, Instant now) {
  if (uid == 0) return Result<std::string>{std::string{root_user}};
  // The member's own user keeps the name that the member has announced.
  if (uid == ::geteuid()) return Result<std::string>{own_user_name()};
  const auto known = known_.find(uid);
  if (known != known_.end() && now - known->second.since < settings_.lifetime) {
    return Result<std::string>{known->second.name};
  }
  if (!lookups_.contains(uid)) start_lookup(uid);
  const auto lookup = lookups_.find(uid);
  if (lookup == lookups_.end() || !is_ready(lookup->second)) return std::nullopt;
  Result<std::string> name = lookup->second.get();
  lookups_.erase(lookup);
  if (name) remember(uid, *name, now);
  return name;
}

void UserNames::start_lookup(uid_t uid) {
  if (lookups_.size() >= settings_.max_lookups) {
    // Those whose clients have left are never collected.
    std::erase_if(lookups_, [](const auto& one) { return is_ready(one.second); });
    if (lookups_.size() >= settings_.max_lookups) return;
  }
  std::packaged_task<Result<std::string>(uid_t)> task(settings_.look_up);
  const auto& lookup = lookups_[uid] = task.get_future();
  std::thread(std::move(task), uid).detach();
  lookup.wait_for(settings_.wait);
}

void UserNames::remember(uid_t uid, const std::string& name, Instant now) {
  known_[uid] = {name, now};
  if (known_.size() <= settings_.max_names) return;
  known_.erase(std::min_element(known_.begin(), known_.end(), [](const auto& a, const auto& b) {
    return a.second.since < b.second.since;
  }));
}

}  // namespace mesh
