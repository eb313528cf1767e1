// Tries the temporary folder first.
#include "input/scratch_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>

#include "base/files.hpp"

namespace mesh::cli {

Result<Descriptor> scratch_file() {
  const char* folder = std::getenv("TMPDIR");
  auto on_disk = open_file(folder != nullptr ? folder : "/tmp", O_TMPFILE | O_RDWR);
  if (on_disk) return on_disk;
  Descriptor in_memory(::memfd_create("mesh", MFD_CLOEXEC));
  if (!in_memory) return system_failure("cannot make a temporary file");
  return in_memory;
}

}  // namespace mesh::cli
