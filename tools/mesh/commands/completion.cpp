// Lists names for the shells' completion.
#include "commands/completion.hpp"

#include "base/escape.hpp"
#include "client/service.hpp"
#include "commands/policy.hpp"
#include "policy/rules.hpp"
#include "schema/jobs.hpp"

namespace mesh::cli {
namespace {

constexpr Duration completion_patience = 2s;

void offer_name(Console& console, const std::string& name, const std::string& note) {
  console.print(fmt::format("{}\t{}\n", escape_controls(name), escape_controls(note)));
}

Result<> offer_jobs(Client& client, Console& console) {
  const Instant deadline = now() + completion_patience;
  msg::JobsQuery query;
  for (bool more = true; more;) {
    const auto page = client.ask<msg::JobViews>(query);
    if (!page) return page.error();
    for (const msg::JobView& job : page->jobs) {
      offer_name(console, std::to_string(raw(job.id)),
                 fmt::format("{}, {}", wire::EnumNameJobState(job.state),
                             job.name.empty() ? job.summary : job.name));
      query.after = job.id;
    }
    more = page->more && !page->jobs.empty() && now() < deadline;
  }
  return {};
}

Result<> offer_members(Client& client, Console& console) {
  const auto fleet = read_fleet(client);
  if (!fleet) return fleet.error();
  for (const Member& one : fleet->members) offer_name(console, one.record.name, one.state());
  return {};
}

Result<> offer_services(Client& client, Console& console) {
  const auto views = client.ask<msg::ServiceViews>(msg::ServicesQuery{});
  if (!views) return views.error();
  for (const msg::ServiceView& one : views->services) offer_name(console, one.name, state_of(one));
  return {};
}

Result<> offer_queues(Client& client, Console& console) {
  const auto policy = fetch_policy(client);
  if (!policy) return policy.error();
  for (const msg::QueueRules& one : policy->queues) offer_name(console, one.name, "queue");
  if (policy->queues.empty()) offer_name(console, std::string{implicit_queue}, "queue");
  return {};
}

}  // namespace

Result<> print_names(const Words& words, Console& console, const Installation& installation) {
  const auto arguments = parse_arguments({.name = names_command_word,
                                          .summary = "List names for a shell's completion",
                                          .operands = Operands::one,
                                          .operand_name = "jobs|members|services|queues",
                                          .options = {{"dir", "DIR", "The member's state folder"}},
                                          .examples = {"mesh __names jobs"}},
                                         words);
  if (!arguments) return arguments.error();
  if (!arguments->help.empty()) {
    console.print(arguments->help);
    return {};
  }
  auto place = find_place(arguments->text("dir"), installation);
  if (!place) return place.error();
  place->autostart = false;
  Client client(std::move(*place), console, {.absence = 0s, .answer = completion_patience});
  const std::string& kind = arguments->operands.front();
  if (kind == "jobs") return offer_jobs(client, console);
  if (kind == "members") return offer_members(client, console);
  if (kind == "services") return offer_services(client, console);
  if (kind == "queues") return offer_queues(client, console);
  return bad_input("'{}' is not one of jobs, members, services and queues", kind);
}

}  // namespace mesh::cli
