// Takes the readings from /proc, du and `mesh shell`.
#include "gauges.hpp"

#include <fmt/core.h>

#include <array>
#include <filesystem>

namespace mesh::bench {
namespace {

double member_memory_mib(Fleet& fleet, const std::string& member) {
  return static_cast<double>(test::rss_bytes(fleet.process(member).pid())) / (1U << 20U);
}

double member_descriptors(Fleet& fleet, const std::string& member) {
  const std::filesystem::directory_iterator open(
      fmt::format("/proc/{}/fd", fleet.process(member).pid()));
  return static_cast<double>(std::distance(begin(open), end(open)));
}

double member_actors(Fleet& fleet, const std::string& member) {
  test::Launch launch = fleet.client({"shell"}, member);
  launch.input = "actors --json\n";
  return static_cast<double>(test::Json::parse(succeed(launch).out).elements().size());
}

double fleet_disk_mib(Fleet& fleet, const std::string& /*member*/) {
  // du fails when a file goes while it counts, and still prints the sum.
  return std::stod(test::run({.argv = {"du", "-sk", fleet.folder("")}}).out) / 1024;
}

struct Gauge {
  const char* name;
  double (*read)(Fleet& fleet, const std::string& member);
  /// The most that it may rise and count as flat.
  double allowance;
};

/// A member that leads has a few more actors and connections than one that follows. In 20 minutes,
/// 60 rounds lie between the two medians, so one actor or descriptor lost in a round shows.
constexpr std::array all_gauges{
    Gauge{"memory (MiB)", member_memory_mib, 4},
    Gauge{"descriptors", member_descriptors, 8},
    Gauge{"actors", member_actors, 8},
    Gauge{"all members' disk (MiB)", fleet_disk_mib, 10},
};

}  // namespace

std::string Gauges::read(Fleet& fleet, const std::string& member) {
  std::vector<double>& reading = readings_.emplace_back();
  std::string line;
  for (const Gauge& gauge : all_gauges) {
    reading.push_back(gauge.read(fleet, member));
    line += fmt::format("{}{} {:.4g}", line.empty() ? "" : ", ", gauge.name, reading.back());
  }
  return line;
}

Rows Gauges::verdicts() const {
  const std::size_t count = readings_.size();
  Rows rows;
  for (const Gauge& gauge : all_gauges) {
    const auto between = [&](std::size_t first, std::size_t last) {
      Samples values;
      for (std::size_t at = first; at < last; ++at) values.add(readings_[at][rows.size()]);
      return values;
    };
    const Samples early = between(count / 4, count / 2);
    const Samples late = between(3 * count / 4, count);
    const double rise = late.median() - early.median();
    rows.push_back(
        {.work = gauge.name,
         .figure = fmt::format("{:.4g}", late.median()),
         .baseline = fmt::format("{:.4g} (second quarter)", early.median()),
         .ratio = fmt::format("{:+.1f}", rise),
         .target = fmt::format("at most +{}", gauge.allowance),
         .holds = rise <= gauge.allowance,
         .note = fmt::format("last quarter {}, second quarter {}", late.range(), early.range())});
  }
  return rows;
}

}  // namespace mesh::bench
