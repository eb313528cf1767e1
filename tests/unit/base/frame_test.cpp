// Frames on a byte stream.
#include "base/frame.hpp"

#include <doctest/doctest.h>

namespace mesh {
namespace {

TEST_CASE("frames survive being cut at every byte") {
  Bytes stream;
  append_frame(stream, {local(Role::lease, 4), local(Role::executor), 9, failure("first")});
  append_frame(stream, {.payload = failure("second")});
  FrameReader reader;
  std::vector<Envelope> read;
  for (const std::uint8_t& byte : stream) {
    reader.feed({&byte, 1});
    if (auto next = reader.next(); *next) read.push_back(**next);
  }
  REQUIRE(read.size() == 2);
  CHECK(read[0].from == local(Role::lease, 4));
  CHECK(read[0].tag == 9);
  CHECK(read[1].payload.as<msg::Failure>()->message == "second");
}

TEST_CASE("an oversized frame is refused by its header, and a damaged one by the verifier") {
  FrameReader oversized;
  oversized.feed(as_bytes("GET / HTTP/1.1"));
  CHECK_FALSE(oversized.next());
  FrameReader damaged;
  damaged.feed(Bytes{4, 0, 0, 0, 255, 255, 255, 127});
  CHECK_FALSE(damaged.next());
}

}  // namespace
}  // namespace mesh
