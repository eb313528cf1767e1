// Where work may run, by a row of filters, and where it runs best, by a sum of scores.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/state.hpp"
#include "policy/ledger.hpp"
#include "schema/fleet.hpp"
#include "schema/jobs.hpp"

namespace mesh {

/// What a piece of work asks of a member. An empty list allows everything.
struct Demand {
  Resources slot;
  std::vector<std::string> names;
  std::vector<std::string> archs;
  std::string select;
  /// What needs the slot, for reasons.
  bool is_service = false;

  MESH_STATE(slot, names, archs, select, is_service)
};

/// One filter: its test, and its words for a member that fails it.
struct Filter {
  bool (*rejects)(const Demand&, const msg::MemberView&);
  std::string (*why)(const Demand&, const msg::MemberView&);
  /// It tests the member's present state, and not what it is.
  bool passing = false;
};

/// The first filter that the member fails, or null if it is eligible.
const Filter* first_rejection(const Demand& demand, const msg::MemberView& member);

/// Whether the member is eligible, or would be once it is back and open to work.
bool could_suit(const Demand& demand, const msg::MemberView& member);

Resources capacity_of(const msg::MemberRecord& member);

/// Each term is from 0 to 1.
struct Score {
  /// Its measured rate for each slot, beside the best member's.
  double speed = 0;
  /// The part of its CPUs that is free.
  double room = 0;

  double total() const { return speed + room; }
  std::vector<msg::ScoreTerm> terms() const;
};

Score score(const Ledger& ledger, MemberId member, std::optional<double> rate, double best_rate);

}  // namespace mesh
