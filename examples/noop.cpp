// Returns 0 for every item, and so shows what mesh itself costs.
#include <mesh/program.hpp>

struct Noop {
  std::int64_t operator()(mesh::sdk::Item /*item*/) const { return 0; }
};

MESH_PROGRAM(Noop)
