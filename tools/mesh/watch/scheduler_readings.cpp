// Services, the decisions about them, and queues.
#include <algorithm>
#include <span>

#include "commands/policy.hpp"
#include "commands/services.hpp"
#include "watch/readings.hpp"

namespace mesh::cli {

Result<Record> read_services(const Reading& from) {
  auto views = from.client.ask<msg::ServiceViews>(msg::ServicesQuery{});
  if (!views) return views.error();
  drop_stopped(views->services);
  Records services;
  for (const auto& service : views->services) services.push_back(record_of(service, from.fleet));
  return Record{{"services", std::move(services)}, {"paused", views->paused}};
}

Result<Record> read_service(const Reading& from, const std::string& name) {
  const auto service = view_service(from.client, {.name = name, .detail = true});
  if (!service) return service.error();
  return explanation_of(*service, from.fleet);
}

Result<Record> read_decisions(const Reading& from, std::uint64_t limit) {
  const auto log = from.client.ask<msg::Decisions>(msg::DecisionsQuery{});
  if (!log) return log.error();
  const std::span all{log->decisions};
  Records decisions;
  for (const msg::Decision& one : all.last(std::min<std::uint64_t>(limit, all.size()))) {
    decisions.push_back(record_of(one));
  }
  return Record{{"decisions", std::move(decisions)}};
}

Result<Record> read_queues(const Reading& from) {
  return queues_record(from.client);
}

}  // namespace mesh::cli
