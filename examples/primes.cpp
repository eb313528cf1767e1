// Returns 1 if the item's number is prime and 0 if not, by a Miller-Rabin test that is exact.
#include <algorithm>
#include <array>
#include <mesh/program.hpp>

namespace {

__extension__ using Wide = unsigned __int128;

/// No composite below 2^64 passes for all of these, and none below the bound for the first four.
constexpr std::array<std::uint64_t, 12> bases{2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
constexpr std::uint64_t four_bases_bound = 3'215'031'751;

std::uint64_t times(std::uint64_t left, std::uint64_t right, std::uint64_t modulus) {
  if (modulus <= UINT32_MAX) return left * right % modulus;
  return static_cast<std::uint64_t>(Wide{left} * right % modulus);
}

std::uint64_t power(std::uint64_t base, std::uint64_t exponent, std::uint64_t modulus) {
  std::uint64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1) result = times(result, base, modulus);
    base = times(base, base, modulus);
  }
  return result;
}

bool passes(std::uint64_t number, std::uint64_t base) {
  const int halvings = __builtin_ctzll(number - 1);
  std::uint64_t rest = power(base, (number - 1) >> halvings, number);
  if (rest == 1) return true;
  for (int round = 0; round < halvings; ++round) {
    if (rest == number - 1) return true;
    rest = times(rest, rest, number);
  }
  return false;
}

bool is_prime(std::uint64_t number) {
  if (number < 2) return false;
  for (const std::uint64_t base : bases) {
    if (number % base == 0) return number == base;
  }
  return std::all_of(bases.begin(), number < four_bases_bound ? bases.begin() + 4 : bases.end(),
                     [&](std::uint64_t base) { return passes(number, base); });
}

struct Primes {
  std::int64_t operator()(mesh::sdk::Item item) const { return is_prime(item.number()) ? 1 : 0; }
};

}  // namespace

MESH_PROGRAM(Primes)
