// Recovers a fleet in three synced steps: the new identity, the log, and that both are done.
#include "recovery.hpp"

#include <array>
#include <cstdio>
#include <ctime>

#include "base/payload.hpp"
#include "net/identity.hpp"
#include "node/stopped_replica.hpp"

namespace mesh {
namespace {

/// Whatever the log level is.
void tell_what_is_missing(const msg::Identity& identity, const LogEnd& end) {
  const std::string text = fmt::format(
      "mesh-node: recovered fleet {0} as fleet {1}, with {2} as its only member.\n"
      "What may be missing:\n"
      "  - all that the old fleet committed after entry {3} (term {4}, written at {5}): later "
      "jobs and cancels are gone, and items with later results run again\n"
      "  - large outputs, programs and item lists that only other members held\n"
      "The other members are removed. To bring one back, stop it and start it with --join and a "
      "token from `mesh invite` here. Leave out --recover from now on.\n",
      identity.former_fleets.at(0), identity.fleet, identity.name, end.index, raw(end.term),
      utc_text(end.wall_ms));
  std::fputs(text.c_str(), stderr);
}

}  // namespace

std::string utc_text(std::uint64_t wall_ms) {
  const auto seconds = static_cast<std::time_t>(wall_ms / 1000);
  std::tm parts{};
  if (wall_ms == 0 || ::gmtime_r(&seconds, &parts) == nullptr) return "an unknown time";
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S UTC", &parts)};
}

Result<> recover_fleet(const StateFolder& folder, msg::Identity& identity) {
  const auto end = identity.member == MemberId::none ? LogEnd{} : find_log_end(folder.database());
  if (!end) return failure("{}; recover from another voter or standby", end.error().message);
  if (end->index == 0) {
    return failure(
        "{} holds no replica of a fleet's log; run --recover in the folder of a voter or a standby",
        folder.root);
  }
  // The identity goes first. Under the old one, the new log would lead the old fleet astray.
  if (!identity.recovering) {
    identity = refound_fleet(identity);
    identity.recovering = true;
    if (auto saved = save_identity(folder.identity(), identity); !saved) return saved;
  }
  const auto key = PrivateKey::parse(identity.key);
  if (!key) broken("only an identity that has been checked is recovered");
  const msg::MemberRecord own{
      .id = identity.member, .name = identity.name, .key = key->fingerprint()};
  if (auto seated = seat_alone(folder.database(), own); !seated) return seated;
  tell_what_is_missing(identity, *end);
  identity.recovering = false;
  return save_identity(folder.identity(), identity);
}

Error why_barred(const StateFolder& folder, const msg::Identity& identity) {
  const std::string join = fmt::format(
      "`mesh-node --dir {} --join TOKEN` with a new token from `mesh invite`", folder.root);
  if (identity.removed) {
    return failure("{} was removed from fleet {}; to join as a new member, run {}", identity.name,
                   identity.fleet, join);
  }
  if (identity.copied) {
    return failure(
        "{0} is a copy or is out of date: another process has run as {1} of fleet {2}, so this "
        "folder never does again. To join as a new member, run {3} and another --name; to keep "
        "the name, first run `mesh remove {1}` on another member",
        folder.root, identity.name, identity.fleet, join);
  }
  const std::string damage = identity.damage.starts_with(folder.database())
                                 ? identity.damage
                                 : fmt::format("{}: {}", folder.database(), identity.damage);
  if (!identity.shared) {
    return failure(
        "{}. No other member has a copy: move the folder away, and start afresh or from a backup "
        "with `mesh-node --restore FILE`",
        damage);
  }
  return failure(
      "{}. Run `mesh remove {}` on another member, and then here {}. If the fleet has no quorum "
      "without {}, run `mesh-node --recover` on a voter or standby in place of the removal",
      damage, identity.name, join, identity.name);
}

}  // namespace mesh
