// Who a member is: its stored record, and the keys and certificates inside.
#pragma once

#include <string>

#include "base/error.hpp"
#include "net/certificate.hpp"
#include "schema/link.hpp"

namespace mesh {

constexpr MemberId founder_id{1};

/// An identity's keys and certificates, ready for use.
struct Credentials {
  PrivateKey key;
  Certificate certificate;
  Certificate authority;
  /// A worker has none.
  std::optional<PrivateKey> authority_key;
};

/// Nothing unless the keys, the certificates and the ids all belong together.
std::optional<Credentials> credentials_of(const msg::Identity& identity);

/// A new fleet's authority and first member.
msg::Identity found_fleet(const std::string& name, MemberId member = founder_id);

/// The same member, with the same key, in a fleet with a new id and a new authority.
msg::Identity refound_fleet(const msg::Identity& former);

Result<msg::Identity> load_identity(const std::string& path);
/// Synced, and readable by its owner alone.
Result<> save_identity(const std::string& path, msg::Identity identity);

}  // namespace mesh
