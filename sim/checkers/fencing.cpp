// Looks at every copy whenever one acts, and whenever the records change.
#include "checkers/fencing.hpp"

namespace mesh::sim {

bool Fencing::can_act(const Copy& copy) const {
  const Host& host = world_.hosts().at(copy.member);
  return !copy.overslept && copy.acts_at(host.clock.monotonic(world_.now()));
}

void Fencing::check(const Copy& copy) {
  if (!can_act(copy)) return;
  const auto fail = [&](std::string_view what) {
    world_.fail(fmt::format("instance {} on member {} runs {}", raw(copy.instance),
                            raw(copy.member), what));
  };
  const auto placed = records_.instances().find(copy.instance);
  if (placed == records_.instances().end()) return fail("though nothing committed names it");
  const ServiceId service = placed->second.service;
  for (const auto& [member, host] : world_.hosts()) {
    for (const auto& [instance, other] : host.copies) {
      if (instance == copy.instance || !can_act(*other)) continue;
      if (records_.instances().at(instance).service != service) continue;
      return fail(fmt::format("beside instance {} on member {}", raw(instance), raw(member)));
    }
  }
  switch (placed->second.standing) {
    case Standing::arriving:
      return fail("before its hand-over");
    case Standing::put_back:
      return fail("though its move was put back");
    case Standing::superseded:
      return fail("after it was handed over or released");
    case Standing::current:
      newest_to_act_[service] = copy.instance;
  }
}

void Fencing::on_step(const Step& step) {
  if (step.self.role == Role::service) return check_answers(step);
  if (!step.mail.payload.is<msg::ServiceNews>()) return;
  for (const auto& [member, host] : world_.hosts()) {
    for (const auto& [instance, copy] : host.copies) check(*copy);
  }
}

/// What a call did after the permit ran out may be unknown to a successor, so it must not be told.
void Fencing::check_answers(const Step& step) {
  if (const auto turn = step.mail.payload.as<msg::RunnerTurn>()) {
    for (const msg::RunnerAnswer& answer : turn->answers) {
      if (answer.late && !answer.refused) late_[step.self.key].insert(word_at(answer.bytes, 0));
    }
  }
  const auto late = late_.find(step.self.key);
  if (late == late_.end()) return;
  const InstanceId instance{step.self.key};
  step.each_sent<msg::RoutedAnswer>([&](const Address&, const msg::RoutedAnswer& answer) {
    if (late->second.erase(word_at(answer.bytes, 0)) > 0 &&
        newest_to_act_[records_.instances().at(instance).service] != instance) {
      world_.fail(fmt::format("instance {} answers after its successor has run", raw(instance)));
    }
  });
}

}  // namespace mesh::sim
