// Which reading each path stands for.
#pragma once

#include <functional>

#include "reply.hpp"
#include "target.hpp"

namespace mesh::cli {
struct Reading;
}

namespace mesh::web {

constexpr std::string_view api_root = "/api/v1/";

struct Query {
  std::function<Reply(const cli::Reading&)> read;
  /// Only JSON can be an event.
  bool watchable = true;
};

/// Checks the path and the parameters, and asks nothing yet.
Result<Query> query_for(const Target& target);

}  // namespace mesh::web
