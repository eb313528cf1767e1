// The reasons for which a queue or a project refuses work, each with the choices that remain.
#include "policy/admission.hpp"

#include <algorithm>
#include <cctype>

#include "base/units.hpp"
#include "policy/amounts.hpp"
#include "policy/rules.hpp"

namespace mesh {
namespace {

/// The names of those that pass a test, for the end of a refusal.
template <class Rules, class Test>
std::string choices(const std::vector<Rules>& all, Test usable) {
  std::string text;
  std::size_t count = 0;
  for (const Rules& one : all) {
    if (!usable(one) || ++count > admission_settings.choices_named) continue;
    text += (text.empty() ? "" : ", ") + one.name;
  }
  return count > admission_settings.choices_named ? text + ", ..." : text;
}

Result<> check_label(std::string_view option, std::string_view name) {
  const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0; };
  if (name.size() <= admission_settings.name_bytes &&
      std::none_of(name.begin(), name.end(), is_control)) {
    return {};
  }
  return bad_input("--{}: a name is up to {} bytes, with no control characters; choose another",
                   option, admission_settings.name_bytes);
}

std::string why_refused(const msg::QueueRules& queue, const std::string& user, WorkSort sort) {
  if (!covers(queue.users, user)) {
    return fmt::format("the queue {} does not admit the user {}", queue.name, user);
  }
  if (queue.closed) return fmt::format("the queue {} is closed", queue.name);
  if (sort == WorkSort::job || queue.max_run_ms == 0) return "";
  return fmt::format("the queue {} ends work after {}, so it takes no services", queue.name,
                     format_duration(from_ms(queue.max_run_ms)));
}

Result<> check_queue(const msg::Policy& policy, const msg::JobSpec& spec, WorkSort sort) {
  if (auto sound = check_label("queue", spec.queue); !sound) return sound;
  if (policy.queues.empty()) {
    if (spec.queue == implicit_queue) return {};
    return bad_input(
        "there is no queue '{}'; the only one is {}, until `mesh policy apply` defines others",
        spec.queue, implicit_queue);
  }
  const msg::QueueRules* queue = find_queue(policy, spec.queue);
  const std::string why = queue == nullptr ? fmt::format("there is no queue '{}'", spec.queue)
                                           : why_refused(*queue, spec.user, sort);
  if (why.empty()) return {};
  const std::string open = choices(
      policy.queues, [&](const auto& one) { return why_refused(one, spec.user, sort).empty(); });
  if (!open.empty()) return bad_input("{}; with --queue, choose from {}", why, open);
  return bad_input("{}, and no other takes this work; see `mesh queues`, or ask an administrator",
                   why);
}

/// Where the policy has no projects, one is a label of the user's choice.
Result<> check_project(const msg::Policy& policy, const msg::JobSpec& spec) {
  if (auto sound = check_label("project", spec.project); !sound) return sound;
  if (spec.project.empty() || policy.projects.empty()) return {};
  const auto admits = [&](const msg::ProjectRules& one) { return covers(one.users, spec.user); };
  const auto project = std::find_if(policy.projects.begin(), policy.projects.end(),
                                    [&](const auto& one) { return one.name == spec.project; });
  if (project != policy.projects.end() && admits(*project)) return {};
  const std::string why =
      project == policy.projects.end()
          ? fmt::format("there is no project '{}'", spec.project)
          : fmt::format("the project {} does not admit the user {}", spec.project, spec.user);
  const std::string own = choices(policy.projects, admits);
  if (!own.empty()) return bad_input("{}; with --project, choose from {}", why, own);
  return bad_input("{}; {} is in no project, so do without one, or ask an administrator", why,
                   spec.user);
}

Result<> check_run_time(const msg::Policy& policy, const msg::JobSpec& spec) {
  const auto allows = [&](const msg::QueueRules& queue) {
    return queue.max_run_ms == 0 || spec.item_timeout_ms <= queue.max_run_ms;
  };
  const msg::QueueRules& queue = rules_of(policy, spec.queue);
  if (allows(queue)) return {};
  const std::string longer = choices(policy.queues, [&](const auto& one) {
    return allows(one) && why_refused(one, spec.user, WorkSort::job).empty();
  });
  return bad_input("the queue {} lets an item run for {}, not {}; give a shorter --item-timeout{}",
                   queue.name, format_duration(from_ms(queue.max_run_ms)),
                   format_duration(from_ms(spec.item_timeout_ms)),
                   longer.empty() ? "" : ", or with --queue, choose from " + longer);
}

/// An item that ignores its signal runs through its grace, past a timeout, a preemption or a
/// cancel.
Result<> check_grace(const msg::Policy& policy, const msg::JobSpec& spec) {
  const auto most_ms = static_cast<std::uint64_t>(
      std::max(admission_settings.grace_ms, rules_of(policy, spec.queue).warning_grace_ms));
  if (policy.version == 0 || spec.grace_ms <= most_ms) return {};
  return bad_input("the queue {} gives work {} to stop, not {}; give a shorter --grace", spec.queue,
                   format_duration(from_ms(most_ms)), format_duration(from_ms(spec.grace_ms)));
}

/// An amount of 0 has done its work once it has kept a default out.
Result<> tidy_resources(std::vector<msg::Amount>& amounts) {
  std::erase_if(amounts, [](const msg::Amount& amount) { return amount.millis == 0; });
  std::sort(amounts.begin(), amounts.end(),
            [](const auto& left, const auto& right) { return left.name < right.name; });
  const auto sound = check_amounts(amounts);
  return sound ? sound : bad_input("--resource: {}", sound.error().message);
}

std::string queue_of(const msg::Policy& policy, const msg::JobSpec& spec) {
  if (!spec.queue.empty()) return spec.queue;
  return policy.default_queue.empty() ? std::string{implicit_queue} : policy.default_queue;
}

void fill_cpus(const msg::QueueRules& queue, msg::JobSpec& spec) {
  if (spec.cpus_unsaid && queue.default_cpus != 0) spec.cpus = queue.default_cpus;
  spec.cpus_unsaid = false;
}

/// A user whom the default project does not admit does without one.
void fill_project(const msg::Policy& policy, const msg::QueueRules& queue, msg::JobSpec& spec) {
  const auto keeps_out = [&](const msg::ProjectRules& one) {
    return one.name == queue.default_project && !covers(one.users, spec.user);
  };
  if (spec.project.empty() &&
      std::none_of(policy.projects.begin(), policy.projects.end(), keeps_out)) {
    spec.project = queue.default_project;
  }
}

void fill_run_time(const msg::QueueRules& queue, msg::JobSpec& spec) {
  if (spec.item_timeout_ms == 0) spec.item_timeout_ms = queue.default_item_timeout_ms;
  if (spec.item_timeout_ms == 0) spec.item_timeout_ms = queue.max_run_ms;
}

void fill_resources(const msg::QueueRules& queue, msg::JobSpec& spec) {
  for (const msg::Amount& amount : queue.default_resources) {
    const auto same = [&](const msg::Amount& one) { return one.name == amount.name; };
    if (std::none_of(spec.resources.begin(), spec.resources.end(), same)) {
      spec.resources.push_back(amount);
    }
  }
}

}  // namespace

Result<msg::JobSpec> admit(const msg::Policy& policy, msg::JobSpec spec, WorkSort sort) {
  spec.queue = queue_of(policy, spec);
  if (const auto open = check_queue(policy, spec, sort); !open) return open.error();
  const msg::QueueRules& queue = rules_of(policy, spec.queue);
  fill_cpus(queue, spec);
  fill_resources(queue, spec);
  if (spec.mem_bytes == 0) spec.mem_bytes = queue.default_mem_bytes;
  fill_project(policy, queue, spec);
  if (sort == WorkSort::job) {
    fill_run_time(queue, spec);
    if (spec.spread == msg::Spread::unsaid) spec.spread = queue.default_spread;
  }
  if (const auto own = check_project(policy, spec); !own) return own.error();
  if (const auto brief = check_run_time(policy, spec); !brief) return brief.error();
  if (const auto prompt = check_grace(policy, spec); !prompt) return prompt.error();
  if (const auto sound = tidy_resources(spec.resources); !sound) return sound.error();
  return spec;
}

Result<msg::JobSpec> readmit(const msg::Policy& policy, const msg::JobSpec& before,
                             msg::JobSpec changed) {
  if (changed.queue != before.queue) changed.queue = queue_of(policy, changed);
  if (changed.queue != before.queue) return admit(policy, std::move(changed));
  const msg::QueueRules& queue = rules_of(policy, changed.queue);
  fill_cpus(queue, changed);
  if (changed.mem_bytes == 0 && before.mem_bytes != 0) changed.mem_bytes = queue.default_mem_bytes;
  if (changed.spread == msg::Spread::unsaid && before.spread != changed.spread) {
    changed.spread = queue.default_spread;
  }
  if (changed.project != before.project) {
    fill_project(policy, queue, changed);
    if (const auto own = check_project(policy, changed); !own) return own.error();
  }
  if (changed.item_timeout_ms != before.item_timeout_ms) {
    fill_run_time(queue, changed);
    if (const auto brief = check_run_time(policy, changed); !brief) return brief.error();
  }
  if (changed.grace_ms != before.grace_ms) {
    if (const auto prompt = check_grace(policy, changed); !prompt) return prompt.error();
  }
  if (changed.resources.empty() && !before.resources.empty()) fill_resources(queue, changed);
  if (const auto sound = tidy_resources(changed.resources); !sound) return sound.error();
  return changed;
}

}  // namespace mesh
