// The leader's account of what each member offers, and of how much of that is granted.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "base/ids.hpp"
#include "base/indexed_map.hpp"
#include "base/state.hpp"
#include "policy/cards.hpp"

namespace mesh {

struct Resources {
  std::uint64_t cpus = 0;
  std::uint64_t mem_bytes = 0;
  CardShares cards;

  void add(const Resources& slot, std::uint64_t count);
  void remove(const Resources& slot, std::uint64_t count);
  bool operator==(const Resources&) const = default;

  MESH_STATE(cpus, mem_bytes, cards)
};

/// How many more slots of a size fit beside what is used.
std::uint64_t slots_that_fit(const Resources& capacity, const Resources& used,
                             const Resources& slot);

class Ledger {
 public:
  void set_capacity(MemberId member, const Resources& capacity);

  /// Changes a grant of slots from one count to another.
  void regrant(MemberId member, const Resources& slot, std::uint64_t from, std::uint64_t to);

  /// Replaces all that is set aside for services, which comes before any new grant. Says whether
  /// that is a change.
  bool reserve(std::map<MemberId, Resources> needs);

  /// Whether grants of such slots hold some of what is reserved.
  bool overdrawn(MemberId member, const Resources& slot) const;

  std::uint64_t room(MemberId member, const Resources& slot) const;
  const Resources& capacity(MemberId member) const { return account(member).capacity; }
  const Resources& granted(MemberId member) const { return account(member).granted; }
  const Resources& reserved(MemberId member) const;
  /// The thousandths of a card that are granted or reserved.
  std::uint64_t booked(MemberId member, std::uint32_t device) const;
  /// What reservations leave of the capacity.
  Resources unreserved(MemberId member) const;

  /// The part of its CPUs that is neither granted nor reserved.
  double free_part(MemberId member) const;
  /// The members with a free CPU, each after its negated `free_part`: the emptiest comes first.
  using Roomy = std::set<std::pair<double, MemberId>>;
  const Roomy& roomy() const { return roomy_; }

  MESH_STATE(accounts_, reserved_, roomy_)

 private:
  struct Account {
    Resources capacity;
    Resources granted;
    double free_part = 0;

    MESH_STATE(capacity, granted, free_part)
  };

  const Account& account(MemberId member) const;
  void note_room(MemberId member, Account& own);

  IndexedMap<MemberId, Account> accounts_;
  std::map<MemberId, Resources> reserved_;
  Roomy roomy_;
};

}  // namespace mesh
