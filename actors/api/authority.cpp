// Compares the caller with an owner and with the administrators, and words the refusals.
#include "api/authority.hpp"

#include <algorithm>

#include "policy/rules.hpp"

namespace mesh {
namespace {

constexpr std::size_t named_administrators = 8;

Error not_known() {
  return unavailable("only a replica knows whose that is");
}

}  // namespace

const msg::Policy& Owners::policy() const {
  static const msg::Policy none;
  return none;
}

Result<std::string> Owners::of_job(JobId /*job*/) const {
  return not_known();
}

Result<std::string> Owners::of_service(const std::string& /*name*/) const {
  return not_known();
}

Result<std::string> Owners::of_instance(msg::InstanceId /*instance*/) const {
  return not_known();
}

bool Authority::is_administrator() const {
  return caller_.holds_keys() ||
         (!caller_.through_worker() && names(owners_.policy().administrators, caller_.user));
}

Result<> Authority::administers(std::string_view deed) const {
  if (is_administrator()) return {};
  if (caller_.through_worker()) {
    return failure("a member that joined as a worker cannot {}; run this on another member", deed);
  }
  return failure("only an administrator may {}, and {}; ask {}", deed, who(), administrators());
}

Result<> Authority::has(Right right, JobId job) const {
  return has(right, fmt::format("job {}", raw(job)), owners_.of_job(job));
}

Result<> Authority::has(Right right, const std::string& service) const {
  return has(right, "service " + service, owners_.of_service(service));
}

Result<> Authority::has(Right right, std::string_view thing,
                        const Result<std::string>& owner) const {
  if (caller_.is_root() || (right == Right::manage && is_administrator())) return {};
  // What is not there may be somebody else's by the time that a command is applied.
  if (!owner) return owner.error();
  if (caller_.owns(*owner)) return {};
  const std::string name = owner_text(*owner);
  if (right == Right::own) {
    return failure("{} belongs to {}, and {}; only its owner and root may do this, so ask {}",
                   thing, name, who(), name);
  }
  return failure("{} belongs to {}, and {}; ask {}, or an administrator: {}", thing, name, who(),
                 name, administrators());
}

std::string Authority::who() const {
  return caller_.through_worker() ? "this worker speaks only for " + owner_text(caller_.user)
                                  : "you are " + caller_.user;
}

std::string Authority::administrators() const {
  const std::vector<std::string>& listed = owners_.policy().administrators;
  std::string text;
  for (std::size_t at = 0; at < std::min(listed.size(), named_administrators); ++at) {
    text += listed[at] + ", ";
  }
  return text + "root or whoever runs a member";
}

std::string owner_text(const std::string& owner) {
  return owner.empty() ? "no named user" : owner;
}

}  // namespace mesh
