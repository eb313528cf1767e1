// Makes, reads and checks keys and certificates with OpenSSL.
#include "net/certificate.hpp"

#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509v3.h>
#include <sys/random.h>

#include <array>
#include <charconv>

#include "base/error.hpp"
#include "base/sha256.hpp"

namespace mesh {
namespace {

constexpr std::size_t key_bytes = 32;
constexpr const char* worker_unit = "worker";
constexpr const char* client_unit = "client";

void must(bool worked) {
  invariant(worked, "OpenSSL can make keys and certificates");
}

std::string fingerprint_of(const EVP_PKEY* key) {
  std::array<std::uint8_t, key_bytes> bytes{};
  std::size_t size = bytes.size();
  if (key == nullptr || EVP_PKEY_get_id(key) != EVP_PKEY_ED25519 ||
      EVP_PKEY_get_raw_public_key(key, bytes.data(), &size) != 1) {
    return {};
  }
  return sha256(bytes);
}

void add_field(X509_NAME* name, int field, const std::string& text) {
  // Given as a type and not as MBSTRING_UTF8, the text is not held to X.520's 64 characters.
  must(X509_NAME_add_entry_by_NID(name, field, V_ASN1_UTF8STRING, as_bytes(text).data(),
                                  static_cast<int>(text.size()), -1, 0) == 1);
}

std::string field_of(const X509_NAME* name, int field) {
  const int place = X509_NAME_get_index_by_NID(name, field, -1);
  if (place < 0) return {};
  const ASN1_STRING* text = X509_NAME_ENTRY_get_data(X509_NAME_get_entry(name, place));
  return printable(
      as_text({ASN1_STRING_get0_data(text), static_cast<std::size_t>(ASN1_STRING_length(text))}));
}

/// Fills in all but the issuer and the signature.
void describe(X509* certificate, const CertificateSubject& subject, EVP_PKEY* key, bool authority) {
  must(certificate != nullptr && X509_set_version(certificate, X509_VERSION_3) == 1 &&
       ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number()) == 1 &&
       ASN1_TIME_set_string_X509(X509_getm_notBefore(certificate), "19700101000000Z") == 1 &&
       ASN1_TIME_set_string_X509(X509_getm_notAfter(certificate), "99991231235959Z") == 1 &&
       X509_set_pubkey(certificate, key) == 1);
  X509_NAME* name = X509_get_subject_name(certificate);
  if (!subject.fleet.empty()) add_field(name, NID_organizationName, subject.fleet);
  if (subject.member != MemberId::none) {
    add_field(name, NID_userId, std::to_string(raw(subject.member)));
  }
  if (subject.worker) add_field(name, NID_organizationalUnitName, worker_unit);
  if (subject.client) add_field(name, NID_organizationalUnitName, client_unit);
  add_field(name, NID_commonName, subject.name);
  const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> constraints(
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints,
                          authority ? "critical,CA:TRUE,pathlen:0" : "critical,CA:FALSE"),
      X509_EXTENSION_free);
  must(constraints != nullptr && X509_add_ext(certificate, constraints.get(), -1) == 1);
}

void sign(X509* certificate, const X509* issuer, const PrivateKey& key) {
  must(X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1 &&
       X509_sign(certificate, key.get(), nullptr) > 0);
}

template <class Value>
void fill_randomly(Value& value) {
  invariant(::getentropy(&value, sizeof value) == 0, "the kernel gives random bytes");
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::size_t limit = 400;
  std::string line{text.substr(0, limit)};
  for (char& letter : line) {
    if (letter < ' ' || letter > '~') letter = '?';
  }
  return line;
}

PrivateKey::PrivateKey(EVP_PKEY* owned) : key_(owned, EVP_PKEY_free) {}

PrivateKey PrivateKey::generate() {
  std::array<std::uint8_t, key_bytes> secret{};
  fill_randomly(secret);
  PrivateKey key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, secret.data(), secret.size()));
  must(key.get() != nullptr);
  return key;
}

std::optional<PrivateKey> PrivateKey::parse(ByteView secret) {
  if (secret.size() != key_bytes) return std::nullopt;
  PrivateKey key(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, secret.data(), secret.size()));
  if (key.get() == nullptr) return std::nullopt;
  return key;
}

Bytes PrivateKey::secret() const {
  Bytes secret(key_bytes);
  std::size_t size = secret.size();
  must(EVP_PKEY_get_raw_private_key(get(), secret.data(), &size) == 1);
  return secret;
}

std::string PrivateKey::fingerprint() const {
  return fingerprint_of(get());
}

Certificate::Certificate(X509* owned) : certificate_(owned, X509_free) {}

Certificate Certificate::for_authority(const std::string& fleet, const PrivateKey& key) {
  Certificate made(X509_new());
  describe(made.get(), {.fleet = fleet, .name = "mesh fleet authority"}, key.get(), true);
  sign(made.get(), made.get(), key);
  return made;
}

Certificate Certificate::for_joiner(const PrivateKey& key) {
  Certificate made(X509_new());
  describe(made.get(), {.name = "joiner"}, key.get(), false);
  sign(made.get(), made.get(), key);
  return made;
}

Certificate Certificate::issue(const PrivateKey& own_key, const Certificate& applicant,
                               const CertificateSubject& subject) const {
  Certificate made(X509_new());
  describe(made.get(), subject, X509_get0_pubkey(applicant.get()), false);
  sign(made.get(), get(), own_key);
  return made;
}

std::optional<Certificate> Certificate::parse(ByteView der) {
  if (der.empty()) return std::nullopt;
  const std::uint8_t* cursor = der.data();
  Certificate parsed(d2i_X509(nullptr, &cursor, static_cast<long>(der.size())));
  ERR_clear_error();
  if (parsed.get() == nullptr) return std::nullopt;
  return parsed;
}

Certificate Certificate::share(X509* certificate) {
  must(X509_up_ref(certificate) == 1);
  return Certificate{certificate};
}

Bytes Certificate::der() const {
  const int size = i2d_X509(get(), nullptr);
  if (size <= 0) return {};
  Bytes der(static_cast<std::size_t>(size));
  std::uint8_t* cursor = der.data();
  i2d_X509(get(), &cursor);
  return der;
}

CertificateSubject Certificate::subject() const {
  const X509_NAME* name = X509_get_subject_name(get());
  const std::string digits = field_of(name, NID_userId);
  std::uint64_t id = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), id);
  const std::string unit = field_of(name, NID_organizationalUnitName);
  return {field_of(name, NID_organizationName), MemberId{id}, field_of(name, NID_commonName),
          unit == worker_unit, unit == client_unit};
}

std::string Certificate::key_fingerprint() const {
  return fingerprint_of(X509_get0_pubkey(get()));
}

bool Certificate::signed_by(const Certificate& authority) const {
  const bool sound = X509_verify(get(), X509_get0_pubkey(authority.get())) == 1;
  ERR_clear_error();
  return sound;
}

}  // namespace mesh
