// Looks up owners in a replica's books.
#pragma once

#include "api/authority.hpp"

namespace mesh {

class BlobBook;
class JobBook;
class PolicyBook;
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
  explicit BookOwners(const Books& books) : books_(books) {}

  const msg::Policy& policy() const override;
  Result<std::string> of_job(JobId job) const override;
  Result<std::string> of_service(const std::string& name) const override;
  Result<std::string> of_instance(msg::InstanceId instance) const override;
  std::vector<std::string> of_group(const std::string& name) const override;
  bool names_blob(const Caller& caller, const std::string& hash) const override;

 private:
  Books books_;
};

}  // namespace mesh
