// The class for each role.
#include "node/inner_actors.hpp"

#include "api/desk.hpp"
#include "api/porter.hpp"
#include "api/terminal_relay.hpp"
#include "blobs/blobs.hpp"
#include "blobs/collector.hpp"
#include "blobs/curator.hpp"
#include "blobs/transfer.hpp"
#include "consensus/replica.hpp"
#include "events/event_book.hpp"
#include "files/courier.hpp"
#include "fleet/client_book.hpp"
#include "fleet/member.hpp"
#include "fleet/register.hpp"
#include "fleet/roster.hpp"
#include "fleet/survey.hpp"
#include "gangs/event_logger.hpp"
#include "gangs/gang.hpp"
#include "gangs/gang_book.hpp"
#include "gangs/rank.hpp"
#include "images/assembler.hpp"
#include "jobs/archivist.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/executor.hpp"
#include "jobs/job_book.hpp"
#include "jobs/lease.hpp"
#include "jobs/reader.hpp"
#include "jobs/usage_book.hpp"
#include "node/commands.hpp"
#include "node/leadership.hpp"
#include "node/supervisor.hpp"
#include "plugins/advisor.hpp"
#include "policy/policy_book.hpp"
#include "services/migration.hpp"
#include "services/reconciler.hpp"
#include "services/scheduler.hpp"
#include "services/service.hpp"
#include "services/service_book.hpp"
#include "services/switchboard.hpp"
#include "services/view_transfer.hpp"

namespace mesh {
namespace {

std::unique_ptr<Actor> make_replica(const ConsensusSettings& settings,
                                    const DormancySettings& dormancy) {
  std::vector<std::unique_ptr<Machine>> machines;
  auto blobs = std::make_unique<BlobBook>();
  auto members = std::make_unique<Register>();
  auto usage = std::make_unique<UsageBook>(*members);
  auto policy = std::make_unique<PolicyBook>(*blobs);
  auto jobs = std::make_unique<JobBook>(*blobs, *policy, usage.get(), dormancy);
  auto services = std::make_unique<ServiceBook>(*members, *blobs, *policy);
  auto streams = std::make_unique<StreamBook>(*jobs);
  auto gangs = std::make_unique<GangBook>(*jobs, *blobs, *streams);
  auto events = std::make_unique<EventBook>(*members, *services, *policy);
  auto commands =
      std::make_unique<Commands>(*members, *events, Books{*jobs, *services, *blobs, *policy});
  machines.push_back(std::move(jobs));
  machines.push_back(std::move(gangs));
  machines.push_back(std::move(streams));
  machines.push_back(std::move(usage));
  machines.push_back(std::move(blobs));
  machines.push_back(std::make_unique<ClientBook>(*members));
  // It passes on the commands of the three after it, to see what they change.
  machines.push_back(std::move(events));
  machines.push_back(std::move(services));
  machines.push_back(std::move(policy));
  machines.push_back(std::move(members));
  return std::make_unique<Replica>(std::move(machines), std::move(commands), settings);
}

std::unique_ptr<Actor> make_view_transfer(const Address& address) {
  if (address.key == source_transfer(move_of_transfer(address.key)).key) {
    return std::make_unique<ViewSender>();
  }
  return std::make_unique<ViewReceiver>();
}

}  // namespace

std::unique_ptr<Actor> make_inner_actor(const Address& address, const ConsensusSettings& consensus,
                                        const DormancySettings& dormancy) {
  switch (address.role) {
    case Role::node:
      return std::make_unique<Supervisor>();
    case Role::replica:
      return make_replica(consensus, dormancy);
    case Role::roster:
      return std::make_unique<Roster>();
    case Role::member:
      return std::make_unique<Member>();
    case Role::survey:
      return std::make_unique<Survey>();
    case Role::blobs:
      return std::make_unique<Blobs>();
    case Role::collector:
      return std::make_unique<Collector>();
    case Role::transfer:
      return std::make_unique<Transfer>();
    case Role::courier:
      return std::make_unique<Courier>();
    case Role::executor:
      return std::make_unique<Executor>();
    case Role::reader:
      return std::make_unique<Reader>();
    case Role::assembler:
      return std::make_unique<Assembler>();
    case Role::desk:
      return std::make_unique<Desk>();
    case Role::porter:
      return std::make_unique<Porter>();
    case Role::terminal:
      return std::make_unique<TerminalRelay>();
    case Role::leadership:
      return std::make_unique<Leadership>();
    case Role::dispatcher:
      return std::make_unique<Dispatcher>();
    case Role::advisor:
      return std::make_unique<Advisor>();
    case Role::curator:
      return std::make_unique<Curator>();
    case Role::archivist:
      return std::make_unique<Archivist>();
    case Role::lease:
      return std::make_unique<Lease>();
    case Role::gang:
      return std::make_unique<Gang>();
    case Role::logger:
      return std::make_unique<EventLogger>();
    case Role::rank:
      return std::make_unique<RankActor>();
    case Role::scheduler:
      return std::make_unique<Scheduler>();
    case Role::migration:
      return std::make_unique<Migration>();
    case Role::reconciler:
      return std::make_unique<Reconciler>();
    case Role::service:
      return std::make_unique<Service>();
    case Role::view_transfer:
      return make_view_transfer(address);
    case Role::switchboard:
      return std::make_unique<Switchboard>();
    default:
      return nullptr;
  }
}

}  // namespace mesh
