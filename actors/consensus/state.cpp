// Shows the state of the replica and its machines to an archive.
#include "base/state_walk.hpp"
#include "consensus/replica.hpp"

namespace mesh {

bool Replica::show_state(Archive& archive) {
  StateWalker walker(archive);
  archive.begin_record({});
  walker.maybe("raft", raft_, [&] {
    raft_ = std::make_unique<Raft>(MemberId::none, RaftState{}, settings_, 0, Instant{});
  });
  walk_fields(walker);
  std::size_t count = machines_.size();
  archive.begin_list("machines", count);
  bool whole = count == machines_.size();
  for (const auto& machine : machines_) whole = whole && machine->show_state(archive);
  archive.end();
  archive.end();
  return whole;
}

}  // namespace mesh
