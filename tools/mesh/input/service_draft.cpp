// The options of a service, and how they become its description.
#include "input/service_draft.hpp"

#include <algorithm>
#include <cctype>

#include "base/payload.hpp"
#include "base/units.hpp"
#include "exec/service_program.hpp"
#include "input/job_draft.hpp"
#include "input/lockstep_options.hpp"
#include "input/sharing_options.hpp"
#include "services/limits.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

/// A shell changes these as it goes, and a service whose description changes is restarted.
bool is_passing(std::string_view variable) {
  return variable.starts_with("_=") || variable.starts_with("OLDPWD=") ||
         variable.starts_with("SHLVL=");
}

Result<> read_needs(Arguments arguments, msg::JobSpec& work) {
  // Unlike an item, a service may reserve no CPU.
  const auto cpus = arguments.number("cpus", 0, 0, INT32_MAX);
  if (!cpus) return cpus.error();
  const bool cpus_unsaid = arguments.options.erase("cpus") == 0;
  if (auto read = read_job_settings(arguments, work); !read) return read;
  work.cpus = static_cast<std::uint32_t>(*cpus);
  work.cpus_unsaid = cpus_unsaid;
  const Words given = arguments.all("env");
  std::erase_if(work.env, [&](const std::string& variable) {
    return is_passing(variable) && std::count(given.begin(), given.end(), variable) == 0;
  });
  std::sort(work.env.begin(), work.env.end());
  return read_work(arguments, work);
}

Result<> add_program(const std::string& path, ServiceDraft& draft) {
  const auto declared = read_declaration(path);
  if (!declared) return declared.error();
  msg::ServiceSpec& spec = draft.spec;
  if (!draft.program_paths.empty() &&
      (declared->layout != spec.layout || declared->view_limit_bytes != spec.view_limit_bytes ||
       declared->device_view != spec.device_view)) {
    return bad_input(
        "{} and {} declare different layouts or view limits; build both from one source",
        draft.program_paths.front(), path);
  }
  spec.layout = declared->layout;
  spec.view_limit_bytes = declared->view_limit_bytes;
  spec.device_view = declared->device_view;
  draft.work().programs.push_back({.name = base_name(path), .arch = declared->arch});
  draft.program_paths.push_back(path);
  return {};
}

Result<> read_recovery(const Arguments& arguments, msg::ServiceSpec& spec) {
  const auto every_ms = arguments.milliseconds("checkpoint-every", 0);
  if (!every_ms) return every_ms.error();
  if (arguments.has("checkpoint-every") &&
      from_ms(*every_ms) < service_limits::shortest_checkpoint_period) {
    return bad_input("--checkpoint-every must be at least {}; leave it out for no checkpoints",
                     format_duration(service_limits::shortest_checkpoint_period));
  }
  spec.checkpoint_every_ms = *every_ms;
  std::string on_loss = arguments.has("program") ? "restart" : "wait";
  if (arguments.has("on-loss")) on_loss = arguments.text("on-loss");
  if (on_loss != "wait" && on_loss != "restart") {
    return bad_input("--on-loss: '{}' is not a choice; write wait or restart", on_loss);
  }
  spec.on_loss = on_loss == "wait" ? msg::OnLoss::wait : msg::OnLoss::restart;
  return {};
}

Result<> read_placing(const Arguments& arguments, msg::ServiceSpec& spec) {
  const auto port = arguments.number("port", 0, 1, UINT16_MAX);
  if (!port) return port.error();
  spec.port = static_cast<std::uint16_t>(*port);
  spec.pin = arguments.has("pin");
  spec.rebalance = arguments.has("rebalance");
  spec.group = arguments.text("group");
  if (!arguments.has("group")) return {};
  const auto sound = check_name("group", spec.group);
  return sound ? sound : in_option("group", sound.error());
}

Result<> check_whole(const msg::ServiceSpec& spec) {
  const msg::JobSpec& work = spec.work.front();
  const auto has_port = [](const std::string& word) {
    return word.find("{port}") != std::string::npos;
  };
  if (spec.port == 0 &&
      (has_port(work.shell) || std::any_of(work.command.begin(), work.command.end(), has_port))) {
    return bad_input("the command uses {{port}}, but the service has none; add --port");
  }
  const std::size_t bytes = encode(spec).bytes().size();
  if (bytes <= service_limits::spec_bytes) return {};
  return bad_input(
      "the service's description takes {}, over the limit of {}; shorten its command, or leave "
      "this environment behind with --clean-env",
      format_size(bytes), format_size(service_limits::spec_bytes));
}

}  // namespace

std::vector<Option> service_options() {
  return {
      {"program", "FILE[,FILE]", "Run a native service, given once for each architecture"},
      {"op", "N", "A number for the program"},
      {"setup", "TEXT", "Text for the program's setup"},
      {"shell", "SCRIPT", "Run this with sh; {state} and {port} reach it as data"},
      {"port", "N", "The TCP port that it listens on, and the value of {port}"},
      {"cpus", "N", "CPUs to reserve for it (default 0)", 'c'},
      {"mem", "SIZE", "Memory that it needs, such as 512M"},
      {"gpus", "N", "GPUs to book for it, or a share of one such as 0.25", 'G'},
      {"gpu-mem", "SIZE", "Memory to book for it on a GPU, such as 8G"},
      resource_option,
      queue_option,
      project_option,
      {"on", "MEMBER", "Start on this member"},
      {"pin", "", "Keep it where it starts"},
      {"select", "EXPR", "Run only on members for which this holds, such as 'mem >= 16G'"},
      {"require", "PATH", "Run only where this path exists; may be repeated", '\0', true},
      {"group", "NAME", "Keep it on one member with the others of this group"},
      {"group-size", "N", "Run a program as N ranks in lockstep, each on a member of its own"},
      {"members", "A,B,...", "Run a program in lockstep, and start its ranks on these, in order"},
      {"rebalance", "", "Let a command be restarted on a better member"},
      {"checkpoint-every", "D", "Store its view on two members this often, such as 30s"},
      {"on-loss", "wait|restart",
       "When its member is lost and it has no checkpoint (default: a command waits, a program "
       "restarts empty)"},
      {"signal", "NAME", "The signal that stops a command (default TERM)"},
      {"grace", "D", "The time from that signal to SIGKILL (default 5s)"},
      {"cwd", "DIR", "Its working folder (default: this one)"},
      {"env", "K=V", "Set a variable, or those in @FILE; may be repeated", '\0', true},
      {"clean-env", "", "Send only a default PATH, not this environment"},
  };
}

Result<> check_name(std::string_view what, std::string_view name) {
  const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0; };
  const auto fits = [&](unsigned char letter) {
    return is_plain(letter) || letter == '.' || letter == '_' || letter == '-';
  };
  if (!name.empty() && name.size() <= service_limits::name_bytes &&
      is_plain(static_cast<unsigned char>(name.front())) &&
      std::all_of(name.begin(), name.end(), fits) &&
      name.find_first_not_of("0123456789") != std::string_view::npos) {
    return {};
  }
  return bad_input(
      "'{}' cannot name a {}: a name is up to {} letters, digits, '.', '_' and '-', starts with a "
      "letter or a digit, and is not a number; choose another",
      shortened(name, 80), what, service_limits::name_bytes);
}

Result<ServiceDraft> draft_service(const std::string& name, const Arguments& arguments,
                                   const std::string& folder) {
  if (const auto sound = check_name("service", name); !sound) return sound.error();
  ServiceDraft draft{.spec = {.name = name, .work = {msg::JobSpec{}}}};
  if (const auto read = read_needs(arguments, draft.work()); !read) return read.error();
  if (const auto read = read_placing(arguments, draft.spec); !read) return read.error();
  if (const auto read = read_lockstep(arguments, draft.spec); !read) return read.error();
  if (const auto read = read_recovery(arguments, draft.spec); !read) return read.error();
  for (const std::string& path : program_paths(arguments)) {
    const auto added = add_program(folder.empty() ? path : *absolute_path(path, folder), draft);
    if (!added) return in_option("program", added.error());
  }
  if (const auto sound = check_whole(draft.spec); !sound) return sound.error();
  return draft;
}

}  // namespace mesh::cli
