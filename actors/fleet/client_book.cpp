// Admits clients, revokes them, and says which keys stand.
#include "fleet/client_book.hpp"

#include <algorithm>

#include "base/state_walk.hpp"
#include "net/client_name.hpp"

namespace mesh {
namespace {

enum RowSort : std::uint64_t { counters_row, record_row, bar_row };

msg::Key key_of(RowSort sort, std::uint64_t number = 0) {
  return {msg::Space::clients, sort, number, 0};
}

void revoke(msg::ClientRecord& record, Applying& applying) {
  record.revoked = true;
  record.revoked_ms = applying.wall_ms;
  applying.put(key_of(record_row, record.id), record);
}

}  // namespace

bool ClientBook::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

void ClientBook::clear() {
  counters_ = {};
  records_.clear();
  ids_.clear();
  bars_.clear();
}

bool ClientBook::restore(const msg::Row& row) {
  if (row.key.a() == counters_row) {
    const auto counters = decode<msg::ClientCounters>(row.value);
    if (counters) counters_ = *counters;
    return counters.has_value();
  }
  if (row.key.a() == bar_row) {
    const auto stored = decode<msg::ClientBar>(row.value);
    return stored && bars_.emplace(stored->user, stored->revocation).second;
  }
  const auto record = decode<msg::ClientRecord>(row.value);
  return record && record->id == row.key.b() && ids_.emplace(record->key, record->id).second &&
         records_.emplace(record->id, *record).second;
}

std::optional<Payload> ClientBook::apply(const Payload& command, Applying& applying) {
  // A recovered fleet has a new authority, which has signed none of these.
  if (command.is<msg::RecoverFleet>()) {
    for (auto& [id, record] : records_) {
      if (!record.revoked) revoke(record, applying);
    }
  }
  std::optional<Payload> outcome;
  dispatch<msg::AdmitClient, msg::RevokeClients>(
      command, [&](const auto& message) { outcome = on(message, applying); });
  return outcome;
}

bool ClientBook::handle(const Payload& message, const Asker& asker, bool /*leading*/,
                        Context& context) {
  return dispatch<msg::ClientsQuery, msg::CheckClients>(
      message, [&](const auto& question) { context.answer(asker, answer(question)); });
}

const msg::ClientRecord* ClientBook::find(std::uint64_t id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : &found->second;
}

Payload ClientBook::on(const msg::AdmitClient& admit, Applying& applying) {
  if (const auto sound = check_client_name(admit.user); !sound) return sound.error();
  if (admit.key.empty()) return bad_input("a client cannot be admitted without a key");
  const auto barred = bars_.find(admit.user);
  if (admit.revocations < std::max(counters_.floor, barred == bars_.end() ? 0 : barred->second)) {
    return failure(
        "the token is void, since it is older than a `mesh revoke`; get a new one with `mesh "
        "invite --client {}`",
        admit.user);
  }
  if (const auto known = ids_.find(admit.key); known != ids_.end()) {
    const msg::ClientRecord& record = records_.at(known->second);
    if (!record.revoked && record.user == admit.user) return record;
    return failure("its key is that of certificate {}; log in again, which makes a new one",
                   record.id);
  }
  if (const auto room = make_room(admit.user, applying); !room) return room.error();
  const msg::ClientRecord record{.id = ++counters_.last_id,
                                 .user = admit.user,
                                 .key = admit.key,
                                 .invited_by = admit.invited_by,
                                 .hostname = admit.hostname.substr(0, ClientLimits::hostname_bytes),
                                 .issued_ms = applying.wall_ms};
  ids_[record.key] = record.id;
  records_[record.id] = record;
  applying.put(key_of(record_row, record.id), record);
  applying.put(key_of(counters_row), counters_);
  return record;
}

Result<> ClientBook::make_room(const std::string& user, Applying& applying) {
  const auto own = std::count_if(records_.begin(), records_.end(), [&](const auto& one) {
    return one.second.user == user && !one.second.revoked;
  });
  if (static_cast<std::size_t>(own) >= ClientLimits::certificates_per_user) {
    return failure("{} is at the limit of {} certificates; see `mesh clients`, and revoke some",
                   user, ClientLimits::certificates_per_user);
  }
  if (records_.size() < ClientLimits::certificates) return {};
  const auto oldest = std::find_if(records_.begin(), records_.end(),
                                   [](const auto& one) { return one.second.revoked; });
  if (oldest == records_.end()) {
    return failure(
        "the fleet is at its limit of {} clients' certificates; see `mesh clients`, and revoke "
        "some",
        ClientLimits::certificates);
  }
  applying.erase(key_of(record_row, oldest->first), key_of(record_row, oldest->first));
  ids_.erase(oldest->second.key);
  records_.erase(oldest);
  return {};
}

Payload ClientBook::on(const msg::RevokeClients& revocation, Applying& applying) {
  const msg::ClientRecord* named = find(revocation.id);
  if (revocation.id != 0 && named == nullptr) {
    return bad_input("there is no certificate {}; see `mesh clients`", revocation.id);
  }
  if (named != nullptr && named->revoked) return msg::ClientRecords{};
  const std::string user = named != nullptr ? named->user : revocation.user;
  if (const auto sound = check_client_name(user); !sound) return sound.error();
  msg::ClientRecords revoked;
  for (auto& [id, record] : records_) {
    if (record.revoked || record.user != user || (named != nullptr && named != &record)) continue;
    revoke(record, applying);
    revoked.clients.push_back(record);
  }
  bar(user, applying);
  return revoked;
}

void ClientBook::bar(const std::string& user, Applying& applying) {
  auto replaced = bars_.find(user);
  if (replaced == bars_.end() && bars_.size() >= ClientLimits::bars) {
    replaced = std::min_element(bars_.begin(), bars_.end(), [](const auto& one, const auto& other) {
      return one.second < other.second;
    });
    counters_.floor = replaced->second;
  }
  if (replaced != bars_.end()) {
    applying.erase(key_of(bar_row, replaced->second), key_of(bar_row, replaced->second));
    bars_.erase(replaced);
  }
  const std::uint64_t number = ++counters_.revocations;
  bars_[user] = number;
  applying.put(key_of(bar_row, number), msg::ClientBar{.user = user, .revocation = number});
  applying.put(key_of(counters_row), counters_);
}

msg::ClientRecords ClientBook::answer(const msg::ClientsQuery& query) const {
  msg::ClientRecords found;
  for (const auto& [id, record] : records_) {
    if (query.user.empty() || record.user == query.user) found.clients.push_back(record);
  }
  return found;
}

msg::ClientStandings ClientBook::answer(const msg::CheckClients& check) const {
  msg::ClientStandings standings{.revocations = counters_.revocations};
  for (const std::string& key : check.keys) {
    const auto known = ids_.find(key);
    if (known != ids_.end()) standings.clients.push_back(records_.at(known->second));
  }
  for (const auto& [id, member] : members_.records().all()) {
    if (standings.addresses.size() == ClientLimits::addresses) break;
    if (!member.removed && !member.worker) standings.addresses.push_back(member.address);
  }
  return standings;
}

}  // namespace mesh
