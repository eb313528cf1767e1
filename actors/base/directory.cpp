// Starts, finds and halts the actors of one site.
#include "base/directory.hpp"

#include "base/boot_time.hpp"
#include "base/error.hpp"
#include "base/relay.hpp"
#include "base/socket_actor.hpp"

namespace mesh {

Directory::Directory(caf::actor_system& system, bool stepped, MemberId member, ActorFactory factory,
                     Taps taps)
    : system_(system),
      stepped_(stepped),
      member_(member),
      factory_(std::move(factory)),
      taps_(std::move(taps)) {}

void Directory::start(Address root, Payload first,
                      std::function<void(const std::string&)> on_exit) {
  spawn({.address = root,
         .first = {.from = root.on(member_), .to = root, .payload = std::move(first)},
         .on_exit = std::move(on_exit)});
}

void Directory::post(Envelope envelope) {
  if (const caf::actor to = find(envelope.to)) caf::anon_send(to, std::move(envelope));
}

std::vector<Census> Directory::census() const {
  const std::lock_guard lock(mutex_);
  std::vector<Census> all;
  all.reserve(actors_.size());
  for (const auto& [address, entry] : actors_) {
    const ShellCounts& counts = *entry.counts;
    all.push_back(
        {address, entry.parent, counts.mailbox, counts.handled, Duration{counts.busy_ns}});
  }
  return all;
}

void Directory::halt() {
  std::map<Address, Entry> actors;
  {
    const std::lock_guard lock(mutex_);
    halted_ = true;
    actors.swap(actors_);
  }
  for (const auto& [address, entry] : actors)
    caf::anon_send_exit(entry.actor, caf::exit_reason::kill);
}

caf::actor Directory::spawn(ShellSeed seed) {
  const Address address = seed.address.on(member_);
  seed.directory = shared_from_this();
  seed.address = address;
  seed.actor = factory_(address);
  invariant(seed.actor != nullptr, "every role that is spawned has a class");
  const bool has_sockets = dynamic_cast<SocketActor*>(seed.actor.get()) != nullptr;
  const bool relays = dynamic_cast<Relay*>(seed.actor.get()) != nullptr && !stepped_;
  const bool own_thread = seed.actor->blocks() && !stepped_;
  // The child may run at once, and must find itself and be found from its first step.
  const std::lock_guard lock(mutex_);
  if (halted_) return {};
  Entry entry{.parent = seed.parent ? seed.first.from : Address{},
              .counts = seed.counts = std::make_shared<ShellCounts>()};
  entry.actor = has_sockets ? spawn_socket_shell(system_, std::move(seed))
                : relays    ? spawn_relay_shell(system_, std::move(seed))
                            : spawn_shell(system_, std::move(seed), own_thread);
  return (actors_[address] = std::move(entry)).actor;
}

void Directory::erase(const Address& address, caf::actor_id id) {
  const std::lock_guard lock(mutex_);
  const auto found = actors_.find(address);
  if (found != actors_.end() && found->second.actor.id() == id) actors_.erase(found);
}

caf::actor Directory::find(const Address& address) const {
  const bool here = address.member == MemberId::none || address.member == member_;
  const std::lock_guard lock(mutex_);
  const auto found = actors_.find((here ? address : local(Role::link)).on(member_));
  return found == actors_.end() ? caf::actor{} : found->second.actor;
}

Instant Directory::now() const {
  return stepped_ ? Instant{system_.clock().now()} : boot_time();
}

std::uint64_t Directory::wall_ms() const {
  // Virtual time starts on the first day of 2030.
  constexpr std::uint64_t virtual_epoch_ms = 1'893'456'000'000;
  if (stepped_) return virtual_epoch_ms + to_ms(system_.clock().now().time_since_epoch());
  return to_ms(std::chrono::system_clock::now().time_since_epoch());
}

}  // namespace mesh
