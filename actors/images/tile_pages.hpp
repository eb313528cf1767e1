// One walk through a job's results, page by page, for the payloads that a canvas lacks.
#pragma once

#include <cstdint>
#include <deque>

#include "base/ids.hpp"
#include "base/ranges.hpp"
#include "schema/jobs.hpp"

namespace mesh {

struct ItemPayload {
  std::uint64_t position = 0;
  msg::Output output;

  MESH_STATE(position, output)
};

/// The items of one page, by what each gives to a picture.
struct TilePage {
  /// Ascending.
  std::deque<ItemPayload> payloads;
  /// They succeeded with no payload.
  RangeSet bare;
  RangeSet failed;
};

TilePage sort_page(msg::Results page, const RangeSet& taken);

class TileWalk {
 public:
  TileWalk() = default;
  /// Over the first `count` positions, but for those `known`.
  TileWalk(std::uint64_t count, const RangeSet& known);

  bool finished() const { return wanted_.empty(); }
  msg::ResultsQuery next_query(JobId job) const;
  /// Takes the answer to that query, and returns the wanted items that it accounts for.
  RangeSet advance(const msg::Results& page);

  MESH_STATE(wanted_)

 private:
  RangeSet asked() const;

  RangeSet wanted_;
};

}  // namespace mesh
