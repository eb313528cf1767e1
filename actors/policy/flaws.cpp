// Checks each part of a policy against its bounds, and against the parts that it names.
#include "policy/flaws.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <set>

#include "base/escape.hpp"
#include "base/units.hpp"
#include "policy/amounts.hpp"
#include "policy/rules.hpp"
#include "policy/select_values.hpp"
#include "store/blob_files.hpp"

namespace mesh {
namespace {

using Names = std::vector<std::string>;
constexpr const PolicyBounds& bounds = policy_bounds;

class Audit {
 public:
  explicit Audit(const msg::Policy& policy) : policy_(policy) {
    for (const auto& queue : policy.queues) queues_.push_back(queue.name);
    if (queues_.empty()) queues_.emplace_back(implicit_queue);
    for (const auto& project : policy.projects) projects_.push_back(project.name);
  }

  std::vector<Flaw> run() {
    check_top();
    check_all(PolicyPart::guests, "guests", policy_.guests, bounds.guests);
    check_all(PolicyPart::queues, "queues", policy_.queues, bounds.queues);
    check_all(PolicyPart::projects, "projects", policy_.projects, bounds.projects);
    check_all(PolicyPart::supplies, "amounts of resources", policy_.supplies, bounds.supplies);
    check_all(PolicyPart::limits, "limits", policy_.limits, bounds.limits);
    check_all(PolicyPart::plugins, "plugins", policy_.plugins, bounds.plugins);
    return std::move(flaws_);
  }

 private:
  void flaw(std::string_view key, const std::string& message) {
    flaws_.push_back({part_, index_, std::string{key}, escape_controls(message)});
  }

  void require(std::string_view key, const Result<>& sound) {
    if (!sound) flaw(key, sound.error().message);
  }

  template <class Entry>
  void check_all(PolicyPart part, std::string_view what, const std::vector<Entry>& entries,
                 std::size_t most) {
    part_ = part;
    seen_.clear();
    for (index_ = 0; index_ < std::min(entries.size(), most); ++index_) check(entries[index_]);
    if (entries.size() > most) {
      flaw("", fmt::format("{} {} are over the limit of {}", entries.size(), what, most));
    }
  }

  void check_name(std::string_view what, const std::string& name, const std::string& within = "") {
    require("", check_policy_name(what, name));
    if (!seen_.insert(name + ' ' + within).second) {
      flaw("", fmt::format("the {} {:.80} is there twice; keep one", what, name));
    }
  }

  bool check_list(std::string_view key, const Names& patterns) {
    const std::size_t before = flaws_.size();
    if (patterns.size() > bounds.list_names) {
      flaw(key, fmt::format("{} has {} names, and the limit is {}; use a pattern such as 'gpu-*'",
                            key, patterns.size(), bounds.list_names));
    } else {
      for (const std::string& pattern : patterns) require(key, check_pattern(pattern));
    }
    return flaws_.size() == before;
  }

  void check_known(std::string_view key, std::string_view what, const Names& patterns,
                   const Names& known) {
    if (!check_list(key, patterns)) return;
    for (const std::string& pattern : patterns) {
      const auto matches = [&](const auto& name) {
        return selection::matches_pattern(name, pattern);
      };
      if (std::any_of(known.begin(), known.end(), matches)) continue;
      flaw(key, fmt::format("there is no {0} '{1}'; correct the name, or add it under [{0}s]", what,
                            pattern));
    }
  }

  void check_one_of(std::string_view key, std::string_view what, const std::string& name,
                    const Names& known) {
    if (std::find(known.begin(), known.end(), name) != known.end()) return;
    flaw(key, fmt::format("there is no {0} '{1:.80}'; correct the name, or add it under [{0}s]",
                          what, name));
  }

  void check_text(std::string_view key, const std::string& text) {
    if (text.size() <= bounds.text_bytes) return;
    flaw(key, fmt::format("{} is over the limit of {} bytes", key, bounds.text_bytes));
  }

  void check_time(std::string_view key, std::uint64_t ms, std::uint64_t least, std::uint64_t most) {
    if (ms >= least && ms <= most) return;
    flaw(key, fmt::format("{} must be from {} to {}", key, format_duration(from_ms(least)),
                          format_duration(from_ms(most))));
  }

  void check_top() {
    check_list("administrators", policy_.administrators);
    if (!policy_.default_queue.empty()) {
      check_one_of("default_queue", "queue", policy_.default_queue, queues_);
    } else if (!policy_.queues.empty()) {
      flaw("default_queue",
           fmt::format("work that names no queue needs one; begin the file with a line such as "
                       "default_queue = \"{:.80}\"",
                       queues_.front()));
    }
    check_time("half_life", policy_.half_life_ms, 1000, bounds.time_ms);
    if (!(policy_.gpu_cost >= 0 && policy_.gpu_cost <= bounds.most_weight)) {
      flaw("gpu_cost", fmt::format("gpu_cost must be from 0 to {}", bounds.most_weight));
    }
    if (policy_.source.size() > bounds.source_bytes) {
      flaw("", fmt::format("the file is over the limit of {}", format_size(bounds.source_bytes)));
    } else if (encode(policy_).bytes().size() > bounds.record_bytes) {
      flaw("", fmt::format("with its groups written out, the policy is over the limit of {}; use "
                           "patterns such as 'gpu-*' in place of long lists",
                           format_size(bounds.record_bytes)));
    }
  }

  void check(const msg::Guests& guests) {
    check_list("hosts", guests.hosts);
    check_list("users", guests.users);
  }

  void check(const msg::QueueRules& queue) {
    check_name("queue", queue.name);
    check_text("description", queue.description);
    check_list("users", queue.users);
    check_list("hosts", queue.hosts);
    if (queue.priority < -bounds.priority || queue.priority > bounds.priority) {
      flaw("priority", fmt::format("priority must be from -{0} to {0}", bounds.priority));
    }
    check_time("max_run_time", queue.max_run_ms, 0, bounds.time_ms);
    if (queue.order > msg::QueueOrder::MAX || queue.share_by > msg::ShareBy::MAX ||
        queue.default_spread > msg::Spread::MAX) {
      flaw("", "a queue's order is unknown here; run the same version of mesh everywhere");
    }
    check_weights(queue);
    check_preemption(queue);
    check_defaults(queue);
  }

  void check_weights(const msg::QueueRules& queue) {
    if (queue.weights.size() > bounds.weights) {
      flaw("weights", fmt::format("a queue has at most {} weights; use groups", bounds.weights));
      return;
    }
    for (const msg::Weight& weight : queue.weights) {
      if (queue.share_by == msg::ShareBy::project) {
        check_known("weights", "project", weight.names, projects_);
      } else {
        check_list("weights", weight.names);
      }
      require("weights", check_weight(weight.weight));
    }
  }

  void check_preemption(const msg::QueueRules& queue) {
    check_known("preempts", "queue", queue.preempts, queues_);
    for (const msg::QueueRules& other : policy_.queues) {
      if (other.priority < queue.priority || !names(queue.preempts, other.name)) continue;
      flaw("preempts", fmt::format("{:.80} (priority {}) cannot preempt {:.80} (priority {}); a "
                                   "queue preempts only those of lower priority",
                                   queue.name, queue.priority, other.name, other.priority));
    }
    if (queue.warning_signal < 0 || queue.warning_signal >= NSIG) {
      flaw("warning_signal", "warning_signal names no signal");
    }
    if (queue.warning_grace_ms >= 0) {
      check_time("warning_grace", static_cast<std::uint64_t>(queue.warning_grace_ms), 0,
                 bounds.grace_ms);
    }
  }

  void check_defaults(const msg::QueueRules& queue) {
    if (queue.default_cpus > bounds.default_cpus) {
      flaw("cpus", fmt::format("cpus is over the limit of {}", bounds.default_cpus));
    }
    if (queue.default_mem_bytes > bounds.default_mem_bytes) {
      flaw("mem", "mem is over the limit of " + format_size(bounds.default_mem_bytes));
    }
    if (queue.max_run_ms != 0 && queue.default_item_timeout_ms > queue.max_run_ms) {
      flaw("item_timeout", "the default item_timeout is above the queue's max_run_time; lower it");
    } else {
      check_time("item_timeout", queue.default_item_timeout_ms, 0, bounds.time_ms);
    }
    if (!queue.default_project.empty()) {
      check_one_of("project", "project", queue.default_project, projects_);
    }
    require("resources", check_amounts(queue.default_resources));
    const std::size_t limits = std::min(policy_.limits.size(), bounds.limits);
    for (std::size_t at = 0; at < limits; ++at) check_defaults_fit(queue, policy_.limits[at]);
  }

  /// A limit of 0 is there to stop work.
  void check_defaults_fit(const msg::QueueRules& queue, const msg::Limit& limit) {
    const bool is_mem = limit.resource == "mem";
    if (!is_mem && limit.resource != "cpus") return;
    const std::uint64_t wanted = is_mem ? queue.default_mem_bytes : queue.default_cpus * 1000ULL;
    if (limit.most == 0 || wanted <= limit.most || !limit.users.empty() || !limit.hosts.empty() ||
        !limit.projects.empty() || limit.each_project || !covers(limit.queues, queue.name)) {
      return;
    }
    flaw(limit.resource, fmt::format("the default {} is above the limit {:.80}, so no job could "
                                     "run with it; lower it",
                                     limit.resource, limit.name));
  }

  void check(const msg::ProjectRules& project) {
    check_name("project", project.name);
    check_text("description", project.description);
    check_list("users", project.users);
  }

  void check(const msg::Supply& supply) {
    require("", check_amounts({{.name = supply.name, .millis = supply.millis}}));
    check_list("hosts", supply.hosts);
    const bool shared = supply.hosts.empty();
    const auto [first, is_first] = shared_.try_emplace(supply.name, shared);
    if (is_first || (!shared && !first->second)) return;
    flaw("", fmt::format("the resource {:.80} is either shared by the fleet, with one amount, or "
                         "on hosts; keep one of the two",
                         supply.name));
  }

  void check(const msg::Limit& limit) {
    check_name("limit", limit.name, limit.resource);
    check_list("users", limit.users);
    check_list("hosts", limit.hosts);
    check_known("queues", "queue", limit.queues, queues_);
    check_known("projects", "project", limit.projects, projects_);
    if (!is_built_in_resource(limit.resource)) require("most", check_resource_name(limit.resource));
    if (limit.resource == "mem" && limit.most > bounds.limit_mem_bytes) {
      flaw("most", "mem is over the limit of " + format_size(bounds.limit_mem_bytes));
    } else if (limit.resource != "mem" && limit.most > max_amount_millis) {
      flaw("most", fmt::format("an amount is at most {}", max_amount_millis / 1000));
    }
  }

  void check(const msg::PluginRules& plugin) {
    check_name("plugin", plugin.name);
    if (!is_blob_hash(plugin.hash)) flaw("sha256", "sha256 must be 64 digits from 0-9 and a-f");
    check_text("setup", plugin.setup);
    check_known("queues", "queue", plugin.queues, queues_);
    check_time("deadline", plugin.deadline_ms, 1, bounds.plugin_deadline_ms);
  }

  const msg::Policy& policy_;
  Names queues_;
  Names projects_;
  /// By resource: whether its first supply is the fleet's.
  std::map<std::string, bool> shared_;
  std::vector<Flaw> flaws_;

  // The entry in hand, and the names before it in its part.
  PolicyPart part_ = PolicyPart::top;
  std::size_t index_ = 0;
  std::set<std::string> seen_;
};

}  // namespace

std::vector<Flaw> flaws_of(const msg::Policy& policy) {
  return Audit(policy).run();
}

Result<> check_pattern(std::string_view pattern) {
  // A name that is pasted from a page may bring a space that does not break, or has no width.
  constexpr std::array<std::string_view, 5> gaps{" ", "\t", ",", "\u00a0", "\u200b"};
  const auto has = [&](std::string_view gap) { return pattern.find(gap) != std::string::npos; };
  if (!pattern.empty() && pattern.size() <= bounds.pattern_bytes && pattern.front() != '@' &&
      std::none_of(gaps.begin(), gaps.end(), has) && escape_controls(pattern) == pattern) {
    return {};
  }
  return bad_input(
      "'{}' is not a name; write each as a string of its own, of 1 to {} bytes with no space or "
      "comma",
      escape_controls(pattern.substr(0, 80)), bounds.pattern_bytes);
}

Result<> check_weight(double weight) {
  if (weight >= bounds.least_weight && weight <= bounds.most_weight) return {};
  return bad_input("a weight must be from {} to {}, not {}", bounds.least_weight,
                   bounds.most_weight, weight);
}

bool same_rules(msg::Policy one, msg::Policy other) {
  for (msg::Policy* policy : {&one, &other}) {
    policy->version = policy->applied_ms = 0;
    policy->applied_by.clear();
    policy->source.clear();
  }
  return one == other;
}

}  // namespace mesh
