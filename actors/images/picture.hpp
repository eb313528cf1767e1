// A canvas as people see it: exposed, fitted to a screen's range by a curve, and written as PNG.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "images/canvas.hpp"

namespace mesh {

struct Tone {
  /// Past this either way, all that a canvas can hold is black or white.
  static constexpr double max_stops = 32;

  /// In stops: each doubles the light.
  double exposure = 0;
  msg::ToneCurve curve = msg::ToneCurve::aces;

  bool operator==(const Tone&) const = default;
  MESH_STATE(exposure, curve)
};

/// Any exposure is taken: one out of range as the nearest limit, and a NaN as 0.
Tone tone_of(const msg::JobSpec& spec);

/// Fills `srgb` with three bytes for each cell. One with no weight is black.
void develop(std::span<const Cell> cells, const Tone& tone, std::span<std::uint8_t> srgb);

/// The canvas must have a picture.
Result<> encode_png(const Canvas& canvas, const Tone& tone, const WriteBytes& write);

/// Whoever opens `path` finds the old picture or all of the new one, also after a crash.
Result<> write_picture(const Canvas& canvas, const Tone& tone, const std::string& path);

}  // namespace mesh
