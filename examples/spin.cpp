// Uses the CPU for `--setup DURATION` per item, and returns 0.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <mesh/program.hpp>
#include <utility>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Reading the clock takes some 25 ns and no system call. A gap far longer than that between two
/// readings was spent off the CPU, and counts for no more than this.
constexpr Clock::duration longest_step = 1us;

/// Such as `10us`, `1.5s` or `1m30s`.
Clock::duration parse_duration(const std::string& text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> units{
      {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}}};
  constexpr double most_seconds = 1e9;
  std::chrono::duration<double> total{};
  const char* rest = text.c_str();
  do {
    char* after = nullptr;
    const double amount = std::strtod(rest, &after);
    const std::string_view tail = after;
    const std::string_view name = tail.substr(0, tail.find_first_of(".0123456789"));
    const auto* unit = std::find_if(units.begin(), units.end(),
                                    [&](const auto& one) { return one.first == name; });
    if (unit != units.end()) total += std::chrono::duration<double>(amount * unit->second);
    if (after == rest || unit == units.end() || !(amount >= 0 && total.count() < most_seconds)) {
      throw std::invalid_argument("'" + text + "' is not a duration; pass one like --setup 10us");
    }
    rest = after + name.size();
  } while (*rest != '\0');
  return std::chrono::round<Clock::duration>(total);
}

class Spin {
 public:
  explicit Spin(const mesh::sdk::Setup& setup) : per_item_(parse_duration(setup.text)) {}

  std::int64_t operator()(mesh::sdk::Item /*item*/) const {
    Clock::time_point last = Clock::now();
    for (Clock::duration used{}; used < per_item_;) {
      const Clock::time_point now = Clock::now();
      used += std::min(now - last, longest_step);
      last = now;
    }
    return 0;
  }

 private:
  Clock::duration per_item_;
};

}  // namespace

MESH_PROGRAM(Spin)
