// Returns the number of Collatz steps that take the item's number to 1.
#include <mesh/program.hpp>

struct Collatz {
  /// On the way down a number may climb to about its square.
  __extension__ using Wide = unsigned __int128;

  std::int64_t operator()(mesh::sdk::Item item) const {
    if (item.number() == 0) return item.fail("0 never reaches 1");
    std::int64_t steps = 0;
    for (Wide number = item.number(); number != 1; ++steps) {
      if (number >= ~Wide{0} / 3) return item.fail("the sequence outgrew 128 bits");
      number = number % 2 == 0 ? number / 2 : 3 * number + 1;
    }
    return steps;
  }
};

MESH_PROGRAM(Collatz)
