// Reads one service, and words where and how it is.
#include "client/service.hpp"

#include "net/endpoint.hpp"

namespace mesh::cli {
namespace {

std::vector<MemberId> places_of(const msg::ServiceView& service) {
  std::vector<MemberId> places;
  if (service.lockstep.empty()) {
    places.push_back(service.member);
  } else {
    for (const auto& rank : service.lockstep.front().ranks) places.push_back(rank.member);
  }
  std::erase(places, MemberId::none);
  return places;
}

}  // namespace

Result<msg::ServiceView> view_service(Client& client, const msg::ServicesQuery& query,
                                      const Asking& asking) {
  // A query with no name asks for all.
  if (query.name.empty()) return bad_input("the service's name is empty; see `mesh services`");
  auto views = client.ask<msg::ServiceViews>(query, asking);
  if (!views) return views.error();
  if (views->services.empty()) {
    return bad_input("there is no service '{}'; see `mesh services`", query.name);
  }
  return std::move(views->services.front());
}

std::string state_of(const msg::ServiceView& service) {
  return wire::EnumNameServiceState(service.state);
}

std::vector<std::string> members_of(const msg::ServiceView& service, const Fleet& fleet) {
  std::vector<std::string> names;
  for (const MemberId member : places_of(service)) names.push_back(fleet.name_of(member));
  return names;
}

bool is_on(const msg::ServiceView& service, MemberId member) {
  const std::vector<MemberId> places = places_of(service);
  return std::find(places.begin(), places.end(), member) != places.end();
}

std::optional<std::string> address_of(const msg::ServiceView& service, const Fleet& fleet) {
  const Member* member = fleet.find(service.member);
  if (member == nullptr || service.port == 0) return std::nullopt;
  const auto endpoint = parse_endpoint(member->record.address);
  if (!endpoint) return std::nullopt;
  return Endpoint{endpoint->host, service.port}.text();
}

std::string standing_of(const msg::ServiceView& service) {
  const char* verb = service.state == msg::ServiceState::failed ? "has" : "is";
  return fmt::format("{} {} {}{}{}", service.name, verb, state_of(service),
                     service.why.empty() ? "" : ": ", service.why);
}

}  // namespace mesh::cli
