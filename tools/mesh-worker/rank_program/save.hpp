// The outside half of saving a rank: it asks the program for its view, adds the traffic, and
// finishes the file.
#pragma once

#include <optional>
#include <string>

#include "rank_program/checkpoint_file.hpp"
#include "rank_program/page.hpp"

namespace mesh::worker {

/// Serves all the saves of one life, one at a time.
class RankSaves {
 public:
  RankSaves(RankPage& page, const msg::RankBegin& begin, std::string spool_prefix,
            std::uint64_t serial);

  void want();
  /// The program has stopped at a safe point.
  void begin();
  bool awaits_traffic() const { return draft_ && !draft_->has_traffic; }
  void add(const msg::RankTraffic& piece);
  /// Once the traffic and the view are both written, or either could not be.
  std::optional<msg::RankSaved> finish();
  /// At the end of the life, when its processes have gone.
  void abandon();

 private:
  struct Draft {
    Descriptor file;
    RankHeading heading;
    int error = 0;
    bool has_traffic = false;
  };

  std::string path() const;

  RankPage& page_;
  RankHeading blank_;
  std::string spool_prefix_;
  std::uint64_t serial_;
  std::uint32_t saved_ = 0;
  std::optional<Draft> draft_;
  /// From the asking until RankSaved, and whether there has been another asking since it began.
  bool busy_ = false;
  bool wanted_again_ = false;
};

}  // namespace mesh::worker
