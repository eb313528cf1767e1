// Reads the user from a job's or a service's committed spec.
#include "node/book_owners.hpp"

#include <algorithm>

#include "blobs/blob_book.hpp"
#include "fleet/register.hpp"
#include "jobs/job_book.hpp"
#include "policy/policy_book.hpp"
#include "services/service_book.hpp"

namespace mesh {
namespace {

const std::string& owner_of(const msg::ServiceRecord& service) {
  return work_of(spec_of(service)).user;
}

}  // namespace

const msg::Policy& BookOwners::policy() const {
  return books_.policy.policy();
}

Result<std::string> BookOwners::of_job(JobId job) const {
  return books_.jobs.owner_of(job);
}

Result<std::string> BookOwners::of_service(const std::string& name) const {
  const msg::ServiceRecord* service = books_.services.table().find(name);
  if (service == nullptr) return no_such_service(name);
  return owner_of(*service);
}

Result<std::string> BookOwners::of_instance(InstanceId instance) const {
  const auto is_it = [&](const msg::Home& home) { return home.instance() == instance; };
  for (const auto& [id, service] : books_.services.table().services) {
    if (std::any_of(service.homes.begin(), service.homes.end(), is_it)) return owner_of(service);
  }
  return failure("no service has a copy numbered {} any more; see `mesh services`", raw(instance));
}

std::vector<std::string> BookOwners::of_group(const std::string& name) const {
  std::vector<std::string> owners;
  for (const auto& [id, service] : books_.services.table().services) {
    const std::string& group = is_rank(service) ? name_of(service) : spec_of(service).group;
    if (!name.empty() && group == name) owners.push_back(owner_of(service));
  }
  return owners;
}

bool BookOwners::may_run(JobId job, MemberId member) const {
  const Job* found = books_.jobs.awake(job);
  const msg::MemberRecord* record = members_.records().find(member);
  return found != nullptr && record != nullptr && !record->removed &&
         why_forbidden(policy(), found->tenant(), *record).empty();
}

Result<bool> BookOwners::names_blob(const Caller& caller, const std::string& hash) const {
  const auto is_callers = [&](const Namer& namer) {
    if (namer.sort == msg::NamerSort::service) {
      const msg::ServiceRecord* service = books_.services.table().find(ServiceId{namer.id});
      return service != nullptr && caller.owns(owner_of(*service));
    }
    if (!namer.is_of_job()) return false;
    const Result<std::string> owner = of_job(JobId{namer.id});
    return owner && caller.owns(*owner);
  };
  const BlobBook::Entry* blob = books_.blobs.find_so_far(hash);
  if (blob != nullptr && std::ranges::any_of(blob->namers, is_callers)) return true;
  if (books_.blobs.is_whole()) return false;
  return unavailable("it has yet to read whose each blob is");
}

}  // namespace mesh
