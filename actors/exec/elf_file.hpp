// Reads a few facts from an ELF file of any architecture, trusting none of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace mesh {

class ElfFile {
 public:
  /// A number's place in a structure.
  struct Field {
    std::size_t offset = 0;
    std::size_t size = 0;
  };

  /// Borrows the descriptor. Nothing if the file has no ELF header.
  static std::optional<ElfFile> open(int descriptor);

  /// ET_DYN, ET_EXEC and so on.
  std::uint64_t type() const;
  /// As `uname -m` prints it.
  std::string arch() const;
  /// The dynamic loader that an executable asks for, or empty.
  std::string interpreter() const;
  /// The shared libraries that it names itself. None for a file with no table of sections.
  std::vector<std::string> libraries() const;
  /// Whether the file ends before its table of sections does.
  bool truncated() const;
  /// False also for a file with no table of sections, where only loading it can tell.
  bool lacks_symbol(std::string_view name) const;
  /// A number in an exported constant. Nothing if there is no such constant or it is too short.
  std::optional<std::uint64_t> constant(std::string_view name, Field field) const;

 private:
  struct Layout;

  /// Zero when the field lies outside the bytes.
  std::uint64_t get(ByteView bytes, Field field, std::uint64_t base = 0) const;
  Bytes read(std::uint64_t offset, std::uint64_t size) const;
  Bytes sections() const;
  /// The entry of a symbol that the file defines and exports, or no bytes.
  Bytes find_symbol(ByteView table, std::string_view name) const;

  int descriptor_ = -1;
  Bytes header_;
  const Layout* layout_ = nullptr;
};

}  // namespace mesh
