// The line that shows how far a followed job has come.
#include <algorithm>

#include "base/units.hpp"
#include "commands/follow.hpp"
#include "show/text.hpp"

namespace mesh::cli {

std::string format_rate(double rate) {
  if (rate >= 1e6) return fmt::format("{:.1f}M/s", rate / 1e6);
  if (rate >= 1e4) return fmt::format("{:.0f}k/s", rate / 1e3);
  return rate >= 10 ? fmt::format("{:.0f}/s", rate) : fmt::format("{:.2g}/s", rate);
}

std::string progress_line(const msg::JobView& view, std::size_t columns) {
  const std::uint64_t settled = view.done + view.failed;
  std::string facts =
      view.endless ? counted(settled, "item") : fmt::format("{}/{}", settled, view.items);
  if (view.failed > 0) facts += fmt::format("  {} failed", view.failed);
  facts += "  " + format_rate(view.rate);
  if (view.eta_s >= 0) facts += "  ETA " + format_duration(from_seconds(view.eta_s));
  if (view.endless || view.items == 0) return facts;
  const double part = std::min(1.0, static_cast<double>(settled) / static_cast<double>(view.items));
  facts = fmt::format("{:3}%  {}", static_cast<int>(100 * part), facts);
  constexpr std::size_t widest_bar = 30;
  if (columns < facts.size() + 10) return facts;
  const std::size_t width = std::min(widest_bar, columns - facts.size() - 4);
  const auto full = static_cast<std::size_t>(part * static_cast<double>(width));
  return "[" + std::string(full, '#') + std::string(width - full, '.') + "] " + facts;
}

}  // namespace mesh::cli
