// Payloads for the tests of images, and canvases in forms that can be compared.
#pragma once

#include <doctest/doctest.h>

#include <cstring>

#include "images/canvas.hpp"

namespace mesh::test {

using Light = std::array<float, 3>;

inline mesh_tile header(unsigned image_width, unsigned image_height, unsigned x, unsigned y,
                        unsigned width, unsigned height, unsigned samples = 1) {
  return {MESH_TILE_MAGIC, image_width, image_height, x, y, width, height, samples};
}

inline Bytes tile(const mesh_tile& head, const std::vector<Light>& pixels) {
  Bytes bytes(sizeof head + pixels.size() * sizeof(Light));
  std::memcpy(bytes.data(), &head, sizeof head);
  if (!pixels.empty()) std::memcpy(&bytes[sizeof head], pixels.data(), bytes.size() - sizeof head);
  return bytes;
}

inline Bytes flat_tile(const mesh_tile& head, float grey) {
  return tile(head, std::vector<Light>(std::size_t{head.width} * head.height, {grey, grey, grey}));
}

inline Bytes joined(Bytes first, const Bytes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline void add(Canvas& canvas, std::uint64_t item, const Bytes& payload) {
  BlobWindow blob(payload);
  REQUIRE(canvas.add(item, blob, 0, payload.size()));
}

inline WriteBytes appending_to(Bytes& bytes) {
  return [&bytes](ByteView more) {
    bytes.insert(bytes.end(), more.begin(), more.end());
    return Result<>{};
  };
}

inline Bytes saved(const Canvas& canvas) {
  Bytes bytes;
  REQUIRE(canvas.save(appending_to(bytes)));
  return bytes;
}

inline ReadBlob reader_of(Bytes blob) {
  return [blob = std::move(blob)](std::uint64_t offset, std::size_t length) -> Result<Bytes> {
    const ByteView rest = ByteView{blob}.subspan(std::min(offset, blob.size()));
    return to_bytes(rest.first(std::min(length, rest.size())));
  };
}

}  // namespace mesh::test
