// Prints each item's line, loads the library that it names if it ends in .so, and returns the uid.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <mesh/program.hpp>
#include <string>

namespace {

struct WhoAmI {
  std::int64_t operator()(mesh::sdk::Item item) const {
    const std::string line{item.input()};
    std::puts(line.c_str());
    if (line.ends_with(".so") && ::dlopen(line.c_str(), RTLD_NOW) == nullptr) {
      throw std::runtime_error(::dlerror());
    }
    return ::geteuid();
  }
};

}  // namespace

MESH_PROGRAM(WhoAmI)
