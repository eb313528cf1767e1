// Any text as a join token: only what the authority signed is accepted, and only until it expires.
#include <openssl/evp.h>

#include <algorithm>

#include "base/payload.hpp"
#include "base/sha256.hpp"
#include "net/token.hpp"
#include "target.hpp"

namespace mesh::fuzz {
namespace {

constexpr std::size_t mac_bytes = 32;
constexpr std::size_t checksum_bytes = 6;

PrivateKey key_of(std::uint8_t filling) {
  return PrivateKey::parse(Bytes(32, filling)).value();
}

msg::JoinClaims signed_claims() {
  return {.fleet = "f00d",
          .authority = std::string(64, 'a'),
          .addresses = {"127.0.0.1:7421", "[::1]:7422"},
          .expires_ms = 1'000'000};
}

/// A token with these bytes as its claims and MAC. No mutation would find the checksum by itself.
std::string with_checksum(std::string bytes) {
  bytes.append((3 - bytes.size() % 3) % 3, '\0');
  bytes += sha256(as_bytes(bytes)).substr(0, checksum_bytes);
  Bytes letters(bytes.size() / 3 * 4 + 1);
  EVP_EncodeBlock(letters.data(), as_bytes(bytes).data(), static_cast<int>(bytes.size()));
  letters.pop_back();
  return "mesh1_" + std::string{as_text(letters)};
}

void check(std::string_view token) {
  static const PrivateKey authority = key_of(1);
  static const PrivateKey stranger = key_of(2);
  const auto claims = read_token(token);
  const auto proven = check_token(token, authority, 0);
  if (!claims) {
    invariant(claims.error().fault == Fault::bad_input, "a token that is unreadable is bad input");
    invariant(!proven, "a token that is unreadable admits nobody");
    return;
  }
  invariant(!claims->addresses.empty(), "a token says where its fleet is");
  invariant(!proven || *proven == signed_claims(), "only signed claims are accepted");
  invariant(!check_token(token, stranger, 0), "another fleet accepts none");
  invariant(!check_token(token, authority, claims->expires_ms), "an expired token admits nobody");
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string token = make_token(signed_claims(), key_of(1));
  const std::string forged =
      std::string{as_text(encode(signed_claims()).bytes())} + std::string(mac_bytes, 'm');
  invariant(check_token(token, key_of(1), 0) && read_token(with_checksum(forged)),
            "the seeds get past the checksum");
  return {token, " " + token + "\r\n", forged};
}

}  // namespace mesh::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text{mesh::as_text({data, size})};
  mesh::fuzz::check(text);
  mesh::fuzz::check(mesh::fuzz::with_checksum(text));
  return 0;
}
