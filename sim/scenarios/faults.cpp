// Each kind of harm, with its mend.
#include "scenarios/faults.hpp"

#include <algorithm>

#include "fleet/register.hpp"
#include "jobs/dispatcher.hpp"
#include "schema/blob_copy.hpp"
#include "schema/inputs.hpp"
#include "schema/orders.hpp"
#include "schema/rank_process.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t max_joins = 4;

bool is_turning_point_of_a_service(const Payload& mail) {
  return mail.is<msg::MigrationStart>() || mail.is<msg::ServiceRound>() ||
         mail.is<msg::ServiceRestore>() || mail.is<msg::ServiceDismissed>() ||
         mail.is<msg::ServicePark>() || mail.is<msg::RunnerSaved>() || mail.is<msg::RunnerHurry>();
}

bool is_turning_point_of_a_rank(const Payload& mail) {
  return mail.is<msg::RankBegin>() || mail.is<msg::RankMark>() || mail.is<msg::RankSaved>() ||
         mail.is<msg::RankPrepared>();
}

}  // namespace

void Faults::start(std::vector<Harm> mix, Duration interval, bool lasting) {
  lasting_ = lasting;
  mix_ = std::move(mix);
  interval_ = interval;
  if (!mix_.empty()) world_.timeline().after(interval_, [this] { strike(); });
}

void Faults::strike() {
  if (healed_) return;
  Random& random = world_.random();
  strike_soon(victim().id());
  // Faults come in bursts, so that one lands in the recovery from another.
  const Duration longest = random.one_in(3) ? interval_ / 20 : 3 * interval_;
  world_.timeline().after(random.between(0s, longest), [this] { strike(); });
}

void Faults::strike_soon(MemberId member) {
  const Harm harm = mix_.at(world_.random().below(mix_.size()));
  world_.timeline().after_steps(world_.random().below(1U << world_.random().below(7)),
                                [this, harm, member] {
                                  if (!healed_) do_harm(harm, world_.hosts().at(member));
                                });
}

void Faults::on_step(const Step& step) {
  if (healed_ || mix_.empty()) return;
  Random& random = world_.random();
  if (step.self.role == Role::replica) {
    step.each_sent<msg::Submitted>([&](const Address&, const auto&) {
      if (random.one_in(4)) strike_soon(step.host.id());
    });
    step.each_sent<msg::ItemsAdded>([&](const Address&, const auto&) {
      if (random.one_in(10)) strike_soon(step.host.id());
    });
  } else if (step.self.role == Role::dispatcher) {
    step.each_sent<msg::Cut>([&](const Address&, const msg::Cut& cut) {
      const auto& loans = dynamic_cast<const Dispatcher&>(step.actor).board().loans;
      const auto loan = loans.find(cut.lease);
      if (loan == loans.end() || loan->second.thief == MemberId::none || !random.one_in(3)) return;
      const std::array parties{step.host.id(), loan->second.holder, loan->second.thief};
      strike_soon(parties.at(random.below(parties.size())));
    });
  } else if (step.self.role == Role::transfer) {
    step.each_sent<msg::BlobWrite>([&](const Address&, const msg::BlobWrite& write) {
      if (write.last || !random.one_in(3)) return;
      strike_soon(random.one_in(2) ? step.host.id() : step.mail.from.member);
    });
  } else if (is_turning_point_of_a_rank(step.mail.payload)) {
    if (random.one_in(20)) strike_soon(random.one_in(2) ? step.host.id() : victim().id());
  } else {
    watch_services(step);
  }
}

void Faults::watch_services(const Step& step) {
  Random& random = world_.random();
  const Payload& mail = step.mail.payload;
  if (is_turning_point_of_a_service(mail) && random.one_in(6)) {
    strike_soon(random.one_in(2) ? step.host.id() : victim().id());
  } else if (mail.is<msg::RunnerCall>() && random.one_in(100)) {
    strike_soon(step.host.id());
  } else if (step.self.role == Role::view_transfer) {
    last_transfer_ = world_.now();
    if (mail.is<msg::ViewPull>() && random.one_in(50)) ask_as_a_stranger(step);
  } else if (step.self.role == Role::link && mail.is<msg::RoutedAnswer>() &&
             world_.now() < last_transfer_ + 100ms && random.one_in(2) &&
             std::count(mix_.begin(), mix_.end(), Harm::reset) > 0) {
    // The caller must then get its answer from the next copy.
    world_.network().reset(step.host.id(), step.mail.to.member);
  }
}

/// The same request from a member that the move may not name, which must get nothing.
void Faults::ask_as_a_stranger(const Step& step) {
  const Host& stranger = world_.any_host();
  if (!stranger.has_process() || stranger.id() == step.host.id()) return;
  Envelope request = step.mail;
  request.to = step.self;
  world_.network().send(stranger.id(), std::move(request));
}

Host& Faults::victim() {
  const MemberId leader = consensus_.leader();
  const bool leader_it_is = leader != MemberId::none && world_.random().one_in(3);
  return leader_it_is ? world_.hosts().at(leader) : world_.any_host();
}

void Faults::mend_later(std::function<void()> mend) {
  mends_[++last_mend_] = std::move(mend);
  // From far below every timeout to well above.
  Duration longest = 20ms * (1U << world_.random().below(11));
  if (lasting_ && world_.random().one_in(2)) longest = 20s;
  world_.timeline().after(world_.random().between(longest / 2, longest), [this, id = last_mend_] {
    if (const auto due = mends_.extract(id)) due.mapped()();
  });
}

void Faults::heal() {
  healed_ = true;
  for (const auto& [id, mend] : std::exchange(mends_, {})) mend();
}

void Faults::do_harm(Harm harm, Host& host) {
  Random& random = world_.random();
  Network& network = world_.network();
  switch (harm) {
    case Harm::delay:
      network.set_delay(50us, random.between(1ms, 150ms));
      return mend_later([&network] { network.set_delay(50us, 300us); });
    case Harm::reset:
      return network.reset(host.id(), world_.any_host().id());
    case Harm::partition:
    case Harm::one_way_partition:
      return partition(host, harm == Harm::one_way_partition);
    case Harm::slow_disk:
      host.disk->set_slow(random.between(5ms, 500ms));
      return mend_later([&host] { host.disk->set_slow({}); });
    case Harm::full_disk:
      host.disk->set_full(host.blobs->full = true);
      return mend_later([this, &host] {
        host.disk->set_full(host.blobs->full = false);
        host.harmed = world_.now();
      });
    case Harm::clock_drift:
      return host.clock.set_rate(0.95 + static_cast<double>(random.below(100)) / 1000,
                                 world_.now());
    case Harm::clock_jump:
      host.clock.wall_offset_ms += random.one_in(2) ? 2LL * 365 * 86'400'000 : -3'600'000;
      return;
    case Harm::worker_crash:
      return world_.kill_worker(host);
    case Harm::crawl:
      host.slowness = static_cast<double>(2 + random.below(20));
      return mend_later([&host] { host.slowness = 1; });
    case Harm::missing_folder:
      host.lacks_folder = true;
      return mend_later([&host] { host.lacks_folder = false; });
    case Harm::service_crash:
    case Harm::service_hang:
    case Harm::owner:
      return harm_services(harm, host);
    case Harm::join:
      if (++joins_ <= max_joins)
        world_.add_member(static_cast<std::uint32_t>(random.below(4)), random.one_in(4));
      return;
    case Harm::leave:
      return leave(host);
    default:
      return harm_process(harm, host);
  }
}

void Faults::harm_services(Harm harm, Host& host) {
  if (harm == Harm::service_crash) {
    host.dooms_a_copy = true;
    mend_later([&host] { host.dooms_a_copy = false; });
  } else if (harm == Harm::service_hang) {
    host.next_call_hangs = world_.random().between(0s, 200ms * (1U << world_.random().below(9)));
    mend_later([&host] { host.next_call_hangs = {}; });
  } else {
    World::set_owner(host, true);
    mend_later([&host] { World::set_owner(host, false); });
  }
}

void Faults::harm_process(Harm harm, Host& host) {
  if (harm == Harm::power_cut_of_all) {
    for (auto& [id, each] : world_.hosts()) harm_process(Harm::power_cut, each);
  } else if (harm == Harm::pause || harm == Harm::stall) {
    if (harm == Harm::pause) World::pause(host);
    if (host.power == Power::paused && world_.random().one_in(3)) host.suspended = true;
    host.stalled = true;
    mend_later([this, &host] { world_.resume(host); });
  } else if (harm == Harm::stop) {
    World::stop(host);
    mend_later([this, &host] { world_.restart(host); });
  } else {
    world_.crash(host, harm == Harm::kill ? Power::killed : Power::off);
    mend_later([this, &host] { world_.start(host); });
  }
}

/// Either the host and some others are cut off from the rest, or only some pairs are, which leaves
/// members that reach both sides.
void Faults::partition(Host& host, bool one_way) {
  Random& random = world_.random();
  std::set<MemberId> side{host.id()};
  for (const auto& [id, other] : world_.hosts()) {
    if (random.one_in(4)) side.insert(id);
  }
  const bool leaky = random.one_in(4);
  const bool inward = random.one_in(2);
  for (const MemberId inside : side) {
    for (const auto& [outside, other] : world_.hosts()) {
      if (side.contains(outside) || (leaky && random.one_in(2))) continue;
      if (!one_way || inward) world_.network().block(outside, inside);
      if (!one_way || !inward) world_.network().block(inside, outside);
    }
  }
  mend_later([this] { world_.network().heal(); });
}

/// Only one goes, since a blob is on two members; and not the founder, which has room for any item.
void Faults::leave(Host& host) {
  if (host.id() == founder || std::exchange(leaving_, true)) return;
  host.removed = true;
  world_.ask(msg::RemoveMember{.name = host.record.name},
             [this, &host](const Payload& answer, bool) {
               leaving_ = host.removed = host.expelled = answer.is<msg::Done>();
               // The links turn it away, whereupon it exits.
               if (host.expelled) world_.crash(host, Power::killed);
             });
}

}  // namespace mesh::sim
