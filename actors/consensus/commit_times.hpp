// A histogram of how long the leader's commands take to commit.
#pragma once

#include <cstdint>
#include <vector>

#include "base/ids.hpp"
#include "base/state.hpp"
#include "base/time.hpp"
#include "schema/metrics.hpp"

namespace mesh {

/// It starts anew in each term, so that a scraper sees a change of leader as a counter's reset.
class CommitTimes {
 public:
  void add(Term term, Duration took);
  msg::CommitLatency in_term(Term term) const;

  MESH_STATE(term_, counts_, sum_)

 private:
  Term term_ = Term::none;
  std::vector<std::uint64_t> counts_;
  Duration sum_{};
};

}  // namespace mesh
