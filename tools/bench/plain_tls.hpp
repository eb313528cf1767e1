// The baselines of services: TLS 1.3 between two threads over loopback, with nothing of mesh on it.
#pragma once

#include <cstdint>

namespace mesh::bench {

/// Neither counts the handshake.
double tls_stream_seconds(std::uint64_t bytes);
double tls_round_trips_seconds(int count);

}  // namespace mesh::bench
