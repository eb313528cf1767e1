// Makes members, stands between their actors and the runtime, and plays their clients' sockets.
#include "world/world.hpp"

#include <cstring>

#include "base/saved_state.hpp"
#include "catalog/catalog.hpp"
#include "easel/memory_easel.hpp"
#include "fleet/register.hpp"
#include "node/inner_actors.hpp"
#include "schema/node.hpp"
#include "store/store.hpp"
#include "world/gang_worker.hpp"
#include "world/monitor.hpp"
#include "world/parcels.hpp"
#include "world/plugin.hpp"
#include "world/runner.hpp"
#include "world/worker.hpp"

namespace mesh::sim {
namespace {

/// Longer than a member takes to give up by itself, so it matters only when that member has gone.
constexpr Duration client_patience = 11s;
constexpr Duration client_pause = 50ms;
constexpr std::uint64_t steps_per_reload = 8;

/// An actor that faces the simulated world, and needs nothing but its mail.
class Outlet final : public Actor {
 public:
  explicit Outlet(std::function<void(const Envelope&)> handler) : handler_(std::move(handler)) {}
  void receive(const Envelope& mail, Context& /*context*/) override { handler_(mail); }

 private:
  std::function<void(const Envelope&)> handler_;
};

void mix(std::uint64_t& hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
  hash ^= hash >> 29U;
}

}  // namespace

/// Gives an actor its host's clocks and pauses, and shows its steps to the observers.
class World::Hosted final : public Actor {
 public:
  Hosted(World& world, Host& host, const Address& address)
      : world_(world),
        host_(host),
        taps_(host.taps),
        address_(address),
        actor_(world.make_actor(host, address)) {}
  Hosted(const Hosted&) = delete;
  Hosted& operator=(const Hosted&) = delete;
  ~Hosted() override {
    for (const auto& tap : taps_) tap->ended(*actor_, address_);
  }

  void receive(const Envelope& mail, Context& context) override {
    if (host_.power == Power::paused || (host_.stalled && address_.role == Role::executor)) {
      host_.frozen_mail.push_back(mail);
      return;
    }
    Context own(context.self(), host_.clock.monotonic(context.now()),
                context.wall_ms() + static_cast<std::uint64_t>(host_.clock.wall_offset_ms),
                context.asker());
    if (world_.reloads && world_.reload_random_.one_in(steps_per_reload)) reload();
    if (world_.timer != nullptr) world_.timer->on_work_start(host_);
    run_step(*actor_, mail, own, taps_);
    if (world_.timer != nullptr) world_.timer->on_work_end(host_);
    world_.record({world_.now(), host_, context.self(), *actor_, mail, own.effects()});
    for (Effect& made : own.effects()) {
      auto* wait = std::get_if<effect::Timer>(&made);
      if (wait != nullptr && wait->delay > 0ns) wait->delay = host_.clock.true_length(wait->delay);
    }
    context.effects() = std::move(own.effects());
  }

 private:
  void reload() {
    const auto saved = save_state(*actor_);
    if (!saved) return;
    actor_ = make_inner_actor(address_);
    if (const auto loaded = load_state(*actor_, *saved); !loaded)
      world_.fail(loaded.error().message);
  }

  World& world_;
  Host& host_;
  Taps taps_;
  Address address_;
  std::unique_ptr<Actor> actor_;
};

World::World(std::uint64_t seed)
    : random_(seed),
      segment_random_(~seed),
      timeline_(random_.next()),
      network_(timeline_, hosts_, random_.next()) {
  network_.on_forbidden = [this](const Envelope& mail) {
    fail(fmt::format("member {} is a worker, so links drop what its {} says to a {}: {}",
                     raw(mail.from.member), wire::EnumNameRole(mail.from.role),
                     wire::EnumNameRole(mail.to.role), to_text(mail.payload)));
  };
}

World::~World() {
  for (auto& [id, host] : hosts_) {
    host.power = Power::off;
    host.site.reset();
  }
}

std::unique_ptr<Actor> World::make_actor(Host& host, const Address& address) {
  switch (address.role) {
    case Role::link:
      return std::make_unique<Outlet>([this, &host](const Envelope& mail) {
        const MemberId to = mail.to.member;
        if (to == MemberId::none || to == host.id()) return on_answer(mail);
        network_.send(host.id(), mail);
      });
    case Role::gateway:
      return std::make_unique<Outlet>([this](const Envelope& mail) { on_answer(mail); });
    case Role::monitor:
      return std::make_unique<Monitor>(*this, host);
    case Role::shell:
      return std::make_unique<Outlet>([](const Envelope&) {});
    case Role::store:
      return std::make_unique<Store>(host.mount());
    case Role::blob_disk:
      return make_blob_disk(host.blobs);
    case Role::parcel_disk:
      return make_parcel_disk();
    case Role::easel:
      return make_easel(host.blobs, pictures);
    case Role::worker:
    case Role::gpu_worker:
      if (GangWorker::serves(address)) return std::make_unique<GangWorker>(*this, host);
      return std::make_unique<Worker>(*this, host);
    case Role::runner:
      return std::make_unique<Runner>(*this, host);
    case Role::plugin:
      return make_plugin();
    case Role::service_disk:
      return make_service_disk(host);
    default:
      return make_inner_actor(address, consensus, dormancy);
  }
}

void World::add_member(std::uint32_t cpus, bool worker) {
  const std::string name = fmt::format("m{}", ++last_serial_);
  msg::MemberRecord record{.name = name,
                           .address = name + ":7421",
                           .key = fmt::format("{:064x}", last_serial_),
                           .host = {{.arch = "sim", .cpus = cpus, .mem_bytes = 1ULL << 34U}}};
  // Cards are lent only where load is known. The founder's serve any job, and every other card is
  // an old and small one.
  const std::uint64_t cards = hosts_.empty() ? 2 : (last_serial_ + cpus) % 4;
  for (std::uint64_t device = 0; measures_load && device < cards; ++device) {
    const bool is_old = (last_serial_ + device) % 2 == 0;
    record.host.front().gpus.push_back({.mem_bytes = (is_old ? 1ULL : 4ULL) << 32U,
                                        .uuid = fmt::format("GPU-{}-{}", name, device),
                                        .capability = is_old ? 75U : 90U});
  }
  if (hosts_.empty()) {
    record.id = founder;
    start(add_host(std::move(record)));
    return;
  }
  ask(
      msg::AdmitMember{
          .name = name, .address = record.address, .key = record.key, .worker = worker},
      [this, record, worker](const Payload& answer, bool /*stale*/) mutable {
        const auto admitted = answer.as<msg::Admitted>();
        if (!admitted) return fail("a member was not admitted");
        record.id = admitted->member;
        record.worker = worker;
        Host& host = add_host(record);
        host.known = admitted->members;
        start(host);
      });
}

Host& World::add_host(msg::MemberRecord record) {
  Host& host = hosts_[record.id];
  host.record = std::move(record);
  host.disk = std::make_shared<MemoryDisk>(random_.next());
  host.blobs = std::make_shared<MemoryBlobs>();
  host.blobs->limits = blob_limits;
  if (!stores_in_segments) return host;
  host.segments = std::make_shared<MemorySegments>(tiny_segments.block_bytes());
  // A full disk refuses an append, or takes that and refuses the rows.
  host.segments->permit = [this, &host](MemorySegments::Change change) -> Result<> {
    if (change != MemorySegments::Change::write || !host.blobs->full) return {};
    if (segment_random_.one_in(2)) return {};
    return unavailable("the disk is full; check that it has room");
  };
  return host;
}

void World::start(Host& host) {
  if (host.has_process() || host.expelled) return;
  if (!std::exchange(host.stopped_cleanly, false)) host.harmed = now();
  host.power = Power::running;
  const std::uint64_t incarnation = ++host.record.incarnation;
  if (taps_for) host.taps = taps_for(host);
  host.site = timeline_.runtime().add_site(host.id(), [this, &host](const Address& address) {
    return std::make_unique<Hosted>(*this, host, address);
  });
  const msg::NodeStart first{
      .found = host.id() == founder,
      .seed = random_.next(),
      .roster = {{.fleet = "simulated", .self = {host.record}, .known = host.known}},
      .desk = {{}}};
  host.site->start(local(Role::node), first, [this, &host, incarnation](const std::string& why) {
    if (!host.has_process() || host.record.incarnation != incarnation) return;
    if (!why.empty()) fail(fmt::format("{} has stopped: {}", host.record.name, why));
    host.stopped_cleanly = true;
    crash(host, Power::killed);
    if (std::exchange(host.restarts, false)) timeline_.after(1ms, [this, &host] { start(host); });
  });
}

void World::crash(Host& host, Power power) {
  if (!host.has_process()) return;
  host.power = power;
  host.site->halt();
  host.frozen_mail.clear();
  host.stalled = host.suspended = false;
  host.copies.clear();
  host.item_cpus = 0;
  host.item_cards.clear();
  if (power == Power::off) host.disk->crash();
  if (power == Power::off && host.segments) host.segments->crash(segment_random_);
  network_.member_gone(host.id());
  each_observer([&](Observer& observer) { observer.on_crash(host); });
}

void World::stop(Host& host) {
  if (host.has_process()) host.site->post({.to = local(Role::node), .payload = msg::StopMember{}});
}

void World::restart(Host& host) {
  host.restarts = host.has_process();
  start(host);
}

void World::pause(Host& host) {
  if (host.power == Power::running) host.power = Power::paused;
}

void World::set_owner(Host& host, bool present) {
  host.owner_present = present;
  if (host.has_process()) host.site->post({.to = local(Role::monitor), .payload = msg::Tick{}});
}

void World::resume(Host& host) const {
  if (host.power == Power::paused) {
    host.power = Power::running;
    host.harmed = now();
  }
  if (std::exchange(host.suspended, false)) host.woke = host.clock.monotonic(now());
  host.stalled = false;
  for (Envelope& mail : std::exchange(host.frozen_mail, {})) host.site->post(std::move(mail));
}

std::string World::spool(Host& host, const std::string& content) {
  std::string path = fmt::format("spool/{}", ++last_serial_);
  host.blobs->spool[path] = to_bytes(as_bytes(content));
  return path;
}

Host& World::any_host() {
  return std::next(hosts_.begin(), static_cast<std::ptrdiff_t>(random_.below(hosts_.size())))
      ->second;
}

void World::ask_at(const Host& host, const Payload& request, Answered answered, std::uint64_t id) {
  const std::uint64_t tag = ++last_serial_;
  if (host.has_process()) {
    const Role door = request.is<msg::AdmitMember>() ? Role::link : Role::gateway;
    host.site->post({remote(host.id(), door), local(Role::desk), tag,
                     msg::Ask{.request = id, .kind = request.kind(), .body = request.copy()}});
  }
  requests_[tag] = std::move(answered);
  timeline_.after(host.has_process() ? client_patience : client_pause, [this, tag] {
    if (const auto unanswered = requests_.extract(tag)) {
      unanswered.mapped()(unavailable("the member has gone"), false);
    }
  });
}

void World::ask(const Payload& request, Answered answered, std::uint64_t id) {
  if (id == 0) id = random_.next() | 1U;
  const auto on_answer = [this, request, id, answered = std::move(answered)](const Payload& answer,
                                                                             bool stale) {
    const auto refusal = answer.as<msg::Failure>();
    if (!refusal || refusal->fault != Fault::unavailable) return answered(answer, stale);
    timeline_.after(client_pause, [this, request, id, answered] { ask(request, answered, id); });
  };
  // A member that was invited as a worker takes no orders about the fleet.
  const bool is_order = request.is<msg::SetMode>() || request.is<msg::RemoveMember>() ||
                        request.is<msg::AdmitMember>() || request.is<msg::SteerScheduler>();
  const Host& host = any_host();
  ask_at(is_order && host.record.worker ? hosts_.at(founder) : host, request, on_answer, id);
}

void World::on_answer(const Envelope& mail) {
  const auto answer = mail.payload.as<msg::Answer>();
  if (!answer) return;
  auto asked = requests_.extract(mail.tag);
  if (!asked) return;
  timeline_.after(random_.between(10us, 200us), [answer, answered = std::move(asked.mapped())] {
    answered({answer->kind, answer->body}, answer->stale);
  });
}

void World::fail(std::string reason) {
  if (!failure_) failure_ = std::move(reason);
}

bool World::run_until(const std::function<bool()>& condition, Duration limit) {
  return timeline_.run_until([&] { return failure_ || condition(); }, limit) && !failure_;
}

void World::record(const Step& step) {
  mix(hash_, static_cast<std::uint64_t>(now().time_since_epoch().count()));
  mix(hash_, raw(step.host.id()) << 8U | raw(step.self.role));
  mix(hash_, step.mail.payload.kind());
  const ByteView bytes = step.mail.payload.bytes();
  // A FlatBuffer's length is a multiple of four.
  for (std::size_t at = 0; at + 4 <= bytes.size(); at += 4) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    mix(hash_, word);
  }
  each_observer([&](Observer& observer) { observer.on_step(step); });
  // Nothing that is simulated should make an actor fail. These two end that way by design.
  if (step.self.role == Role::lease || step.self.role == Role::transfer) return;
  for (const Effect& made : step.effects) {
    const auto* exit = std::get_if<effect::Exit>(&made);
    if (exit == nullptr || exit->failure.empty()) continue;
    fail(fmt::format("the {} of member {} has failed: {}", wire::EnumNameRole(step.self.role),
                     raw(step.host.id()), exit->failure));
  }
}

}  // namespace mesh::sim
