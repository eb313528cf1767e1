// Adds up what services draw, and words what is in their way.
#include "services/charges.hpp"

#include <algorithm>

namespace mesh {
namespace {

std::uint64_t amount_in(const std::map<Count, std::uint64_t>& amounts, const Count& count) {
  const auto found = amounts.find(count);
  return found == amounts.end() ? 0 : found->second;
}

bool may_draw(const Chart& chart, const msg::Instance& instance) {
  return !chart.policy.limits.empty() || !work_of(spec_of(instance)).resources.empty();
}

/// An earlier leader may have granted it, which only its member's report can rule out.
bool may_run(const Chart& chart, const msg::ServiceRecord& service) {
  if (chart.is_granted(service.instance.front())) return true;
  const msg::InstanceReport* report = chart.report(service);
  return report == nullptr || report->phase >= msg::Phase::ready;
}

}  // namespace

msg::ServiceCharge charge_of(const msg::ServiceSpec& spec, const ServiceCards& cards,
                             MemberId member) {
  const msg::JobSpec& work = work_of(spec);
  Tenant tenant = tenant_of(work);
  msg::ServiceCharge charge{.user = std::move(tenant.user),
                            .project = std::move(tenant.project),
                            .queue = std::move(tenant.queue),
                            .member = member,
                            .cpus = work.cpus,
                            .mem_bytes = work.mem_bytes,
                            .resources = work.resources};
  for (const msg::ServiceCard& card : cards) charge.gpu_millis += card.millis;
  return charge;
}

Draws draws_of(const Chart& chart, const msg::ServiceCharge& charge) {
  const Tenant tenant{charge.user, charge.project, charge.queue};
  const Needs needs{charge.cpus, charge.mem_bytes, charge.gpu_millis, charge.resources};
  if (!chart.is_member(charge.member)) return fleet_draws(chart.policy, tenant, needs);
  return draws_of(chart.policy, tenant, needs, chart.stations.at(charge.member).record());
}

ServiceQuotas::ServiceQuotas(const Chart& chart) : chart_(chart) {
  std::map<ServiceId, const msg::Instance*> waiting;
  for (const auto& [id, service] : chart.table.services) {
    if (service.instance.empty() || !may_draw(chart, service.instance.front())) continue;
    if (may_run(chart, service)) {
      add(id, service.instance.front());
    } else {
      waiting[id] = &service.instance.front();
    }
  }
  for (const auto& [id, move] : chart.table.moves) {
    for (const msg::MovePart& part : move.parts) add(part.service, part.instance.front());
  }
  // Under a lowered limit, those that wait would block each other if all of them counted.
  for (const auto& [id, instance] : waiting) {
    if (obstacle({{id, charge_of(*instance)}}).empty()) add(id, *instance);
  }
}

void ServiceQuotas::add(ServiceId service, const msg::Instance& instance) {
  if (may_draw(chart_, instance)) add(service, charge_of(instance));
}

void ServiceQuotas::add(ServiceId service, const msg::ServiceCharge& charge) {
  for (const Draw& draw : draws_of(chart_, charge)) {
    std::uint64_t& own = own_[service][draw.count];
    used_[draw.count] += std::max(own, draw.amount) - own;
    own = std::max(own, draw.amount);
  }
}

std::string ServiceQuotas::obstacle(const std::map<ServiceId, msg::ServiceCharge>& wanted) const {
  std::map<Count, Draw> sums;
  for (const auto& [service, charge] : wanted) {
    for (const Draw& draw : draws_of(chart_, charge)) {
      const auto [sum, is_new] = sums.try_emplace(draw.count, draw);
      if (!is_new) sum->second.amount += draw.amount;
    }
  }
  for (const auto& [count, draw] : sums) {
    std::uint64_t others = amount_in(used_, count);
    for (const auto& [service, charge] : wanted) {
      if (const auto own = own_.find(service); own != own_.end()) {
        others -= amount_in(own->second, count);
      }
    }
    if (others + draw.amount <= draw.most) continue;
    if (count.limit.empty() && draw.most == 0) return "no " + count.resource;
    return fmt::format("{}: it needs {}, and other services use {} of {}", title_of(count),
                       format_amount(count.resource, draw.amount),
                       format_amount(count.resource, others),
                       format_amount(count.resource, draw.most));
  }
  return "";
}

std::string ServiceQuotas::why_waiting(ServiceId service, const msg::Instance& instance) const {
  const msg::ServiceCharge charge = charge_of(instance);
  if (std::string why = obstacle({{service, charge}}); !why.empty()) return why;
  std::string titles;
  for (const Draw& draw : draws_of(chart_, charge)) {
    const std::string title = title_of(draw.count);
    if (!titles.ends_with(title)) titles += (titles.empty() ? "" : " or ") + title;
  }
  return fmt::format("waits for jobs' items to leave what it needs of {}", titles);
}

}  // namespace mesh
