// A message is two words: its content, and the instance that sent it.
#include "world/rank_program.hpp"

#include "base/random.hpp"
#include "world/copy.hpp"

namespace mesh::sim {

std::uint64_t digest_after(std::uint64_t digest, std::uint32_t rank,
                           const std::vector<msg::StepMessage>& received) {
  digest = Random(digest + rank).next();
  for (const msg::StepMessage& message : received) {
    digest = Random(digest + word_at(message.bytes, 0) + message.rank).next();
  }
  return digest;
}

std::vector<msg::StepMessage> messages_of(std::uint64_t digest, std::size_t ranks,
                                          InstanceId sender) {
  Random random(digest);
  std::vector<msg::StepMessage> messages;
  for (std::size_t turn = 0; turn < 2 * ranks; ++turn) {
    if (random.one_in(3)) continue;
    messages.push_back({.rank = static_cast<std::uint32_t>(turn % ranks),
                        .bytes = from_words({random.next(), raw(sender)})});
  }
  return messages;
}

InstanceId sender_of(const msg::StepMessage& message) {
  return InstanceId{word_at(message.bytes, 1)};
}

}  // namespace mesh::sim
