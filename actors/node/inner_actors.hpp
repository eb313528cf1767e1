// Makes the actors that do not face the outside world, which are the same wherever they run.
#pragma once

#include <memory>

#include "base/actor.hpp"
#include "consensus/settings.hpp"
#include "jobs/book_settings.hpp"

namespace mesh {

/// Null for any other role.
std::unique_ptr<Actor> make_inner_actor(const Address& address,
                                        const ConsensusSettings& consensus = {},
                                        const DormancySettings& dormancy = {});

}  // namespace mesh
