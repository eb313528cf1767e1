// How the failure of a replica that is too old for its log is told from any other.
#pragma once

#include <string_view>

namespace mesh {

/// An actor ends with nothing but a text, which then ends in these words.
constexpr std::string_view upgrade_advice = "upgrade mesh-node here, and start it again";

inline bool asks_for_upgrade(std::string_view failure) {
  return failure.ends_with(upgrade_advice);
}

}  // namespace mesh
