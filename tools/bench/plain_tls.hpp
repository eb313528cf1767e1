// Baselines: TLS 1.3 between two threads over loopback, with nothing of mesh on it.
#pragma once

#include <cstdint>
#include <string>

namespace mesh::bench {

/// None counts the handshake.
double tls_stream_seconds(std::uint64_t bytes);
/// The same from one file in memory to a new one, as views are kept.
double tls_memory_seconds(std::uint64_t bytes);
double tls_round_trips_seconds(int count);
/// Copies a file. The receiver hashes it, starts writeback early, and syncs at the end.
double tls_file_seconds(const std::string& from, std::uint64_t bytes, const std::string& to,
                        const std::string& hash);

}  // namespace mesh::bench
