// A site's table from addresses to running CAF actors.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/caf.hpp"
#include "base/runtime.hpp"

namespace mesh {

class Directory;

/// All that a shell starts with.
struct ShellSeed {
  std::shared_ptr<Directory> directory;
  Address address;
  std::shared_ptr<Actor> actor;
  Envelope first;
  /// Null for a root, which has `on_exit` instead.
  caf::actor parent;
  std::function<void(const std::string&)> on_exit;
};

caf::actor spawn_shell(caf::actor_system& system, ShellSeed seed, bool own_thread);
caf::actor spawn_socket_shell(caf::actor_system& system, ShellSeed seed);

class Directory final : public Site, public std::enable_shared_from_this<Directory> {
 public:
  Directory(caf::actor_system& system, bool stepped, MemberId member, ActorFactory factory);

  void start(Address root, Payload first, std::function<void(const std::string&)> on_exit) override;
  void post(Envelope envelope) override;
  void halt() override;

  /// Takes a seed that has its address, its first message and its parent.
  caf::actor spawn(ShellSeed seed);
  /// Does nothing if another actor has taken the address.
  void erase(const Address& address, caf::actor_id id);

  /// The actor there, or the link when the address is on another member; null if there is none.
  caf::actor find(const Address& address) const;

  bool halted() const { return halted_; }
  std::uint64_t wall_ms() const;

 private:
  caf::actor_system& system_;
  bool stepped_;
  MemberId member_;
  ActorFactory factory_;
  std::atomic<bool> halted_ = false;
  mutable std::mutex mutex_;
  std::map<Address, caf::actor> actors_;
};

}  // namespace mesh
