// The replicated state of all services: it applies their commands and answers questions on them.
#pragma once

#include <deque>

#include "consensus/machine.hpp"
#include "fleet/register.hpp"
#include "services/table.hpp"

namespace mesh {

class BlobBook;
class PolicyBook;

class ServiceBook final : public Machine {
 public:
  /// Commands name members, blobs and queues, and these are the same replica's lists of them.
  ServiceBook(const Register& members, BlobBook& blobs, const PolicyBook& policy)
      : members_(members), blobs_(blobs), policy_(policy) {}

  std::vector<msg::Space> restores_from() const override;
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  const ServiceTable& table() const { return table_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(table_, decisions_, watched_)

 private:
  Result<MemberId> member_named(const std::string& name) const;
  /// Fills in what their queues imply.
  Result<> admit_all(msg::DeployServices& command) const;
  Result<msg::ServiceViews> views(const msg::ServicesQuery& query) const;
  Payload locate(const std::string& name) const;
  msg::ServiceNews everything() const;
  void name_blobs(const msg::ServiceNews& news, Applying& applying) const;

  const Register& members_;
  BlobBook& blobs_;
  const PolicyBook& policy_;
  ServiceTable table_;
  std::deque<msg::Decision> decisions_;

  /// Not replicated: the term whose scheduler is told of changes.
  Term watched_ = Term::none;
};

}  // namespace mesh
