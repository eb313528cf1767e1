// Picks queues, limits and resources, and changes to them.
#include "scenarios/lab.hpp"

#include <array>

#include "schema/policy_book.hpp"

namespace mesh::sim {
namespace {

constexpr std::array users{"ada", "bob", "eve"};
constexpr std::array projects{"", "red", "blue"};
constexpr std::array queues{"urgent", "batch", "batch", "side", "low"};
constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;
/// The most that an item needs of any count but memory, and of that.
constexpr std::uint64_t widest = 2000;
constexpr std::uint64_t most_memory = 8 * gibibyte;

template <class Choices>
std::string any_of(Random& random, const Choices& choices) {
  return choices.at(random.below(choices.size()));
}

}  // namespace

void Lab::open(const std::function<void()>& ready) {
  is_open_ = true;
  hog_in_batch_ = world_.random().one_in(2);
  apply(random_policy(), ready);
}

msg::Limit Lab::random_limit(std::size_t number) {
  Random& random = world_.random();
  constexpr std::array resources{"cpus", "cpus", "items", "mem", "gpus", "licence"};
  msg::Limit limit{.name = fmt::format("l{}", number),
                   .each_user = random.one_in(2),
                   .each_project = random.one_in(5),
                   .each_queue = random.one_in(4),
                   .each_host = random.one_in(5),
                   .resource = any_of(random, resources)};
  if (random.one_in(3)) limit.users = {any_of(random, users)};
  if (random.one_in(5)) limit.projects = {"red"};
  if (random.one_in(4)) limit.queues = {any_of(random, queues)};
  if (random.one_in(5)) limit.hosts = {world_.any_host().record.name};
  limit.most = limit.resource == "mem" ? most_memory * (1 + random.below(2))
                                       : widest + 1000 * random.below(3);
  return limit;
}

msg::Policy Lab::random_policy() {
  Random& random = world_.random();
  const auto fair = msg::QueueOrder::fair_share;
  const std::string& founder = world_.hosts().begin()->second.record.name;
  msg::Policy policy{
      .guests = {{}},
      .default_queue = "batch",
      .queues = {{.name = "urgent", .priority = 10},
                 {.name = "batch", .order = fair, .weights = {{.names = {"ada"}, .weight = 3}}},
                 {.name = "side", .hosts = {founder, world_.any_host().record.name}},
                 {.name = "low", .priority = -10, .order = fair}},
      .projects = {{.name = "red"}, {.name = "blue"}},
      .supplies = {{.name = "licence", .millis = widest + 500 * random.below(4)},
                   {.name = "scratch", .hosts = {world_.any_host().record.name}, .millis = 1000},
                   {.name = "scratch", .hosts = {founder}, .millis = widest}},
      .half_life_ms = random.one_in(2) ? 5000U : 3'600'000U};
  if (!random.one_in(3)) policy.queues[0].preempts = {"low", "batch"};
  if (random.one_in(2)) policy.queues[1].preempts = {"low"};
  if (random.one_in(4)) policy.queues[1].share_by = msg::ShareBy::project;
  if (policy.queues[1].share_by == msg::ShareBy::project)
    policy.queues[1].weights = {{.names = {"red"}, .weight = 2}};
  if (random.one_in(2))
    policy.queues[3].warning_grace_ms = static_cast<std::int64_t>(random.below(2000));
  for (std::uint64_t count = random.below(4); count > 0; --count) {
    policy.limits.push_back(random_limit(count));
  }
  return policy;
}

void Lab::apply(msg::Policy policy, const std::function<void()>& done) {
  ++unanswered_;
  ask_trusted(world_, msg::PolicyQuery{}, [=, this](const Payload& known, bool) {
    const msg::ApplyPolicy command{
        .based_on = known.as<msg::PolicyNews>().value().policy.at(0).version, .policy = {policy}};
    ask_trusted(world_, command, [=, this](const Payload& answer, bool) {
      --unanswered_;
      const auto refusal = answer.as<msg::Failure>();
      if (!refusal) return done();
      if (refusal->fault == Fault::bad_input) return world_.fail(refusal->message);
      apply(policy, done);
    });
  });
}

void Lab::change_policy() {
  Random& random = world_.random();
  if (random.one_in(2)) return apply(random_policy(), [] {});
  ++unanswered_;
  ask_trusted(world_, msg::SetSupply{.name = "licence", .millis = widest + random.below(3000)},
              [this](const Payload& answer, bool) {
                --unanswered_;
                if (!answer.is<msg::PolicyApplied>()) world_.fail("an amount cannot be changed");
              });
}

void Lab::lift_limits() {
  msg::Policy policy = random_policy();
  policy.limits.clear();
  apply(policy, [] {});
}

std::string Lab::any_queue() {
  const std::string queue = any_of(world_.random(), queues);
  return queue == "low" && hog_in_batch_ ? "batch" : queue;
}

void Lab::name_tenant(msg::JobSpec& spec) {
  spec.user = any_of(world_.random(), users);
  spec.project = any_of(world_.random(), projects);
  spec.queue = any_queue();
}

void Lab::dress(msg::JobSpec& spec) {
  Random& random = world_.random();
  name_tenant(spec);
  spec.spread = static_cast<msg::Spread>(random.below(3));
  spec.hold = random.one_in(12);
  if (random.one_in(4)) spec.mem_bytes = most_memory >> random.below(3);
  if (random.one_in(3))
    spec.resources.push_back({.name = "licence", .millis = 250 * (1 + random.below(8))});
  if (random.one_in(6))
    spec.resources.push_back({.name = "scratch", .millis = 1000 * (1 + random.below(2))});
}

void Lab::make_hog(msg::JobSpec& spec) {
  Random& random = world_.random();
  const Items items{.seed = random.next(), .length_us = 500'000 + random.below(1'500'000)};
  spec = {.name = spec.name,
          .segments = {{1, 1, 1'000'000}},
          .command = {"simulated"},
          .setup = items.to_setup(),
          .keep = msg::Keep::count,
          .grace_ms = 100,
          .user = any_of(random, users),
          .queue = hog_in_batch_ ? "batch" : "low"};
  if (random.one_in(3)) spec.resources.push_back({.name = "licence", .millis = 500});
}

void Lab::meddle(JobOwner& owner) {
  Random& random = world_.random();
  const msg::JobSpec values{
      .priority = static_cast<std::int32_t>(random.below(3)),
      .cpus = static_cast<std::uint32_t>(1 + random.below(2)),
      .queue = any_queue(),
      .resources = {{.name = "licence", .millis = 500 * (1 + random.below(4))}}};
  constexpr std::array fields{msg::JobField::priority, msg::JobField::queue, msg::JobField::cpus,
                              msg::JobField::resources};
  if (random.one_in(4)) {
    owner.hold(random.one_in(2));
  } else {
    owner.modify(fields.at(random.below(fields.size())), values);
  }
}

}  // namespace mesh::sim
