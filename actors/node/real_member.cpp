// Makes the actors that face the outside world, and starts the supervisor.
#include "node/real_member.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>

#include "api/gateway.hpp"
#include "base/log.hpp"
#include "blobs/blob_disk.hpp"
#include "exec/gpu_worker.hpp"
#include "exec/memory_groups.hpp"
#include "exec/runner.hpp"
#include "exec/service_disk.hpp"
#include "exec/worker.hpp"
#include "files/parcel_disk.hpp"
#include "fleet/monitor.hpp"
#include "gpu/gauge.hpp"
#include "images/easel.hpp"
#include "net/link.hpp"
#include "node/inner_actors.hpp"
#include "plugins/plugin_host.hpp"
#include "schema/node.hpp"
#include "shell/inspector.hpp"
#include "store/store.hpp"
#include "trace/recorder.hpp"

namespace mesh {
namespace {

/// Only a few of a member's actors are busy at one time, however many cores there are.
constexpr std::uint32_t max_threads = 4;
/// CAF wakes a sleeping thread for each message. Where workers fill the cores, that costs more than
/// a second thread gains.
constexpr std::uint32_t cpus_per_thread = 4;

std::string beside_own_executable(std::string_view name) {
  std::string path(PATH_MAX, '\0');
  const ssize_t size = ::readlink("/proc/self/exe", path.data(), path.size());
  path.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return path.substr(0, path.rfind('/') + 1).append(name);
}

Monitor::SampleCards gauge_of(const std::vector<msg::Gpu>& cards) {
  if (cards.empty()) return {};
  std::vector<std::string> uuids;
  uuids.reserve(cards.size());
  for (const msg::Gpu& card : cards) uuids.push_back(card.uuid);
  return [gauge = std::make_shared<gpu::Gauge>(worker_executable(), std::move(uuids))] {
    const std::vector<msg::GpuLoad> loads = gauge->sample();
    return gauge->settled() ? loads : std::vector<msg::GpuLoad>{};
  };
}

/// All that it takes to make any of the actors again after it has failed.
struct Outside {
  StateFolder folder;
  msg::WhenBusy when_busy;
  BlobLimits blob_limits;
  std::vector<msg::Gpu> cards;
  std::shared_ptr<LinkHome> link;
  Descriptor client_listener;
  GatewaySettings gateway;
  WorkerSettings worker;
  std::shared_ptr<const InspectorHome> shell;

  std::unique_ptr<Actor> make(const Address& address) const {
    switch (address.role) {
      case Role::link:
        return std::make_unique<Link>(link);
      case Role::gateway:
        return std::make_unique<Gateway>(
            Descriptor{::fcntl(client_listener.get(), F_DUPFD_CLOEXEC, 0)}, gateway);
      case Role::store:
        return std::make_unique<Store>(folder.database(), scrubbing_store);
      case Role::blob_disk:
        return std::make_unique<BlobDisk>(folder, blob_limits);
      case Role::easel:
        return std::make_unique<Easel>(worker);
      case Role::monitor:
        return std::make_unique<Monitor>(folder, when_busy, "", gauge_of(cards));
      case Role::worker:
        return std::make_unique<Worker>(worker);
      case Role::gpu_worker:
        return std::make_unique<GpuWorker>(worker, GpuSettings{.cache = folder.root + "/kernels"});
      case Role::runner:
        return std::make_unique<Runner>(worker);
      case Role::plugin:
        return std::make_unique<PluginHost>(worker);
      case Role::service_disk:
        return std::make_unique<ServiceDisk>(folder);
      case Role::parcel_disk:
        return std::make_unique<ParcelDisk>(worker);
      case Role::shell:
        return std::make_unique<Inspector>(shell);
      default:
        return make_inner_actor(address);
    }
  }
};

/// A founder notes its first company before that can exist, so that it never founds its fleet a
/// second time, or gives it up as a fleet of one.
Result<> mark_shared(msg::Identity& identity, const StateFolder& folder) {
  if (identity.shared) return {};
  msg::Identity marked = identity;
  marked.shared = true;
  Result<> saved = save_identity(folder.identity(), std::move(marked));
  identity.shared = static_cast<bool>(saved);
  return saved;
}

std::shared_ptr<LinkHome> link_home(RealMemberSettings& settings) {
  auto home = std::make_shared<LinkHome>();
  home->identity = settings.identity;
  home->address = settings.address;
  home->listener = std::move(settings.fleet_listener);
  for (const msg::MemberRecord& known : settings.identity.known) {
    home->peers.peers.push_back({.member = known.id,
                                 .name = known.name,
                                 .address = known.address,
                                 .key = known.key,
                                 .worker = known.worker,
                                 .removed = known.removed});
  }
  home->before_admitting = [identity = &home->identity, folder = settings.folder] {
    return mark_shared(*identity, folder);
  };
  home->on_displaced = [on_copy = settings.on_copy, on_end = settings.on_end](
                           const std::string& why, bool is_copy) {
    if (is_copy && on_copy) on_copy();
    if (on_end) on_end(why);
  };
  home->on_removed = settings.on_removed;
  return home;
}

MemberUsers users_of(const RealMemberSettings& settings) {
  return {.own = settings.host.user,
          .folder = ::geteuid() == 0 ? users_folder(settings.folder) : "",
          .no_root_work = settings.host.no_root_work};
}

std::shared_ptr<Recorder> make_recorder(const RealMemberSettings& settings) {
  auto recorder =
      std::make_shared<Recorder>(TraceSettings{.folder = settings.folder.root + "/trace",
                                               .member = settings.identity.member,
                                               .name = settings.identity.name,
                                               .incarnation = settings.identity.incarnation});
  if (const Result<> started = settings.trace ? recorder->start() : Result<>{}; !started) {
    log::error("the member runs without a trace: {}", started.error().message);
  }
  return recorder;
}

std::shared_ptr<InspectorHome> inspector_home(const std::shared_ptr<Recorder>& recorder) {
  auto home = std::make_shared<InspectorHome>();
  home->tap = std::make_shared<ShellTap>();
  home->set_tracing = [recorder](bool on) -> Result<std::string> {
    if (!on) recorder->stop();
    if (const Result<> started = on ? recorder->start() : Result<>{}; !started) {
      return started.error();
    }
    return recorder->settings().folder;
  };
  return home;
}

msg::NodeStart node_start(const RealMemberSettings& settings) {
  const msg::Identity& identity = settings.identity;
  const auto key = PrivateKey::parse(identity.key);
  if (!key) broken("a member is given an identity that has been checked");
  const msg::MemberRecord self{.id = identity.member,
                               .name = identity.name,
                               .address = settings.address,
                               .key = key->fingerprint(),
                               .incarnation = identity.incarnation,
                               .host = {settings.host}};
  return {.found = !identity.shared,
          .seed = random_number(),
          .roster = {{.fleet = identity.fleet, .self = {self}, .known = identity.known}},
          .desk = {{.pid = static_cast<std::uint64_t>(::getpid()),
                    .automatic = settings.automatic,
                    .idle_exit_ms = settings.automatic ? to_ms(settings.idle_exit) : 0}}};
}

}  // namespace

std::string worker_executable() {
  return beside_own_executable("mesh-worker");
}

RealMember::RealMember(RealMemberSettings settings)
    : runtime_(Runtime::threaded(std::min(settings.usable_cpus / cpus_per_thread, max_threads))) {
  const std::shared_ptr<Recorder> recorder = make_recorder(settings);
  const std::shared_ptr<InspectorHome> shell = inspector_home(recorder);
  const auto outside = std::make_shared<const Outside>(
      Outside{.folder = settings.folder,
              .when_busy = settings.when_busy,
              .blob_limits = settings.blob_limits,
              .cards = settings.host.gpus,
              .link = link_home(settings),
              .client_listener = std::move(settings.client_listener),
              .gateway = {.web_origin = settings.web_origin, .web_secret = settings.web_secret},
              .worker = {.executable = worker_executable(),
                         .original_executable = std::make_shared<const Descriptor>(
                             ::open(worker_executable().c_str(), O_PATH | O_CLOEXEC)),
                         .spool = settings.folder.spool(),
                         .services = settings.folder.services(),
                         .descriptor_limit = settings.worker_descriptor_limit,
                         .users = users_of(settings),
                         .memory_groups = choose_memory_enforcement()},
              .shell = shell});
  site_ = runtime_->add_site(settings.identity.member,
                             [outside](const Address& address) { return outside->make(address); },
                             {shell->tap, recorder});
  // The site owns the factory, and through that this function.
  shell->census = [site = site_.get()] { return site->census(); };
  site_->start(local(Role::node), node_start(settings), settings.on_end);
}

void RealMember::stop() {
  site_->post({.to = local(Role::node), .payload = msg::StopMember{}});
}

}  // namespace mesh
