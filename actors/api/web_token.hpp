// The tokens of a member's web server.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh {

constexpr Duration longest_web_token = 366 * 24h;
constexpr std::size_t web_secret_bytes = 32;

struct WebClaims {
  uid_t uid = 0;
  std::string user;
  /// By the wall clock, which a restart does not reset.
  std::uint64_t expires_ms = 0;
};

std::uint64_t web_clock_ms();
Bytes new_web_secret();

/// A token that claims nothing, for a server with one user.
std::string random_web_token();
/// Takes the same time wherever two texts of one length differ.
bool is_same_secret(std::string_view one, std::string_view other);

std::string sign_web_token(const WebClaims& claims, ByteView secret);
Result<WebClaims> verify_web_token(std::string_view token, ByteView secret, std::uint64_t now_ms);

}  // namespace mesh
