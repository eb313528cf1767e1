// Ed25519 keys, and the certificates by which a fleet's authority names its members.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/ids.hpp"
#include "base/system_random.hpp"

struct evp_pkey_st;
struct x509_st;

namespace mesh {

class PrivateKey {
 public:
  static PrivateKey generate();
  static std::optional<PrivateKey> parse(ByteView secret);

  Bytes secret() const;
  /// The SHA-256 of the public key, in hex.
  std::string fingerprint() const;
  evp_pkey_st* get() const { return key_.get(); }

 private:
  explicit PrivateKey(evp_pkey_st* owned);

  std::shared_ptr<evp_pkey_st> key_;
};

/// Whom a certificate names. The authority, a joiner and a client have no member id.
struct CertificateSubject {
  std::string fleet;
  MemberId member = MemberId::none;
  std::string name;
  bool worker = false;
  /// Then `name` is its user.
  bool client = false;
};

/// Certificates never expire, so no jump of a wall clock can split a fleet. What ends one is that
/// its key leaves the register of members, or is revoked in the book of clients.
class Certificate {
 public:
  static Certificate for_authority(const std::string& fleet, const PrivateKey& key);
  /// Self-signed: it proves no more than that its bearer holds the key.
  static Certificate for_joiner(const PrivateKey& key);
  static std::optional<Certificate> parse(ByteView der);
  /// Shares a certificate that OpenSSL owns.
  static Certificate share(x509_st* certificate);

  /// As the authority whose key is `own_key`, certifies the key inside `applicant`.
  Certificate issue(const PrivateKey& own_key, const Certificate& applicant,
                    const CertificateSubject& subject) const;

  Bytes der() const;
  /// The texts are safe to print, whoever made the certificate.
  CertificateSubject subject() const;
  /// As PrivateKey::fingerprint; empty for a key of another type.
  std::string key_fingerprint() const;
  bool signed_by(const Certificate& authority) const;
  x509_st* get() const { return certificate_.get(); }

 private:
  explicit Certificate(x509_st* owned);

  std::shared_ptr<x509_st> certificate_;
};

/// Cuts a stranger's text to one short line of printable ASCII.
std::string printable(std::string_view text);

}  // namespace mesh
