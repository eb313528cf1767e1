// Names each field of the policy as the file does, with its unit.
#include "show/policy_record.hpp"

#include "input/by_name.hpp"
#include "policy/quotas.hpp"
#include "show/policy_text.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// Of a list in one cell of a table.
constexpr std::size_t cell_bytes = 30;

Value seconds(std::uint64_t ms) {
  return static_cast<double>(ms) / 1000;
}

Value if_set(bool is_set, Value value) {
  return is_set ? std::move(value) : Value{};
}

/// Null stands for all.
Field some(std::string name, const std::vector<std::string>& names) {
  return {std::move(name), if_set(!names.empty(), names),
          names.empty() ? "all" : shortened(joined(names, ","), cell_bytes)};
}

Record guests_record(const msg::Guests& guests) {
  return {some("users", guests.users), some("hosts", guests.hosts)};
}

Record project_record(const msg::ProjectRules& project) {
  return {
      {"name", project.name}, {"description", project.description}, some("users", project.users)};
}

Record supply_record(const msg::Supply& supply) {
  return {{"name", supply.name},
          {"shared", supply.hosts.empty()},
          {"hosts", supply.hosts},
          amount_field("amount", supply.name, supply.millis)};
}

Record plugin_record(const msg::PluginRules& plugin) {
  return {{"name", plugin.name},
          {"sha256", plugin.hash},
          {"setup", plugin.setup},
          some("queues", plugin.queues),
          {"deadline_s", seconds(plugin.deadline_ms)}};
}

template <class Entry>
Records listed(const std::vector<Entry>& entries, Record (*convert)(const Entry&)) {
  Records records;
  for (const Entry& entry : entries) records.push_back(convert(entry));
  return records;
}

}  // namespace

Field amount_field(std::string name, const std::string& resource, std::uint64_t amount) {
  Value value = static_cast<double>(amount) / 1000;
  if (amount % 1000 == 0) value = amount / 1000;
  if (resource == "mem") value = amount;
  return {std::move(name), std::move(value), format_amount(resource, amount)};
}

Records amount_records(const std::vector<msg::Amount>& amounts) {
  Records records;
  for (const msg::Amount& one : amounts) {
    records.push_back({{"name", one.name}, amount_field("amount", one.name, one.millis)});
  }
  return records;
}

Record queue_record(const msg::QueueRules& queue) {
  Records weights;
  for (const auto& [name, weight] : by_name(queue.weights)) {
    weights.push_back({{"name", name}, {"weight", weight}});
  }
  const auto grace_ms = static_cast<std::uint64_t>(queue.warning_grace_ms);
  return {{"name", queue.name},
          {"description", queue.description},
          {"priority", std::int64_t{queue.priority}},
          some("users", queue.users),
          some("hosts", queue.hosts),
          {"closed", queue.closed},
          {"max_run_time_s", if_set(queue.max_run_ms != 0, seconds(queue.max_run_ms))},
          {"order", order_name(queue.order)},
          {"share_by", std::string{wire::EnumNameShareBy(queue.share_by)}},
          {"weights", std::move(weights)},
          {"preempts", queue.preempts},
          {"warning_signal", if_set(queue.warning_signal != 0, signal_name(queue.warning_signal))},
          {"warning_grace_s", if_set(queue.warning_grace_ms >= 0, seconds(grace_ms))},
          {"default_cpus", if_set(queue.default_cpus != 0, std::uint64_t{queue.default_cpus})},
          {"default_mem_bytes", if_set(queue.default_mem_bytes != 0, queue.default_mem_bytes)},
          {"default_item_timeout_s",
           if_set(queue.default_item_timeout_ms != 0, seconds(queue.default_item_timeout_ms))},
          {"default_project", if_set(!queue.default_project.empty(), queue.default_project)},
          {"default_placement", if_set(queue.default_spread != msg::Spread::unsaid,
                                       std::string{wire::EnumNameSpread(queue.default_spread)})},
          {"default_resources", amount_records(queue.default_resources)}};
}

Record limit_record(const msg::Limit& limit) {
  return {{"name", limit.name},
          some("users", limit.users),
          some("projects", limit.projects),
          some("queues", limit.queues),
          some("hosts", limit.hosts),
          {"each", each_of(limit)},
          {"resource", limit.resource},
          amount_field("most", limit.resource, limit.most)};
}

Record policy_record(const msg::Policy& policy) {
  return {
      {"version", policy.version},
      {"applied_by", policy.applied_by},
      {"applied_ms", policy.applied_ms},
      {"administrators", policy.administrators},
      {"guests", listed(policy.guests, guests_record)},
      {"default_queue", policy.queues.empty() ? std::string{implicit_queue} : policy.default_queue},
      {"half_life_s", seconds(policy.half_life_ms)},
      {"gpu_cost", policy.gpu_cost},
      {"queues", listed(policy.queues, queue_record)},
      {"projects", listed(policy.projects, project_record)},
      {"resources", listed(policy.supplies, supply_record)},
      {"limits", listed(policy.limits, limit_record)},
      {"plugins", listed(policy.plugins, plugin_record)},
      {"source", policy.source}};
}

}  // namespace mesh::cli
