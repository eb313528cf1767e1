// Writes a blob at one member, and has that member secure it.
#include "scenarios/upload.hpp"

#include "base/sha256.hpp"
#include "schema/blobs.hpp"

namespace mesh::sim {
namespace {

constexpr Duration pause = 300ms;

}  // namespace

void upload(World& world, const std::string& content, std::function<void()> then) {
  const Bytes bytes = to_bytes(as_bytes(content));
  const std::string hash = sha256(bytes);
  const Host& host = world.any_host();
  const auto start_over = [&world, content, then] {
    world.timeline().after(pause, [&world, content, then] { upload(world, content, then); });
  };
  const auto secured = [start_over, then = std::move(then)](const Payload& answer, bool) {
    if (!answer.is<msg::BlobSecured>()) return start_over();
    then();
  };
  world.ask_at(host, msg::BlobWrite{.hash = hash, .bytes = bytes, .last = true},
               [=, &world, &host](const Payload& answer, bool) {
                 if (!answer.is<msg::BlobHere>()) return start_over();
                 world.ask_at(host, msg::BlobSecure{.hash = hash}, secured);
               });
}

}  // namespace mesh::sim
