// `deploy`, `apply` and `undeploy`: start, change and stop services.
#include <fcntl.h>

#include <map>

#include "base/files.hpp"
#include "client/blobs.hpp"
#include "client/from_afar.hpp"
#include "commands/services.hpp"
#include "exec/runnable.hpp"
#include "input/service_draft.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

constexpr Option fresh_option{"fresh", "", "Give up the view, and start empty"};

Result<> check_against_fleet(Client& client, const Fleet& fleet, const ServiceDraft& draft) {
  msg::JobSpec work = draft.work();
  const bool listed = !draft.spec.members.empty();
  for (const std::string& name : listed ? draft.spec.members : work.on) {
    const auto member = fleet.named(name);
    if (member) continue;
    return bad_input("{}{}: {}", draft.place.empty() ? "--" : draft.place,
                     listed ? "members" : "on", member.error().message);
  }
  // A required path may appear later, and a command in {state} arrives with that folder.
  work.require.clear();
  if (!work.command.empty() && work.command.front().find('{') != std::string::npos) return {};
  const bool remote = client.place().remote;
  const Result<> here = remote ? check_on_members(client, fleet, work) : check_runnable(work);
  if (here || (!remote && may_run_somewhere(client, fleet, work))) return {};
  return bad_input("{}no member can run {}: {}", draft.place, draft.spec.name,
                   here.error().message);
}

Result<> upload_programs(Client& client, Deployment& deployment) {
  std::map<std::string, std::string> hashes;
  for (ServiceDraft& draft : deployment.services) {
    for (std::size_t index = 0; index < draft.program_paths.size(); ++index) {
      const std::string& path = draft.program_paths[index];
      if (!hashes.contains(path)) {
        const auto file = open_file(path, O_RDONLY);
        if (!file) return file.error();
        const auto hash = upload_blob(client, file->get());
        if (!hash) return hash.error();
        hashes[path] = *hash;
      }
      draft.work().programs[index].hash = hashes[path];
    }
  }
  return {};
}

Result<msg::ServiceTickets> send(const Invocation& call, Deployment deployment, bool whole) {
  const auto fleet = read_fleet(call.client);
  if (!fleet) return fleet.error();
  for (const ServiceDraft& draft : deployment.services) {
    if (const auto fit = check_against_fleet(call.client, *fleet, draft); !fit) return fit.error();
  }
  if (const auto sent = upload_programs(call.client, deployment); !sent) return sent.error();
  msg::DeployServices request{.channels = std::move(deployment.channels),
                              .whole = whole,
                              .fresh = call.arguments.has("fresh")};
  for (ServiceDraft& draft : deployment.services) request.services.push_back(std::move(draft.spec));
  return call.client.ask<msg::ServiceTickets>(request);
}

/// Says how a deploy has ended, and returns whether the service runs as asked.
bool report(const Invocation& call, const msg::ServiceView& service, const Fleet& fleet) {
  if (!service.outcome_failure.empty()) {
    call.console.note(fmt::format("the deploy of {} failed: {}; see `{}` and `{}`", service.name,
                                  service.outcome_failure,
                                  call.command_line("explain " + service.name),
                                  call.command_line("logs " + service.name + " --stderr")));
    return false;
  }
  if (service.state == msg::ServiceState::stopping || service.state == msg::ServiceState::stopped) {
    call.console.note(service.name + " was undeployed meanwhile");
    return false;
  }
  const auto address = address_of(service, fleet);
  call.console.note(service.member == MemberId::none
                        ? standing_of(service)
                        : fmt::format("{} runs on {}{}", service.name,
                                      joined(members_of(service, fleet)),
                                      address ? ", at " + *address : ""));
  return true;
}

/// `whole` is for a file, which says all there is about its services' channels and groups.
Result<Exit> carry_out(const Invocation& call, Deployment deployment, bool whole) {
  const auto outcomes = Outcomes::begin(call);
  if (!outcomes) return outcomes.error();
  const auto tickets = send(call, std::move(deployment), whole);
  if (!tickets) return tickets.error();
  Exit exit = Exit::success;
  Records records;
  for (const msg::ServiceTicket& ticket : tickets->services) {
    const auto service = outcomes->await(ticket);
    if (!service) return service.error();
    const auto fleet = read_fleet(call.client);
    if (!fleet) return fleet.error();
    if (!report(call, *service, *fleet)) exit = Exit::failed;
    records.push_back(record_of(*service, *fleet));
  }
  if (call.wants_json() && whole) {
    call.show(std::move(records), {});
  } else if (call.wants_json() && !records.empty()) {
    call.show(std::move(records.front()));
  }
  return exit;
}

Result<Exit> deploy(const Invocation& call) {
  Arguments arguments = call.arguments;
  arguments.operands.erase(arguments.operands.begin());
  auto draft = draft_service(call.arguments.operands.front(), arguments);
  if (!draft) return draft.error();
  return carry_out(call, {.services = {std::move(*draft)}}, false);
}

Record plan_of(const ServiceDraft& draft) {
  const msg::JobSpec& work = draft.work();
  Words words = work.programs.empty() ? work.command : draft.program_paths;
  for (std::string& word : words) word = shell_word(word);
  return {{"name", draft.spec.name},
          {"runs", work.shell.empty() ? joined(words, " ") : work.shell},
          {"on", work.on},
          {"port", draft.spec.port == 0 ? Value{} : Value{std::uint64_t{draft.spec.port}}},
          {"group", draft.spec.group},
          {"group_size",
           draft.spec.group_size == 0 ? Value{} : Value{std::uint64_t{draft.spec.group_size}}},
          {"members", draft.spec.members},
          {"on_loss", std::string{wire::EnumNameOnLoss(draft.spec.on_loss)}},
          {"checkpoint_every_s", draft.spec.checkpoint_every_ms == 0
                                     ? Value{}
                                     : Value{to_seconds(from_ms(draft.spec.checkpoint_every_ms))}}};
}

void show_plan(const Invocation& call, const Deployment& deployment) {
  Records services;
  for (const ServiceDraft& draft : deployment.services) services.push_back(plan_of(draft));
  Records channels;
  for (const msg::ChannelSpec& one : deployment.channels) {
    channels.push_back({{"name", one.name},
                        {"from", one.from},
                        {"to", one.to},
                        {"capacity", std::uint64_t{one.capacity}}});
  }
  call.show(Record{{"file", call.arguments.operands.front()},
                   {"services", std::move(services)},
                   {"channels", std::move(channels)}});
}

Result<Exit> apply(const Invocation& call) {
  auto deployment = read_service_file(call.arguments.operands.front());
  if (!deployment) return deployment.error();
  if (!call.arguments.has("dry-run")) return carry_out(call, std::move(*deployment), true);
  show_plan(call, *deployment);
  return Exit::success;
}

Result<Exit> undeploy(const Invocation& call) {
  const auto outcomes = Outcomes::begin(call);
  if (!outcomes) return outcomes.error();
  const std::string& name = call.arguments.operands.front();
  const bool purge = call.arguments.has("purge");
  const auto tickets =
      call.client.ask<msg::ServiceTickets>(msg::UndeployService{.name = name, .purge = purge});
  if (!tickets) return tickets.error();
  const auto service = outcomes->await_own(*tickets);
  if (!service && is_refusal(service.error())) {
    call.confirm(name + " is gone, with its view", {{"name", name}, {"purged", true}});
    return Exit::success;
  }
  if (!service) return service.error();
  if (!service->outcome_failure.empty()) {
    return failure("{}: {}", standing_of(*service), service->outcome_failure);
  }
  if (service->state != msg::ServiceState::stopped) {
    return failure("{} was deployed again meanwhile", name);
  }
  call.confirm(fmt::format("{} is stopped; `{}` removes what is kept of it", name,
                           call.command_line("undeploy " + name + " --purge")),
               {{"name", name}, {"purged", false}});
  return Exit::success;
}

std::vector<Option> deploy_options() {
  std::vector<Option> options = service_options();
  options.insert(options.end(), {fresh_option, timeout_option, json_option});
  return options;
}

}  // namespace

std::vector<Command> deploy_commands() {
  return {
      {{.name = "deploy",
        .summary = "Start a service or change it, and wait until it runs",
        .operands = Operands::named_command,
        .operand_name = "NAME [-- COMMAND [ARG]...]",
        .options = deploy_options(),
        .examples = {"mesh deploy counter --program counter.so --checkpoint-every 30s",
                     "mesh deploy cache --port 6380 -- redis-server --port {port} --dir {state}"}},
       deploy},
      {{.name = "apply",
        .summary = "Deploy the services, channels and groups of a TOML file, all or none",
        .operands = Operands::one,
        .operand_name = "FILE",
        .options = {{"dry-run", "", "Check the file and print what it holds; change nothing"},
                    fresh_option,
                    timeout_option,
                    json_option},
        .examples = {"mesh apply pipeline.toml"}},
       apply},
      {{.name = "undeploy",
        .summary = "Stop a service, and keep its view for the next deploy",
        .operands = Operands::one,
        .operand_name = "NAME",
        .options = {{"purge", "", "Throw its view away too"}, timeout_option, json_option},
        .examples = {"mesh undeploy counter --purge"}},
       undeploy},
  };
}

}  // namespace mesh::cli
