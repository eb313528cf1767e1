// The HTTP server.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "api/web_token.hpp"
#include "certificate.hpp"
#include "client/local_member.hpp"

namespace mesh::web {

struct Site {
  Descriptor listener;
  std::optional<Certificate> certificate;
  cli::Place place;
  /// Says whose a token is. Called on any thread.
  std::function<Result<WebClaims>(std::string_view token)> recognise;
  /// Whether it asks on behalf of each token's user, and not as this process.
  bool for_others = false;
};

[[noreturn]] void serve(const Site& site);

}  // namespace mesh::web
