// A token is UID.EXPIRY.USER.SIGNATURE, with the last two in hex, and signed with HMAC-SHA-256.
#include "api/web_token.hpp"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace mesh {
namespace {

std::string in_hex(ByteView bytes) {
  std::string text;
  for (const std::uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

std::string signature_of(std::string_view text, ByteView secret) {
  std::array<std::uint8_t, 32> digest{};
  invariant(::HMAC(::EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
                   as_bytes(text).data(), text.size(), digest.data(), nullptr) != nullptr,
            "OpenSSL has HMAC-SHA-256");
  return in_hex(digest);
}

/// Of a text whose signature holds, so it is well formed.
WebClaims claims_in(std::string_view text) {
  WebClaims claims;
  const char* end = text.data() + text.size();
  const char* at = std::from_chars(text.data(), text.data() + text.size(), claims.uid).ptr + 1;
  at = std::from_chars(at, end, claims.expires_ms).ptr + 1;
  for (; end - at >= 2; at += 2) {
    std::uint8_t letter = 0;
    std::from_chars(at, at + 2, letter, 16);
    claims.user += static_cast<char>(letter);
  }
  return claims;
}

}  // namespace

std::uint64_t web_clock_ms() {
  return to_ms(std::chrono::system_clock::now().time_since_epoch());
}

Bytes new_web_secret() {
  Bytes secret(web_secret_bytes);
  invariant(::RAND_bytes(secret.data(), web_secret_bytes) == 1, "OpenSSL has random bytes");
  return secret;
}

std::string random_web_token() {
  return in_hex(new_web_secret());
}

bool is_same_secret(std::string_view one, std::string_view other) {
  return one.size() == other.size() && ::CRYPTO_memcmp(one.data(), other.data(), one.size()) == 0;
}

std::string sign_web_token(const WebClaims& claims, ByteView secret) {
  const std::string text =
      fmt::format("{}.{}.{}", claims.uid, claims.expires_ms, in_hex(as_bytes(claims.user)));
  return text + "." + signature_of(text, secret);
}

Result<WebClaims> verify_web_token(std::string_view token, ByteView secret, std::uint64_t now_ms) {
  const std::string_view text = token.substr(0, token.rfind('.'));
  if (std::count(token.begin(), token.end(), '.') != 3 ||
      !is_same_secret(token.substr(text.size() + 1), signature_of(text, secret))) {
    return failure("the token is not this member's; get one with `mesh web`");
  }
  WebClaims claims = claims_in(text);
  if (now_ms >= claims.expires_ms) return failure("the token has expired; run `mesh web` again");
  return claims;
}

}  // namespace mesh
