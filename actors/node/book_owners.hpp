// Looks up owners in a replica's books.
#pragma once

#include "api/authority.hpp"

namespace mesh {

class BlobBook;
class JobBook;
class PolicyBook;
class Register;
class ServiceBook;

/// All are the same replica's.
struct Books {
  const JobBook& jobs;
  const ServiceBook& services;
  const BlobBook& blobs;
  const PolicyBook& policy;
};

class BookOwners final : public Owners {
 public:
  BookOwners(const Register& members, const Books& books) : members_(members), books_(books) {}

  const msg::Policy& policy() const override;
  Result<std::string> of_job(JobId job) const override;
  Result<std::string> of_service(const std::string& name) const override;
  Result<std::string> of_instance(msg::InstanceId instance) const override;
  std::vector<std::string> of_group(const std::string& name) const override;
  bool may_run(JobId job, MemberId member) const override;
  Result<bool> names_blob(const Caller& caller, const std::string& hash) const override;

 private:
  const Register& members_;
  Books books_;
};

}  // namespace mesh
