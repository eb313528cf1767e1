// Draws the curves as an SVG, with a logarithmic axis of length.
#include "plot.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace mesh::bench {
namespace {

/// In pixels, from the top left.
struct PlotFrame {
  int width = 760;
  int height = 420;
  double left = 70;
  double right = 730;
  double top = 50;
  double bottom = 360;
  /// Powers of ten of seconds.
  int first_decade = -7;
  int last_decade = 0;

  double x(double item_s) const {
    return std::lerp(left, right,
                     (std::log10(item_s) - first_decade) / (last_decade - first_decade));
  }
  double y(double efficiency) const { return std::lerp(bottom, top, efficiency); }
};
constexpr PlotFrame plot_frame;

struct PlotPen {
  const char* colour;
  const char* dashes;
};
/// Apart also for the colour-blind, and in grey.
constexpr std::array<PlotPen, 4> plot_pens{
    {{"#0072b2", "none"}, {"#009e73", "none"}, {"#d55e00", "7 4"}, {"#555555", "2 4"}}};

std::string svg_text(double x, double y, const char* anchor, const std::string& words) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}'>{}</text>\n", x, y, anchor,
                     words);
}

std::string svg_line(const std::string& points, const PlotPen& pen, int width) {
  return fmt::format(
      "<polyline fill='none' stroke='{}' stroke-width='{}' stroke-dasharray='{}'\n points='{}'/>\n",
      pen.colour, width, pen.dashes, points);
}

std::string svg_rule(double from_x, double from_y, double to_x, double to_y) {
  return fmt::format("<path stroke='#dddddd' d='M{:.1f} {:.1f}L{:.1f} {:.1f}'/>\n", from_x, from_y,
                     to_x, to_y);
}

std::string svg_axes() {
  const PlotFrame& frame = plot_frame;
  std::string svg;
  for (int decade = frame.first_decade; decade <= frame.last_decade; ++decade) {
    const double item_s = std::pow(10.0, decade);
    svg += svg_rule(frame.x(item_s), frame.top, frame.x(item_s), frame.bottom);
    svg += svg_text(frame.x(item_s), frame.bottom + 20, "middle", item_length_text(item_s));
  }
  for (int percent = 0; percent <= 100; percent += 20) {
    const double y = frame.y(percent / 100.0);
    svg += svg_rule(frame.left, y, frame.right, y);
    svg += svg_text(frame.left - 8, y + 4, "end", fmt::format("{}%", percent));
  }
  svg += svg_text((frame.left + frame.right) / 2, frame.bottom + 45, "middle", "item length");
  return svg + "<g transform='rotate(-90)'>" +
         svg_text(-(frame.top + frame.bottom) / 2, 20, "middle", "efficiency") + "</g>\n";
}

std::string svg_curve(const Curve& curve, const PlotPen& pen) {
  std::string points;
  std::string dots;
  for (const CurvePoint& point : curve.points) {
    const double x = plot_frame.x(point.item_s);
    const double y = plot_frame.y(point.efficiency);
    points += fmt::format("{:.0f},{:.0f} ", x, y);
    dots += fmt::format("<circle cx='{:.0f}' cy='{:.0f}' r='3' fill='{}'/>\n", x, y, pen.colour);
  }
  return svg_line(points, pen, 2) + dots;
}

/// Above the frame, in the given one of equal columns.
std::string svg_key(const Curve& curve, std::size_t column) {
  const double x = std::lerp(plot_frame.left, plot_frame.right,
                             static_cast<double>(column) / static_cast<double>(plot_pens.size()));
  return svg_line(fmt::format("{:.0f},20 {:.0f},20", x, x + 26), plot_pens.at(column), 2) +
         svg_text(x + 32, 24, "start", curve.name);
}

}  // namespace

std::string item_length_text(double seconds) {
  constexpr std::array units{"s", "ms", "µs", "ns"};
  std::size_t unit = 0;
  for (; seconds < 0.9995 && unit + 1 < units.size(); ++unit) seconds *= 1000;
  return fmt::format("{:.3g} {}", seconds, units.at(unit));
}

std::string plot_of(const std::vector<Curve>& curves) {
  std::string svg = fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}'\n"
      " font-family='sans-serif' font-size='13'>\n"
      "<title>Efficiency against item length</title>\n"
      "<rect width='{0}' height='{1}' fill='white'/>\n",
      plot_frame.width, plot_frame.height);
  svg += svg_axes();
  for (std::size_t index = 0; index < curves.size(); ++index) {
    svg += svg_curve(curves[index], plot_pens.at(index)) + svg_key(curves[index], index);
  }
  return svg + "</svg>\n";
}

}  // namespace mesh::bench
