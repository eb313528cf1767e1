// Seeded lengths, failures and values.
#include "world/items.hpp"

#include <fmt/core.h>

#include <mesh/tile.h>

#include <array>
#include <cmath>
#include <sstream>

namespace mesh::sim {

std::string Items::to_setup() const {
  const std::string skewed =
      skew == Skew::none ? "" : fmt::format(" {} {}", static_cast<unsigned>(skew), count);
  return fmt::format("{} {} {} {} {} {} {} {:d}{}", seed, length_us, long_one_in, failing_one_in,
                     hanging_one_in, large_output_one_in, payload_bytes, tiles, skewed);
}

Items Items::from_setup(const std::string& setup) {
  Items items;
  unsigned skew = 0;
  std::istringstream(setup) >> items.seed >> items.length_us >> items.long_one_in >>
      items.failing_one_in >> items.hanging_one_in >> items.large_output_one_in >>
      items.payload_bytes >> items.tiles >> skew >> items.count;
  items.skew = static_cast<Skew>(skew);
  return items;
}

std::uint64_t Items::hash(std::uint64_t position, std::uint64_t purpose) const {
  std::uint64_t mixed = seed + position * 0x9E3779B97F4A7C15U + purpose * 0xD1B54A32D192ED03U;
  for (int round = 0; round < 2; ++round) mixed = (mixed ^ (mixed >> 31U)) * 0xBF58476D1CE4E5B9U;
  return mixed >> 16U;
}

double Items::rank(std::uint64_t position) const {
  constexpr std::uint64_t few_one_in = 50;
  const auto part = [&](std::uint64_t place) {
    return static_cast<double>(place) / static_cast<double>(count - 1);
  };
  switch (skew) {
    case Skew::rising:
      return part(position);
    case Skew::falling:
      return 1 - part(position);
    case Skew::few_scattered:
      return is_one_in(few_one_in, position, 10) ? 1 : 0;
    case Skew::few_last:
      return position >= count - count / few_one_in ? 1 : 0;
    default:
      return part(hash(position, 10) % count);
  }
}

Duration Items::length(std::uint64_t position) const {
  if (skew != Skew::none) {
    return from_seconds(static_cast<double>(length_us) * 1e-6 * std::pow(1000, rank(position)));
  }
  const std::uint64_t usual_us = length_us / 2 + hash(position, 2) % (length_us + 1);
  const std::uint64_t stretch = is_one_in(long_one_in, position, 3) ? 30 : 1;
  return static_cast<std::int64_t>(usual_us * stretch) * 1us;
}

bool Items::fails(std::uint64_t position, std::uint32_t attempt) const {
  return hangs(position) ||
         (is_one_in(failing_one_in, position, 4) && attempt <= 1 + hash(position, 5) % 3);
}

std::int64_t Items::value(std::uint64_t position) const {
  return is_one_in(3, position, 6) ? 0 : static_cast<std::int64_t>(hash(position, 7) + 1);
}

std::string Items::large_output(std::uint64_t position) const {
  if (!is_one_in(large_output_one_in, position, 8)) return {};
  return fmt::format("the output of item {} with the seed {}", position, seed);
}

std::string Items::payload(std::uint64_t position) const {
  if (tiles) {
    const auto place = static_cast<unsigned>(position);
    const auto light = static_cast<float>(hash(position, 9) % 1000);
    const struct {
      mesh_tile head;
      std::array<float, 3> pixel;
    } tile{{MESH_TILE_MAGIC, 16, 16, place % 16, place / 16, 1, 1, 1 + place}, {light, 1, 2}};
    static_assert(sizeof tile == tile_bytes);
    return {reinterpret_cast<const char*>(&tile), sizeof tile};
  }
  std::string text = fmt::format("the payload of item {} with the seed {}", position, seed);
  text.resize(payload_bytes, static_cast<char>('a' + position % 26));
  return text;
}

}  // namespace mesh::sim
