// Curves of efficiency against item length, and their picture.
#pragma once

#include <string>
#include <vector>

namespace mesh::bench {

struct CurvePoint {
  double item_s = 0;
  /// From 0 to 1.
  double efficiency = 0;
};

struct Curve {
  std::string name;
  /// By ascending length.
  std::vector<CurvePoint> points;
};

/// Such as "300 µs".
std::string item_length_text(double seconds);

/// An SVG of up to four curves, for items from 100 ns to 1 s.
std::string plot_of(const std::vector<Curve>& curves);

}  // namespace mesh::bench
