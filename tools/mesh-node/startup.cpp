// Settles who this member is, and starts its actors.
#include "startup.hpp"

#include <sys/stat.h>

#include "fleet/host.hpp"
#include "fleet/register.hpp"
#include "net/join.hpp"
#include "net/token.hpp"
#include "node/real_member.hpp"
#include "port.hpp"
#include "process.hpp"
#include "tenancy.hpp"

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
  return host;
}

class Startup {
 public:
  Startup(const NodeOptions& options, StateFolder folder)
      : options_(options), folder_(std::move(folder)) {}

  Result<> run() {
    // Before the lock too, so that a start that will be refused stops no automatic member.
    if (auto allowed = read_identity(); !allowed) return allowed;
    if (replaces_fleet()) {
      if (const auto busy = has_work(folder_); busy && *busy) return refusal_for_work();
    }
    const auto lock = lock_folder(folder_, !options_.automatic);
    if (!lock) return lock.error();
    if (auto allowed = read_identity(); !allowed) return allowed;
    if (auto emptied = empty_spool(folder_); !emptied) return emptied;
    if (replaces_fleet()) {
      if (auto idle = check_no_work(); !idle) return idle;
    }

    msg::MemberFlags flags = override_flags(flags_of(identity_), options_);
    log::set_level(log_level_named(flags.log_level).value_or(log::Level::info));
    auto port = take_port(options_, flags);
    if (!port) return port.error();
    if (auto settled = settle_identity(port->advertised); !settled) return settled;
    identity_.flags = {flags};
    return serve(std::move(*port), offer(host_, flags));
  }

 private:
  bool is_new() const { return identity_.member == MemberId::none; }

  bool replaces_fleet() const {
    return !is_new() && options_.join && read_token(*options_.join)->fleet != identity_.fleet;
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
    if (identity_.shared && replaces_fleet()) {
      return bad_input(
          "{} holds {} of fleet {}, which has other members, and the token is for another fleet; "
          "join with a new --dir",
          folder_.root, identity_.name, identity_.fleet);
    }
    return {};
  }

  Error refusal_for_work() const {
    return bad_input(
        "fleet {} in {} has jobs that have not ended; wait for them or cancel them (see `mesh "
        "jobs`), or join with a new --dir",
        identity_.fleet, folder_.root);
  }

  /// Only a running member can read its jobs, so one runs for a moment, with no CPUs to use.
  Result<> check_no_work() {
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
    if (!is_new() && !replaces_fleet()) {
      identity_.name = options_.name.value_or(identity_.name);
      return {};
    }
    const std::string name = options_.name.value_or(is_new() ? default_name() : identity_.name);
    auto identity = options_.join ? join(*options_.join, name, address) : found_fleet(name);
    if (!identity) return identity.error();
    identity_ = std::move(*identity);
    log::info("{} fleet {}", options_.join ? "joined" : "founded", identity_.fleet);
    return set_state_aside(folder_);
  }

  Result<msg::Identity> join(const std::string& token, const std::string& name,
                             const std::string& address) const {
    const auto key = joining_key(folder_);
    if (!key) return key.error();
    return join_fleet({.token = token, .name = name, .rename = !options_.name, .address = address},
                      *key);
  }

  Result<std::unique_ptr<RealMember>> start(MemberPort port, msg::Host host,
                                            std::function<void(const std::string&)> on_end) {
    ++identity_.incarnation;
    if (const auto saved = save_identity(folder_.identity(), identity_); !saved) {
      return saved.error();
    }
    auto clients = listen_for_clients(folder_);
    if (!clients) return clients.error();
    // The gateway decides who is served, and tells the others why not.
    ::chmod(folder_.socket().c_str(), 0666);
    return std::make_unique<RealMember>(
        RealMemberSettings{.folder = folder_,
                           .identity = identity_,
                           .address = std::move(port.advertised),
                           .fleet_listener = std::move(port.listener),
                           .client_listener = std::move(*clients),
                           .host = std::move(host),
                           .usable_cpus = host_.cpus,
                           .automatic = options_.automatic,
                           .idle_exit = options_.idle_exit,
                           .worker_descriptor_limit = descriptor_limit_,
                           .trace = options_.trace,
                           .on_end = std::move(on_end)});
  }

  Result<> serve(MemberPort port, const msg::Host& host) {
    const std::string address = port.advertised;
    Ending ending;
    const auto member =
        start(std::move(port), host, [&](const std::string& why) { ending.report(why); });
    if (!member) return member.error();
    if (options_.join) forget_joining_key(folder_);
    log::info("{} is member {} of fleet {}, at {}, with {} CPUs; its folder is {}", identity_.name,
              raw(identity_.member), identity_.fleet, address, host.cpus, folder_.root);
    signal_ready(options_.ready_descriptor);
    Result<> outcome = ending.wait([&] { (*member)->stop(); });
    ::unlink(folder_.socket().c_str());
    return outcome;
  }

  const NodeOptions& options_;
  StateFolder folder_;
  std::uint64_t descriptor_limit_ = set_up_process();
  msg::Host host_ = discover_host();
  msg::Identity identity_;
};

}  // namespace

Result<> run_member(const NodeOptions& options) {
  log::set_level(log_level_named(options.log_level.value_or("")).value_or(log::Level::info));
  auto folder = prepare_folder(options.dir.value_or(default_state_folder()));
  if (!folder) return folder.error();
  return Startup(options, std::move(*folder)).run();
}

}  // namespace mesh
