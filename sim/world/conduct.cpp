// A conduct as text.
#include "world/conduct.hpp"

#include <fmt/core.h>

#include <sstream>

namespace mesh::sim {

std::string Conduct::to_setup() const {
  return fmt::format("{} {} {} {} {} {} {} {}", pages, pages_in_a_chunk, period_ms, burst, work_us,
                     delay_ms, cpu_percent, unsupported_on);
}

Conduct Conduct::from_setup(const std::string& setup) {
  Conduct conduct;
  std::istringstream(setup) >> conduct.pages >> conduct.pages_in_a_chunk >> conduct.period_ms >>
      conduct.burst >> conduct.work_us >> conduct.delay_ms >> conduct.cpu_percent >>
      conduct.unsupported_on;
  return conduct;
}

}  // namespace mesh::sim
