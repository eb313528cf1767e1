// Returns the number of Collatz steps that take the item's number to 1.
#include "collatz.hpp"

#include <mesh/program.hpp>

struct Collatz {
  std::int64_t operator()(mesh::sdk::Item item) const {
    const std::int64_t steps = collatz::steps_of(item.number());
    if (steps == collatz::never_ends) return item.fail("0 never reaches 1");
    if (steps == collatz::outgrew_128_bits) return item.fail("the sequence outgrew 128 bits");
    return steps;
  }
};

MESH_PROGRAM(Collatz)
