// Returns SplitMix64 of the item's number: eight bytes that no compression can shrink.
#include <mesh/program.hpp>

struct Scramble {
  std::int64_t operator()(mesh::sdk::Item item) const {
    std::uint64_t bits = item.number() + 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return static_cast<std::int64_t>(bits ^ (bits >> 31U));
  }
};

MESH_PROGRAM(Scramble)
