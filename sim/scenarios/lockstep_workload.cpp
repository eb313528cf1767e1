// Picks a lockstep group's shape, and things to do to it.
#include "scenarios/lockstep_workload.hpp"

#include <algorithm>
#include <utility>

#include "fleet/register.hpp"
#include "schema/lockstep.hpp"

namespace mesh::sim {
namespace {

constexpr std::uint64_t most_ranks = 4;
/// All that services reserve on one member.
constexpr std::uint32_t room_for_any_rank = 2;
constexpr std::size_t most_kept_mail = 20'000;

}  // namespace

/// Mostly one that leaves a member to go to, and now and then one that must wait for members.
std::uint32_t LockstepWorkload::random_size() {
  Random& random = world_.random();
  const auto able = static_cast<std::uint64_t>(std::ranges::count_if(
      world_.hosts(), [](const auto& one) { return one.second.record.host.front().cpus > 0; }));
  const std::uint64_t most =
      random.one_in(8) ? most_ranks : std::clamp<std::uint64_t>(able - 1, 2, most_ranks);
  return static_cast<std::uint32_t>(random.one_in(12) ? 1 : 2 + random.below(most - 1));
}

msg::ServiceSpec LockstepWorkload::random_group(const std::string& name, Conduct conduct) {
  Random& random = world_.random();
  conduct.burst = random.below(3);
  conduct.period_ms = random.one_in(10) ? 0 : (1 + conduct.burst) * (60 + random.below(300));
  conduct.work_us = 100U << random.below(9);
  if (random.one_in(10)) conduct.unsupported_on = raw(founder) + 1 + random.below(3);
  msg::ServiceSpec spec = program_spec(name, conduct);
  spec.group_size = random_size();
  if (!random.one_in(3)) spec.checkpoint_every_ms = 1000 + random.below(5000);
  spec.pin = random.one_in(12);
  return spec;
}

void LockstepWorkload::start(ServiceOwner& owner, Duration span) {
  Random& random = world_.random();
  owner_ = &owner;
  repeats_mail_ = !random.one_in(3);
  if (random.one_in(3)) {
    world_.ask(msg::SteerScheduler{.steering = msg::Steering::autoreform_off},
               [](const Payload&, bool) {});
  }
  if (random.one_in(2)) {
    world_.timeline().after(random.between(1s, span / 4), [this] { slow_a_rank(); });
  }
  for (std::uint64_t count = random.below(8); count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { meddle(); });
  }
}

void LockstepWorkload::stop() {
  for (const MemberId member : slowed_) world_.hosts().at(member).slowness = 1;
}

void LockstepWorkload::meddle() {
  Random& random = world_.random();
  if (!owner_->is_deployed()) return owner_->deploy_again();
  if (random.one_in(10)) return owner_->resize(random_size(), !random.one_in(3));
  if (random.one_in(2)) return relist();
  owner_->order(msg::ReformGroup{.name = owner_->spec().name});
}

void LockstepWorkload::relist() {
  std::vector<std::string> names;
  for (const auto& [id, host] : world_.hosts()) {
    const auto place = static_cast<std::ptrdiff_t>(world_.random().below(names.size() + 1));
    if (host.record.host.front().cpus > 0) names.insert(names.begin() + place, host.record.name);
  }
  if (names.size() < owner_->spec().group_size) return;
  names.resize(owner_->spec().group_size);
  owner_->relist(std::move(names));
}

/// For longer than any fault does, so that another set is clearly better.
void LockstepWorkload::slow_a_rank() {
  const msg::ServiceRecord* head = checkers_.records.named(owner_->spec().name);
  if (head == nullptr || head->lockstep.empty() || head->lockstep.front().members.empty()) return;
  const std::vector<MemberId>& members = head->lockstep.front().members;
  slowed_.push_back(members.at(world_.random().below(members.size())));
  world_.hosts().at(slowed_.back()).slowness = 10;
}

void LockstepWorkload::on_step(const Step& step) {
  if (!repeats_mail_ || step.self.role != Role::service || kept_.size() >= most_kept_mail) return;
  step.each_sent<msg::StepMail>([&](const Address& to, const msg::StepMail& mail) {
    const Placed& receiver = checkers_.records.instances().at(InstanceId{to.key});
    kept_[{receiver.head, receiver.record.seat.at(0).rank, mail.steps, mail.rank}] = {
        mail.epoch, {.from = step.self.on(step.host.id()), .payload = mail}};
  });
}

void LockstepWorkload::on_copy_change(const Copy& copy, const Change& change) {
  if (!repeats_mail_ || change.step == nullptr || world_.failure()) return;
  const ServiceId head = checkers_.records.instances().at(copy.instance).head;
  const auto rank = static_cast<std::uint32_t>(world_.random().below(copy.seat->peers.size()));
  const auto kept =
      kept_.find({head, copy.seat->rank, copy.view->steps + world_.random().below(2), rank});
  if (kept == kept_.end() || kept->second.epoch >= copy.seat->epoch) return;
  Envelope old = kept->second.envelope;
  const MemberId sender = old.from.member;
  if (sender == copy.member || !world_.hosts().at(sender).has_process()) return;
  old.to = remote(copy.member, Role::service, raw(copy.instance));
  world_.network().send(sender, std::move(old));
}

bool LockstepWorkload::has_room(const Host& host) const {
  const Conduct conduct = Conduct::from_setup(owner_->spec().work.front().setup);
  return !host.expelled && !host.record.worker && conduct.unsupported_on != raw(host.id()) &&
         host.record.host.front().cpus >= room_for_any_rank;
}

void LockstepWorkload::add_missing_members() {
  if (world_.hosts().size() < hosts_awaited_) return;
  const auto able =
      std::ranges::count_if(world_.hosts(), [&](const auto& one) { return has_room(one.second); });
  if (std::cmp_greater_equal(able, owner_->spec().group_size)) return;
  hosts_awaited_ = world_.hosts().size() + 1;
  world_.add_member(room_for_any_rank);
}

bool LockstepWorkload::runs_if_it_can(const msg::ServiceView& view) {
  const msg::LockstepView& group = view.lockstep.front();
  if (view.state == msg::ServiceState::running) {
    return std::ranges::all_of(group.ranks, [&](const msg::LockstepRankView& rank) {
      if (rank.member == MemberId::none) return false;
      const auto& copies = world_.hosts().at(rank.member).copies;
      const auto copy = copies.find(rank.homes.back().instance());
      return copy != copies.end() && copy->second->running;
    });
  }
  const msg::ServiceRecord* head = checkers_.records.named(view.name);
  if (head != nullptr && !head->spec.front().members.empty()) {
    owner_->deploy_again();
  } else if (group.pinned) {
    owner_->order(msg::UnpinService{.name = view.name});
  } else if (!group.proposal.empty()) {
    owner_->order(msg::ReformGroup{.name = view.name});
  } else if (view.state == msg::ServiceState::pending || view.state == msg::ServiceState::failed) {
    add_missing_members();
  }
  return false;
}

std::function<bool()> LockstepWorkload::steps_on() const {
  const bool wants_to =
      owner_ != nullptr && Conduct::from_setup(owner_->spec().work.front().setup).period_ms != 0;
  const std::uint64_t goal = wants_to ? checkers_.lockstep.steps_taken() + 3 * most_ranks : 0;
  return [this, goal] { return checkers_.lockstep.steps_taken() >= goal; };
}

}  // namespace mesh::sim
