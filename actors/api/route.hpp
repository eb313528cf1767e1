// Which actor answers each kind of request.
#pragma once

#include <cstdint>

#include "base/envelope.hpp"
#include "base/error.hpp"
#include "base/state.hpp"
#include "base/time.hpp"

namespace mesh {

enum class Route : std::uint8_t {
  command,
  read,
  members,
  dispatcher,
  survey,
  executor,
  shell,
  service_disk,
  store,
  blob_disk,
  call,
  terminal,
  blobs,
  link,
  status,
  stop
};

struct Routing {
  Route route = Route::command;
  /// How long the request itself asks to be held before it is answered.
  Duration hold{};

  MESH_STATE(route, hold)
};

/// Refuses a request that is unknown, malformed, or not for `sender` to make.
Result<Routing> route_of(const Payload& request, Role sender);

/// The request names the member that answers it.
constexpr bool names_member(Route route) {
  return route == Route::executor || route == Route::shell || route == Route::service_disk ||
         route == Route::store || route == Route::blob_disk;
}

constexpr bool needs_leader(Route route) {
  return route == Route::command || route == Route::read || route == Route::members ||
         route == Route::dispatcher || route == Route::survey;
}

/// The actor that answers, for a route that passes the request on as it is.
Role role_of(Route route);

}  // namespace mesh
