// A simulated fleet: the real actors of many members, on simulated hosts, from one seed.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "consensus/settings.hpp"
#include "jobs/book_settings.hpp"
#include "schema/api.hpp"
#include "world/network.hpp"
#include "world/observer.hpp"

namespace mesh::sim {

class World {
 public:
  using Answered = std::function<void(const Payload& answer, bool stale)>;

  explicit World(std::uint64_t seed);
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  /// For members that start from now on.
  ConsensusSettings consensus;
  DormancySettings dormancy;
  /// For hosts that are added from now on.
  BlobLimits blob_limits;
  bool stores_in_segments = false;
  std::function<Taps(const Host&)> taps_for;
  /// Now and then an actor is replaced by one that is loaded from its saved state. If it has left a
  /// field out, the run goes another way.
  bool reloads = false;
  /// Without it, every member's load is unknown. Set it before the first member starts.
  bool measures_load = false;
  /// The one observer that is told when an actor's own work starts and ends.
  Observer* timer = nullptr;
  /// While it is set, programs' steps send on their outputs.
  bool services_produce = true;
  std::map<ChannelId, std::uint64_t> messages_sent;
  /// By open job and position: the input that each item has run with.
  std::map<JobId, std::map<std::uint64_t, std::string>> inputs_used;
  /// By path: the sum that each image file was last painted from.
  std::map<std::string, Bytes> pictures;

  Timeline& timeline() { return timeline_; }
  Network& network() { return network_; }
  Random& random() { return random_; }
  std::map<MemberId, Host>& hosts() { return hosts_; }
  Instant now() const { return timeline_.now(); }

  /// The observer must outlast the world's last step, or be taken off between two steps.
  void watch(Observer& observer) { observers_.push_back(&observer); }
  void unwatch(Observer& observer) { std::erase(observers_, &observer); }
  template <class Call>
  void each_observer(Call&& call) {
    for (Observer* observer : observers_) call(*observer);
  }

  /// The first member founds the fleet. A later one starts when the fleet has admitted it.
  void add_member(std::uint32_t cpus, bool worker = false);
  void start(Host& host);
  /// To `killed`, or to `off`, which also loses what the disk has not synced.
  void crash(Host& host, Power power);
  /// As SIGTERM does.
  static void stop(Host& host);
  /// Starts a member that was told to stop, as soon as it has.
  void restart(Host& host);
  static void pause(Host& host);
  void resume(Host& host) const;
  /// Somebody sits down at the host, or leaves it.
  static void set_owner(Host& host, bool present);
  /// The next item to start there loses its worker.
  void kill_worker(const Host& host) { doomed_workers_.insert(host.id()); }
  bool take_worker_kill(const Host& host) { return doomed_workers_.erase(host.id()) > 0; }
  /// Returns the path of a new spool file.
  std::string spool(Host& host, const std::string& content);

  std::uint64_t new_serial() { return ++last_serial_; }

  Host& any_host();
  /// Asks one member, once. If that member goes, the answer is Fault::unavailable.
  void ask_at(const Host& host, const Payload& request, Answered answered, std::uint64_t id = 0);
  /// As a client does: asks any member, and asks again with the same request id until the answer
  /// is something other than Fault::unavailable.
  void ask(const Payload& request, Answered answered, std::uint64_t id = 0);

  /// Keeps the first reason, and ends the run.
  void fail(std::string reason);
  const std::optional<std::string>& failure() const { return failure_; }
  /// False if the time ran out, or the run failed.
  bool run_until(const std::function<bool()>& condition, Duration limit);
  /// Of every step so far: who handled what, and when.
  std::uint64_t hash() const { return hash_; }

 private:
  class Hosted;

  std::unique_ptr<Actor> make_actor(Host& host, const Address& address);
  Host& add_host(msg::MemberRecord record);
  void on_answer(const Envelope& mail);
  void record(const Step& step);

  Random random_;
  Random reload_random_{0};
  Random segment_random_;
  std::map<MemberId, Host> hosts_;
  std::vector<Observer*> observers_;
  std::set<MemberId> doomed_workers_;
  std::map<std::uint64_t, Answered> requests_;
  std::uint64_t last_serial_ = 0;
  std::uint64_t hash_ = 0;
  std::optional<std::string> failure_;
  Timeline timeline_;
  Network network_;
};

}  // namespace mesh::sim
