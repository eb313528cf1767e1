// Founds, stores and checks identities.
#include "net/identity.hpp"

#include "base/files.hpp"
#include "base/formats.hpp"
#include "base/payload.hpp"

namespace mesh {
namespace {

/// It also stands for the layout of the state folder, and for its files that have no version.
constexpr std::uint32_t identity_format = 1;
constexpr std::size_t max_identity_bytes = std::size_t{16} << 20U;
/// Every token carries them.
constexpr std::size_t max_former_fleets = 4;

msg::Identity first_of_new_fleet(MemberId member, const std::string& name, const PrivateKey& key) {
  const std::string fleet = fmt::format("{:016x}", random_number());
  const PrivateKey authority_key = PrivateKey::generate();
  const Certificate authority = Certificate::for_authority(fleet, authority_key);
  const Certificate certificate =
      authority.issue(authority_key, Certificate::for_joiner(key), {fleet, member, name});
  return {.fleet = fleet,
          .member = member,
          .name = name,
          .key = key.secret(),
          .certificate = certificate.der(),
          .authority = authority.der(),
          .authority_key = authority_key.secret()};
}

}  // namespace

std::optional<Credentials> credentials_of(const msg::Identity& identity) {
  const auto key = PrivateKey::parse(identity.key);
  const auto certificate = Certificate::parse(identity.certificate);
  const auto authority = Certificate::parse(identity.authority);
  const auto authority_key = PrivateKey::parse(identity.authority_key);
  if (!key || !certificate || !authority) return std::nullopt;
  const CertificateSubject subject = certificate->subject();
  if (subject.fleet != identity.fleet || subject.member != identity.member ||
      certificate->key_fingerprint() != key->fingerprint() || !certificate->signed_by(*authority)) {
    return std::nullopt;
  }
  const bool may_certify =
      authority_key && authority->key_fingerprint() == authority_key->fingerprint();
  if (may_certify == subject.worker) return std::nullopt;
  return Credentials{*key, *certificate, *authority, may_certify ? authority_key : std::nullopt};
}

msg::Identity found_fleet(const std::string& name, MemberId member) {
  return first_of_new_fleet(member, name, PrivateKey::generate());
}

msg::Identity refound_fleet(const msg::Identity& former) {
  const auto key = PrivateKey::parse(former.key);
  if (!key) broken("only an identity that has been checked is recovered");
  msg::Identity identity = first_of_new_fleet(former.member, former.name, *key);
  identity.incarnation = former.incarnation;
  identity.shared = former.shared;
  identity.flags = former.flags;
  identity.former_fleets = former.former_fleets;
  identity.former_fleets.insert(identity.former_fleets.begin(), former.fleet);
  if (identity.former_fleets.size() > max_former_fleets) identity.former_fleets.pop_back();
  return identity;
}

Result<msg::Identity> load_identity(const std::string& path) {
  const auto content = read_file(path, max_identity_bytes);
  if (!content) return content.error();
  auto identity = decode<msg::Identity>(as_bytes(*content));
  if (identity && identity->format > identity_format) {
    return newer_format(path, identity->format, identity_format);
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
