// Join tokens: one word that says where a fleet is, pins its authority, and admits its bearer.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "net/certificate.hpp"
#include "schema/link.hpp"

namespace mesh {

/// The claims carry a MAC under a key derived from the authority's, so every member can check a
/// token and none has to store it.
std::string make_token(const msg::JoinClaims& claims, const PrivateKey& authority_key);

/// What a token says, unproven. It fails for a word that was mistyped or cut short.
Result<msg::JoinClaims> read_token(std::string_view token);

/// The claims, if this authority made the token and it has not expired at `wall_ms`.
Result<msg::JoinClaims> check_token(std::string_view token, const PrivateKey& authority_key,
                                    std::uint64_t wall_ms);

/// Each refuses the other kind of token, and says what that is for.
Result<> check_is_for_member(const msg::JoinClaims& claims);
Result<> check_is_for_client(const msg::JoinClaims& claims);

}  // namespace mesh
