// One life of a command's rank: all that it has beyond what an item has.
#pragma once

#include <optional>
#include <span>

#include "checkpoint_folder.hpp"
#include "rank_feeds.hpp"
#include "rank_output.hpp"
#include "spawn.hpp"

namespace mesh::worker {

class CommandRank {
 public:
  static constexpr std::size_t sources = 5;

  /// Waits for the life's RankBegin. `home` is a folder that it may make anew.
  CommandRank(Assignment& job, const Batches& batches, const std::string& home);

  /// Fills the checkpoint folder. False, once the batch is aborted, if the rank is not to start.
  bool restore();
  void add_variables(std::vector<std::string>& environment) const;

  /// Gives the request the rank's descriptors. False with errno set.
  bool equip(SpawnRequest& request);
  /// `id` leads the rank's process group.
  void started(pid_t id);

  void await(std::span<pollfd, sources> awaited) const;
  void advance(std::span<const pollfd, sources> polled);
  void hear(const Payload& payload);
  /// Once it has been reaped, and its id may be another's.
  void lose_leader() { group_ = 0; }
  /// Once its processes have gone.
  void finish();

 private:
  Assignment& job_;
  const Batches& batches_;
  msg::RankBegin begin_;
  CheckpointFolder folder_;
  RankOutput output_;
  RankStdin stdin_;
  PmiSocket pmi_;
  /// The rank's own ends, until it has started.
  Descriptor its_stdin_;
  Descriptor its_pmi_;
  pid_t group_ = 0;
};

}  // namespace mesh::worker
