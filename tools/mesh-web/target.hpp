// What a request asks for: a path and its parameters.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace mesh::web {

struct Target {
  std::string path;
  /// In their order, with repeats, which the HTTP library's own list drops.
  std::vector<std::pair<std::string, std::string>> parameters;

  auto operator<=>(const Target&) const = default;
};

Result<Target> parse_target(std::string_view text);

}  // namespace mesh::web
