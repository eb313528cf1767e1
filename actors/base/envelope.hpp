// The one thing that actors exchange, within a member and between members.
#pragma once

#include <compare>
#include <cstdint>

#include "base/ids.hpp"
#include "base/payload.hpp"
#include "base/state.hpp"

namespace mesh {

/// Names an actor. `key` tells apart actors of one role; `member` none means the sender's own.
struct Address {
  Role role = Role::none;
  std::uint64_t key = 0;
  MemberId member = MemberId::none;

  Address on(MemberId other) const { return {role, key, other}; }
  friend auto operator<=>(const Address&, const Address&) = default;
  MESH_STATE(role, key, member)
};

/// The only actor of a role, on the sender's member or on another.
constexpr Address local(Role role, std::uint64_t key = 0) {
  return {role, key, MemberId::none};
}

constexpr Address remote(MemberId member, Role role, std::uint64_t key = 0) {
  return {role, key, member};
}

/// Where an answer goes, and the tag by which the asker knows it.
struct Asker {
  Address address;
  std::uint64_t tag = 0;

  friend auto operator<=>(const Asker&, const Asker&) = default;
  MESH_STATE(address, tag)
};

struct Envelope {
  /// Always names its member.
  Address from;
  Address to;
  std::uint64_t tag = 0;
  Payload payload;
  /// Between members, travel on the bulk connection, in no order with the control connection.
  bool bulk = false;
  /// While the sender's member is traced: the number of the step that sent it.
  std::uint64_t cause = 0;

  MESH_STATE(from, to, tag, payload, bulk)
};

}  // namespace mesh
