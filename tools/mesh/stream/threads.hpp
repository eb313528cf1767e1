// The three loops of `mesh stream`. Each has a thread and a connection of its own, and returns
// when the session has stopped or it has nothing more to do.
#pragma once

#include "client/job.hpp"
#include "stream/session.hpp"

namespace mesh::cli {

/// Carries out the frames that the descriptor gives.
Result<> stream_requests(StreamSession& session, Client& client, JobId job, int in);

/// Sends the results, and then the 'z'.
Result<> stream_results(StreamSession& session, Client& client, const Job& job);

/// Says what runs, and why nothing does.
void stream_standing(StreamSession& session, Client& client, const Job& job);

}  // namespace mesh::cli
