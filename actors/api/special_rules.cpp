// Looks up each thing that such a request touches.
#include "api/special_rules.hpp"

#include <set>

#include "policy/rules.hpp"

namespace mesh {
namespace {

Result<> check_name_is_free(const std::string& name, const Authority& authority) {
  const Result<std::string> owner = authority.owners().of_service(name);
  if (!owner || authority.caller().owns(*owner)) return {};
  return failure(
      "service {} belongs to {}, and {}; choose another name, or have its owner or an "
      "administrator run `mesh undeploy --purge {}`",
      name, owner_text(*owner), authority.who(), name);
}

Result<> check_group_is_free(const std::string& group, const Authority& authority) {
  for (const std::string& owner : authority.owners().of_group(group)) {
    if (authority.caller().owns(owner)) continue;
    return failure("group {} holds services of {}, and {}; choose another name for yours", group,
                   owner_text(owner), authority.who());
  }
  return {};
}

Result<> check_channel_end(const std::string& channel, const std::string& end,
                           const Authority& authority) {
  const Result<std::string> owner = authority.owners().of_service(end);
  if (!owner || authority.caller().owns(*owner)) return {};
  return failure("channel {} ends at {}, which belongs to {}, and {}; join only your own services",
                 channel, end, owner_text(*owner), authority.who());
}

}  // namespace

Result<> may_deploy(const msg::DeployServices& deploy, const Authority& authority) {
  std::set<std::string> groups;
  for (const msg::ServiceSpec& service : deploy.services) {
    if (auto free = check_name_is_free(service.name, authority); !free) return free;
    if (service.group.empty() || !groups.insert(service.group).second) continue;
    if (auto free = check_group_is_free(service.group, authority); !free) return free;
  }
  std::set<std::string> ends;
  for (const msg::ChannelSpec& channel : deploy.channels) {
    for (const std::string& end : {channel.from, channel.to}) {
      if (!ends.insert(end).second) continue;
      if (auto own = check_channel_end(channel.name, end, authority); !own) return own;
    }
  }
  return {};
}

Result<> may_reform(const msg::ReformGroup& reform, const Authority& authority) {
  const std::vector<std::string> owners = authority.owners().of_group(reform.name);
  if (owners.empty() && !authority.is_administrator()) {
    return bad_input("there is no group {:.80}; see `mesh services`", reform.name);
  }
  for (const std::string& owner : owners) {
    if (auto may = authority.has(Right::manage, "group " + reform.name, owner); !may) return may;
  }
  return {};
}

Result<> may_read_output(const msg::ServiceOutputQuery& query, const Authority& authority) {
  return authority.has(Right::own, "that service", authority.owners().of_instance(query.instance));
}

Result<> may_read_blob(const msg::BlobRead& read, const Authority& authority) {
  const Caller& caller = authority.caller();
  if (caller.holds_keys()) return {};
  const Result<bool> named = authority.owners().names_blob(caller, read.hash);
  if (!named) return named.error();
  if (*named) return {};
  return failure("blob {:.64} is part of no job or service of yours, and {}; see `mesh jobs`",
                 read.hash, authority.who());
}

Result<> may_add(const msg::AddItems& add, const Authority& authority) {
  return authority.has(add.count == 0 ? Right::manage : Right::own, add.job);
}

Result<> may_read_inputs(const msg::InputsQuery& query, const Authority& authority) {
  const Caller& caller = authority.caller();
  if (caller.through_worker() && authority.owners().may_run(query.job, caller.worker)) return {};
  return authority.has(Right::own, query.job);
}

Result<> may_back_up(const Authority& authority) {
  if (auto may = authority.administers("make a backup"); !may) return may;
  if (authority.caller().holds_keys()) return {};
  return failure(
      "a backup holds every user's output and environment, so only root or whoever runs a member "
      "may make one, and {}; ask them",
      authority.who());
}

Result<> may_check(const msg::CheckJob& check, const Authority& authority) {
  const msg::MemberRecord* member = authority.target();
  const auto spec = decode<msg::JobSpec>(check.spec);
  if (!spec) return bad_input("the job's description is damaged");
  if (member == nullptr || member->host.empty()) {
    return unavailable("that member has not yet said whom it runs as; see `mesh members`");
  }
  Tenant tenant = tenant_of(*spec);
  tenant.user = authority.caller().user;
  const std::string why = why_forbidden(authority.owners().policy(), tenant, *member);
  return why.empty() ? Result<>{} : failure("{}", why);
}

Result<> may_apply(const msg::ApplyPolicy& apply, const Authority& authority) {
  if (auto may = authority.administers("change the policy"); !may) return may;
  const msg::Policy& present = authority.owners().policy();
  // The book refuses what is malformed, or rests on an older version.
  if (authority.caller().holds_keys() || apply.policy.size() != 1 ||
      apply.based_on < present.version) {
    return {};
  }
  if (apply.based_on > present.version) {
    return unavailable("it does not have version {} of the policy yet", apply.based_on);
  }
  const auto refuse = [&](std::string_view part, std::string_view danger) {
    return failure(
        "{}, so only root or whoever runs a member may change the policy's {}, and {}; ask them, "
        "or leave that part as `mesh policy show` has it",
        danger, part, authority.who());
  };
  const msg::Policy& wanted = apply.policy.front();
  if (wanted.plugins != present.plugins) return refuse("plugins", "a plugin runs on the leader");
  if (wanted.guests == present.guests) return {};
  return refuse("guests", "a member's user and its guests can read each other's work");
}

Result<> may_invite(const msg::InviteQuery& invite, const Authority& authority) {
  if (auto may = authority.administers("invite"); !may) return may;
  const Caller& caller = authority.caller();
  const std::string& user = invite.client.empty() ? invite.invited_by : invite.client;
  if (user == root_user && !caller.is_root()) {
    return failure("only root may invite on root's behalf, and {}; ask root", authority.who());
  }
  if (caller.holds_keys()) return {};
  if (invite.client.empty() && !invite.worker) {
    return failure(
        "an ordinary member can act as any user, so only root or whoever runs one may invite "
        "another, and {}; ask them, or invite with --worker",
        authority.who());
  }
  if (user == caller.user) return {};
  return failure(
      "whoever has that invitation can act as {:.80}, so only root or whoever runs a member may "
      "make it, and {}; ask them",
      user, authority.who());
}

}  // namespace mesh
