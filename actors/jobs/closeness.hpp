// Chooses the members of a gang that starts: close to each other, and few unless it is spread.
#pragma once

#include <vector>

#include "jobs/seat_plan.hpp"

namespace mesh {

/// Empty unless there is room for all. Adds what it has done to `work`.
std::vector<Berth> choose_berths(const Board& board, const OpenJob& job, const Venues& venues,
                                 std::uint64_t wanted, std::uint64_t& work);

}  // namespace mesh
