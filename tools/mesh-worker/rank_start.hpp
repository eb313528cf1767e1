// What a life of any rank, a command's or a program's, starts with.
#pragma once

#include <string>
#include <vector>

#include "assignment.hpp"
#include "schema/rank_process.hpp"

namespace mesh::worker {

/// Once the life's batch has begun. The life's mail follows on the channel. Its `checkpoint` is
/// borrowed, and is to be given back.
msg::RankBegin await_rank_begin(Assignment& job);

/// Who the rank is, and where its gang meets.
void add_rank_variables(std::vector<std::string>& environment, const msg::RankBegin& begin);

/// Adds the folder of this program to the end of the job's PATH, so that `mesh` is found.
void put_mesh_on_path(msg::JobSpec& spec);

}  // namespace mesh::worker
