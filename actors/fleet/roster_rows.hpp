// The roster's own copy of the records and the seats, kept in the store for its next start.
#pragma once

#include <cstdint>
#include <optional>

#include "base/state.hpp"
#include "fleet/leader_news.hpp"
#include "fleet/records.hpp"
#include "schema/store.hpp"

namespace mesh {

class RosterRows {
 public:
  static msg::ReadRows query();
  void load(const msg::Rows& rows, Records& records, LeaderNews& news);

  /// All that the store has not confirmed, if anything. Each write covers every unconfirmed one
  /// before it, so one that fails leaves no gap.
  std::optional<msg::WriteRows> changes(const Records& records, const msg::Leadership& seats);
  /// The tag for the latest `changes`.
  std::uint64_t tag() const { return tag_; }
  void confirmed(std::uint64_t tag);

  MESH_STATE(saved_, sent_, tag_)

 private:
  struct Content {
    std::uint64_t version = 0;
    msg::Leadership seats;

    bool operator==(const Content& other) const = default;

    MESH_STATE(version, seats)
  };

  Content saved_;
  Content sent_;
  std::uint64_t tag_ = 0;
};

}  // namespace mesh
