// `queues` and `resource`: the policy's rules beside what uses them now.
#include <algorithm>

#include "client/fleet.hpp"
#include "commands/policy.hpp"
#include "policy/amounts.hpp"
#include "policy/quotas.hpp"
#include "show/policy_record.hpp"
#include "show/policy_text.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

Field part(std::string name, double fraction) {
  return {std::move(name), fraction, fmt::format("{:.0f}%", fraction * 100)};
}

Records share_records(const msg::QueueLoad& load) {
  Records records;
  for (const msg::ShareView& one : load.shares) {
    records.push_back({{"queue", load.name},
                       {"name", one.name},
                       {"weight", one.weight, fmt::format("{}", one.weight)},
                       part("share", one.share),
                       part("used", one.used),
                       {"cpus", one.cpus},
                       {"jobs", one.jobs}});
  }
  return records;
}

Record loaded_queue(const msg::Policy& policy, const msg::QueueLoad& load) {
  msg::QueueRules rules = rules_of(policy, load.name);
  rules.name = load.name;
  const bool is_default =
      load.name == (policy.queues.empty() ? std::string{implicit_queue} : policy.default_queue);
  std::string state = rules.closed ? "closed" : "open";
  if (!is_default && find_queue(policy, load.name) == nullptr) state = "removed";
  Record record = queue_record(rules);
  record.insert(record.end(), {{"default", is_default},
                               {"state", state, is_default ? state + ", default" : state},
                               {"running_jobs", load.running_jobs},
                               {"waiting_jobs", load.waiting_jobs},
                               {"running_items", load.running_items},
                               {"waiting_items", load.waiting_items},
                               {"cpus", load.cpus},
                               {"mem_bytes", load.mem_bytes},
                               amount_field("gpus", "gpus", load.gpu_millis),
                               {"shares", share_records(load)}});
  return record;
}

/// Every queue of the policy, and any other that still has jobs, by priority.
std::vector<msg::QueueLoad> all_loads(const msg::Policy& policy,
                                      std::vector<msg::QueueLoad> loads) {
  const auto add = [&](std::string_view name) {
    const auto is_it = [&](const msg::QueueLoad& load) { return load.name == name; };
    if (std::none_of(loads.begin(), loads.end(), is_it))
      loads.push_back({.name = std::string{name}});
  };
  for (const msg::QueueRules& queue : policy.queues) add(queue.name);
  if (policy.queues.empty()) add(implicit_queue);
  const auto place = [&](const msg::QueueLoad& load) {
    return std::pair{-rules_of(policy, load.name).priority, std::string_view{load.name}};
  };
  std::sort(loads.begin(), loads.end(),
            [&](const auto& one, const auto& other) { return place(one) < place(other); });
  return loads;
}

/// Such as "users ada,bob; queues gpu".
std::string reach_of(const Record& limit) {
  Words parts;
  for (const Field& field : limit) {
    if (std::holds_alternative<Words>(field.value) && field.shown) {
      parts.push_back(field.name + " " + *field.shown);
    }
  }
  return parts.empty() ? "all work" : joined(parts, "; ");
}

/// One for each count, and one for a limit that nobody draws on.
Records limit_records(const msg::Policy& policy, const std::vector<msg::CountView>& counts) {
  Records records;
  for (const msg::Limit& limit : policy.limits) {
    const Words each = each_of(limit);
    const std::string whole = each.empty() ? "in total" : "each " + joined(each, " and ");
    const auto add = [&](const std::string& scope, std::uint64_t used) {
      Record record = limit_record(limit);
      record.insert(record.end(), {{"covers", reach_of(record)},
                                   {"scope", scope, scope.empty() ? whole : scope},
                                   amount_field("used", limit.resource, used)});
      records.push_back(std::move(record));
    };
    const std::size_t before = records.size();
    for (const msg::CountView& count : counts) {
      if (count.is_limit && count.name == limit.name && count.resource == limit.resource) {
        add(count.scope, count.used);
      }
    }
    if (records.size() == before) add("", 0);
  }
  return records;
}

Records resource_records(const std::vector<msg::CountView>& counts) {
  constexpr std::string_view host_word = "host ";
  Records records;
  for (const msg::CountView& count : counts) {
    if (count.is_limit) continue;
    const bool shared = !count.scope.starts_with(host_word);
    const std::string member = shared ? "(shared)" : count.scope.substr(host_word.size());
    records.push_back({{"name", count.name},
                       {"member", shared ? Value{} : Value{member}, member},
                       amount_field("used", count.resource, count.used),
                       amount_field("amount", count.resource, count.most)});
  }
  return records;
}

struct QueueTables {
  std::uint64_t version = 0;
  Records queues;
  /// Each is in its queue's record too.
  Records shares;
  Records limits;
  Records resources;
};

Result<QueueTables> fetch_tables(Client& client) {
  const auto policy = fetch_policy(client);
  if (!policy) return policy.error();
  const auto loads = client.ask<msg::QueueLoads>(msg::QueuesQuery{});
  if (!loads) return loads.error();
  QueueTables tables{.version = policy->version,
                     .limits = limit_records(*policy, loads->counts),
                     .resources = resource_records(loads->counts)};
  for (const msg::QueueLoad& load : all_loads(*policy, loads->queues)) {
    tables.queues.push_back(loaded_queue(*policy, load));
    for (Record& share : share_records(load)) tables.shares.push_back(std::move(share));
  }
  return tables;
}

Result<Exit> queues(const Invocation& call) {
  if (call.wants_json()) {
    auto record = queues_record(call.client);
    if (!record) return record.error();
    call.show(std::move(*record));
    return Exit::success;
  }
  const auto tables = fetch_tables(call.client);
  if (!tables) return tables.error();
  const auto& [version, rows, shares, limits, resources] = *tables;
  call.console.print(
      to_table(rows, {"name", "state", "priority", "order", "max_run_time_s", "users", "hosts",
                      "running_jobs", "waiting_jobs", "cpus", "mem_bytes", "gpus"}));
  if (!shares.empty()) call.console.print("\nfair shares:\n" + to_table(shares));
  if (!limits.empty()) {
    call.console.print("\nlimits:\n" +
                       to_table(limits, {"name", "covers", "scope", "resource", "used", "most"}));
  }
  if (!resources.empty()) call.console.print("\nresources:\n" + to_table(resources));
  return Exit::success;
}

/// Without --on, an amount would turn what members offer into one that the fleet shares.
Result<> check_place(const Invocation& call, const msg::Policy& policy, const std::string& name) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  if (call.arguments.has("on")) {
    const auto member = fleet->named(call.arguments.text("on"));
    return member ? Result<>{} : member.error();
  }
  const auto is_it = [&](const auto& one) { return one.name == name; };
  if (std::any_of(policy.supplies.begin(), policy.supplies.end(), is_it)) return {};
  for (const Member& member : fleet->members) {
    if (std::none_of(member.host.resources.begin(), member.host.resources.end(), is_it)) continue;
    return bad_input("{} is counted on each host, such as {}; say which with --on MEMBER", name,
                     member.record.name);
  }
  return {};
}

Result<Exit> set_resource(const Invocation& call, const std::string& typed) {
  const auto amount = parse_resource(typed);
  if (!amount) return amount.error();
  const auto policy = fetch_policy(call.client);
  if (!policy) return policy.error();
  if (const auto sound = check_place(call, *policy, amount->name); !sound) return sound.error();
  const std::string host = call.arguments.text("on");
  const auto applied = call.client.ask<msg::PolicyApplied>(
      msg::SetSupply{.name = amount->name, .host = host, .millis = amount->millis});
  if (!applied) return applied.error();
  const Field shown = amount_field("amount", amount->name, amount->millis);
  call.confirm(
      fmt::format("{} has {} of {}{} version {}", host.empty() ? "the fleet" : host,
                  shown.shown.value_or(""), amount->name,
                  applied->changed ? "; the policy is now at" : " already, in", applied->version),
      {{"name", amount->name},
       {"member", host.empty() ? Value{} : Value{host}},
       shown,
       {"version", applied->version},
       {"changed", applied->changed}});
  return Exit::success;
}

Result<Exit> resource(const Invocation& call) {
  if (!call.arguments.operands.empty()) return set_resource(call, call.arguments.operands.front());
  if (call.arguments.has("on")) return bad_input("--on goes with an amount; add NAME=N");
  const auto loads = call.client.ask<msg::QueueLoads>(msg::QueuesQuery{});
  if (!loads) return loads.error();
  call.show(resource_records(loads->counts), {"name", "member", "used", "amount"});
  return Exit::success;
}

}  // namespace

Result<Record> queues_record(Client& client) {
  auto tables = fetch_tables(client);
  if (!tables) return tables.error();
  return Record{{"version", tables->version},
                {"queues", std::move(tables->queues)},
                {"limits", std::move(tables->limits)},
                {"resources", std::move(tables->resources)}};
}

Command queues_command() {
  return {
      {.name = "queues",
       .summary = "Show the queues with their load, and the shares, limits and resources in use",
       .options = {json_option},
       .examples = {"mesh queues"}},
      queues};
}

Command resource_command() {
  return {{.name = "resource",
           .summary = "List the named resources, or change the amount of one",
           .operands = Operands::one,
           .operand_name = "[NAME=N]",
           .options = {{"on", "MEMBER", "The member that has it (default: the fleet shares it)"},
                       json_option},
           .examples = {"mesh resource matlab=12", "mesh resource scratch=2.5 --on m2"}},
          resource};
}

}  // namespace mesh::cli
