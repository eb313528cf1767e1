// The double's cards, for this process and for those that it starts.
#pragma once

#include <dlfcn.h>
#include <doctest/doctest.h>

#include <cstdlib>
#include <thread>

#include "base/boot_time.hpp"
#include "gpu/card.hpp"
#include "gpu/library.hpp"
#include "gpu_double/fake_gpus.hpp"
#include "support/scratch.hpp"

namespace mesh::test {

class Rig {
 public:
  explicit Rig(FakeGpus::Values values = {}) : gpus(folder.path(), std::move(values)) {
    gpu::Library(MESH_GPU_DOUBLE "/libcuda.so.1").find(restart_, "fake_restart");
    REQUIRE((restart_ != nullptr));
    ::unsetenv("CUDA_VISIBLE_DEVICES");
    for (const std::string& variable : gpus.environment()) {
      const std::size_t sign = variable.find('=');
      ::setenv(variable.substr(0, sign).c_str(), &variable[sign + 1], 1);
    }
  }
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { CHECK_MESSAGE(restart_() == 0, "a context was not given back"); }

  Scratch folder;
  FakeGpus gpus;

 private:
  int (*restart_)() = nullptr;
};

template <class T>
T must(gpu::Checked<T> made) {
  if (!made) FAIL(made.error().why);
  return std::move(*made);
}

template <class Made>
auto trouble_of(const Made& made) {
  REQUIRE(!made);
  return made.error();
}

inline bool says(const std::string& text, std::string_view part) {
  if (text.find(part) == std::string::npos) MESSAGE("the text is: ", text);
  return text.find(part) != std::string::npos;
}

template <class Condition>
void in_time(Condition condition) {
  const Instant deadline = boot_time() + 60s;
  while (!condition()) {
    if (boot_time() > deadline) FAIL("the condition never held");
    std::this_thread::sleep_for(2ms);
  }
}

}  // namespace mesh::test
