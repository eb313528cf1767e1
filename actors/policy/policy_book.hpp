// The replicated policy: it takes new versions, and tells those who follow it.
#pragma once

#include <map>
#include <string>

#include "base/state.hpp"
#include "consensus/machine.hpp"
#include "schema/policy_book.hpp"

namespace mesh {

class BlobBook;

class PolicyBook final : public Machine {
 public:
  /// Plugins are blobs, and `blobs` is the same replica's book of them.
  explicit PolicyBook(BlobBook& blobs) : blobs_(blobs) {}

  std::vector<msg::Space> restores_from() const override { return {msg::Space::policy}; }
  void clear() override;
  bool restore(const msg::Row& row) override;
  void restored(Context& /*context*/) override {}
  std::optional<Payload> apply(const Payload& command, Applying& applying) override;
  bool handle(const Payload& message, const Asker& asker, bool leading, Context& context) override;

  /// Empty, and of version 0, until one is applied.
  const msg::Policy& policy() const { return policy_; }

  /// Sends each later version to a local actor, in place of any other of its role, for as long as
  /// the replica leads.
  void enrol(const Asker& watcher) { watchers_[watcher.address.role] = watcher; }

  bool show_state(Archive& archive) override;
  MESH_STATE(policy_, watchers_)

 private:
  Payload on(msg::ApplyPolicy command, Applying& applying);
  Payload on(const msg::SetSupply& command, Applying& applying);
  Payload commit(msg::Policy next, const std::string& user, Applying& applying);

  BlobBook& blobs_;
  msg::Policy policy_;

  // Not replicated.
  std::map<Role, Asker> watchers_;
};

}  // namespace mesh
