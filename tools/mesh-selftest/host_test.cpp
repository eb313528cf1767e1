// Works out which member is meant, runs each check, and prints the verdicts.
#include "host_test.hpp"

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "host_checks.hpp"
#include "input/scratch_file.hpp"
#include "keeper.hpp"
#include "net/identity.hpp"
#include "settings.hpp"
#include "show/interrupt.hpp"
#include "show/record.hpp"
#include "show/text.hpp"
#include "trial_fleet.hpp"

namespace mesh::selftest {
namespace {

/// The options that mean what they do to mesh-node.
constexpr std::array<cli::Option, 6> member_options{
    {{"listen", "HOST:PORT", "As for mesh-node, in place of what the folder remembers"},
     {"advertise", "HOST:PORT", "Likewise"},
     {"http", "HOST:PORT", "Likewise"},
     {"cpus", "N", "Likewise"},
     {"mem", "SIZE", "Likewise"},
     {"gpus", "LIST", "Likewise"}}};

Result<> run_trial_job(const std::string& folder) {
  TrialFleet fleet(folder, "");
  if (auto founded = fleet.add("trial"); !founded) return founded;
  const auto printed =
      fleet.mesh({"run", "--deadline", fmt::format("{}s", host_bounds.trial_job / 1s), "--",
                  "/bin/sh", "-c", "echo item $MESH_ITEM"});
  if (!printed) return fleet.explained(printed.error(), "1");
  return *printed == "item 1\n" ? Result<>{} : failure("the job printed '{}'", *printed);
}

/// Comes last, since the keeper takes over this process's signals and children.
Verdict check_trial_job(const Subject& /*subject*/) {
  for (const char* name : {"mesh", "mesh-node", "mesh-worker"}) {
    const std::string program = cli::beside_this_executable(name);
    if (::access(program.c_str(), X_OK) == 0) continue;
    return failed(system_failure("cannot run " + program).message, "install mesh again, whole");
  }
  const std::string fix =
      "mend what failed above, and see that TMPDIR takes files and that loopback is up";
  const auto reason = cli::scratch_file();
  if (!reason) return failed(reason.error().message, fix);
  const Result<int> code = run_kept([&](const std::string& folder) {
    const Result<> ran = run_trial_job(folder);
    if (ran) return 0;
    return write_all(reason->get(), as_bytes(ran.error().message)) ? 1 : 2;
  });
  if (!code) return failed(code.error().message, fix);
  if (*code == cli::exit_interrupted) ::_exit(*code);
  if (*code == 0) return passed("a temporary member ran a command");
  const auto said = read_at(reason->get(), 0, 4096);
  return failed(said && !said->empty() ? std::string{as_text(*said)} : "it gave no reason", fix);
}

struct HostCheck {
  const char* name;
  Verdict (*make)(const Subject&);
};

constexpr std::array<HostCheck, 15> host_checks{{{"member", check_member},
                                                 {"folder", check_folder},
                                                 {"room", check_room},
                                                 {"sync", check_sync},
                                                 {"port", check_port},
                                                 {"http", check_http_port},
                                                 {"address", check_address},
                                                 {"peers", check_peers},
                                                 {"offer", check_offer},
                                                 {"cgroups", check_cgroups},
                                                 {"descriptors", check_descriptors},
                                                 {"clock", check_clock},
                                                 {"logout", check_logout},
                                                 {"gpu", check_driver},
                                                 {"job", check_trial_job}}};

cli::Syntax host_syntax() {
  cli::Syntax syntax{
      .name = "selftest",
      .summary = "Check this host for a member, and say how to mend what is wrong",
      .operands = cli::Operands::one,
      .operand_name = "[gpu]",
      .options = {member_options.begin(), member_options.end()},
      .examples = {"mesh selftest", "mesh selftest --listen 0.0.0.0:7421", "mesh selftest gpu"}};
  syntax.options.insert(
      syntax.options.end(),
      {{"config", "FILE.toml", "Take those options from mesh-node's config file"},
       {"only", "CHECK", "Make just this check; may be repeated", '\0', true},
       {"json", "", "Print JSON"},
       {"dir", "DIR", "The member's state folder (default: $MESH_DIR)", '\0', true}});
  return syntax;
}

Result<NodeOptions> read_member_options(const cli::Arguments& arguments) {
  auto given = arguments.has("config") ? read_config_file(arguments.text("config")) : NodeOptions{};
  if (!given) return given;
  std::vector<std::string_view> names{"dir"};
  for (const cli::Option& option : member_options) names.push_back(option.name);
  for (const std::string_view name : names) {
    if (!arguments.has(name)) continue;
    const auto set = set_option(*given, name, arguments.text(name));
    if (!set) return cli::in_option(name, set.error());
  }
  return given;
}

Result<std::vector<HostCheck>> chosen_host_checks(const Words& only) {
  Words names;
  std::vector<HostCheck> chosen;
  for (const HostCheck& check : host_checks) {
    names.emplace_back(check.name);
    if (only.empty() || std::ranges::count(only, names.back()) > 0) chosen.push_back(check);
  }
  for (const std::string& name : only) {
    if (std::ranges::count(names, name) > 0) continue;
    return bad_input("--only: there is no check '{}'; choose among {}", name, cli::joined(names));
  }
  return chosen;
}

Subject subject_in(cli::Client& client, const NodeOptions& given) {
  Subject subject{client, given};
  const cli::Place& place = client.place();
  if (!cli::is_new(place.folder) && (!place.foreign || ::geteuid() == 0)) {
    subject.identity = load_identity(place.folder.identity());
  }
  if (subject.identity && !subject.identity->flags.empty()) {
    subject.flags = subject.identity->flags.front();
  }
  subject.flags = override_flags(subject.flags, given);
  if (connect_to_member(place.folder) || cli::is_held(place.folder)) {
    subject.status = client.ask<msg::Status>(msg::StatusQuery{});
  }
  return subject;
}

Result<int> make_host_checks(const std::vector<HostCheck>& checks, const Subject& subject,
                             bool json, cli::Console& console) {
  constexpr std::array<const char*, 4> grades{"ok", "skipped", "warning", "failed"};
  cli::Records rows;
  std::uint64_t warnings = 0;
  std::uint64_t faults = 0;
  for (const HostCheck& check : checks) {
    const Verdict verdict = check.make(subject);
    const std::string grade = grades.at(static_cast<std::size_t>(verdict.grade));
    warnings += verdict.grade == Verdict::Grade::warning ? 1 : 0;
    faults += verdict.grade == Verdict::Grade::failed ? 1 : 0;
    rows.push_back({{"name", std::string{check.name}},
                    {"status", grade},
                    {"detail", verdict.detail},
                    {"fix", verdict.fix.empty() ? cli::Value{} : cli::Value{verdict.fix}}});
    if (json) continue;
    // At once, so that a check that hangs is known by the one before it.
    console.print(
        fmt::format("{:<9}{:<13}{}\n", grade, check.name, cli::printable(verdict.detail)));
    if (!verdict.fix.empty()) {
      console.print(fmt::format("{:22}fix: {}\n", "", cli::printable(verdict.fix)));
    }
    console.flush();
  }
  if (json) {
    console.print(cli::to_json(cli::Record{
        {"ok", faults == 0}, {"dir", subject.place().folder.root}, {"checks", std::move(rows)}}));
  }
  const std::string others = cli::counted(warnings, "warning");
  if (faults > 0) return failure("{} failed, with {}", cli::counted(faults, "check"), others);
  console.note("no check failed" + (warnings > 0 ? "; " + others : ""));
  return 0;
}

}  // namespace

Result<int> run_host_test(const cli::Words& words, cli::Console& console) {
  const auto arguments = cli::parse_arguments(host_syntax(), words);
  if (!arguments) return arguments.error();
  if (!arguments->help.empty()) {
    console.print(arguments->help);
    return 0;
  }
  if (!arguments->operands.empty()) {
    return bad_input("'{}' does not belong there; run `mesh selftest`, or `mesh selftest gpu`",
                     arguments->operands.front());
  }
  const auto checks = chosen_host_checks(arguments->all("only"));
  if (!checks) return checks.error();
  const auto given = read_member_options(*arguments);
  if (!given) return given.error();
  auto place = cli::find_place(given->dir.value_or(""), {});
  if (!place) return place.error();
  place->autostart = false;
  cli::Client client(std::move(*place), console);
  client.expect_stale();
  return make_host_checks(*checks, subject_in(client, *given), arguments->has("json"), console);
}

}  // namespace mesh::selftest
