// Asks the leader how a job stands, and warns if no member could ever run it.
#include "commands/prospects.hpp"

#include "client/job.hpp"

namespace mesh::cli {

std::optional<msg::JobView> glance_at(Client& client, JobId job) {
  constexpr Duration glance_patience = 2s;
  auto view = view_job(client, {.job = job}, {.patience = glance_patience});
  if (!view) return std::nullopt;
  return std::move(*view);
}

bool warn_if_never(const Invocation& call, const msg::JobView& view) {
  if (view.never.empty()) return false;
  call.console.warn(fmt::format(
      "no member could ever run job {} as it is: {}. It waits until the fleet or the policy "
      "changes, or `{}` changes it",
      raw(view.id), view.never, call.command_line(fmt::format("modify {}", raw(view.id)))));
  return true;
}

}  // namespace mesh::cli
