// Picks services of every shape, and things to do to them.
#include "scenarios/services_workload.hpp"

#include "fleet/register.hpp"

namespace mesh::sim {
namespace {

/// The founder has room for all that services reserve.
constexpr std::uint32_t most_reserved_cpus = 2;

}  // namespace

Conduct ServicesWorkload::random_conduct() {
  Random& random = world_.random();
  const std::uint64_t pages = View::fewest_pages + random.below(random.one_in(2) ? 4 : 60);
  return {.pages = pages,
          .pages_in_a_chunk = 1 + pages / 16 + random.below(4),
          .period_ms = random.one_in(4) ? 0 : 100 + random.below(900),
          .burst = 1 + random.below(1U << random.below(6)),
          .work_us = 20U << random.below(10),
          .delay_ms = 1U << random.below(12),
          .cpu_percent = random.one_in(2) ? 0 : random.below(100)};
}

msg::ServiceSpec ServicesWorkload::random_spec(const std::string& name) {
  Random& random = world_.random();
  Conduct conduct = random_conduct();
  const bool is_command = random.one_in(4);
  // A real runner says that only of programs.
  if (!is_command && random.one_in(8)) conduct.unsupported_on = raw(founder) + 1 + random.below(3);
  msg::ServiceSpec spec = is_command ? command_spec(name, conduct) : program_spec(name, conduct);
  if (random.one_in(4)) spec.on_loss = is_command ? msg::OnLoss::restart : msg::OnLoss::wait;
  if (random.one_in(3)) spec.checkpoint_every_ms = 1000 + random.below(8000);
  if (is_command && random.one_in(2)) spec.port = ++last_port_;
  spec.rebalance = is_command && random.one_in(3);
  spec.pin = random.one_in(12);
  spec.work.front().grace_ms = 100 + random.below(5000);
  return spec;
}

void ServicesWorkload::start(Duration span, bool lockstep) {
  Random& random = world_.random();
  msg::DeployServices all{.whole = true};
  const bool groups = random.one_in(3);
  const bool chains = !random.one_in(3);
  std::uint32_t reserved = 0;
  std::string producer;
  for (std::uint64_t count = 1 + random.below(4); count > 0; --count) {
    msg::ServiceSpec spec = random_spec(fmt::format("s{}", count));
    if (lockstep && (count == 1 || random.one_in(2))) {
      spec = lockstep_.random_group(spec.name, random_conduct());
      lockstep = false;
    }
    if (reserved < most_reserved_cpus && random.one_in(4)) reserved += spec.work.front().cpus = 1;
    if (groups && spec.group_size == 0 && !random.one_in(4)) spec.group = "together";
    if (chains && !spec.work.front().programs.empty()) {
      const auto capacity = static_cast<std::uint32_t>(1 + random.below(1U << random.below(8)));
      if (!producer.empty()) {
        all.channels.push_back(
            {.name = "to-" + spec.name, .from = producer, .to = spec.name, .capacity = capacity});
      }
      if (producer.empty() || !random.one_in(4)) producer = spec.name;
    }
    all.services.push_back(std::move(spec));
  }
  deploy(all);
  channels_ = all.channels;
  for (ServiceOwner& owner : owners_) {
    if (owner.spec().group_size > 0) lockstep_.start(owner, span);
    for (auto callers = owner.is_program() ? random.below(3) : 0; callers > 0; --callers) {
      owner.keep_calling(100ms * (1U << random.below(5)));
    }
  }
  for (std::uint64_t count = random.below(16); count > 0; --count) {
    world_.timeline().after(random.between(0s, span), [this] { meddle(); });
  }
}

void ServicesWorkload::deploy(const msg::DeployServices& all) {
  const auto deployed = [this](const Payload& answer, bool) {
    const auto tickets = answer.as<msg::ServiceTickets>();
    if (!tickets) return world_.fail("a deploy was refused: " + answer.as<msg::Failure>()->message);
    for (ServiceOwner& owner : owners_) {
      owner.take_tickets(*tickets);
      owner.note_deployed();
    }
  };
  const auto missing = std::make_shared<std::size_t>(all.services.size());
  const auto uploaded = [this, all, deployed, missing] {
    if (--*missing == 0) world_.ask(all, deployed);
  };
  for (const msg::ServiceSpec& spec : all.services) {
    owners_.emplace_back(world_, checkers_, spec);
    world_.timeline().after(world_.random().between(1ms, 100ms),
                            [this, spec, uploaded] { upload_program(world_, spec, uploaded); });
  }
}

void ServicesWorkload::on_step(const Step& step) {
  if (!step.mail.payload.is<msg::ServiceRound>() && !step.mail.payload.is<msg::ServicePark>())
    return;
  const Placed& placed = checkers_.records.instances().at(InstanceId{step.self.key});
  for (ServiceOwner& owner : owners_) {
    if (owner.spec().name == placed.record.spec.front().name) call_soon(owner, 1ms);
  }
}

void ServicesWorkload::call_soon(ServiceOwner& owner, Duration within) {
  Random& random = world_.random();
  for (auto calls = owner.is_program() ? random.below(3) : 0; calls > 0; --calls) {
    world_.timeline().after(random.between(0s, within), [&owner] { owner.call(); });
  }
}

void ServicesWorkload::meddle() {
  Random& random = world_.random();
  ServiceOwner& owner = owners_.at(random.below(owners_.size()));
  const std::string& name = owner.spec().name;
  Host& host = world_.any_host();
  if (!owner.is_deployed() && random.one_in(2)) return owner.deploy_again();
  call_soon(owner, 20ms);
  switch (random.below(16)) {
    case 0:
      return owner.order(msg::MoveService{.name = name, .member = host.record.name, .pin = true});
    case 1:
      return owner.order(msg::UnpinService{.name = name});
    case 2:
      return owner.order(msg::ReformGroup{.name = "together"});
    case 3:
    case 4:
      return owner.redeploy(random.one_in(3), random.one_in(3));
    case 5:
    case 6:
      return owner.undeploy(random.one_in(4));
    case 7:
      return steer(static_cast<msg::Steering>(random.below(4)));
    case 8:
    case 9:
      return jobs_.set_mode(host, random.one_in(3) ? msg::Mode::open : msg::Mode::draining, false);
    case 10:
      return rejoin(owner);
    default:
      return owner.order(msg::MoveService{.name = name, .member = host.record.name});
  }
}

/// Gives a channel another capacity, or makes it anew if a purge has taken it.
void ServicesWorkload::rejoin(ServiceOwner& owner) {
  if (channels_.empty()) return;
  msg::ChannelSpec channel = channels_.at(world_.random().below(channels_.size()));
  channel.capacity = static_cast<std::uint32_t>(1 + world_.random().below(32));
  owner.order(msg::DeployServices{.channels = {channel}});
}

void ServicesWorkload::steer(msg::Steering steering) {
  ++steerings_unanswered_;
  world_.ask(msg::SteerScheduler{.steering = steering}, [this](const Payload& answer, bool) {
    if (!answer.is<msg::Done>()) world_.fail("the scheduler refuses to be steered");
    --steerings_unanswered_;
  });
}

}  // namespace mesh::sim
