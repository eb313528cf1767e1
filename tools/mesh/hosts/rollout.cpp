// The steps of `mesh up --hosts`: look, copy, resume, found, join, and wait.
#include "hosts/rollout.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/units.hpp"
#include "client/fleet.hpp"
#include "hosts/settings.hpp"
#include "show/text.hpp"

namespace mesh::cli::hosts {
namespace {

/// A host's JSON is another program's output, so a field may be missing or of any type.
template <class Type>
Type told(const nlohmann::json& object, const char* key) {
  try {
    return object.at(key).get<Type>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

Result<> take_member_status(HostOutcome& host, const std::string& text) {
  const auto status = nlohmann::json::parse(text, nullptr, false);
  if (told<std::string>(status, "fleet").empty()) {
    return failure("{} status printed '{}'; install mesh there again", host.mesh,
                   shortened(text, 80));
  }
  // A proper start takes over from it.
  if (told<bool>(status, "automatic")) return {};
  host.fleet = told<std::string>(status, "fleet");
  host.address = told<std::string>(status, "address");
  host.user = told<std::string>(status, "user");
  host.member = told<std::string>(status, "self");
  return {};
}

}  // namespace

/// The fleet's members as its leader knows them.
struct Rollout::Roll {
  bool led = false;
  std::map<std::string, std::string> states;
  std::ptrdiff_t voters = 0;
  /// Members that run and may vote.
  std::ptrdiff_t candidates = 0;

  void add(const std::string& name, const std::string& state, bool voter, bool worker) {
    states[name] = state;
    voters += voter ? 1 : 0;
    candidates += !worker && has(name) ? 1 : 0;
  }

  bool has(const std::string& name) const {
    const auto found = states.find(name);
    return led && found != states.end() && found->second != "lost" && found->second != "joining";
  }

  bool is_seated() const {
    return voters >= std::min<std::ptrdiff_t>(5, candidates - 1 + candidates % 2);
  }
};

Rollout::Rollout(const std::vector<ListedHost>& hosts, Ssh ssh, std::optional<Bundle> bundle,
                 OwnFolder& own, Console& console)
    : ssh_(std::move(ssh)), bundle_(std::move(bundle)), own_(own), console_(console) {
  for (const ListedHost& listed : hosts) hosts_.push_back({.listed = listed});
}

Result<> Rollout::run(bool logs_in) {
  on_each("reaching", sound_hosts([](const HostOutcome&) { return true; }),
          [this](HostOutcome& host) { return look(host); });
  // The fleet that was started before may be on the very hosts that do not answer.
  if (logs_in && !own_.has_member() && !own_.fleet().empty() &&
      sound_hosts([](const HostOutcome& host) { return host.used; }).empty() &&
      !sound_hosts([](const HostOutcome& host) { return !host.used; }).empty()) {
    return own_.taken();
  }
  supply();
  resume();
  choose_fleet();
  if (fleet_.empty()) found();
  join();
  await_members();
  console_.set_progress({});
  return {};
}

Rollout::Chosen Rollout::sound_hosts(const std::function<bool(const HostOutcome&)>& wanted) {
  Chosen chosen;
  for (HostOutcome& host : hosts_) {
    if (host.error.empty() && wanted(host)) chosen.push_back(&host);
  }
  return chosen;
}

void Rollout::on_each(std::string_view doing, const Chosen& chosen,
                      const std::function<Result<>(HostOutcome&)>& task) {
  std::size_t left = chosen.size();
  const auto show = [&] {
    console_.set_progress(fmt::format("{} {}", doing, counted(left, "host")));
  };
  if (left > 0) show();
  ssh_.for_each(chosen.size(), [&](std::size_t index) {
    HostOutcome& host = *chosen[index];
    if (const Result<> done = task(host); !done) host.error = done.error().message;
    const std::lock_guard lock(progress_mutex_);
    if (--left > 0) show();
  });
}

Result<> Rollout::look(HostOutcome& host) const {
  auto said = ssh_.send(host.listed, {.kind = "look", .words = host.listed.options});
  if (!said) return said.error();
  Answers& answers = *said;
  host.arch = answers["arch"];
  host.dir = answers["dir"];
  host.mesh = answers["mesh"];
  host.has_installed_mesh = answers["source"] == "installed";
  host.has_copied_mesh = answers["source"] == "copied";
  host.used = answers.contains("used");
  if (!answers.contains("status")) return {};
  host.action = "running";
  if (answers.contains("changed")) {
    host.warnings.emplace_back(
        "its member runs with other options than the file has; they take effect after "
        "`mesh down --hosts`");
  }
  return take_member_status(host, answers["status"]);
}

void Rollout::supply() {
  const Chosen lacking = sound_hosts(
      [](const HostOutcome& host) { return host.fleet.empty() && !host.has_installed_mesh; });
  if (lacking.empty()) return;
  const Result<Bundle> bundle = bundle_ ? std::move(*bundle_) : own_bundle();
  Chosen fitting;
  for (HostOutcome* host : lacking) {
    if (bundle && bundle->arch == host->arch) {
      fitting.push_back(host);
    } else if (!host->has_copied_mesh) {
      host->error = !bundle ? "it has no mesh, and " + bundle.error().message
                            : fmt::format(
                                  "it is {0} and has no mesh, but {1} is for {2}; run "
                                  "again with a --bundle for {0}",
                                  host->arch, bundle->origin, bundle->arch);
    }
  }
  if (fitting.empty()) return;
  const auto task = [&](HostOutcome& host) { return supply(host, *bundle); };
  // Where homes are shared, the first copy serves all.
  on_each("copying mesh to", {fitting.front()}, task);
  on_each("copying mesh to", {fitting.begin() + 1, fitting.end()}, task);
}

Result<> Rollout::supply(HostOutcome& host, const Bundle& bundle) const {
  host.bundle_id = bundle.id;
  const auto before = ssh_.send(host.listed, {.kind = "has-copy", .bundle_id = bundle.id});
  if (!before) return before.error();
  if (before->contains("present")) return {};
  const auto copied =
      ssh_.send(host.listed, {.kind = "copy", .bundle_id = bundle.id, .input = bundle.bytes});
  if (!copied) return copied.error();
  host.copied_now = true;
  return {};
}

Result<> Rollout::start(HostOutcome& host, const std::string& token,
                        std::string_view action) const {
  auto said = ssh_.send(host.listed, {.kind = "start",
                                      .bundle_id = host.bundle_id,
                                      .words = host.listed.options,
                                      .input = token + "\n"});
  if (!said) return said.error();
  Answers& answers = *said;
  host.action = action;
  host.mesh = answers["mesh"];
  const Words shared{"nfs", "cifs", "smb2", "lustre", "gpfs", "ceph", "afs", "fhgfs"};
  if (std::find(shared.begin(), shared.end(), answers["filesystem"]) != shared.end()) {
    host.warnings = {fmt::format(
        "its state folder is on {}, where it stalls whenever the server does; name one on a local "
        "disk with --dir",
        answers["filesystem"])};
  }
  return take_member_status(host, answers["status"]);
}

void Rollout::resume() {
  on_each("resuming",
          sound_hosts([](const HostOutcome& host) { return host.used && host.fleet.empty(); }),
          [this](HostOutcome& host) -> Result<> {
            Result<> started = start(host, "", "resumed");
            if (started || started.error().fault == Fault::unavailable) return started;
            // With a token it may still join, as a member that was removed does.
            host.resume_error = started.error().message;
            return {};
          });
}

/// That of this host's own folder, or else the one that most hosts are in.
void Rollout::choose_fleet() {
  if (own_.has_member()) {
    fleet_ = own_.fleet();
    return;
  }
  std::map<std::string, std::size_t> sizes;
  for (const HostOutcome* host : sound_hosts(&HostOutcome::is_up)) {
    const std::size_t size = ++sizes[host->fleet];
    if (fleet_.empty() || size > sizes[fleet_]) fleet_ = host->fleet;
  }
  if (sizes.contains(own_.fleet())) fleet_ = own_.fleet();
}

void Rollout::found() {
  const auto holder =
      std::find_if(hosts_.begin(), hosts_.end(), [](const HostOutcome& host) { return host.used; });
  for (HostOutcome* host : sound_hosts([](const HostOutcome&) { return true; })) {
    if (holder == hosts_.end()) {
      on_each("founding the fleet on", {host},
              [this](HostOutcome& first) { return start(first, "", "founded"); });
      fleet_ = host->fleet;
      if (!fleet_.empty()) return;
    } else if (host->used) {
      host->error = host->resume_error;
    } else {
      host->error = fmt::format("there is no fleet to join until {} resumes; mend that host first",
                                holder->listed.written);
    }
  }
}

void Rollout::join() {
  const Chosen outside = sound_hosts([&](const HostOutcome& host) { return host.fleet != fleet_; });
  if (outside.empty()) return;
  // A join takes two sessions at most, and the token only has to outlast them all.
  const auto turns = static_cast<std::int64_t>(2 * (outside.size() / ssh_.parallel + 1));
  const auto token = invite(turns * ssh_.timeout + 1min);
  on_each("joining", outside, [&](HostOutcome& host) -> Result<> {
    if (token) return join(host, *token);
    if (!host.resume_error.empty()) return failure("{}", host.resume_error);
    return failure("the fleet gave no token for it: {}", token.error().message);
  });
}

/// Whether a folder that holds another fleet may join is for mesh-node to say.
Result<> Rollout::join(HostOutcome& host, const std::string& token) const {
  if (!host.fleet.empty()) {
    if (host.action == "running") {
      return failure("a member of another fleet, {}, runs in {}; stop it, or name another --dir",
                     host.fleet, host.dir);
    }
    const auto stopped = ssh_.send(host.listed, {.kind = "stop", .bundle_id = host.bundle_id});
    if (!stopped) return stopped.error();
    host.fleet.clear();
  }
  return start(host, token, "joined");
}

void Rollout::await_members() {
  const Chosen up = sound_hosts(&HostOutcome::is_up);
  if (up.empty()) return;
  console_.set_progress("waiting for the fleet");
  const Duration patience = std::min(HostSettings::settling, ssh_.timeout);
  const Instant deadline = now() + patience;
  Result<Roll> roll = read_roll();
  const auto is_listed = [&](const HostOutcome* host) { return roll && roll->has(host->member); };
  while (!(std::all_of(up.begin(), up.end(), is_listed) && roll->is_seated()) && now() < deadline &&
         !interrupted()) {
    nap(HostSettings::settling_pause);
    roll = read_roll();
  }
  for (HostOutcome* host : up) {
    if (is_listed(host)) continue;
    const std::string why = !roll        ? roll.error().message
                            : !roll->led ? "the fleet has no leader; start most of its voters"
                                         : fmt::format(
                                               "the fleet does not hear it; see {}/log, "
                                               "and run `mesh selftest` on that folder",
                                               host->dir);
    host->error = fmt::format("its member is not up after {}: {}", format_duration(patience), why);
  }
}

Result<std::string> Rollout::ask_fleet(const Words& words) {
  constexpr std::size_t tries = 3;
  Chosen members = sound_hosts([&](const HostOutcome& host) { return host.fleet == fleet_; });
  members.resize(std::min(members.size(), tries));
  Error error = failure("no member of the fleet runs");
  for (const HostOutcome* host : members) {
    auto said =
        ssh_.send(host->listed, {.kind = "ask", .bundle_id = host->bundle_id, .words = words});
    if (said) return (*said)["answer"];
    error = failure("on {}, {}", host->listed.written, said.error().message);
  }
  return error;
}

Result<std::string> Rollout::invite(Duration life) {
  if (!own_.has_member()) return ask_fleet({"invite", "--ttl", fmt::format("{}s", life / 1s)});
  const auto invitation =
      own_.client().ask<msg::Invitation>(msg::InviteQuery{.ttl_ms = to_ms(life)});
  if (!invitation) return invitation.error();
  return invitation->token;
}

Result<Rollout::Roll> Rollout::read_roll() {
  Roll roll;
  if (own_.has_member()) {
    const auto fleet = read_fleet(own_.client());
    if (!fleet) return fleet.error();
    roll.led = !own_.client().stale();
    for (const Member& member : fleet->members) {
      roll.add(member.record.name, member.state(), member.voter, member.record.worker);
    }
    return roll;
  }
  const auto text = ask_fleet({"members", "--json"});
  if (!text) return text.error();
  const auto rows = nlohmann::json::parse(*text, nullptr, false);
  if (!rows.is_array()) return failure("`mesh members` printed '{}'", shortened(*text, 80));
  for (const nlohmann::json& row : rows) {
    roll.led = !told<bool>(row, "stale");
    roll.add(told<std::string>(row, "name"), told<std::string>(row, "state"),
             told<bool>(row, "voter"), told<bool>(row, "worker"));
  }
  return roll;
}

Result<> Rollout::connect() {
  const Chosen up = sound_hosts(&HostOutcome::is_up);
  Words addresses;
  for (const HostOutcome* host : up) addresses.push_back(host->address);
  // Work runs under the name that the hosts know, whatever the user is called here.
  return own_.connect(fleet_, addresses, [&] {
    return ask_fleet({"invite", "--client", up.front()->user, "--ttl", "5m"});
  });
}

}  // namespace mesh::cli::hosts
