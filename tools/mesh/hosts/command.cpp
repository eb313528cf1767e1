// Reads the options and the host file, and reports on each host.
#include "hosts/command.hpp"

#include <algorithm>
#include <csignal>

#include "base/units.hpp"
#include "hosts/rollout.hpp"
#include "hosts/settings.hpp"
#include "show/text.hpp"

namespace mesh::cli::hosts {
namespace {

struct HostsRequest {
  std::string file;
  std::vector<ListedHost> hosts;
  Ssh ssh;
};

Result<Ssh> read_ssh_options(const Arguments& arguments) {
  const auto parallel =
      arguments.number("parallel", HostSettings::usual_parallel, 1, HostSettings::most_parallel);
  if (!parallel) return parallel.error();
  const auto timeout_ms =
      arguments.milliseconds("host-timeout", to_ms(HostSettings::usual_timeout));
  if (!timeout_ms) return timeout_ms.error();
  if (*timeout_ms == 0 || *timeout_ms > to_ms(HostSettings::longest_timeout)) {
    return bad_input("--host-timeout must be over 0 and at most {}",
                     format_duration(HostSettings::longest_timeout));
  }
  Ssh ssh{.timeout = from_ms(*timeout_ms), .parallel = static_cast<std::size_t>(*parallel)};
  if (arguments.has("ssh-config")) {
    const std::string config = arguments.text("ssh-config");
    if (config != "none" && !exists(config)) {
      return bad_input("--ssh-config: there is no file '{}'", config);
    }
    ssh.options = {"-F", config};
  }
  for (const std::string& option : arguments.all("ssh-option")) {
    if (option.starts_with('-') || option.find_first_of("= ") == std::string::npos) {
      return bad_input(
          "--ssh-option: '{}' is not KEY=VALUE, such as Port=2222; see `man "
          "ssh_config`",
          option);
    }
    ssh.options.insert(ssh.options.end(), {"-o", option});
  }
  return ssh;
}

Result<HostsRequest> read_hosts_request(const Arguments& arguments) {
  if (arguments.text("hosts").empty()) {
    return bad_input("the file of hosts is missing; name it with --hosts FILE");
  }
  auto ssh = read_ssh_options(arguments);
  if (!ssh) return ssh.error();
  auto file = load_item_file(arguments.text("hosts"), {.bytes = HostSettings::file_bytes,
                                                       .advice = "name a file that lists hosts"});
  if (!file) return file.error();
  std::string name = file->name;
  auto hosts = read_host_file(std::move(*file));
  if (!hosts) return hosts.error();
  // A parent that ignored it would have the kernel discard the exit status of every ssh.
  std::signal(SIGCHLD, SIG_DFL);
  return HostsRequest{std::move(name), std::move(*hosts), std::move(*ssh)};
}

Value text_or_null(const std::string& text) {
  return text.empty() ? Value{} : Value{text};
}

Record host_record(const HostOutcome& host) {
  return {{"host", host.listed.written},
          {"line", std::uint64_t{host.listed.line}},
          {"member", host.member.empty() ? host.listed.name : host.member},
          {"result", host.error.empty() ? host.action : "failed"},
          {"dir", text_or_null(host.dir)},
          {"error", text_or_null(host.error)}};
}

/// Prints the rows, then each host's troubles on stderr. Returns how many hosts failed.
std::size_t report_hosts(const Invocation& call, const std::string& file,
                         const std::vector<HostOutcome>& hosts, Records rows, Record summary,
                         const Words& columns) {
  if (call.wants_json()) {
    summary.push_back({"hosts", std::move(rows)});
    call.console.print(to_json(summary));
  } else {
    call.console.print(to_table(rows, columns));
  }
  call.console.flush();
  std::size_t failed = 0;
  for (const HostOutcome& host : hosts) {
    const std::string place =
        fmt::format("{}:{}: {}: ", file, host.listed.line, host.listed.written);
    for (const std::string& warning : host.warnings) call.console.warn(place + warning);
    if (host.error.empty()) continue;
    call.console.note(place + host.error);
    ++failed;
  }
  return failed;
}

Records started_host_records(const std::vector<HostOutcome>& hosts) {
  Records rows;
  for (const HostOutcome& host : hosts) {
    Record& row = rows.emplace_back(host_record(host));
    row.insert(row.end(), {{"address", text_or_null(host.address)},
                           {"arch", text_or_null(host.arch)},
                           {"mesh", text_or_null(host.mesh)},
                           {"copied", host.copied_now},
                           {"warnings", host.warnings}});
  }
  return rows;
}

void say_how_to_use(const Invocation& call, const OwnFolder& own) {
  const std::string& root = own.place().folder.root;
  if (root == call.client.place().folder.root) {
    call.console.note(fmt::format("try `{}`", call.command_line("members")));
    return;
  }
  call.console.warn(
      fmt::format("{} belongs to another member; to use this fleet, first run `export MESH_DIR={}`",
                  call.client.place().folder.root, shell_word(root)));
}

}  // namespace

std::vector<Option> with_down_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"hosts", "FILE", "Do it over ssh, on the hosts in this file; - is stdin"},
                  {"ssh-config", "FILE", "Give ssh this config file in place of your own", 'F'},
                  {"ssh-option", "KEY=VALUE", "Give ssh this option; may be repeated", 'o', true},
                  {"parallel", "N", "How many hosts at a time (default 8)", 'j'},
                  {"host-timeout", "D", "How long one step on one host may take (default 2m)"}});
  return options;
}

std::vector<Option> with_up_options(std::vector<Option> options) {
  options = with_down_options(std::move(options));
  options.insert(options.end(),
                 {{"bundle", "FILE", "The archive to copy to hosts that have no mesh"},
                  {"no-login", "", "Do not log this host in to the hosts' fleet"}});
  return options;
}

bool is_meant(const Arguments& arguments) {
  const std::vector<Option> options = with_up_options({});
  return std::any_of(options.begin(), options.end(),
                     [&](const Option& option) { return arguments.has(option.name); });
}

Result<Exit> up(const Invocation& call) {
  if (auto one = call.arguments.at_most_one_of({"members", "hosts"}); !one) return one.error();
  const auto request = read_hosts_request(call.arguments);
  if (!request) return request.error();
  std::optional<Bundle> bundle;
  if (call.arguments.has("bundle")) {
    auto loaded = load_bundle(call.arguments.text("bundle"));
    if (!loaded) return in_option("bundle", loaded.error());
    bundle = std::move(*loaded);
  }
  OwnFolder own(call);
  Rollout rollout(request->hosts, request->ssh, std::move(bundle), own, call.console);
  const bool logs_in = !call.arguments.has("no-login");
  {
    const InterruptCatcher catcher;
    const Result<> ran = rollout.run(logs_in);
    if (interrupted()) {
      call.console.note("interrupted; run it again to go on, or stop all with `mesh down --hosts`");
      return Exit::interrupted;
    }
    if (!ran) return ran.error();
  }
  const std::vector<HostOutcome>& hosts = rollout.hosts();
  const auto members = static_cast<std::uint64_t>(
      std::count_if(hosts.begin(), hosts.end(), std::mem_fn(&HostOutcome::is_up)));
  const bool connects = members > 0 && (logs_in || own.has_member());
  const Result<> connected = connects ? rollout.connect() : Result<>{};
  const bool usable = connects && connected;
  const std::size_t failed =
      report_hosts(call, request->file, hosts, started_host_records(hosts),
                   {{"fleet", text_or_null(rollout.fleet())},
                    {"dir", usable ? Value{own.place().folder.root} : Value{}},
                    {"members", members}},
                   {"host", "member", "result", "address", "copied", "dir"});
  call.console.note(fmt::format("{} of {} up{}", members, counted(hosts.size(), "host"),
                                failed > 0 ? "; mend the rest, and run it again" : ""));
  if (usable) say_how_to_use(call, own);
  if (!connected) {
    return failure("this host cannot use the fleet: {}. With --no-login, use mesh on a member",
                   connected.error().message);
  }
  return failed > 0 ? Exit::failed : Exit::success;
}

Result<Exit> down(const Invocation& call) {
  const auto request = read_hosts_request(call.arguments);
  if (!request) return request.error();
  std::vector<HostOutcome> hosts;
  for (const ListedHost& listed : request->hosts) hosts.push_back({.listed = listed});
  const InterruptCatcher catcher;
  call.console.set_progress("stopping " + counted(hosts.size(), "host"));
  request->ssh.for_each(hosts.size(), [&](std::size_t index) {
    HostOutcome& host = hosts[index];
    auto said = request->ssh.send(host.listed, {.kind = "stop"});
    if (!said) {
      host.error = said.error().message;
      return;
    }
    host.dir = (*said)["dir"];
    host.action = said->contains("stopped") ? "stopped" : "absent";
  });
  call.console.set_progress({});
  if (interrupted()) return Exit::interrupted;
  Records rows;
  std::uint64_t stopped = 0;
  for (const HostOutcome& host : hosts) {
    rows.push_back(host_record(host));
    stopped += host.action == "stopped" ? 1 : 0;
  }
  const std::size_t failed =
      report_hosts(call, request->file, hosts, std::move(rows), {{"stopped", stopped}},
                   {"host", "member", "result", "dir"});
  call.console.note("stopped " + counted(stopped, "member"));
  return failed > 0 ? Exit::failed : Exit::success;
}

}  // namespace mesh::cli::hosts
