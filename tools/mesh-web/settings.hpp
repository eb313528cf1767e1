// The bounds of the web server.
#pragma once

#include <cstddef>

#include "base/time.hpp"

namespace mesh::web {

struct ServerSettings {
  /// Each is a thread. One that has shown no token for its request makes room for a new one.
  std::size_t max_connections = 256;
  /// Requests with a token that are being answered, streams included. It leaves room for newcomers.
  std::size_t max_requests = 192;
  std::size_t max_user_requests = 64;
  /// Of those, so that streams leave room for other requests.
  std::size_t max_streams = 128;
  std::size_t max_user_streams = 32;
  std::size_t max_stream_watches = 8;
  /// Different routes that are being watched. Each is a thread.
  std::size_t max_feeds = 256;
  std::size_t max_user_feeds = 64;
  /// A user's connections to the member; further readings wait their turn.
  std::size_t max_user_clients = 4;
  /// The request's line and headers. No body is ever read.
  std::size_t max_request_bytes = std::size_t{16} << 10U;
  /// For the whole of a request, from the end of the last answer, however it trickles in.
  Duration request_time = 10s;
  /// For the whole of an answer, or of one event.
  Duration write_time = 30s;
  Duration refresh = 250ms;
  /// A silent stream gets a comment, by which both ends know that the other is there.
  Duration heartbeat = 3s;
  /// How long the member may be absent before a reading says so.
  Duration absence = 1s;
  Duration health_patience = 2s;
};

constexpr ServerSettings settings;

}  // namespace mesh::web
