// Checks and compares descriptions of services.
#include "services/spec.hpp"

#include <algorithm>
#include <csignal>
#include <set>

#include "base/scanning.hpp"
#include "base/units.hpp"
#include "jobs/spec.hpp"
#include "policy/select.hpp"
#include "services/limits.hpp"
#include "services/service_cards.hpp"

namespace mesh {
namespace {

Result<> check_work(const msg::ServiceSpec& spec) {
  const msg::JobSpec& work = work_of(spec);
  const int ways = static_cast<int>(!work.command.empty()) + static_cast<int>(!work.shell.empty()) +
                   static_cast<int>(!work.programs.empty());
  if (ways != 1) {
    return bad_input("{} must run one of a command, a --shell script or a --program", spec.name);
  }
  if (work.signal <= 0 || work.signal >= NSIG) return bad_input("--signal names no signal");
  if (spec.checkpoint_every_ms != 0 &&
      from_ms(spec.checkpoint_every_ms) < service_limits::shortest_checkpoint_period) {
    return bad_input("--checkpoint-every must be at least {}",
                     format_duration(service_limits::shortest_checkpoint_period));
  }
  if (spec.device_view && (work.programs.empty() || spec.view_limit_bytes == 0)) {
    return bad_input("{} keeps its view in device memory, and declares no size for it", spec.name);
  }
  if (work.gpu_millis > whole_card &&
      (work.gpu_millis % whole_card != 0 || work.gpu_millis / whole_card > max_cards)) {
    return bad_input("--gpus takes up to {} whole cards, or a share of one", max_cards);
  }
  return work.select.empty() ? Result<>{} : check_selection(work.select);
}

Result<> check_lockstep(const msg::ServiceSpec& spec) {
  const std::size_t size = lockstep_size(spec);
  if (size > service_limits::ranks) {
    return bad_input("{} would have {} ranks; the limit is {}", spec.name, size,
                     service_limits::ranks);
  }
  if (spec.group_size != 0 && spec.group_size != size) {
    return bad_input("{} has a group size of {} and lists {} members; give only one of the two",
                     spec.name, spec.group_size, size);
  }
  if (std::set(spec.members.begin(), spec.members.end()).size() != spec.members.size()) {
    return bad_input("{} lists a member twice; each rank needs a member of its own", spec.name);
  }
  const msg::JobSpec& work = work_of(spec);
  if (!work.on.empty() && !spec.members.empty()) {
    return bad_input("{} lists its members, so --on has no meaning; leave it out", spec.name);
  }
  if (!is_native(spec)) {
    return bad_input("{} is a command, which takes no steps; a lockstep group needs a --program",
                     spec.name);
  }
  if (spec.port != 0) {
    return bad_input("{} is a lockstep group, which has no --port; reach it with `mesh call`",
                     spec.name);
  }
  if (spec.group.empty()) return {};
  return bad_input("{} runs on several members, and --group keeps services on one; leave it out",
                   spec.name);
}

}  // namespace

Result<> check_name(std::string_view what, std::string_view name) {
  const auto allowed = [](char letter) {
    return is_alphanumeric(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  if (!name.empty() && name.size() <= service_limits::name_bytes && is_alphanumeric(name.front()) &&
      std::all_of(name.begin(), name.end(), allowed) &&
      !std::all_of(name.begin(), name.end(), is_digit)) {
    return {};
  }
  return bad_input(
      "'{}' cannot name a {}; use up to {} letters, digits, '-', '_' and '.', beginning with a "
      "letter or a digit, and not only digits",
      shortened(std::string{name}, 80), what, service_limits::name_bytes);
}

Result<> check_service(const msg::ServiceSpec& spec) {
  if (auto named = check_name("service", spec.name); !named) return named;
  if (auto named = spec.group.empty() ? Result<>{} : check_name("group", spec.group); !named) {
    return named;
  }
  if (spec.work.size() != 1) return bad_input("the description of {} is damaged", spec.name);
  if (const std::size_t size = encode(spec).bytes().size(); size > service_limits::spec_bytes) {
    return bad_input("the command and environment of {} take {}; the limit is {}. Try --clean-env",
                     spec.name, format_size(size), format_size(service_limits::spec_bytes));
  }
  if (auto sound = check_work(spec); !sound) return sound;
  return lockstep_size(spec) == 0 ? Result<>{} : check_lockstep(spec);
}

bool same_content(const msg::ServiceSpec& one, const msg::ServiceSpec& other) {
  msg::JobSpec work = work_of(one);
  work.on = work_of(other).on;
  work.select = work_of(other).select;
  return one.port == other.port && lockstep_size(one) == lockstep_size(other) &&
         work == work_of(other);
}

Demand demand_of(const msg::ServiceSpec& spec) {
  Demand demand = demand_of(work_of(spec));
  demand.names.clear();
  demand.cards = card_need_of(spec);
  demand.is_service = true;
  return demand;
}

}  // namespace mesh
