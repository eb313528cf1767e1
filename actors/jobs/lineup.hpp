// The jobs that could use a slot, arranged so that a pass need not look at most of them.
//
// Jobs that ask for the same and have had nothing yet stand in one line. If its first cannot be
// placed, neither can the rest, so only that one is a head. A job with a past is a head of its own.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/bytes.hpp"
#include "base/indexed_map.hpp"
#include "base/ranges.hpp"
#include "policy/placement.hpp"
#include "policy/shares.hpp"

namespace mesh {

using LineId = std::uint64_t;

/// Sorts one sharer's jobs: by priority, then in a fair queue by recent use, then by age.
struct Place {
  std::int64_t negated_priority = 0;
  std::uint32_t turn = 0;
  JobId job = JobId::none;

  friend auto operator<=>(const Place&, const Place&) = default;

  MESH_STATE(negated_priority, turn, job)
};

enum class Listing : std::uint8_t { none, in_line, alone };

/// The part of a spec that decides where and when it may run.
msg::JobSpec request_in(const msg::JobSpec& spec);

struct Line {
  msg::JobSpec request;
  /// Its jobs are from before this term.
  bool inherited = false;
  Tenant tenant;
  Shares::Id sharer = 0;
  /// All that belong to it, whether or not they wait.
  std::uint64_t jobs = 0;
  std::set<Place> waiting;

  /// The least that a slot draws wherever it is. With `draws_vary` a member may add to that.
  Draws draws;
  bool draws_vary = false;
  std::uint64_t cost = 1;

  /// The ids of the members that pass its filters, as of the board's `epoch`.
  RangeSet admitted;
  std::uint64_t epoch = 0;

  /// A plugin has a say in it.
  bool advised = false;
  std::map<MemberId, std::vector<msg::MemberAdvice>> advice;
  std::string advice_trouble;

  MESH_STATE(request, inherited, tenant, sharer, jobs, waiting, draws, draws_vary, cost, admitted,
             epoch, advised, advice, advice_trouble)
};

class Lineup {
 public:
  IndexedMap<LineId, Line> lines;
  /// By sharer. None is empty.
  IndexedMap<Shares::Id, std::set<Place>> heads;
  /// The first of each sharer's heads, side by side, since every pass reads them all.
  std::vector<std::optional<Place>> firsts;

  /// One more job belongs to the line of this request, which is new if that makes one.
  LineId join(const msg::JobSpec& request, bool inherited);
  /// For a job that is not listed.
  void leave(LineId id);

  void list(LineId id, const Place& place, Listing listing);
  void unlist(LineId id, const Place& place, Listing listing);
  bool is_first(LineId id, const Place& place) const;

  /// Takes a line's first out of the heads, since it can get nothing on any member. It is back when
  /// the line has another first, or all are put back.
  void park(LineId id);
  void unpark_all();

  MESH_STATE(lines, heads, firsts, parked_, ids_, last_id_)

 private:
  struct Request {
    Bytes encoded;
    bool inherited = false;

    bool operator==(const Request&) const = default;
    bool operator<(const Request& other) const;
    std::uint64_t hash() const;

    MESH_STATE(encoded, inherited)
  };

  void add_head(Shares::Id sharer, const Place& place);
  void remove_head(Shares::Id sharer, const Place& place);

  std::set<LineId> parked_;
  IndexedMap<Request, LineId> ids_;
  LineId last_id_ = 0;
};

}  // namespace mesh
