// Settles who this member is, and starts its actors.
#include "startup.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/sha256.hpp"
#include "base/user_name.hpp"
#include "fleet/host.hpp"
#include "fleet/register.hpp"
#include "folder_modes.hpp"
#include "net/join.hpp"
#include "net/token.hpp"
#include "node/real_member.hpp"
#include "node/stopped_replica.hpp"
#include "offered_cards.hpp"
#include "policy/amounts.hpp"
#include "port.hpp"
#include "process.hpp"
#include "recovery.hpp"
#include "restore.hpp"
#include "store/damage.hpp"
#include "store/sqlite_disk.hpp"
#include "tenancy.hpp"
#include "web_child.hpp"

namespace mesh {
namespace {

std::string default_name() {
  const std::string name = short_host_name();
  return check_member_name(name) ? name : "member";
}

msg::MemberFlags flags_of(const msg::Identity& identity) {
  return identity.flags.empty() ? msg::MemberFlags{} : identity.flags.front();
}

msg::Host offer(msg::Host host, const msg::MemberFlags& flags) {
  if (flags.cpus >= 0) host.cpus = static_cast<std::uint32_t>(flags.cpus);
  if (flags.mem_bytes >= 0) host.mem_bytes = static_cast<std::uint64_t>(flags.mem_bytes);
  host.labels = flags.labels;
  for (const std::string& resource : flags.resources) {
    if (const auto amount = parse_resource(resource)) set_amount(host.resources, *amount);
  }
  host.no_root_work = flags.no_root_work;
  host.user = own_user_name();
  host.as_root = ::geteuid() == 0;
  return host;
}

std::string token_digest(const std::string& token) {
  return sha256(encode(*read_token(token)).bytes());
}

class Startup {
 public:
  Startup(const NodeOptions& options, StateFolder folder)
      : options_(options), folder_(std::move(folder)) {}

  Result<> run() {
    // Before the lock too, so that a start that will be refused stops no automatic member.
    if (auto allowed = read_identity(); !allowed) return allowed;
    // Up to here nothing in the folder has been written, so one of a newer mesh stays as it is.
    if (auto known = check_database_format(folder_.database()); !known) return known;
    if (leaves_own_fleet()) {
      if (const auto busy = has_work(folder_); busy && *busy) return refusal_for_work();
    }
    const auto lock = lock_folder(folder_, !options_.automatic);
    if (!lock) return lock.error();
    Result<> outcome = run_locked();
    // It was removed while it was down, and only the fleet could say so.
    if (removal_ == Removal::while_down && has_new_token()) outcome = run_locked();
    return outcome;
  }

 private:
  enum class Removal : std::uint8_t { none, while_down, while_running };

  Result<> run_locked() {
    if (auto allowed = read_identity(); !allowed) return allowed;
    if (auto emptied = empty_spool(folder_); !emptied) return emptied;
    if (options_.recover || identity_.recovering) {
      if (auto recovered = recover_fleet(folder_, identity_); !recovered) return recovered;
    }
    if (auto usable = check_standing(); !usable) return usable;
    if (leaves_own_fleet()) {
      if (auto idle = check_no_work(); !idle) return idle;
    }

    msg::MemberFlags flags = override_flags(flags_of(identity_), options_);
    log::set_level(log_level_named(flags.log_level).value_or(log::Level::info));
    msg::Host host = offer(host_, flags);
    if (auto cards = offer_cards(host, flags, options_); !cards) return cards;
    auto port = take_port(options_, flags);
    if (!port) return port.error();
    if (auto fits = check_room_in_record(port->advertised, host); !fits) return fits;
    const auto web = WebChild::start(folder_, options_);
    if (!web) return web.error();
    if (auto settled = settle_identity(port->advertised); !settled) return settled;
    identity_.flags = {flags};
    return note_ending(serve(std::move(*port), host, web->get()));
  }

  bool is_new() const { return identity_.member == MemberId::none; }

  bool replaces_fleet() const {
    return !is_new() && options_.join && read_token(*options_.join)->fleet != identity_.fleet;
  }

  bool is_barred() const {
    return identity_.removed || identity_.copied || !identity_.damage.empty();
  }

  /// A token that stays in a start script must not undo a removal.
  bool has_new_token() const {
    return options_.join && token_digest(*options_.join) != identity_.joined_with;
  }

  /// Whether the folder gives up a fleet of one, whose work would be lost with it.
  bool leaves_own_fleet() const { return replaces_fleet() && !identity_.shared && !is_barred(); }

  bool follows_recovery() const {
    if (!options_.join) return false;
    const std::vector<std::string> former = read_token(*options_.join)->former_fleets;
    return std::find(former.begin(), former.end(), identity_.fleet) != former.end();
  }

  /// A member that was removed, is a copy, or has forgotten its log, goes on only as a new member.
  Result<> check_standing() {
    if (is_new() || (replaces_fleet() && identity_.shared)) return {};
    if (!is_barred()) {
      Result<> sound = check_database(folder_.database(), true);
      if (sound || !tells_of_damage(sound.error().message)) return sound;
      identity_.damage = sound.error().message;
    }
    if (replaces_fleet() || (identity_.shared && has_new_token())) return {};
    return why_barred(folder_, identity_);
  }

  /// Keeps the reason for an end after which the member must not run again.
  Result<> note_ending(Result<> outcome) {
    const bool damaged = !outcome && tells_of_damage(outcome.error().message);
    if (!damaged && !copied_ && removal_ == Removal::none) return outcome;
    // The link may have changed the file.
    if (auto stored = load_identity(folder_.identity())) identity_ = std::move(*stored);
    identity_.removed = removal_ != Removal::none;
    identity_.copied = copied_;
    if (damaged) identity_.damage = outcome.error().message;
    // A folder from before its fleet had company has just met that company.
    identity_.shared |= identity_.copied;
    // A fleet of one has made no promise to a peer, and may go on from a copy of its database.
    if (identity_.shared) {
      const auto saved = save_identity(folder_.identity(), identity_);
      if (!saved) log::warning("{}", saved.error().message);
    }
    return why_barred(folder_, identity_);
  }

  Result<> read_identity() {
    if (!file_exists(folder_.identity())) return {};
    auto identity = load_identity(folder_.identity());
    if (!identity) return identity.error();
    identity_ = std::move(*identity);
    if (identity_.shared && options_.automatic) {
      return unavailable(
          "{} holds {}, one of several members of fleet {}, so it does not start by itself; run "
          "mesh-node --dir {}",
          folder_.root, identity_.name, identity_.fleet, folder_.root);
    }
    if (identity_.shared && replaces_fleet() && !is_barred() && !follows_recovery()) {
      return bad_input(
          "{} holds {} of fleet {}, which has other members, and the token is for another fleet; "
          "join with a new --dir",
          folder_.root, identity_.name, identity_.fleet);
    }
    return {};
  }

  Error refusal_for_work() const {
    return bad_input(
        "fleet {} in {} has jobs that have not ended, or services; wait for the jobs or cancel "
        "them "
        "(see `mesh jobs`) and undeploy the services with --purge (see `mesh services --all`), or "
        "join with a new --dir",
        identity_.fleet, folder_.root);
  }

  /// Only a running member can read its jobs, so one runs for a moment, with no CPUs to use.
  Result<> check_no_work() {
    // First, since that member's scheduler would act on them.
    const auto serves = holds_services(folder_.database());
    if (!serves) return serves.error();
    if (*serves) return refusal_for_work();
    auto listener = listen_at({"127.0.0.1", 0});
    if (!listener) return listener.error();
    const std::string address = local_endpoint(listener->get()).text();
    auto member = start({std::move(*listener), address}, offer(host_, {.cpus = 0}), {});
    if (!member) return member.error();
    const auto busy = has_work(folder_);
    if (!busy) return busy.error();
    return *busy ? refusal_for_work() : Result<>{};
  }

  Result<> settle_identity(const std::string& address) {
    if (!is_new() && !replaces_fleet() && !is_barred()) {
      identity_.name = options_.name.value_or(identity_.name);
      return {};
    }
    const std::string name = options_.name.value_or(is_new() ? default_name() : identity_.name);
    auto identity = options_.join ? join(*options_.join, name, address) : found_fleet(name);
    if (!identity) return identity.error();
    identity_ = std::move(*identity);
    log::info("{} fleet {}", options_.join ? "joined" : "founded", identity_.fleet);
    if (options_.join) identity_.joined_with = token_digest(*options_.join);
    if (auto moved = set_state_aside(folder_); !moved) return moved;
    // It is made before the identity is saved, so one that is missing later has been lost.
    return check_database(folder_.database(), false);
  }

  Result<msg::Identity> join(const std::string& token, const std::string& name,
                             const std::string& address) const {
    const auto key = joining_key(folder_);
    if (!key) return key.error();
    // Until the member that this folder was is removed, it holds its seat and its name.
    const bool may_be_listed = !is_new() && !replaces_fleet() && !identity_.removed;
    auto identity = join_fleet({.token = token,
                                .name = name,
                                .rename = !options_.name && !may_be_listed,
                                .address = address},
                               *key);
    if (identity || !may_be_listed || identity.error().fault != Fault::bad_input) return identity;
    return bad_input("{}, or first run `mesh remove {}` on another member",
                     identity.error().message, identity_.name);
  }

  Result<std::unique_ptr<RealMember>> start(MemberPort port, msg::Host host,
                                            std::function<void(const std::string&)> on_end,
                                            std::function<void(bool)> on_removed = {},
                                            const WebChild* web = nullptr) {
    ++identity_.incarnation;
    if (const auto saved = save_identity(folder_.identity(), identity_); !saved) {
      return saved.error();
    }
    auto clients = listen_for_clients(folder_);
    if (!clients) return clients.error();
    // The gateway decides who is served, and tells the others why not.
    ::chmod(folder_.socket().c_str(), 0666);
    if (auto opened = open_folder_to_users(folder_); !opened) return opened.error();
    return std::make_unique<RealMember>(
        RealMemberSettings{.folder = folder_,
                           .identity = identity_,
                           .address = std::move(port.advertised),
                           .fleet_listener = std::move(port.listener),
                           .client_listener = std::move(*clients),
                           .web_origin = web != nullptr ? web->origin() : "",
                           .web_secret = web != nullptr ? web->secret() : Bytes{},
                           .host = std::move(host),
                           .usable_cpus = host_.cpus,
                           .when_busy = when_busy_of(flags_of(identity_), options_),
                           .blob_limits = blob_limits_of(flags_of(identity_)),
                           .automatic = options_.automatic,
                           .idle_exit = options_.idle_exit,
                           .worker_descriptor_limit = descriptor_limit_,
                           .trace = options_.trace,
                           .on_end = std::move(on_end),
                           .on_removed = std::move(on_removed),
                           .on_copy = [this] { copied_ = true; }});
  }

  Result<> serve(MemberPort port, const msg::Host& host, const WebChild* web) {
    const std::string address = port.advertised;
    Ending ending;
    removal_ = Removal::none;
    copied_ = false;
    const auto member = start(
        std::move(port), host, [&](const std::string& why) { ending.report(why); },
        [&](bool at_start) {
          removal_ = at_start ? Removal::while_down : Removal::while_running;
          ending.report({});
        },
        web);
    if (!member) return member.error();
    if (options_.join) forget_joining_key(folder_);
    log::info("{} is member {} of fleet {}, at {}, with {} CPUs; its folder is {}", identity_.name,
              raw(identity_.member), identity_.fleet, address, host.cpus, folder_.root);
    signal_ready(std::exchange(ready_descriptor_, -1));
    Result<> outcome = ending.wait([&] { (*member)->stop(); });
    ::unlink(folder_.socket().c_str());
    return outcome;
  }

  const NodeOptions& options_;
  StateFolder folder_;
  std::uint64_t descriptor_limit_ = set_up_process();
  msg::Host host_ = discover_host();
  msg::Identity identity_;
  int ready_descriptor_ = options_.ready_descriptor;
  /// Set on the link's thread.
  std::atomic<Removal> removal_ = Removal::none;
  std::atomic<bool> copied_ = false;
};

}  // namespace

Result<> run_member(const NodeOptions& options) {
  log::set_level(log_level_named(options.log_level.value_or("")).value_or(log::Level::info));
  const std::string dir = options.dir.value_or(default_state_folder());
  if (options.restore) {
    auto restored = restore_fleet(*options.restore, dir, options.name.value_or(default_name()));
    if (!restored) return restored;
  }
  auto folder = prepare_folder(dir);
  if (!folder) return folder.error();
  return Startup(options, std::move(*folder)).run();
}

}  // namespace mesh
