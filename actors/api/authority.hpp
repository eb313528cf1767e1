// Says whether a caller may read or change something, and who may if they may not.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "api/caller.hpp"
#include "base/error.hpp"
#include "base/payload.hpp"
#include "schema/fleet.hpp"
#include "schema/policy.hpp"
#include "schema/services.hpp"

namespace mesh {

/// Whose things are. A replica knows. This class itself knows nothing, so that with it only what
/// needs no lookup is allowed.
class Owners {
 public:
  Owners() = default;
  Owners(const Owners&) = delete;
  Owners& operator=(const Owners&) = delete;
  virtual ~Owners() = default;

  virtual const msg::Policy& policy() const;

  // Each fails if there is none such.
  virtual Result<std::string> of_job(JobId job) const;
  virtual Result<std::string> of_service(const std::string& name) const;
  virtual Result<std::string> of_instance(msg::InstanceId instance) const;

  /// Of each service in it, deployed or not.
  virtual std::vector<std::string> of_group(const std::string& /*name*/) const { return {}; }
  /// Whether the policy lets the member run the job's items.
  virtual bool may_run(JobId /*job*/, MemberId /*member*/) const { return false; }
  /// Whether a job or a service of the caller's names the blob. Fails if that is not yet known.
  virtual Result<bool> names_blob(const Caller& /*caller*/, const std::string& /*hash*/) const {
    return false;
  }
};

enum class Right : std::uint8_t {
  /// To read it, or to say what it runs: its owner's, and root's.
  own,
  /// To stop it, or to say when and where it runs: also an administrator's.
  manage
};

class Authority {
 public:
  /// `target` is the member that the request names, where that is known.
  Authority(const Caller& caller, const Owners& owners, const msg::MemberRecord* target = nullptr)
      : caller_(caller), owners_(owners), target_(target) {}

  const Caller& caller() const { return caller_; }
  const Owners& owners() const { return owners_; }
  const msg::MemberRecord* target() const { return target_; }

  bool is_administrator() const;

  /// `deed` follows "may", as in "change the policy".
  Result<> administers(std::string_view deed) const;
  Result<> has(Right right, JobId job) const;
  Result<> has(Right right, const std::string& service) const;
  /// `thing` is as in "job 3".
  Result<> has(Right right, std::string_view thing, const Result<std::string>& owner) const;

  /// As in "you are ann".
  std::string who() const;

 private:
  std::string administrators() const;

  const Caller& caller_;
  const Owners& owners_;
  const msg::MemberRecord* target_;
};

/// Whether the table in route.cpp lists it. Other commands and reads are members' own.
bool is_request(Kind kind);

/// By the request's rule in that table. The refusal says who may.
Result<> authorise(const Payload& request, const Authority& authority);

/// A user's name, or words for work that names none.
std::string owner_text(const std::string& owner);

}  // namespace mesh
