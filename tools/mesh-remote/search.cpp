// Calls members on a thread each, one a little after the other.
#include "search.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace mesh::remote_client {
namespace {

struct SearchSettings {
  /// For a connection, and for its handshake.
  static constexpr Duration connect_timeout = 3s;
  /// The first address is the one that served last, so it gets longer than the others.
  static constexpr Duration first_lead = 1s;
  static constexpr Duration later_lead = 200ms;
  /// How many members' reasons an error gives.
  static constexpr std::size_t named_reasons = 4;
};

Result<Found> try_address(const Search& search, const std::string& address) {
  const auto unreachable = [&](std::string_view why) {
    return unavailable("{}: {}", address, why);
  };
  auto call = std::make_shared<OutgoingCall>(search.tls);
  if (const auto opened = call->open(address, SearchSettings::connect_timeout); !opened) {
    return unreachable(opened.error().message);
  }
  const CertificateSubject peer = call->peer();
  if (!call->is_member_under(search.authority)) {
    return unreachable(fmt::format(
        "it is {} of fleet {}, which is another fleet or was recovered and needs a new login",
        peer.name, peer.fleet));
  }
  // A worker is not trusted with a token, or with another user's work.
  if (peer.worker) return unreachable(peer.name + " is a worker, and serves no clients");
  const auto answer = call->ask(search.request, search.answer_timeout);
  if (!answer) return unreachable(answer.error().message);
  if (auto refusal = answer->as<msg::Failure>()) return std::move(*refusal);
  return Found{address, std::move(call), *answer};
}

struct Race {
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<Found> winner;
  std::vector<Error> errors;
};

/// A refusal may be one member's alone, so it stands only when no other has taken the request.
Error verdict(const Search& search, const std::vector<Error>& errors) {
  std::string reasons;
  for (std::size_t index = 0; index < errors.size(); ++index) {
    if (errors[index].fault != Fault::unavailable) return errors[index];
    if (index >= SearchSettings::named_reasons) continue;
    reasons += (index == 0 ? "" : "; ") + errors[index].message;
  }
  if (errors.size() > SearchSettings::named_reasons) {
    reasons += fmt::format("; and {} more", errors.size() - SearchSettings::named_reasons);
  }
  return unavailable(
      "no member of fleet {} serves this client ({}); check that the fleet runs and that this host "
      "can reach it",
      search.fleet, reasons);
}

}  // namespace

Result<Found> find_member(const Search& search) {
  const auto race = std::make_shared<Race>();
  std::unique_lock lock(race->mutex);
  std::size_t started = 0;
  const auto is_decided = [&] { return race->winner || race->errors.size() == started; };
  for (const std::string& address : search.addresses) {
    std::thread([race, search, address] {
      auto found = try_address(search, address);
      const std::lock_guard own_lock(race->mutex);
      if (!found) {
        race->errors.push_back(found.error());
      } else if (!race->winner) {
        race->winner = std::move(*found);
      }
      race->changed.notify_all();
    }).detach();
    const Duration lead = ++started == 1 ? SearchSettings::first_lead : SearchSettings::later_lead;
    race->changed.wait_for(lock, lead, is_decided);
    if (race->winner) break;
  }
  race->changed.wait(lock, is_decided);
  if (race->winner) return *race->winner;
  return verdict(search, race->errors);
}

}  // namespace mesh::remote_client
