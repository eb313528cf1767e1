// The two requests that store a checkpoint.
#include "gangs/checkpoint_store.hpp"

#include "schema/blobs.hpp"

namespace mesh {

void CheckpointStore::store(const std::string& path, msg::RankCheckpoint draft, Context& context) {
  draft_ = std::move(draft);
  ++count_;
  context.send(local(Role::blobs), msg::BlobAdopt{.path = path}, tag());
}

std::optional<Result<msg::RankCheckpoint>> CheckpointStore::on_answer(const Payload& answer,
                                                                      Context& context) {
  if (!draft_ || context.tag() != tag()) return std::nullopt;
  if (const auto here = answer.as<msg::BlobHere>()) {
    draft_->hash = here->hash;
    draft_->bytes = here->size;
    context.send(local(Role::blobs),
                 msg::BlobSecure{.hash = here->hash, .spread = msg::Copies::pair}, tag());
    return std::nullopt;
  }
  msg::RankCheckpoint stored = *std::exchange(draft_, std::nullopt);
  if (const auto secured = answer.as<msg::BlobSecured>()) {
    stored.holders = secured->holders;
    return Result<msg::RankCheckpoint>{std::move(stored)};
  }
  return Result<msg::RankCheckpoint>{failure(
      "it could not be stored: {}", answer.as<msg::Failure>().value_or(msg::Failure{}).message)};
}

}  // namespace mesh
