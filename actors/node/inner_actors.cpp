// The class for each role.
#include "node/inner_actors.hpp"

#include "api/desk.hpp"
#include "blobs/blobs.hpp"
#include "blobs/transfer.hpp"
#include "consensus/replica.hpp"
#include "fleet/member.hpp"
#include "fleet/register.hpp"
#include "fleet/roster.hpp"
#include "fleet/survey.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/executor.hpp"
#include "jobs/job_book.hpp"
#include "jobs/lease.hpp"
#include "jobs/reader.hpp"
#include "node/leadership.hpp"
#include "node/supervisor.hpp"

namespace mesh {
namespace {

std::unique_ptr<Actor> make_replica(const ConsensusSettings& settings) {
  std::vector<std::unique_ptr<Machine>> machines;
  machines.push_back(std::make_unique<JobBook>());
  machines.push_back(std::make_unique<Register>());
  return std::make_unique<Replica>(std::move(machines), settings);
}

}  // namespace

std::unique_ptr<Actor> make_inner_actor(const Address& address,
                                        const ConsensusSettings& consensus) {
  switch (address.role) {
    case Role::node:
      return std::make_unique<Supervisor>();
    case Role::replica:
      return make_replica(consensus);
    case Role::roster:
      return std::make_unique<Roster>();
    case Role::member:
      return std::make_unique<Member>();
    case Role::survey:
      return std::make_unique<Survey>();
    case Role::blobs:
      return std::make_unique<Blobs>();
    case Role::transfer:
      return std::make_unique<Transfer>();
    case Role::executor:
      return std::make_unique<Executor>();
    case Role::reader:
      return std::make_unique<Reader>();
    case Role::desk:
      return std::make_unique<Desk>();
    case Role::leadership:
      return std::make_unique<Leadership>();
    case Role::dispatcher:
      return std::make_unique<Dispatcher>();
    case Role::lease:
      return std::make_unique<Lease>();
    default:
      return nullptr;
  }
}

}  // namespace mesh
