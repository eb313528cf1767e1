// What services count for against the policy's limits and named resources.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "policy/quotas.hpp"
#include "services/chart.hpp"
#include "services/service_cards.hpp"

namespace mesh {

msg::ServiceCharge charge_of(const msg::ServiceSpec& spec, const ServiceCards& cards,
                             MemberId member);

inline msg::ServiceCharge charge_of(const msg::Instance& instance) {
  return charge_of(spec_of(instance), instance.gpus, instance.member);
}

Draws draws_of(const Chart& chart, const msg::ServiceCharge& charge);

/// The counts of services alone, since jobs give way to them. The two copies of a service that
/// moves count once in each count that they share.
class ServiceQuotas {
 public:
  explicit ServiceQuotas(const Chart& chart);

  /// Why these services cannot have these charges in place of their present ones, or nothing.
  std::string obstacle(const std::map<ServiceId, msg::ServiceCharge>& wanted) const;

  /// Counts a service that has no instance yet.
  void add(ServiceId service, const msg::ServiceCharge& charge);

  /// Why an instance waits that the dispatcher has called overdrawn.
  std::string why_waiting(ServiceId service, const msg::Instance& instance) const;

 private:
  using Amounts = std::map<Count, std::uint64_t>;

  void add(ServiceId service, const msg::Instance& instance);

  const Chart& chart_;
  std::map<ServiceId, Amounts> own_;
  Amounts used_;
};

}  // namespace mesh
