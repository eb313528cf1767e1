// Has the holders of a program's checkpoint remove it as soon as the committed record no longer
// names it. Left to the collector, one for each period of its grace would pile up.
//
// That is safe because no two saves of a program are one blob. What is missed here, as across a
// change of leader, is collected as any other blob.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/actor.hpp"
#include "gangs/gang_sight.hpp"

namespace mesh {

class SpentCheckpoints {
 public:
  /// `record` is committed.
  void follow(const msg::GangRecord& record, const GangSight& sight, Context& context);

  MESH_STATE(version_, holders_)

 private:
  std::uint64_t version_ = 0;
  /// By hash, of the checkpoints that the record names and that may be removed.
  std::map<std::string, std::vector<MemberId>> holders_;
};

}  // namespace mesh
