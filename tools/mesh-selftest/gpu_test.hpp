// `mesh selftest gpu`: its steps in order, and its report.
#pragma once

#include "checks.hpp"
#include "show/console.hpp"

namespace mesh::selftest {

struct GpuTest {
  /// Among those that this process sees.
  std::size_t card = 0;
  Duration timing{};
  Sizes sizes;
  bool json = false;
};

/// Works in `folder`, and returns the exit code. Its members end with this process.
Result<int> run_gpu_test(const GpuTest& test, const std::string& folder, cli::Console& console);

}  // namespace mesh::selftest
