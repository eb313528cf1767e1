// A kernel compiled for the host, as the double finds it in a twin: a shared object that is built
// from the kernel's own source.
#pragma once

#include <cstddef>

namespace fake {

struct TwinKernel {
  std::size_t parameters;
  const std::size_t* sizes;
  /// Runs every thread of the grid, one after another.
  void (*run)(unsigned blocks, unsigned threads, void** arguments);
};

}  // namespace fake
