// Puts a target's seeds in the folder $MESH_FUZZ_CORPUS, before libFuzzer reads it.
#include <cstdlib>

#include "base/files.hpp"
#include "target.hpp"

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* folder = std::getenv("MESH_FUZZ_CORPUS");
  if (folder == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : mesh::fuzz::seeds()) {
    const std::string path = fmt::format("{}/seed-{}", folder, ++number);
    mesh::invariant(static_cast<bool>(mesh::replace_file(path, mesh::as_bytes(seed))),
                    "the corpus folder can be written");
  }
  return 0;
}
