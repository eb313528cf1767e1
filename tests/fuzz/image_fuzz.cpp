// Any bytes as a payload and as a stored sum: either is taken whole or not at all.
#include <cstring>

#include "images/picture.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

/// A few bytes can name a picture of 512 MiB, which is added to but not copied here.
constexpr std::uint64_t most_copied_bytes = 1U << 16U;

Bytes saved(const Canvas& canvas) {
  Bytes bytes;
  const auto written = canvas.save([&](ByteView more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
    return Result<>{};
  });
  invariant(static_cast<bool>(written), "a sum can be saved");
  return bytes;
}

void add(Canvas& canvas, std::uint64_t item, ByteView payload) {
  BlobWindow blob(to_bytes(payload));
  invariant(static_cast<bool>(canvas.add(item, blob, 0, payload.size())), "a payload is judged");
}

std::string tile_of(unsigned x, unsigned width, unsigned height) {
  const mesh_tile head{MESH_TILE_MAGIC, 5, 4, x, 1, width, height, 7};
  std::string bytes(sizeof head + std::size_t{width} * height * 3 * sizeof(float), '\x3e');
  std::memcpy(bytes.data(), &head, sizeof head);
  return bytes;
}

void check_whole(const Canvas& canvas) {
  if (cell_bytes(canvas.facts()) > most_copied_bytes) return;
  BlobWindow stored(saved(canvas));
  const auto loaded = Canvas::load(stored);
  invariant(loaded && saved(*loaded) == saved(canvas), "a saved sum is loaded as it was");
  if (!has_picture(canvas.facts())) return;
  const auto encoded = encode_png(canvas, {.exposure = Tone::max_stops},
                                  [](ByteView /*bytes*/) { return Result<>{}; });
  invariant(static_cast<bool>(encoded), "any sum can be painted");
}

void check_payload(ByteView payload) {
  Canvas alone;
  add(alone, 1, payload);
  invariant(alone.facts().left_out == 0 || !has_picture(alone.facts()), "it is left out whole");
  check_whole(alone);
  if (alone.facts().width != 5 || alone.facts().height != 4) return;
  const std::string other = tile_of(0, 5, 3);
  add(alone, 2, as_bytes(other));
  Canvas reversed;
  add(reversed, 2, as_bytes(other));
  add(reversed, 1, payload);
  invariant(saved(alone) == saved(reversed), "order is of no account");
}

}  // namespace

std::vector<std::string> seeds() {
  Canvas canvas;
  add(canvas, 1, as_bytes(tile_of(1, 2, 2)));
  add(canvas, 2, as_bytes("no tile"));
  return {tile_of(0, 1, 1), tile_of(3, 4, 4) + tile_of(1, 2, 1) + std::string(9, '\0'),
          std::string{as_text(saved(canvas))}};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  mesh::fuzz::check_payload({data, size});
  mesh::BlobWindow stored(mesh::to_bytes({data, size}));
  if (const auto canvas = mesh::Canvas::load(stored)) mesh::fuzz::check_whole(*canvas);
  return 0;
}
