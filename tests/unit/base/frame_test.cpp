// Frames on a byte stream.
#include "base/frame.hpp"

#include <doctest/doctest.h>

#include <algorithm>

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

TEST_CASE("large frames keep their bytes and their places among small ones, however they are cut") {
  const std::vector<std::size_t> sizes{3, 300'001, 70'000, 0, 1'048'576, 5};
  std::vector<std::string> texts;
  Bytes stream;
  for (const std::size_t size : sizes) {
    std::string& text = texts.emplace_back(size, ' ');
    for (std::size_t at = 0; at < size; ++at) text[at] = static_cast<char>('a' + at % 23);
    append_frame(stream, {.payload = msg::Failure{.message = text}});
  }
  for (const std::size_t cut : std::vector<std::size_t>{7, 16'384, 100'000, 500'000}) {
    FrameReader reader;
    std::vector<Payload> read;
    for (std::size_t at = 0; at < stream.size(); at += cut) {
      reader.feed(ByteView{stream}.subspan(at, std::min(cut, stream.size() - at)));
      for (auto next = reader.next(); next && *next; next = reader.next()) {
        read.push_back((*next)->payload);
      }
    }
    REQUIRE(read.size() == texts.size());
    for (std::size_t index = 0; index < read.size(); ++index) {
      CHECK((read[index].as<msg::Failure>()->message == texts[index]));
    }
  }
}

TEST_CASE("a large frame that is damaged is refused once it is whole") {
  Bytes stream;
  append_frame(stream, {.payload = Payload{1, Bytes(large_payload_bytes)}});
  std::fill_n(stream.begin() + 4, 4, 255);
  FrameReader reader;
  reader.feed(ByteView{stream}.first(stream.size() - 1));
  const auto early = reader.next();
  REQUIRE(early);
  CHECK_FALSE(early->has_value());
  reader.feed(ByteView{stream}.last(1));
  CHECK_FALSE(reader.next());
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
