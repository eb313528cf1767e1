// What a gang's actor knows beside the committed record: the seats, the ranks' checkins, the fleet.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/envelope.hpp"
#include "base/state.hpp"
#include "schema/gangs.hpp"

namespace mesh {

struct RankSight {
  /// Its seat; none while it has none.
  LeaseId lease = LeaseId::none;
  MemberId member = MemberId::none;
  bool leaving = false;
  /// The last of its seats that was given up on request, and so not lost.
  LeaseId vacated = LeaseId::none;
  /// From that seat. Its serial is 0 until one has come.
  msg::RankCheckin checkin;

  bool is_ready() const {
    return lease != LeaseId::none && !leaving && checkin.phase == msg::RankPhase::ready;
  }
  /// Whether the checkin is about the incarnation that the record names.
  bool speaks_of(const msg::RankRecord& rank) const {
    return rank.incarnation != 0 && lease == rank.lease && checkin.incarnation == rank.incarnation;
  }

  MESH_STATE(lease, member, leaving, vacated, checkin)
};

struct MemberSight {
  std::string name;
  bool alive = false;
  bool worker = false;
  /// Neither cordoned nor draining.
  bool open = false;
  /// A member that has yet to be heard from is neither this nor alive.
  bool lost = false;

  MESH_STATE(name, alive, worker, open, lost)
};

/// A program's ranks are being asked for the receives that make their checkpoints fit together.
struct SealCall {
  /// 0 while they are not.
  std::uint64_t call = 0;
  /// Of the record at that time.
  std::uint64_t checkpoints = 0;
  std::uint64_t last_id = 0;

  MESH_STATE(call, checkpoints, last_id)
};

struct GangSight {
  JobId job = JobId::none;
  Term term = Term::none;
  msg::JobSpec spec;
  std::uint32_t opening = 0;
  /// Every seat that there is has been reported.
  bool complete = false;
  std::string first_address;
  std::vector<RankSight> ranks;
  std::map<MemberId, MemberSight> members;
  SealCall seal;

  /// Whether the sender holds the seat of that rank.
  bool is_seat(const Address& sender, std::uint32_t rank) const {
    return rank < ranks.size() && sender.role == Role::rank &&
           sender.key == raw(ranks[rank].lease) && sender.member == ranks[rank].member;
  }

  /// Whether another member is there to keep a copy of what this one stores.
  bool has_keeper_beside(MemberId member) const {
    return std::any_of(members.begin(), members.end(), [&](const auto& entry) {
      const MemberSight& other = entry.second;
      return entry.first != member && other.alive && other.open && !other.worker;
    });
  }

  MESH_STATE(job, term, spec, opening, complete, first_address, ranks, members, seal)
};

}  // namespace mesh
