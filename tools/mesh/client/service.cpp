// Reads one service, and words where and how it is.
#include "client/service.hpp"

#include "net/endpoint.hpp"

namespace mesh::cli {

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
