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

std::uint64_t fit_beside(const Resources& capacity, const Resources& used, const Resources& kept,
                         const Resources& slot) {
  std::uint64_t count =
      std::min(times_it_fits(capacity.cpus, used.cpus + kept.cpus, slot.cpus),
               times_it_fits(capacity.mem_bytes, used.mem_bytes + kept.mem_bytes, slot.mem_bytes));
  for (const auto& [device, millis] : slot.cards) {
    const std::uint64_t taken = share_of(used.cards, device) + share_of(kept.cards, device);
    count = std::min(count, times_it_fits(share_of(capacity.cards, device), taken, millis));
  }
  return count;
}

}  // namespace

void Resources::add(const Resources& slot, std::uint64_t count) {
  cpus += slot.cpus * count;
  mem_bytes += slot.mem_bytes * count;
  if (count == 0) return;
  for (const auto& [device, millis] : slot.cards) cards[device] += millis * count;
}

void Resources::remove(const Resources& slot, std::uint64_t count) {
  invariant(slot.cpus * count <= cpus && slot.mem_bytes * count <= mem_bytes,
            "no more is released than was granted");
  cpus -= slot.cpus * count;
  mem_bytes -= slot.mem_bytes * count;
  for (const auto& [device, millis] : slot.cards) {
    invariant(millis * count <= cards[device], "no more of a card is released than was granted");
    cards[device] -= millis * count;
    if (cards[device] == 0) cards.erase(device);
  }
}

std::uint64_t slots_that_fit(const Resources& capacity, const Resources& used,
                             const Resources& slot) {
  return fit_beside(capacity, used, {}, slot);
}

void Ledger::set_capacity(MemberId member, const Resources& capacity) {
  Account& own = accounts_[member];
  own.capacity = capacity;
  note_room(member, own);
}

void Ledger::note_room(MemberId member, Account& own) {
  const auto cpus = static_cast<double>(own.capacity.cpus);
  const auto taken = static_cast<double>(own.granted.cpus + reserved(member).cpus);
  if (own.free_part > 0) roomy_.erase({-own.free_part, member});
  own.free_part = cpus > taken ? 1 - taken / cpus : 0;
  if (own.free_part > 0) roomy_.emplace(-own.free_part, member);
}

double Ledger::free_part(MemberId member) const {
  return account(member).free_part;
}

void Ledger::regrant(MemberId member, const Resources& slot, std::uint64_t from, std::uint64_t to) {
  if (from == to) return;
  Account& own = accounts_[member];
  own.granted.remove(slot, from);
  own.granted.add(slot, to);
  note_room(member, own);
}

std::uint64_t Ledger::room(MemberId member, const Resources& slot) const {
  const Account& own = account(member);
  return fit_beside(own.capacity, own.granted, reserved(member), slot);
}

bool Ledger::reserve(std::map<MemberId, Resources> needs) {
  if (needs == reserved_) return false;
  reserved_ = std::move(needs);
  for (auto& [member, own] : accounts_) note_room(member, own);
  return true;
}

bool Ledger::overdrawn(MemberId member, const Resources& slot) const {
  if (!reserved_.contains(member)) return false;
  const Resources& needs = reserved(member);
  const Resources left = unreserved(member);
  const Resources& held = granted(member);
  const auto is_card_overdrawn = [&](const auto& share) {
    return needs.cards.contains(share.first) &&
           share_of(held.cards, share.first) > share_of(left.cards, share.first);
  };
  return (slot.cpus > 0 && needs.cpus > 0 && held.cpus > left.cpus) ||
         (slot.mem_bytes > 0 && needs.mem_bytes > 0 && held.mem_bytes > left.mem_bytes) ||
         std::any_of(slot.cards.begin(), slot.cards.end(), is_card_overdrawn);
}

const Resources& Ledger::reserved(MemberId member) const {
  static const Resources none;
  const auto found = reserved_.find(member);
  return found == reserved_.end() ? none : found->second;
}

std::uint64_t Ledger::booked(MemberId member, std::uint32_t device) const {
  return share_of(granted(member).cards, device) + share_of(reserved(member).cards, device);
}

Resources Ledger::unreserved(MemberId member) const {
  const Resources& all = capacity(member);
  const Resources& needs = reserved(member);
  Resources left{all.cpus - std::min(all.cpus, needs.cpus),
                 all.mem_bytes - std::min(all.mem_bytes, needs.mem_bytes)};
  for (const auto& [device, millis] : all.cards) {
    const std::uint64_t needed = share_of(needs.cards, device);
    if (needed < millis) left.cards[device] = millis - needed;
  }
  return left;
}

const Ledger::Account& Ledger::account(MemberId member) const {
  static const Account none;
  const auto found = accounts_.find(member);
  return found == accounts_.end() ? none : found->second;
}

}  // namespace mesh
