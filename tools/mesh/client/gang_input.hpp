// Carries this process's stdin to rank 0 of a gang, from the beginning for each launch.
#pragma once

#include "client/client.hpp"
#include "client/side_process.hpp"

namespace mesh::cli {

/// It hears the number of each launch, and returns when the hearing ends or the job refuses input.
void carry_input(Client& client, Console& console, JobId job, std::uint64_t follower,
                 Hearing& launches);

}  // namespace mesh::cli
