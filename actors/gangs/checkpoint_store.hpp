// Makes a rank's spooled checkpoint a blob on two members, one checkpoint at a time.
#pragma once

#include <optional>
#include <string>

#include "base/actor.hpp"
#include "base/error.hpp"
#include "schema/gang_book.hpp"

namespace mesh {

class CheckpointStore {
 public:
  /// The tags of its requests are this and above, up to twice as much.
  static constexpr std::uint64_t first_tag = std::uint64_t{1} << 20U;

  /// `draft` gets its hash and its holders. An earlier one that is under way is given up.
  void store(const std::string& path, msg::RankCheckpoint draft, Context& context);
  void give_up() { draft_.reset(); }
  bool is_busy() const { return draft_.has_value(); }

  /// Takes an answer of the blobs. Returns the outcome, if that was the last.
  std::optional<Result<msg::RankCheckpoint>> on_answer(const Payload& answer, Context& context);

  MESH_STATE(draft_, count_)

 private:
  std::uint64_t tag() const { return first_tag + count_ % first_tag; }

  std::optional<msg::RankCheckpoint> draft_;
  std::uint64_t count_ = 0;
};

}  // namespace mesh
