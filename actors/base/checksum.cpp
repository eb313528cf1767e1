// CRC-32C by the processor's instruction where there is one, and by a table elsewhere.
#include "base/checksum.hpp"

#include <array>
#include <cstring>

namespace mesh {
namespace {

constexpr std::array<std::uint32_t, 256> remainders = [] {
  constexpr std::uint32_t polynomial = 0x82F63B78;
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t sum = byte;
    for (int bit = 0; bit < 8; ++bit) sum = (sum >> 1U) ^ ((sum & 1U) != 0 ? polynomial : 0);
    table[byte] = sum;
  }
  return table;
}();

#if defined(__x86_64__)
/// Takes the whole words from the front of `bytes`.
[[gnu::target("sse4.2")]] std::uint32_t add_words(std::uint32_t sum, ByteView& bytes) {
  std::uint64_t wide = sum;
  const std::uint8_t* const data = bytes.data();
  const std::size_t whole = bytes.size() - bytes.size() % sizeof wide;
  for (std::size_t at = 0; at < whole; at += sizeof wide) {
    std::uint64_t word = 0;
    std::memcpy(&word, data + at, sizeof word);
    wide = __builtin_ia32_crc32di(wide, word);
  }
  bytes = bytes.subspan(whole);
  return static_cast<std::uint32_t>(wide);
}
#endif

}  // namespace

std::uint32_t crc32c(ByteView bytes, std::uint32_t before) {
  std::uint32_t sum = ~before;
#if defined(__x86_64__)
  if (static_cast<bool>(__builtin_cpu_supports("sse4.2"))) sum = add_words(sum, bytes);
#endif
  for (const std::uint8_t byte : bytes) sum = (sum >> 8U) ^ remainders[(sum ^ byte) & 0xFFU];
  return ~sum;
}

}  // namespace mesh
