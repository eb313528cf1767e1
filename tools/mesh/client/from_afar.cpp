// Asks members what this host cannot tell, and words what it cannot do.
#include "client/from_afar.hpp"

#include "schema/jobs.hpp"

namespace mesh::cli {

Result<> check_on_members(Client& client, const Fleet& fleet, const msg::JobSpec& work) {
  constexpr Duration patience = 5s;
  const msg::CheckJob check{.spec = encode(work).copy()};
  Result<> outcome;
  for (const Member& member : fleet.members) {
    if (!member.reachable() || !member.is_among(work.on)) continue;
    const auto fit =
        client.ask<msg::Done>(check, {.member = member.record.id, .patience = patience});
    if (fit || !is_refusal(fit.error())) return {};
    if (outcome) outcome = bad_input("on {}, {}", member.record.name, fit.error().message);
  }
  return outcome;
}

Result<> check_needs_no_origin(const msg::JobSpec& spec) {
  if (spec.send_each.empty()) return {};
  return bad_input(
      "--send {} has a placeholder, so items would pull their files from a member on this host, "
      "and "
      "a client has none; send the folder that holds them",
      spec.send_each.front());
}

Error no_local_fleet(const Place& place) {
  return bad_input(
      "{} holds a client's certificate, and no member; name a folder for a local fleet with --dir, "
      "or the fleet's hosts with --hosts",
      place.folder.root);
}

}  // namespace mesh::cli
