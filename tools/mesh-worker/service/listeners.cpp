// Reads the kernel's tables of TCP sockets, in which those that listen come first.
#include "service/listeners.hpp"

#include <array>
#include <charconv>
#include <cstdio>
#include <memory>
#include <string_view>

namespace mesh::worker {
namespace {

/// A line reads "0: 0100007F:1F90 00000000:0000 0A", five more fields, and the inode.
constexpr std::size_t address_field = 1;
constexpr std::size_t state_field = 3;
constexpr std::size_t inode_field = 9;
constexpr std::string_view listening = "0A";

std::string_view field(std::string_view line, std::size_t index) {
  std::string_view word;
  for (std::size_t passed = 0; passed <= index; ++passed) {
    line.remove_prefix(word.size());
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    word = line.substr(0, line.find(' '));
  }
  return word;
}

std::uint64_t number_in(std::string_view text, int base) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

}  // namespace

std::set<std::uint64_t> listeners_on(std::uint16_t port) {
  std::set<std::uint64_t> inodes;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    const std::unique_ptr<FILE, int (*)(FILE*)> table(std::fopen(path, "re"), std::fclose);
    std::array<char, 512> line{};
    const auto read_line = [&] {
      return std::fgets(line.data(), static_cast<int>(line.size()), table.get()) != nullptr;
    };
    // The first line is a heading.
    if (!table || !read_line()) continue;
    while (read_line() && field(line.data(), state_field) == listening) {
      const std::string_view address = field(line.data(), address_field);
      if (number_in(address.substr(address.find(':') + 1), 16) != port) continue;
      inodes.insert(number_in(field(line.data(), inode_field), 10));
    }
  }
  return inodes;
}

}  // namespace mesh::worker
