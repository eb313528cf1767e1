// Copies bytes both ways between two sockets.
#pragma once

namespace mesh::cli {

/// Returns when both directions have ended, or one has broken. The end of one direction is passed
/// on while the other goes on, and a side is read only as fast as the other takes its bytes.
void relay(int near, int far);

}  // namespace mesh::cli
