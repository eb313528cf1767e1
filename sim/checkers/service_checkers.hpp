// All the checkers of services, in the order in which they must see each step.
#pragma once

#include "checkers/channels.hpp"
#include "checkers/fencing.hpp"
#include "checkers/histories.hpp"
#include "checkers/lockstep.hpp"
#include "checkers/lockstep_probes.hpp"
#include "checkers/moves.hpp"
#include "checkers/service_probes.hpp"

namespace mesh::sim {

struct ServiceCheckers {
  explicit ServiceCheckers(World& world)
      : records(world),
        fencing(world, records),
        lockstep(world, records),
        histories(world, records),
        channels(world, records),
        moves(world, records),
        probes(world, records),
        lockstep_probes(world, records) {}

  ServiceRecords records;
  Fencing fencing;
  Lockstep lockstep;
  Histories histories;
  Channels channels;
  Moves moves;
  ServiceProbes probes;
  LockstepProbes lockstep_probes;
};

}  // namespace mesh::sim
