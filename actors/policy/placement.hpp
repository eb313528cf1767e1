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
  /// Beside `slot`, which names no cards: those are chosen on each member.
  CardNeed cards;
  /// The program has builds for GPUs, which need a card and nothing else. If `archs` is empty it
  /// has no other.
  bool has_kernels = false;
  std::vector<msg::Amount> resources;

  MESH_STATE(slot, names, archs, select, is_service, cards, has_kernels, resources)
};

/// What a build for GPUs takes.
inline CardNeed kernel_need(const Demand& demand) {
  return {whole_card, demand.cards.mem_bytes};
}

/// One filter: its test, and its words for a member that fails it.
struct Filter {
  bool (*rejects)(const Demand&, const msg::MemberView&);
  std::string (*why)(const Demand&, const msg::MemberView&);
  /// It tests the member's present state, and not what it is.
  bool passing = false;
  /// It does not concern a build for GPUs.
  bool native = false;
};

/// The first filter that the member fails, or null if it is eligible.
const Filter* first_rejection(const Demand& demand, const msg::MemberView& member);

/// The same for a command or a native build alone, on a member whose host is known.
const Filter* first_native_rejection(const Demand& demand, const msg::MemberView& member);

/// The first that it fails for what it is, on a member whose host is known.
const Filter* first_lasting_rejection(const Demand& demand, const msg::MemberView& member);

/// Whether the member is eligible, or would be once it is back and open to work.
bool could_suit(const Demand& demand, const msg::MemberView& member);

Resources capacity_of(const msg::MemberRecord& member);

/// Each term is from 0 to 1.
struct Score {
  /// Its measured rate for each slot, beside the best member's.
  double speed = 0;
  /// The part of its CPUs that is free, or for packed work the part that is not.
  double room = 0;
  /// From plugins, each from -1 to 1.
  std::vector<msg::ScoreTerm> advice;

  double total() const;
  std::vector<msg::ScoreTerm> terms() const;
};

Score score(const Ledger& ledger, MemberId member, std::optional<double> rate, double best_rate);

}  // namespace mesh
