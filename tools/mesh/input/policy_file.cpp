// Reads each part of a policy file, and gives each flaw of the whole its line.
#include "input/policy_file.hpp"

#include <algorithm>

#include "input/by_name.hpp"
#include "input/policy_keys.hpp"
#include "input/policy_names.hpp"
#include "input/signals.hpp"
#include "policy/amounts.hpp"
#include "policy/flaws.hpp"
#include "policy/rules.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

using Lines = std::map<std::string, std::size_t>;

Words keys_of(const toml::node* table) {
  Words keys;
  if (table == nullptr || !table->is_table()) return keys;
  for (const auto& [key, value] : *table->as_table()) keys.emplace_back(key.str());
  return keys;
}

Result<double> weight_in(const toml::node& value) {
  auto weight = number_in(value);
  if (!weight) return weight;
  if (const auto sound = check_weight(*weight); !sound) return sound.error();
  return weight;
}

Result<double> millis_in(const toml::node& value) {
  const auto millis = amount_in(value);
  return millis ? Result<double>{static_cast<double>(*millis)} : millis.error();
}

class PolicyReader {
 public:
  PolicyReader(PolicyFile& result, const LoadPlugin& load_plugin)
      : result_(result), policy_(result.policy), load_plugin_(load_plugin), names_(result) {}

  void read(const toml::table& whole) {
    queues_ = keys_of(whole.get("queues"));
    names_.declare(NameSort::queue, queues_.empty() ? Words{std::string{implicit_queue}} : queues_);
    names_.declare(NameSort::project, keys_of(whole.get("projects")));
    PolicyKeys top(whole, result_.mistakes);
    read_groups(top);
    policy_.administrators = names_.any(top, "administrators", NameSort::user);
    read_guests(top);
    Lines lines = read_fair_share(top);
    read_each(top, "queues", PolicyPart::queues, &PolicyReader::read_queue);
    read_each(top, "projects", PolicyPart::projects, &PolicyReader::read_project);
    read_resources(top);
    read_each(top, "limits", PolicyPart::limits, &PolicyReader::read_limit);
    read_each(top, "plugins", PolicyPart::plugins, &PolicyReader::read_plugin);
    read_default_queue(top);
    lines.merge(top.finish());
    lines.try_emplace("default_queue", top.line("queues"));
    lines_[PolicyPart::top] = {lines};
    for (msg::QueueRules& queue : policy_.queues) settle_preemption(queue);
    place_flaws();
  }

 private:
  /// Adds entries to its part of the policy, and returns how many.
  using Read = std::size_t (PolicyReader::*)(const std::string& name, PolicyKeys& keys);

  void mistake(const toml::node& node, std::string text) {
    result_.mistakes.push_back({line_of(node), std::move(text)});
  }

  std::vector<msg::Amount> named_amounts(PolicyKeys& keys) {
    std::vector<msg::Amount> amounts;
    const toml::table* table = keys.table("resources", "{ matlab = 1 }");
    for (const Entry& entry : table == nullptr ? std::vector<Entry>{} : entries_of(*table)) {
      const auto sound = check_resource_name(entry.key);
      const auto millis = sound ? amount_in(*entry.value) : Result<std::uint64_t>{sound.error()};
      if (!millis) {
        mistake(*entry.value, (sound ? entry.key + ": " : "") + millis.error().message);
        continue;
      }
      set_amount(amounts, {.name = entry.key, .millis = *millis});
      result_.resources.push_back({line_of(*entry.value), entry.key});
    }
    return amounts;
  }

  void read_groups(PolicyKeys& top) {
    const toml::table* table = top.table("groups", "[groups.users]");
    if (table == nullptr) return;
    PolicyKeys keys(*table, result_.mistakes);
    for (const NameSort sort :
         {NameSort::user, NameSort::queue, NameSort::project, NameSort::host}) {
      const std::string key = word_for(sort) + "s";
      const toml::table* groups = keys.table(key, "[groups." + key + "] with NAME = [...] below");
      if (groups != nullptr) names_.define(sort, *groups);
    }
    keys.finish();
  }

  void read_guests(PolicyKeys& top) {
    const toml::node* all = top.take("guests");
    if (all == nullptr || (all->is_array() && all->as_array()->empty())) return;
    if (!all->is_array_of_tables()) {
      top.mistake("guests", "begin each entry with [[guests]], and list its users below");
      return;
    }
    std::map<std::pair<Words, Words>, Lines> sorted;
    for (const toml::node& one : *all->as_array()) {
      PolicyKeys keys(*one.as_table(), result_.mistakes);
      if (!keys.has("users")) keys.mistake("", R"(say whose work: add users = [...], or ["*"])");
      Words hosts = names_.some(keys, NameSort::host);
      Words users = names_.some(keys, NameSort::user);
      sorted[{std::move(hosts), std::move(users)}] = keys.finish();
    }
    for (const auto& [lists, lines] : sorted) {
      policy_.guests.push_back({.hosts = lists.first, .users = lists.second});
      lines_[PolicyPart::guests].push_back(lines);
    }
  }

  Lines read_fair_share(PolicyKeys& top) {
    const toml::table* table = top.table("fair_share", "[fair_share]");
    if (table == nullptr) return {};
    PolicyKeys keys(*table, result_.mistakes);
    keys.time("half_life", policy_.half_life_ms);
    keys.number("gpu_cost", policy_.gpu_cost);
    return keys.finish();
  }

  /// In the order of their names.
  void read_each(PolicyKeys& top, const std::string& key, PolicyPart part, Read read_one) {
    const toml::table* all = top.table(key, "[" + key + ".NAME]");
    if (all == nullptr) return;
    for (const auto& [name, value] : *all) {
      if (!value.is_table()) {
        mistake(value, fmt::format("each of the {0} is a table of its own: write [{0}.NAME]", key));
        continue;
      }
      PolicyKeys keys(*value.as_table(), result_.mistakes);
      inner_lines_.clear();
      const std::size_t added = (this->*read_one)(std::string{name.str()}, keys);
      Lines lines = keys.finish();
      lines.merge(inner_lines_);
      lines_[part].insert(lines_[part].end(), added, lines);
    }
  }

  std::size_t read_queue(const std::string& name, PolicyKeys& keys) {
    msg::QueueRules& queue = policy_.queues.emplace_back();
    queue.name = name;
    keys.text("description", queue.description);
    queue.priority = static_cast<std::int32_t>(
        keys.whole("priority", -policy_bounds.priority, policy_bounds.priority).value_or(0));
    queue.users = names_.some(keys, NameSort::user);
    queue.hosts = names_.some(keys, NameSort::host);
    keys.flag("closed", queue.closed);
    keys.time("max_run_time", queue.max_run_ms);
    read_order(keys, queue);
    queue.preempts = names_.any(keys, "preempts", NameSort::queue);
    if (const toml::node* value = keys.take("warning_signal")) {
      const auto number = value->value_exact<std::int64_t>();
      const auto signal =
          parse_signal(number ? std::to_string(*number) : value->value_or(std::string{}));
      if (!signal) keys.mistake("warning_signal", signal.error().message);
      if (signal) queue.warning_signal = *signal;
    }
    if (const auto grace = keys.milliseconds("warning_grace")) {
      queue.warning_grace_ms = static_cast<std::int64_t>(*grace);
    }
    if (const toml::table* table = keys.table("defaults", R"({ cpus = 1, mem = "2G" })")) {
      PolicyKeys defaults(*table, result_.mistakes);
      read_defaults(defaults, queue);
      inner_lines_ = defaults.finish();
    }
    return 1;
  }

  void read_order(PolicyKeys& keys, msg::QueueRules& queue) {
    const bool shares = keys.has("weights") || keys.has("share_by");
    const auto order = keys.choice("order", {"first-come", "fair-share"});
    if (order == 0U && shares) {
      keys.mistake("order", R"(weights and share_by need "fair-share"; change it, or remove them)");
    }
    if (shares || order == 1U) queue.order = msg::QueueOrder::fair_share;
    const bool by_project = keys.choice("share_by", {"user", "project"}) == 1U;
    if (by_project) queue.share_by = msg::ShareBy::project;
    const toml::table* table = keys.table("weights", R"({ ada = 3, "@students" = 1 })");
    if (table == nullptr) return;
    queue.weights = weights_of(
        names_.numbered(*table, by_project ? NameSort::project : NameSort::user, weight_in));
  }

  void read_defaults(PolicyKeys& keys, msg::QueueRules& queue) {
    queue.default_cpus =
        static_cast<std::uint32_t>(keys.whole("cpus", 1, policy_bounds.default_cpus).value_or(0));
    queue.default_mem_bytes = keys.bytes("mem").value_or(0);
    keys.time("item_timeout", queue.default_item_timeout_ms);
    names_.one(keys, "project", NameSort::project, queue.default_project);
    if (const auto way = keys.choice("placement", {"spread", "pack"})) {
      queue.default_spread = *way == 0 ? msg::Spread::spread : msg::Spread::pack;
    }
    queue.default_resources = named_amounts(keys);
  }

  /// A pattern stands for those queues of lower priority that it matches.
  void settle_preemption(msg::QueueRules& queue) const {
    PolicyNames::Set settled;
    for (const std::string& name : queue.preempts) {
      if (!is_pattern(name)) settled.insert(name);
    }
    if (policy_.queues.size() <= policy_bounds.queues) {
      for (const msg::QueueRules& other : policy_.queues) {
        if (other.priority < queue.priority && names(queue.preempts, other.name)) {
          settled.insert(other.name);
        }
      }
    }
    // Patterns that match no such queue stay, to be refused.
    if (!settled.empty()) queue.preempts = {settled.begin(), settled.end()};
  }

  void read_default_queue(PolicyKeys& top) {
    names_.one(top, "default_queue", NameSort::queue, policy_.default_queue);
    if (queues_.empty()) policy_.default_queue.clear();
    if (top.has("default_queue")) return;
    if (queues_.size() == 1) policy_.default_queue = queues_.front();
    if (find_queue(policy_, implicit_queue) != nullptr) policy_.default_queue = implicit_queue;
  }

  std::size_t read_project(const std::string& name, PolicyKeys& keys) {
    msg::ProjectRules& project = policy_.projects.emplace_back();
    project.name = name;
    keys.text("description", project.description);
    project.users = names_.some(keys, NameSort::user);
    return 1;
  }

  void read_resources(PolicyKeys& top) {
    const toml::table* all = top.table("resources", "[resources] with matlab = 2 below");
    if (all == nullptr) return;
    for (const auto& [key, value] : *all) {
      const std::string name{key.str()};
      if (const auto sound = check_resource_name(name); !sound) {
        mistake(value, sound.error().message);
      } else if (const toml::table* hosts = value.as_table()) {
        const auto supplies = supplies_of(name, names_.numbered(*hosts, NameSort::host, millis_in));
        policy_.supplies.insert(policy_.supplies.end(), supplies.begin(), supplies.end());
      } else if (const auto millis = amount_in(value)) {
        policy_.supplies.push_back({.name = name, .millis = *millis});
      } else {
        mistake(value, name + ": " + millis.error().message);
      }
      lines_[PolicyPart::supplies].resize(policy_.supplies.size(), {{"", line_of(value)}});
    }
  }

  static void read_scope(PolicyKeys& keys, msg::Limit& limit) {
    const toml::node* value = keys.take("each");
    if (value == nullptr) return;
    const std::map<std::string, bool*> flags{{"user", &limit.each_user},
                                             {"project", &limit.each_project},
                                             {"queue", &limit.each_queue},
                                             {"host", &limit.each_host}};
    const auto words = value->is_string() ? Result<Words>{Words{value->value_or(std::string{})}}
                                          : texts_in(*value);
    for (const std::string& word : words ? *words : Words{""}) {
      if (const auto flag = flags.find(word); flag != flags.end()) {
        *flag->second = true;
      } else {
        keys.mistake("each", R"(write "user", "project", "queue" or "host", or a list of them)");
      }
    }
  }

  std::size_t read_limit(const std::string& name, PolicyKeys& keys) {
    const std::size_t mistakes_before = result_.mistakes.size();
    msg::Limit limit{.name = name,
                     .users = names_.some(keys, NameSort::user),
                     .projects = names_.some(keys, NameSort::project),
                     .queues = names_.some(keys, NameSort::queue),
                     .hosts = names_.some(keys, NameSort::host)};
    read_scope(keys, limit);
    std::vector<msg::Amount> bounds = named_amounts(keys);
    for (const char* key : {"cpus", "items"}) {
      const auto most = keys.whole(key, 0, max_amount_millis / 1000);
      if (most)
        set_amount(bounds, {.name = key, .millis = static_cast<std::uint64_t>(*most) * 1000});
    }
    if (const auto most = keys.bytes("mem")) set_amount(bounds, {.name = "mem", .millis = *most});
    if (const toml::node* value = keys.take("gpus")) {
      const auto most = amount_in(*value);
      if (!most) keys.mistake("gpus", most.error().message);
      if (most) set_amount(bounds, {.name = "gpus", .millis = *most});
    }
    if (bounds.empty() && result_.mistakes.size() == mistakes_before) {
      keys.mistake("", "the limit bounds nothing; add cpus, mem, gpus, items or resources");
    }
    if (bounds.size() > max_named_resources) {
      keys.mistake("", fmt::format("a limit bounds at most {} resources", max_named_resources));
      return 0;
    }
    for (const msg::Amount& bound : bounds) {
      limit.resource = bound.name;
      limit.most = bound.millis;
      policy_.limits.push_back(limit);
    }
    return bounds.size();
  }

  std::size_t read_plugin(const std::string& name, PolicyKeys& keys) {
    msg::PluginRules plugin{.name = name, .queues = names_.some(keys, NameSort::queue)};
    keys.text("setup", plugin.setup);
    keys.time("deadline", plugin.deadline_ms);
    keys.text("sha256", plugin.hash);
    std::string path;
    keys.text("file", path);
    if (!path.empty() && policy_.plugins.size() < policy_bounds.plugins) {
      const auto hash = load_plugin_(path);
      if (!hash) {
        keys.mistake("file", hash.error().message);
        return 0;
      }
      if (keys.has("sha256") && plugin.hash != *hash) {
        keys.mistake("sha256",
                     fmt::format("that of {} is {}; correct one of the two", path, *hash));
      }
      plugin.hash = *hash;
    } else if (keys.has("sha256")) {
      result_.kept_plugins.push_back({keys.line("sha256"), plugin.hash});
    } else if (path.empty()) {
      keys.mistake("", R"(the plugin has no code; add file = "NAME.so")");
    }
    policy_.plugins.push_back(std::move(plugin));
    return 1;
  }

  /// A line that has a mistake already gets none for what follows from it.
  void place_flaws() {
    std::set<std::size_t> taken;
    for (const AtLine& one : result_.mistakes) taken.insert(one.line);
    for (Flaw& flaw : flaws_of(policy_)) {
      const Lines& lines = lines_.at(flaw.part).at(flaw.index);
      const auto found = lines.find(flaw.key);
      const std::size_t line = found == lines.end() ? lines.at("") : found->second;
      if (!taken.contains(line)) result_.mistakes.push_back({line, std::move(flaw.message)});
    }
  }

  PolicyFile& result_;
  msg::Policy& policy_;
  const LoadPlugin& load_plugin_;
  PolicyNames names_;
  Words queues_;
  /// For each entry of each part, where its keys are. The empty key is the entry itself.
  std::map<PolicyPart, std::vector<Lines>> lines_;
  /// Those of a table inside the entry in hand.
  Lines inner_lines_;
};

void sort_once(std::vector<AtLine>& all) {
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
}

}  // namespace

PolicyFile read_policy(ItemFile file, const LoadPlugin& load_plugin) {
  const auto whole = parse_toml(file);
  if (!whole) return {.mistakes = {{.text = whole.error().message}}};
  PolicyFile result{.policy = {.source = file.content}};
  PolicyReader(result, load_plugin).read(*whole);
  for (auto* list : {&result.mistakes, &result.hosts, &result.resources}) sort_once(*list);
  for (AtLine& one : result.mistakes) one.text = file.error_at(one.line, one.text).message;
  return result;
}

}  // namespace mesh::cli
