// The `mesh` command.
#include <fcntl.h>
#include <unistd.h>

#include "commands/catalog.hpp"
#include "show/interrupt.hpp"

int main(int argc, char** argv) {
  // A standard descriptor that was closed would otherwise be given to the member's socket.
  mesh::Descriptor filler;
  do {
    filler.release();
    filler.reset(::open("/dev/null", O_RDWR));
  } while (filler && filler.get() <= STDERR_FILENO);
  filler.reset();

  mesh::cli::handle_signals();
  mesh::cli::Console console(STDOUT_FILENO, STDERR_FILENO);
  return mesh::cli::run_mesh({argv + 1, argv + argc}, console, {});
}
