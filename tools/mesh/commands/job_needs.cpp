// Turns a job's needs and bounds into fields.
#include "commands/job_needs.hpp"

#include <fmt/core.h>

#include "base/ids.hpp"
#include "policy/quotas.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Value thousandths(std::uint64_t count) {
  return count == 0 ? Value{} : Value{static_cast<double>(count) / 1e3};
}

Field resources_of(const msg::JobSpec& spec) {
  Records records;
  std::vector<std::string> texts;
  for (const msg::Amount& amount : spec.resources) {
    records.push_back({{"name", amount.name}, {"amount", thousandths(amount.millis)}});
    texts.push_back(amount.name + "=" + format_amount(amount.name, amount.millis));
  }
  return {"resources", std::move(records), joined(texts)};
}

Field after_of(const msg::JobSpec& spec) {
  Records records;
  std::vector<std::string> texts;
  for (const msg::After& need : spec.after) {
    const std::string when = wire::EnumNameAfterWhen(need.when());
    records.push_back({{"job", raw(need.job())}, {"when", when}});
    texts.push_back(fmt::format("{} ({})", raw(need.job()), when));
  }
  return {"after", std::move(records), joined(texts)};
}

}  // namespace

Record needs_record(const msg::JobSpec& spec) {
  const bool placed = spec.spread != msg::Spread::unsaid;
  return {{"cpus", std::uint64_t{spec.cpus}},
          {"pinned", spec.pin_cores, spec.pin_cores ? "yes" : ""},
          {"mem_bytes", unless_zero(spec.mem_bytes)},
          {"gpus", thousandths(spec.gpu_millis)},
          {"gpu_mem_bytes", unless_zero(spec.gpu_mem_bytes)},
          resources_of(spec),
          {"placement", placed ? Value{std::string{wire::EnumNameSpread(spec.spread)}} : Value{}},
          {"on", spec.on},
          {"select", spec.select},
          after_of(spec),
          {"max_running", unless_zero(spec.max_running)},
          {"attempts", std::uint64_t{spec.attempts}},
          {"max_fails", unless_zero(spec.max_fails)},
          {"item_timeout_s", thousandths(spec.item_timeout_ms)},
          {"deadline_s", thousandths(spec.deadline_ms)}};
}

}  // namespace mesh::cli
