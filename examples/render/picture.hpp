// Cuts a picture into items, and renders their pixels. Item n is tile n % tiles of pass n / tiles.
#pragma once

#include <mesh/tile.h>

#include "path.hpp"
#include "settings.hpp"

namespace render {

struct Picture {
  Settings settings;
  Scene scene;

  /// Every tile has the same size, as a GPU's payloads must. Where that does not divide the
  /// picture, the last ones overlap their neighbours, and repeat their pixels exactly.
  MESH_SHARED unsigned tile_width() const { return lesser(settings.tile, settings.width); }
  MESH_SHARED unsigned tile_height() const { return lesser(settings.tile, settings.height); }
  MESH_SHARED unsigned tile_pixels() const { return tile_width() * tile_height(); }
  MESH_SHARED unsigned columns() const { return (settings.width - 1) / tile_width() + 1; }
  MESH_SHARED unsigned tiles() const {
    return columns() * ((settings.height - 1) / tile_height() + 1);
  }
  MESH_SHARED unsigned payload_bytes() const {
    return sizeof(mesh_tile) + tile_pixels() * sizeof(Vec);
  }

  MESH_SHARED mesh_tile tile_of(unsigned long long item) const {
    const auto tile = static_cast<unsigned>(item % tiles());
    return {MESH_TILE_MAGIC,
            settings.width,
            settings.height,
            lesser(tile % columns() * tile_width(), settings.width - tile_width()),
            lesser(tile / columns() * tile_height(), settings.height - tile_height()),
            tile_width(),
            tile_height(),
            settings.samples};
  }

  /// The mean of one pass's samples.
  MESH_SHARED Vec pixel(unsigned x, unsigned y, unsigned long long pass) const {
    const Camera& camera = scene.camera;
    const Vec ahead = camera.target - camera.position;
    const Vec right = unit(cross(ahead, {0, 1, 0}));
    const Vec up = unit(cross(right, ahead));
    const auto width = static_cast<float>(settings.width);
    const float pitch = 2 * camera.spread * length(ahead) / width;
    const float rightward = static_cast<float>(x) + 0.5F - width / 2;
    const float upward = static_cast<float>(settings.height) / 2 - static_cast<float>(y) - 0.5F;
    Vec sum;
    for (unsigned sample = 0; sample < settings.samples; ++sample) {
      Sampler sampler(y * settings.width + x, pass * settings.samples + sample);
      const Pair film = sampler.next();
      const Pair lens = sampler.next();
      const Vec focus = camera.target + right * ((rightward + tent(film.u)) * pitch) +
                        up * ((upward + tent(film.v)) * pitch);
      const Vec shift = on_circle(lens.u) * (camera.lens_radius * root(lens.v));
      const Vec origin = camera.position + right * shift.x + up * shift.y;
      sum = sum + Path(scene, {origin, unit(focus - origin)}, sampler).follow();
    }
    return sum * (1 / static_cast<float>(settings.samples));
  }

  /// Writes one of an item's pixels into its payload, and with pixel 0 the header. The item's
  /// result is the sum of what this returns, a checksum that does not depend on the order of the
  /// calls.
  MESH_SHARED unsigned render(unsigned long long item, unsigned index, mesh_tile* payload) const {
    const mesh_tile tile = tile_of(item);
    if (index == 0) *payload = tile;
    const Vec colour =
        pixel(tile.x + index % tile.width, tile.y + index / tile.width, item / tiles());
    reinterpret_cast<Vec*>(payload + 1)[index] = colour;
    return hash(bits_of(colour.x) + hash(bits_of(colour.y) + hash(bits_of(colour.z) + index)));
  }

  /// From -1 to 1, and mostly near 0: how far a sample lies from its pixel's centre.
  MESH_SHARED static float tent(float random) {
    return random < 0.5F ? root(2 * random) - 1 : 1 - root(2 - 2 * random);
  }

  MESH_SHARED static unsigned bits_of(float value) {
#ifdef __CUDA_ARCH__
    return __float_as_uint(value);
#else
    return __builtin_bit_cast(unsigned, value);
#endif
  }
};

static_assert(sizeof(Picture) <= MESH_GPU_STATE_BYTES);

}  // namespace render
