// Counts open requests in all and for each user.
#include "api/desk_load.hpp"

#include "base/units.hpp"

namespace mesh {
namespace {

bool fits(const OpenRequests& open, std::size_t bytes, const OpenRequests& limit) {
  return open.count < limit.count && open.bytes + bytes <= limit.bytes;
}

}  // namespace

Result<> DeskLoad::check(const Caller& caller, std::size_t bytes, std::string_view member) const {
  const OpenRequests& limit = caller.holds_keys() ? DeskLimits::all : DeskLimits::users;
  if (!fits(all_, bytes, limit)) {
    return unavailable(
        "{} is at its limit of {} open requests or {} in them; try again in a moment", member,
        limit.count, format_size(limit.bytes));
  }
  const auto own = by_user_.find(caller.user);
  if (caller.holds_keys() || own == by_user_.end() ||
      fits(own->second, bytes, DeskLimits::one_user)) {
    return {};
  }
  return unavailable(
      "one user may have {} open requests or {} in them on {}; try again in a moment",
      DeskLimits::one_user.count, format_size(DeskLimits::one_user.bytes), member);
}

void DeskLoad::add(const Caller& caller, std::size_t bytes) {
  all_ = {all_.count + 1, all_.bytes + bytes};
  if (caller.holds_keys()) return;
  OpenRequests& own = by_user_[caller.user];
  own = {own.count + 1, own.bytes + bytes};
}

void DeskLoad::remove(const Caller& caller, std::size_t bytes) {
  all_ = {all_.count - 1, all_.bytes - bytes};
  if (caller.holds_keys()) return;
  OpenRequests& own = by_user_.at(caller.user);
  own = {own.count - 1, own.bytes - bytes};
  if (own.count == 0) by_user_.erase(caller.user);
}

}  // namespace mesh
