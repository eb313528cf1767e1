// The frames of `mesh stream`, with no member.
#include <doctest/doctest.h>

#include "stream/frames.hpp"

namespace mesh::test::stream_frames_test {

std::string frame_words(std::initializer_list<std::uint64_t> numbers) {
  std::string bytes;
  for (const std::uint64_t number : numbers) cli::append_stream_word(bytes, number);
  return bytes;
}

TEST_CASE("an 'A' is taken only if its sizes add up") {
  const std::string body = frame_words({2, 1}) + "s" + frame_words({0, 3}) + "abc";
  const auto part = cli::parse_streamed_part(body);
  REQUIRE(part);
  CHECK((part->shared == "s"));
  CHECK((part->items == std::vector<std::string_view>{"", "abc"}));
  for (std::size_t size = 0; size < body.size(); ++size) {
    CHECK(!cli::parse_streamed_part(std::string_view{body}.substr(0, size)));
  }
  CHECK(!cli::parse_streamed_part(body + "d"));
  CHECK(!cli::parse_streamed_part(frame_words({std::uint64_t{1} << 61U, 0})));
  CHECK(!cli::parse_streamed_part(frame_words({0, UINT64_MAX})));
  CHECK(!cli::parse_streamed_part(frame_words({2, 0, UINT64_MAX, 1})));
}

TEST_CASE("an 'r' has its results by column") {
  cli::ResultsBody body;
  body.bytes() += "why";
  body.add(7, -1, true);
  body.add(2, 5, false);
  CHECK(body.head() ==
        frame_words({2, 7, 2, UINT64_MAX, 5}) + std::string{"\1\0", 2} + frame_words({3, 0}));
}

}  // namespace mesh::test::stream_frames_test
