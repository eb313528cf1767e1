// Tiles into a canvas, and a canvas into a stored sum and back.
#include <rapidcheck.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "base/random.hpp"
#include "tiles.hpp"

namespace mesh::test {
namespace {

constexpr std::uint64_t one = 1U << 24U;

/// Of a 4x3 picture. Any bits may be a pixel, any weight is taken, and some payloads are cut short.
Bytes wild_payload(Random& random) {
  const auto below = [&](unsigned bound) { return static_cast<unsigned>(random.below(bound)); };
  const mesh_tile head = header(4, 3, below(4), below(3), 1 + below(4), 1 + below(3),
                                random.one_in(3) ? UINT32_MAX - below(9) : below(100));
  std::vector<Light> pixels(std::size_t{head.width} * head.height);
  for (Light& pixel : pixels) {
    for (float& light : pixel) {
      light = random.one_in(3) ? std::bit_cast<float>(static_cast<std::uint32_t>(random.next()))
                               : static_cast<float>(below(100'000)) / 7'777;
    }
  }
  Bytes payload = tile(head, pixels);
  if (random.one_in(10)) payload.pop_back();
  return payload;
}

TEST_CASE("the sum is the same in any order, and with a checkpoint at any place") {
  CHECK(rc::check([](std::uint64_t seed) {
    Random random(seed);
    std::vector<Bytes> payloads(1 + random.below(40));
    Canvas in_order;
    for (std::size_t item = 0; item < payloads.size(); ++item) {
      add(in_order, item, payloads[item] = wild_payload(random));
    }
    std::vector<std::size_t> left(payloads.size());
    std::iota(left.begin(), left.end(), 0);
    Canvas shuffled;
    for (; !left.empty(); left.pop_back()) {
      std::swap(left.back(), left[random.below(left.size())]);
      add(shuffled, left.back(), payloads[left.back()]);
      if (!random.one_in(5)) continue;
      BlobWindow stored(saved(shuffled));
      shuffled = std::move(*Canvas::load(stored));
    }
    RC_ASSERT(saved(shuffled) == saved(in_order));
  }));
}

TEST_CASE("a pixel is weighted by its tile's samples, and a tile may hang over the edges") {
  Canvas canvas;
  add(canvas, 1, tile(header(3, 2, 1, 0, 1, 1, 3), {{1, 0.5F, 0.25F}}));
  add(canvas, 2, flat_tile(header(3, 2, 1, 0, 4, 4, 5), 2));
  CHECK(canvas.row(0)[0].weight == 0);
  CHECK(canvas.row(1)[0].weight == 0);
  CHECK(canvas.row(0)[1].weight == 8);
  CHECK(canvas.row(0)[1].light == std::array{13 * one, 23 * one / 2, 43 * one / 4});
  CHECK(canvas.row(1)[2].weight == 5);
  CHECK(trouble_with(canvas.facts(), true).empty());
}

TEST_CASE("a NaN has no weight, light is kept between 0 and its limit, and sums stop at theirs") {
  Canvas canvas;
  add(canvas, 1, tile(header(3, 1, 0, 0, 2, 1), {{1, NAN, 1}, {-1, INFINITY, -INFINITY}}));
  CHECK(canvas.row(0)[0].weight == 0);
  CHECK(canvas.row(0)[0].light[0] == 0);
  CHECK(canvas.row(0)[1].light == std::array<std::uint64_t, 3>{0, 65'536 * one, 0});
  for (const std::uint64_t item : {2U, 3U}) {
    add(canvas, item, tile(header(3, 1, 2, 0, 1, 1, UINT32_MAX), {{60'000, 200, 1}}));
  }
  CHECK(canvas.row(0)[2].light ==
        std::array<std::uint64_t, 3>{UINT64_MAX, UINT64_MAX, 2 * one * UINT32_MAX});
}

TEST_CASE("a payload with anything unsound in it is left out whole, and named") {
  const Bytes sound = flat_tile(header(4, 4, 0, 0, 2, 2), 1);
  Bytes cut = sound;
  cut.pop_back();
  const std::vector<std::pair<Bytes, std::string>> faults{
      {to_bytes(as_bytes("hello")), "no tile at byte 80"},
      {joined(Bytes(40), {1}), "no tile at byte 80"},
      {cut, "needs 80 bytes, but 79 remain"},
      {flat_tile(header(5, 4, 0, 0, 1, 1), 1), "of a 5x4 picture, but the picture is 4x4"},
      {flat_tile(header(8192, 8192, 0, 0, 1, 1), 1), "the whole 16777216"},
      {flat_tile(header(4, 4, 4, 0, 1, 1), 1), "begins at 4,0, outside"},
      {tile(header(4, 4, 0, 0, UINT32_MAX, UINT32_MAX), {}), "no picture can be"},
      {flat_tile(header(4, 4, 0, 0, 1, 1, 0), 1), "0 samples"}};
  for (const auto& [second, why] : faults) {
    Canvas canvas;
    add(canvas, 9, joined(sound, second));
    CHECK_FALSE(has_picture(canvas.facts()));
    add(canvas, 8, sound);
    add(canvas, 7, joined(sound, second));
    CHECK(canvas.row(0)[0].weight == 1);
    const std::string trouble = trouble_with(canvas.facts(), false);
    CHECK_MESSAGE(trouble.starts_with("item 7 is left out, with 1 more"), trouble);
    CHECK_MESSAGE(trouble.find(why) != std::string::npos, trouble);
  }
}

TEST_CASE("zeros after the last tile are padding") {
  Canvas canvas;
  add(canvas, 1, Bytes(100));
  CHECK(trouble_with(canvas.facts(), false).empty());
  CHECK(trouble_with(canvas.facts(), true).starts_with("no item returned a tile"));
  add(canvas, 2, joined(flat_tile(header(1, 1, 0, 0, 1, 1), 1), Bytes(7)));
  CHECK(canvas.row(0)[0].weight == 1);
  CHECK(canvas.facts().left_out == 0);
}

TEST_CASE("a payload larger than the window is read from the middle of its blob") {
  std::vector<Light> pixels(std::size_t{300} * 200);
  for (std::size_t i = 0; i < pixels.size(); ++i) pixels[i] = {static_cast<float>(i), 0, 0};
  const Bytes payload = tile(header(300, 200, 0, 0, 300, 200), pixels);
  BlobWindow blob(reader_of(joined(joined(Bytes(13, 1), payload), Bytes(5, 1))));
  Canvas canvas;
  REQUIRE(canvas.add(1, blob, 13, payload.size()));
  CHECK(canvas.row(199)[299].light[0] == 59'999 * one);

  BlobWindow stored(reader_of(saved(canvas)));
  CHECK(saved(*Canvas::load(stored)) == saved(canvas));

  BlobWindow shorter(reader_of({payload.begin(), payload.end() - 1}));
  REQUIRE(canvas.add(2, shorter, 0, payload.size()));
  CHECK(canvas.facts().why == "its payload ends early");
  CHECK(canvas.row(0)[0].weight == 1);
}

TEST_CASE("a stored sum of any other length is refused") {
  Canvas canvas;
  add(canvas, 1, flat_tile(header(2, 2, 0, 0, 2, 2), 1));
  const Bytes whole = saved(canvas);
  for (std::size_t size = 0; size <= whole.size() + 1; ++size) {
    Bytes bytes = whole;
    bytes.resize(size);
    BlobWindow stored(bytes);
    CHECK(static_cast<bool>(Canvas::load(stored)) == (size == whole.size()));
  }
}

}  // namespace
}  // namespace mesh::test
