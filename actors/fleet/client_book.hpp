// The replicated book of clients' certificates: whose each is, and whether it was revoked.
#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "fleet/register.hpp"
#include "schema/clients.hpp"

namespace mesh {

/// Every replica must apply the same limits, so they are constants.
struct ClientLimits {
  /// Keeps the whole list well inside one frame. The oldest revoked one makes room for a new one.
  static constexpr std::size_t certificates = 4096;
  /// That are not revoked, so that one token cannot fill the book.
  static constexpr std::size_t certificates_per_user = 64;
  /// Users whose last revocation is remembered. The oldest then counts for everybody's tokens.
  static constexpr std::size_t bars = 4096;
  static constexpr std::size_t hostname_bytes = 64;
  /// Of members, for a client to fail over to.
  static constexpr std::size_t addresses = 32;
};

class ClientBook final : public Machine {
 public:
  /// It must see each command before `members` does, since a recovery concerns both.
  explicit ClientBook(const Register& members) : members_(members) {}

  std::vector<msg::Space> restores_from() const override { return {msg::Space::clients}; }
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  /// Null if there is no such certificate.
  const msg::ClientRecord* find(std::uint64_t id) const;

  bool show_state(Archive& archive) override;
  MESH_STATE(counters_, records_, ids_, bars_)

 private:
  Payload on(const msg::AdmitClient& admit, Applying& applying);
  Payload on(const msg::RevokeClients& revocation, Applying& applying);
  msg::ClientRecords answer(const msg::ClientsQuery& query) const;
  msg::ClientStandings answer(const msg::CheckClients& check) const;

  Result<> make_room(const std::string& user, Applying& applying);
  void bar(const std::string& user, Applying& applying);

  const Register& members_;
  msg::ClientCounters counters_;
  std::map<std::uint64_t, msg::ClientRecord> records_;
  /// By key.
  std::map<std::string, std::uint64_t> ids_;
  /// Each user's last revocation.
  std::map<std::string, std::uint64_t> bars_;
};

}  // namespace mesh
