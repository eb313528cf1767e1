// `policy apply` and `policy show`.
#include "commands/policy.hpp"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "base/files.hpp"
#include "client/blobs.hpp"
#include "client/fleet.hpp"
#include "exec/elf_file.hpp"
#include "input/policy_file.hpp"
#include "policy/flaws.hpp"
#include "policy/rules.hpp"
#include "schema/sharing.hpp"
#include "show/escapes.hpp"
#include "show/policy_record.hpp"
#include "show/policy_text.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// More than this scroll the first, which may have caused them, off the screen.
constexpr std::size_t shown_mistakes = 40;

/// The plugins' files, by their hashes.
using PluginFiles = std::map<std::string, Descriptor>;

Result<std::string> load_plugin(const std::string& path, PluginFiles& files) {
  auto file = open_file(path, O_RDONLY | O_NONBLOCK);
  if (!file) return file.error();
  const auto elf = ElfFile::open(file->get());
  if (!elf || elf->type() != ET_DYN || !elf->interpreter().empty() || elf->truncated()) {
    return bad_input("{} is not a whole shared object; build it with -shared -fPIC", path);
  }
  if (elf->lacks_symbol("mesh_plugin_entry")) {
    return bad_input("{} is no plugin, since it has no mesh_plugin_entry; see mesh/plugin.h", path);
  }
  auto hash = hash_of([&](std::uint64_t offset, std::size_t length) {
    return read_at(file->get(), offset, length);
  });
  if (hash) files[*hash] = std::move(*file);
  return hash;
}

Error refusal(const std::vector<AtLine>& mistakes, const std::string& name, Console& console) {
  for (std::size_t at = 0; at < std::min(mistakes.size(), shown_mistakes); ++at) {
    console.say(mistakes[at].text);
  }
  return bad_input("{} has {}{}; nothing was changed", name, counted(mistakes.size(), "mistake"),
                   mistakes.size() > shown_mistakes ? ", of which these are the first" : "");
}

bool has_plugin(const msg::Policy& policy, const std::string& hash) {
  return std::any_of(policy.plugins.begin(), policy.plugins.end(),
                     [&](const msg::PluginRules& plugin) { return plugin.hash == hash; });
}

/// The first member that offers the resource by its own flag.
const Member* offerer(const Fleet& fleet, const std::string& resource) {
  for (const Member& member : fleet.members) {
    for (const msg::Amount& amount : member.host.resources) {
      if (amount.name == resource) return &member;
    }
  }
  return nullptr;
}

Words fleet_warnings(const PolicyFile& read, const ItemFile& file, const Fleet& fleet) {
  Words warnings;
  const auto any_member = [&](const Words& patterns) {
    return std::any_of(fleet.members.begin(), fleet.members.end(),
                       [&](const Member& member) { return covers(patterns, member.record.name); });
  };
  std::set<std::string> seen;
  for (const auto& [line, host] : read.hosts) {
    if (!seen.insert(host).second || any_member({host})) continue;
    warnings.push_back(fmt::format("{}:{}: '{}' matches no member; `mesh members` lists them",
                                   file.name, line, host));
  }
  const std::vector<msg::Supply>& supplies = read.policy.supplies;
  for (const AtLine& use : read.resources) {
    const auto offers = [&](const msg::Supply& one) {
      return one.name == use.text && any_member(one.hosts);
    };
    if (std::any_of(supplies.begin(), supplies.end(), offers)) continue;
    if (offerer(fleet, use.text) != nullptr) continue;
    warnings.push_back(
        fmt::format("{0}:{1}: nobody offers {2}; add it under [resources], or start "
                    "a member with --resource {2}=N",
                    file.name, use.line, use.text));
  }
  for (const msg::Supply& supply : supplies) {
    const Member* member = supply.hosts.empty() ? offerer(fleet, supply.name) : nullptr;
    if (member == nullptr) continue;
    warnings.push_back(
        fmt::format("the whole fleet shares {}, so the amount that {} offers itself "
                    "does not count",
                    supply.name, member->record.name));
  }
  return warnings;
}

Words queue_names(const msg::Policy& policy) {
  Words all;
  for (const msg::QueueRules& queue : policy.queues) all.push_back(queue.name);
  return all.empty() ? Words{std::string{implicit_queue}} : all;
}

void add_queue_warnings(Client& client, const msg::Policy& before, const msg::Policy& after,
                        Words& warnings) {
  Words going = queue_names(before);
  for (const std::string& name : queue_names(after)) std::erase(going, name);
  if (going.empty()) return;
  const auto loads = client.ask<msg::QueueLoads>(msg::QueuesQuery{});
  if (!loads) {
    warnings.push_back(fmt::format("whether {} still has jobs is not known: {}", joined(going),
                                   loads.error().message));
    return;
  }
  for (const msg::QueueLoad& load : loads->queues) {
    const std::uint64_t jobs = load.running_jobs + load.waiting_jobs;
    if (jobs == 0 || !names(going, load.name)) continue;
    warnings.push_back(
        fmt::format("the queue {} goes, but has {}, which will run under no queue's "
                    "rules; move them with `mesh modify ID --queue NAME`",
                    load.name, counted(jobs, "job")));
  }
}

Result<msg::PolicyApplied> commit(Client& client, const msg::Policy& before, msg::Policy after,
                                  const PluginFiles& plugins) {
  for (const auto& [hash, file] : plugins) {
    const auto uploaded = upload_blob(client, file.get());
    if (!uploaded) return uploaded.error();
    if (*uploaded != hash) return failure("a plugin's file changed meanwhile; apply again");
  }
  return client.ask<msg::PolicyApplied>(
      msg::ApplyPolicy{.based_on = before.version, .policy = {std::move(after)}});
}

Result<Exit> show_and_commit(const Invocation& call, const msg::Policy& before,
                             const msg::Policy& after, const PluginFiles& plugins,
                             const Words& warnings) {
  const Words differences = policy_changes(before, after);
  if (!call.wants_json()) {
    for (const std::string& line : differences) call.console.print(printable(line) + "\n");
  }
  for (const std::string& warning : warnings) call.console.warn(warning);
  const bool dry = call.arguments.has("dry-run");
  Result<msg::PolicyApplied> applied = msg::PolicyApplied{.version = before.version};
  if (!dry && !differences.empty()) applied = commit(call.client, before, after, plugins);
  if (!applied) return applied.error();
  std::string outcome = fmt::format("nothing differs from version {}", applied->version);
  if (applied->version == 0) outcome = "the file sets nothing, and the fleet has no policy";
  if (applied->changed) outcome = fmt::format("the policy is now at version {}", applied->version);
  if (dry && !differences.empty()) outcome = "nothing was changed; apply it without --dry-run";
  call.confirm(outcome, {{"version", applied->version},
                         {"changed", applied->changed},
                         {"dry_run", dry},
                         {"changes", differences},
                         {"warnings", warnings}});
  return Exit::success;
}

Result<Exit> apply_file(const Invocation& call, const std::string& path) {
  auto text = read_file(path == "-" ? "/dev/stdin" : path, policy_bounds.source_bytes);
  if (!text) return bad_input("{}", text.error().message);
  const ItemFile file{.name = path == "-" ? "stdin" : path, .content = std::move(*text)};
  // This is what a script that failed leaves.
  if (file.content.find_first_not_of(" \t\r\n") == std::string::npos) {
    return bad_input("{} is empty; to remove the policy, apply a file with only a # comment",
                     file.name);
  }
  PluginFiles plugins;
  PolicyFile read = read_policy(file, [&](const std::string& plugin) {
    return load_plugin((std::filesystem::path(path).parent_path() / plugin).string(), plugins);
  });
  if (!read.mistakes.empty()) return refusal(read.mistakes, file.name, call.console);
  const auto before = fetch_policy(call.client);
  if (!before) return before.error();
  for (const auto& [line, hash] : read.kept_plugins) {
    if (has_plugin(*before, hash) || plugins.contains(hash)) continue;
    const char* cause = R"(the fleet has no plugin with this sha256; add file = "NAME.so")";
    read.mistakes.push_back({line, file.error_at(line, cause).message});
  }
  if (!read.mistakes.empty()) return refusal(read.mistakes, file.name, call.console);
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  Words warnings = fleet_warnings(read, file, *fleet);
  add_queue_warnings(call.client, *before, read.policy, warnings);
  return show_and_commit(call, *before, read.policy, plugins, warnings);
}

Result<Exit> show_policy(const Invocation& call) {
  if (const auto one = call.arguments.at_most_one_of({"source", "json"}); !one) return one.error();
  const auto policy = fetch_policy(call.client);
  if (!policy) return policy.error();
  if (call.wants_json()) {
    call.show(policy_record(*policy));
  } else if (call.arguments.has("source")) {
    call.console.print(call.console.out_is_terminal() ? printable_lines(policy->source)
                                                      : policy->source);
  } else if (policy->version == 0) {
    call.console.print("# No policy has been applied: there is one queue, and no limit.\n");
  } else {
    call.console.print(
        fmt::format("# Version {}, applied by {}. Groups are written out.\n"
                    "# `mesh policy show --source` prints the last file as it was written.\n\n{}",
                    policy->version, printable(policy->applied_by), policy_toml(*policy)));
  }
  return Exit::success;
}

Result<Exit> apply_or_show(const Invocation& call) {
  const Words& words = call.arguments.operands;
  if (words == Words{"show"} && !call.arguments.has("dry-run")) return show_policy(call);
  if (words.size() == 2 && words[0] == "apply" && !call.arguments.has("source")) {
    return apply_file(call, words[1]);
  }
  return bad_input(
      "write it as `mesh policy apply FILE.toml [--dry-run]` or `mesh policy show [--source]`");
}

}  // namespace

Result<msg::Policy> fetch_policy(Client& client) {
  auto news = client.ask<msg::PolicyNews>(msg::PolicyQuery{});
  if (!news) return news.error();
  return news->policy.empty() ? msg::Policy{} : std::move(news->policy.front());
}

std::vector<Command> policy_commands() {
  return {{{.name = "policy",
            .summary = "Apply or show the fleet's queues, limits and shares",
            .operands = Operands::many,
            .operand_name = "[apply FILE.toml | show]",
            .options = {{"dry-run", "", "Check the file and show the difference, and stop there"},
                        {"source", "", "Show the last file as it was written"},
                        json_option},
            .examples = {"mesh policy apply lab.toml --dry-run", "mesh policy show"}},
           apply_or_show},
          queues_command(),
          resource_command(),
          usage_command()};
}

}  // namespace mesh::cli
