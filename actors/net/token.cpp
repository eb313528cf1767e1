// A token is a prefix and, in URL-safe base64, the claims, their MAC and a checksum of both.
#include "net/token.hpp"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <charconv>

#include "base/formats.hpp"
#include "base/payload.hpp"
#include "base/sha256.hpp"
#include "base/units.hpp"

namespace mesh {
namespace {

constexpr std::string_view prefix = "mesh1_";
constexpr std::uint64_t token_format = 1;
constexpr std::size_t mac_bytes = 32;
constexpr std::size_t checksum_bytes = 6;
constexpr std::size_t max_token_letters = 2048;

Bytes hmac(const Bytes& key, ByteView text) {
  Bytes mac(mac_bytes);
  invariant(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), text.data(), text.size(),
                 mac.data(), nullptr) != nullptr,
            "OpenSSL can compute an HMAC");
  return mac;
}

Bytes mac_of(ByteView claims, const PrivateKey& authority_key) {
  return hmac(hmac(authority_key.secret(), as_bytes("mesh join token")), claims);
}

std::string checksum_of(ByteView bytes) {
  return sha256(bytes).substr(0, checksum_bytes);
}

/// For a multiple of three bytes, which needs no padding.
std::string to_base64(const Bytes& bytes) {
  Bytes letters(bytes.size() / 3 * 4 + 1);
  EVP_EncodeBlock(letters.data(), bytes.data(), static_cast<int>(bytes.size()));
  std::string text{as_text(letters).substr(0, letters.size() - 1)};
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text;
}

/// Empty if the text is not base64.
Bytes from_base64(std::string text) {
  std::replace(text.begin(), text.end(), '-', '+');
  std::replace(text.begin(), text.end(), '_', '/');
  Bytes bytes(text.size());
  const int size =
      EVP_DecodeBlock(bytes.data(), as_bytes(text).data(), static_cast<int>(text.size()));
  bytes.resize(static_cast<std::size_t>(std::max(size, 0)));
  return bytes;
}

struct OpenedToken {
  msg::JoinClaims claims;
  Bytes signed_bytes;
  Bytes mac;
};

/// The number in a prefix, or 0.
std::uint64_t format_of_token(std::string_view token) {
  constexpr std::string_view word = "mesh";
  if (!token.starts_with(word)) return 0;
  const char* end = token.data() + token.size();
  std::uint64_t format = 0;
  const char* rest = std::from_chars(token.data() + word.size(), end, format).ptr;
  return rest != end && *rest == '_' ? format : 0;
}

Result<OpenedToken> open_token(std::string_view token) {
  constexpr std::string_view blanks = " \t\r\n";
  token.remove_prefix(std::min(token.find_first_not_of(blanks), token.size()));
  token = token.substr(0, token.find_last_not_of(blanks) + 1);
  if (const std::uint64_t format = format_of_token(token); format > token_format) {
    return bad_input("{}", newer_format("the token", format, token_format).message);
  }
  if (!token.starts_with(prefix) || token.size() > max_token_letters) {
    return bad_input("that is not a join token; `mesh invite` prints one, which starts with {}",
                     prefix);
  }
  const Error damaged = bad_input("the join token is damaged or cut short; copy all of it again");
  const Bytes bytes = from_base64(std::string{token.substr(prefix.size())});
  if (bytes.size() <= mac_bytes + checksum_bytes) return damaged;
  const ByteView checked = ByteView{bytes}.first(bytes.size() - checksum_bytes);
  if (checksum_of(checked) != as_text(ByteView{bytes}.last(checksum_bytes))) return damaged;
  const ByteView signed_bytes = checked.first(checked.size() - mac_bytes);
  auto claims = decode<msg::JoinClaims>(signed_bytes);
  if (!claims || claims->addresses.empty()) return damaged;
  return OpenedToken{std::move(*claims), to_bytes(signed_bytes), to_bytes(checked.last(mac_bytes))};
}

}  // namespace

std::string make_token(const msg::JoinClaims& claims, const PrivateKey& authority_key) {
  Bytes bytes = encode(claims).copy();
  // A FlatBuffer may be followed by anything, so it takes the padding.
  while ((bytes.size() + mac_bytes + checksum_bytes) % 3 != 0) bytes.push_back(0);
  const Bytes mac = mac_of(bytes, authority_key);
  bytes.insert(bytes.end(), mac.begin(), mac.end());
  const std::string checksum = checksum_of(bytes);
  bytes.insert(bytes.end(), checksum.begin(), checksum.end());
  return std::string{prefix} + to_base64(bytes);
}

Result<msg::JoinClaims> read_token(std::string_view token) {
  auto opened = open_token(token);
  if (!opened) return opened.error();
  return std::move(opened->claims);
}

Result<msg::JoinClaims> check_token(std::string_view token, const PrivateKey& authority_key,
                                    std::uint64_t wall_ms) {
  auto opened = open_token(token);
  if (!opened) return opened.error();
  const Bytes expected = mac_of(opened->signed_bytes, authority_key);
  if (CRYPTO_memcmp(expected.data(), opened->mac.data(), mac_bytes) != 0) {
    return failure("the token was not made by this fleet; get a new one with `mesh invite`");
  }
  if (wall_ms >= opened->claims.expires_ms) {
    return failure("the token expired {} ago; get a new one with `mesh invite`",
                   format_duration(from_ms(wall_ms - opened->claims.expires_ms)));
  }
  return std::move(opened->claims);
}

Result<> check_is_for_member(const msg::JoinClaims& claims) {
  if (claims.client.empty()) return {};
  return bad_input(
      "the token is for a client and admits no member; give it to `mesh login`, or get another "
      "with `mesh invite`");
}

Result<> check_is_for_client(const msg::JoinClaims& claims) {
  if (!claims.client.empty()) return {};
  return bad_input(
      "the token is for members and admits no client; give it to `mesh-node --join`, or get "
      "another with `mesh invite --client USER`");
}

}  // namespace mesh
