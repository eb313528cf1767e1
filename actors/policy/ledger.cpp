// Arithmetic on grants.
#include "policy/ledger.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace mesh {
namespace {

std::uint64_t times_it_fits(std::uint64_t capacity, std::uint64_t used, std::uint64_t need) {
  if (need == 0) return UINT64_MAX;
  return used >= capacity ? 0 : (capacity - used) / need;
}

}  // namespace

void Resources::add(const Resources& slot, std::uint64_t count) {
  cpus += slot.cpus * count;
  mem_bytes += slot.mem_bytes * count;
}

void Resources::remove(const Resources& slot, std::uint64_t count) {
  invariant(slot.cpus * count <= cpus && slot.mem_bytes * count <= mem_bytes,
            "no more is released than was granted");
  cpus -= slot.cpus * count;
  mem_bytes -= slot.mem_bytes * count;
}

std::uint64_t slots_that_fit(const Resources& capacity, const Resources& used,
                             const Resources& slot) {
  return std::min(times_it_fits(capacity.cpus, used.cpus, slot.cpus),
                  times_it_fits(capacity.mem_bytes, used.mem_bytes, slot.mem_bytes));
}

void Ledger::set_capacity(MemberId member, const Resources& capacity) {
  accounts_[member].capacity = capacity;
}

void Ledger::regrant(MemberId member, const Resources& slot, std::uint64_t from, std::uint64_t to) {
  Resources& granted = accounts_[member].granted;
  granted.remove(slot, from);
  granted.add(slot, to);
}

std::uint64_t Ledger::room(MemberId member, const Resources& slot) const {
  return slots_that_fit(unreserved(member), granted(member), slot);
}

bool Ledger::reserve(std::map<MemberId, Resources> needs) {
  const bool changes = needs != reserved_;
  reserved_ = std::move(needs);
  return changes;
}

bool Ledger::overdrawn(MemberId member, const Resources& slot) const {
  if (!reserved_.contains(member)) return false;
  const Resources needs = reserved(member);
  const Resources left = unreserved(member);
  const Resources held = granted(member);
  return (slot.cpus > 0 && needs.cpus > 0 && held.cpus > left.cpus) ||
         (slot.mem_bytes > 0 && needs.mem_bytes > 0 && held.mem_bytes > left.mem_bytes);
}

Resources Ledger::reserved(MemberId member) const {
  const auto found = reserved_.find(member);
  return found == reserved_.end() ? Resources{} : found->second;
}

Resources Ledger::unreserved(MemberId member) const {
  const Resources all = capacity(member);
  const Resources needs = reserved(member);
  return {all.cpus - std::min(all.cpus, needs.cpus),
          all.mem_bytes - std::min(all.mem_bytes, needs.mem_bytes)};
}

Ledger::Account Ledger::account(MemberId member) const {
  const auto found = accounts_.find(member);
  return found == accounts_.end() ? Account{} : found->second;
}

}  // namespace mesh
