// The reasons for which a request about members is refused, each with its next step.
#include "api/vetting.hpp"

#include <algorithm>

#include "fleet/view.hpp"
#include "schema/services.hpp"

namespace mesh {
namespace {

Result<> vet_removal(const std::string& name, const msg::FleetView& view) {
  const auto leaving = std::find_if(view.members.begin(), view.members.end(), [&](const auto& one) {
    return one.record.front().name == name;
  });
  // The register answers for a name that is unknown here.
  if (leaving == view.members.end()) return {};
  if (view.members.size() == 1) {
    return failure("{} is the last member; to end the fleet, stop it and delete its state folder",
                   name);
  }
  if (!leaving->voter) return {};
  const std::vector<MemberId> voters = voters_of(view);
  if (voters.size() == 1) {
    return failure(
        "{} is the only voter, so there is no quorum without it; add members until three vote, or "
        "stop it and run `mesh-node --recover` on its standby",
        name);
  }
  std::vector<MemberId> lost = voters;
  std::erase_if(lost, [&](MemberId one) { return one == id_of(*leaving) || !is_lost(view, one); });
  const std::size_t staying = voters.size() - 1 - lost.size();
  if (staying > voters.size() / 2) return {};
  return failure("removing {} would leave {} of {} voters running, which is no quorum; {}", name,
                 staying, voters.size(),
                 lost.empty() ? "the seats are changing, so try again in a moment"
                              : fmt::format("first start or remove {}", names_of(view, lost)));
}

}  // namespace

Result<> vet(const Payload& request, MemberId self, const msg::FleetView& view) {
  if (request.is<msg::SteerScheduler>() && is_worker(view, self)) {
    return failure(
        "{} joined as a worker, so it cannot steer the scheduler; run this on another member",
        name_of(view, self));
  }
  if (!request.is<msg::RemoveMember>() && !request.is<msg::SetMode>()) return {};
  if (is_worker(view, self)) {
    return failure("{} joined as a worker, so it cannot manage members; run this on another member",
                   name_of(view, self));
  }
  const auto removal = request.as<msg::RemoveMember>();
  return removal ? vet_removal(removal->name, view) : Result<>{};
}

}  // namespace mesh
