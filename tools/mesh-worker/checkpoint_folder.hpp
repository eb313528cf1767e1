// A rank's MESH_CHECKPOINT_DIR: filled from a checkpoint, and marked by `mesh checkpoint`.
#pragma once

#include <poll.h>

#include <cstdint>
#include <optional>
#include <string>

#include "batches.hpp"
#include "schema/rank_process.hpp"

namespace mesh::worker {

/// For one life. It speaks the worker's side of exec/checkpoint_door.hpp.
class CheckpointFolder {
 public:
  /// Makes the folder anew inside `home`. Refuses if this host has no room for it.
  CheckpointFolder(Assignment& job, const Batches& batches, const std::string& home,
                   std::uint32_t rank);

  const std::string& path() const { return path_; }

  /// Fills it from a blob. It stops early if the batch is aborted, and fails if the blob is
  /// damaged.
  Result<> restore(const std::string& blob);

  pollfd awaited() const;
  void advance();
  void hear(const msg::RankMarked& marked);

 private:
  void serve(msg::RankMark request);
  std::string refusal_of(const msg::RankMark& request) const;
  void answer(Payload payload);
  void dismiss();
  void hand_in();
  std::string draft() const;
  [[noreturn]] void refuse_for_room(const Error& error);

  Assignment& job_;
  const Batches& batches_;
  std::string path_;
  std::uint32_t rank_;
  Descriptor door_;

  Descriptor caller_;
  FrameReader frames_;
  /// What the caller is packing the folder for.
  std::optional<msg::RankMark> packing_;
  /// Whether the actor has yet to answer a mark.
  bool marking_ = false;
  std::uint64_t marks_ = 0;
};

}  // namespace mesh::worker
