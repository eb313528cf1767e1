// Founds, stores and checks identities.
#include "net/identity.hpp"

#include "base/files.hpp"
#include "base/payload.hpp"

namespace mesh {
namespace {

constexpr std::uint32_t identity_format = 1;
constexpr std::size_t max_identity_bytes = std::size_t{16} << 20U;

}  // namespace

std::optional<Credentials> credentials_of(const msg::Identity& identity) {
  const auto key = PrivateKey::parse(identity.key);
  const auto certificate = Certificate::parse(identity.certificate);
  const auto authority = Certificate::parse(identity.authority);
  const auto authority_key = PrivateKey::parse(identity.authority_key);
  if (!key || !certificate || !authority || !authority_key) return std::nullopt;
  const CertificateSubject subject = certificate->subject();
  if (subject.fleet != identity.fleet || subject.member != identity.member ||
      certificate->key_fingerprint() != key->fingerprint() ||
      authority->key_fingerprint() != authority_key->fingerprint() ||
      !certificate->signed_by(*authority)) {
    return std::nullopt;
  }
  return Credentials{*key, *certificate, *authority, *authority_key};
}

msg::Identity found_fleet(const std::string& name) {
  const std::string fleet = fmt::format("{:016x}", random_number());
  const PrivateKey authority_key = PrivateKey::generate();
  const Certificate authority = Certificate::for_authority(fleet, authority_key);
  const PrivateKey key = PrivateKey::generate();
  const Certificate certificate =
      authority.issue(authority_key, Certificate::for_joiner(key), {fleet, founder_id, name});
  return {.fleet = fleet,
          .member = founder_id,
          .name = name,
          .key = key.secret(),
          .certificate = certificate.der(),
          .authority = authority.der(),
          .authority_key = authority_key.secret()};
}

Result<msg::Identity> load_identity(const std::string& path) {
  const auto content = read_file(path, max_identity_bytes);
  if (!content) return content.error();
  auto identity = decode<msg::Identity>(as_bytes(*content));
  if (identity && identity->format > identity_format) {
    return failure("{} has format {}, and this mesh-node reads up to {}; use a newer mesh-node",
                   path, identity->format, identity_format);
  }
  if (!identity || identity->format == 0 || !credentials_of(*identity)) {
    return failure("{} is damaged; restore it, or join the fleet again from a new folder", path);
  }
  return std::move(*identity);
}

Result<> save_identity(const std::string& path, msg::Identity identity) {
  identity.format = identity_format;
  return replace_file(path, encode(identity).bytes());
}

}  // namespace mesh
