// Bounds a desk's open requests, so that no user can take the room of the others.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

#include "api/caller.hpp"
#include "base/error.hpp"

namespace mesh {

struct OpenRequests {
  std::size_t count = 0;
  std::size_t bytes = 0;

  MESH_STATE(count, bytes)
};

struct DeskLimits {
  static constexpr OpenRequests all{4096, std::size_t{64} << 20U};
  /// The rest is kept for the member's own actors, and for the users who run it.
  static constexpr OpenRequests users{3072, std::size_t{48} << 20U};
  /// Has room for the largest frame.
  static constexpr OpenRequests one_user{1024, std::size_t{16} << 20U};
};

class DeskLoad {
 public:
  /// Whether one more request fits. `member` is this one's name.
  Result<> check(const Caller& caller, std::size_t bytes, std::string_view member) const;
  void add(const Caller& caller, std::size_t bytes);
  void remove(const Caller& caller, std::size_t bytes);

  MESH_STATE(all_, by_user_)

 private:
  OpenRequests all_;
  /// Only those who have any, and do not run the member.
  std::map<std::string, OpenRequests> by_user_;
};

}  // namespace mesh
