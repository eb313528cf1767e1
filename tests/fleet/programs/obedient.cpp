// Does what each item's line says, however bad. Any other line is returned, with its length.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <mesh/program.hpp>

namespace {

struct Obedient {
  std::int64_t operator()(mesh::sdk::Item item) const {
    const std::string_view line = item.input();
    if (line == "segv") {
      // A sanitizer's handler would turn the signal into an exit code.
      std::signal(SIGSEGV, SIG_DFL);
      std::raise(SIGSEGV);
    }
    if (line == "abort") std::abort();
    if (line == "exit") ::_exit(0);
    if (line == "throw") throw std::runtime_error("thrown on request");
    if (line == "overflow") item.output(std::string(MESH_MAX_OUTPUT_BYTES, 'x'));
    if (line == "hang") {
      while (true) ::pause();
    }
    item.output(line);
    return static_cast<std::int64_t>(line.size());
  }
};

}  // namespace

MESH_PROGRAM(Obedient)
