// Chunks that are written beside the thread that takes them.
#include "exec/view_writer.hpp"

#include <doctest/doctest.h>

namespace mesh::test::view_writer_test {

ViewPieces filling(std::uint64_t offset, std::size_t size, std::uint8_t value) {
  const Payload chunk{0, Bytes(size, value)};
  return {chunk, chunk.bytes(), {Range{offset, offset + size}}};
}

TEST_CASE("a later chunk is written over an earlier one, and all before the writer has finished") {
  constexpr std::uint8_t chunks = 50;
  const auto view = ViewFile::create(chunks);
  REQUIRE(view);
  ViewWriter writer(*view);
  Bytes expected;
  for (std::uint8_t index = 0; index < chunks; ++index) {
    REQUIRE(writer.post(filling(index, chunks - index, index)));
    expected.push_back(index);
  }
  REQUIRE(writer.finish());
  Bytes found(chunks);
  REQUIRE(view->read(0, found));
  CHECK((found == expected));
}

TEST_CASE("a write that failed is not forgotten for those that follow it") {
  const auto view = ViewFile::create(10);
  REQUIRE(view);
  ViewWriter writer(*view);
  REQUIRE(writer.post(filling(8, 4, 1)));
  CHECK_FALSE(writer.finish());
  CHECK_FALSE(writer.post(filling(0, 4, 1)));
  CHECK_FALSE(writer.finish());
}

}  // namespace mesh::test::view_writer_test
