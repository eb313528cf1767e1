// Makes and removes temporary folders.
#include "support/scratch.hpp"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"

namespace mesh::test {

Scratch::Scratch() : path_(std::filesystem::temp_directory_path() / "mesh-test-XXXXXX") {
  invariant(::mkdtemp(path_.data()) != nullptr, "the tests can make a temporary folder");
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string Scratch::write(std::string_view name, std::string_view content) const {
  std::string file = *this / name;
  std::filesystem::create_directories(std::filesystem::path{file}.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file;
}

}  // namespace mesh::test
