// Compares the checkpoints in a record with those in the last.
#include "gangs/spent_checkpoints.hpp"

#include "schema/blobs.hpp"

namespace mesh {
namespace {

/// A member that is a worker could name another user's blob, so nothing is removed on its word.
bool is_vouched_for(const msg::RankCheckpoint& saved, const RankSight& seen,
                    const GangSight& sight) {
  const auto member = sight.members.find(seen.member);
  const std::vector<msg::RankCheckpoint>& reported = seen.checkin.checkpoints;
  return member != sight.members.end() && !member->second.worker && !reported.empty() &&
         reported.back().hash == saved.hash;
}

}  // namespace

void SpentCheckpoints::follow(const msg::GangRecord& record, const GangSight& sight,
                              Context& context) {
  if (record.version <= version_) return;
  version_ = record.version;
  auto spent = std::exchange(holders_, {});
  for (std::size_t number = 0; number < record.ranks.size(); ++number) {
    const msg::RankRecord& rank = record.ranks[number];
    for (const auto* list : {&rank.checkpoint, &rank.coordinated}) {
      for (const msg::RankCheckpoint& saved : *list) {
        holders_.insert(spent.extract(saved.hash));
        if (is_vouched_for(saved, sight.ranks[number], sight)) holders_[saved.hash] = saved.holders;
      }
    }
  }
  for (const auto& [hash, holders] : spent) {
    for (const MemberId holder : holders) {
      context.send(remote(holder, Role::blob_disk), msg::BlobDrop{.hash = hash});
    }
  }
}

}  // namespace mesh
