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
/// The instruction takes three cycles and can start in each, so three lanes are summed at once.
constexpr std::size_t lane_bytes = 1024;

/// For each bit of a sum, what a lane of zeros makes of it.
constexpr std::array<std::uint32_t, 32> bits_past_lane = [] {
  std::array<std::uint32_t, 32> table{};
  for (std::uint32_t bit = 0; bit < table.size(); ++bit) {
    std::uint32_t sum = 1U << bit;
    for (std::size_t at = 0; at < lane_bytes; ++at) sum = (sum >> 8U) ^ remainders[sum & 0xFFU];
    table[bit] = sum;
  }
  return table;
}();

/// The same for each value of each of its bytes.
constexpr std::array<std::array<std::uint32_t, 256>, 4> bytes_past_lane = [] {
  std::array<std::array<std::uint32_t, 256>, 4> table{};
  for (std::uint32_t bit = 0; bit < bits_past_lane.size(); ++bit) {
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      if ((byte >> bit % 8 & 1U) != 0) table[bit / 8][byte] ^= bits_past_lane[bit];
    }
  }
  return table;
}();

std::uint64_t past_lane(std::uint64_t sum) {
  return bytes_past_lane[0][sum & 0xFFU] ^ bytes_past_lane[1][sum >> 8U & 0xFFU] ^
         bytes_past_lane[2][sum >> 16U & 0xFFU] ^ bytes_past_lane[3][sum >> 24U & 0xFFU];
}

[[gnu::target("sse4.2")]] inline std::uint64_t add_word(std::uint64_t sum, const std::uint8_t* at) {
  std::uint64_t word = 0;
  std::memcpy(&word, at, sizeof word);
  return __builtin_ia32_crc32di(sum, word);
}

/// Takes the whole words from the front of `bytes`.
[[gnu::target("sse4.2")]] std::uint32_t add_words(std::uint32_t sum, ByteView& bytes) {
  std::uint64_t wide = sum;
  const std::uint8_t* at = bytes.data();
  std::size_t left = bytes.size();
  for (; left >= 3 * lane_bytes; left -= 3 * lane_bytes, at += 2 * lane_bytes) {
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    for (const std::uint8_t* end = at + lane_bytes; at < end; at += sizeof wide) {
      wide = add_word(wide, at);
      second = add_word(second, at + lane_bytes);
      third = add_word(third, at + 2 * lane_bytes);
    }
    wide = past_lane(past_lane(wide) ^ second) ^ third;
  }
  for (; left >= sizeof wide; left -= sizeof wide, at += sizeof wide) wide = add_word(wide, at);
  bytes = bytes.last(left);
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
