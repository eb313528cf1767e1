// From sums of linear light to the bytes of sRGB.
#include <algorithm>
#include <cmath>

#include "images/picture.hpp"

namespace mesh {
namespace {

/// Rounds as the sRGB formula does, with no call of pow for each pixel.
class SrgbTable {
 public:
  SrgbTable() {
    for (std::size_t code = 0; code < 255; ++code) {
      const double between = (static_cast<double>(code) + 0.5) / 255;
      next_from_[code] =
          between <= 0.04045 ? between / 12.92 : std::pow((between + 0.055) / 1.055, 2.4);
    }
    next_from_.back() = 2;
    std::uint8_t code = 0;
    for (std::size_t step = 0; step <= steps; ++step) {
      while (static_cast<double>(step) / steps >= next_from_[code]) ++code;
      at_step_[step] = code;
    }
  }

  /// `linear` is from 0 to 1.
  std::uint8_t code_of(double linear) const {
    const std::uint8_t code = at_step_[static_cast<std::size_t>(static_cast<int>(linear * steps))];
    return static_cast<std::uint8_t>(code + (linear >= next_from_[code] ? 1 : 0));
  }

 private:
  /// A step is narrower than the narrowest code, which is 1/3295, so it meets at most two.
  static constexpr std::size_t steps = 4096;

  std::array<double, 256> next_from_{};
  std::array<std::uint8_t, steps + 1> at_step_{};
};

double curved(double light, msg::ToneCurve curve) {
  switch (curve) {
    case msg::ToneCurve::linear:
      return light;
    case msg::ToneCurve::reinhard:
      return light / (1 + light);
    default:
      // Narkowicz's fit of the ACES filmic curve.
      return light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14);
  }
}

}  // namespace

Tone tone_of(const msg::JobSpec& spec) {
  const double stops = std::isnan(spec.exposure) ? 0 : spec.exposure;
  return {std::clamp(stops, -Tone::max_stops, Tone::max_stops), spec.curve};
}

void develop(std::span<const Cell> cells, const Tone& tone, std::span<std::uint8_t> srgb) {
  static const SrgbTable table;
  const double gain = std::exp2(tone.exposure) / CanvasLimits::unit;
  auto out = srgb.begin();
  for (const Cell& cell : cells) {
    const double scale = cell.weight == 0 ? 0 : gain / static_cast<double>(cell.weight);
    for (const std::uint64_t sum : cell.light) {
      *out++ = table.code_of(std::min(1.0, curved(static_cast<double>(sum) * scale, tone.curve)));
    }
  }
}

}  // namespace mesh
