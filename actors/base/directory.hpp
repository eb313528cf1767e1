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

/// A shell's counts, which other threads read.
struct ShellCounts {
  std::atomic<std::uint64_t> mailbox = 0;
  std::atomic<std::uint64_t> handled = 0;
  std::atomic<Duration::rep> busy_ns = 0;
};

/// All that a shell starts with.
struct ShellSeed {
  std::shared_ptr<Directory> directory;
  Address address;
  std::shared_ptr<Actor> actor;
  Envelope first;
  /// Null for a root, which has `on_exit` instead.
  caf::actor parent;
  std::function<void(const std::string&)> on_exit;
  std::shared_ptr<ShellCounts> counts;
};

caf::actor spawn_shell(caf::actor_system& system, ShellSeed seed, bool own_thread);
caf::actor spawn_relay_shell(caf::actor_system& system, ShellSeed seed);
caf::actor spawn_socket_shell(caf::actor_system& system, ShellSeed seed);

class Directory final : public Site, public std::enable_shared_from_this<Directory> {
 public:
  Directory(caf::actor_system& system, bool stepped, MemberId member, ActorFactory factory,
            Taps taps);

  void start(Address root, Payload first, std::function<void(const std::string&)> on_exit) override;
  void post(Envelope envelope) override;
  std::vector<Census> census() const override;
  void halt() override;

  /// Takes a seed that has its address, its first message and its parent.
  caf::actor spawn(ShellSeed seed);
  /// Does nothing if another actor has taken the address.
  void erase(const Address& address, caf::actor_id id);

  /// The actor there, or the link when the address is on another member; null if there is none.
  caf::actor find(const Address& address) const;

  const Taps& taps() const { return taps_; }
  bool halted() const { return halted_; }
  Instant now() const;
  std::uint64_t wall_ms() const;

 private:
  struct Entry {
    caf::actor actor;
    Address parent;
    std::shared_ptr<ShellCounts> counts;
  };

  caf::actor_system& system_;
  bool stepped_;
  MemberId member_;
  ActorFactory factory_;
  Taps taps_;
  std::atomic<bool> halted_ = false;
  mutable std::mutex mutex_;
  std::map<Address, Entry> actors_;
};

}  // namespace mesh
