// The two ways to set up CAF.
#include "base/runtime.hpp"

#include <algorithm>

#include "base/directory.hpp"

namespace mesh {
namespace {

/// An actor yields its thread after this many messages, so a busy one cannot delay a heartbeat.
constexpr std::size_t messages_per_turn = 32;

/// The sites of one actor system.
class Sites {
 public:
  std::shared_ptr<Site> add(caf::actor_system& system, bool stepped, MemberId member,
                            ActorFactory factory, Taps taps) {
    std::erase_if(sites_, [](const auto& site) { return site->halted(); });
    return sites_.emplace_back(
        std::make_shared<Directory>(system, stepped, member, std::move(factory), std::move(taps)));
  }

  void halt() {
    for (const auto& site : sites_) site->halt();
  }

 private:
  std::vector<std::shared_ptr<Directory>> sites_;
};

struct ThreadedConfig : caf::actor_system_config {
  explicit ThreadedConfig(std::size_t threads) {
    load<caf::io::middleman>();
    // Work stealing polls while idle; sharing sleeps.
    set("scheduler.policy", caf::atom("sharing"));
    set("scheduler.max-threads", threads);
    set("scheduler.max-throughput", messages_per_turn);
    // Otherwise what a message sets off waits for one more read, which nearly always finds nothing.
    set("middleman.max-consecutive-reads", std::size_t{1});
    // These serve CAF's own network protocol, which is never opened.
    set("middleman.attach-utility-actors", true);
    set("middleman.workers", std::size_t{0});
  }
};

class Threaded final : public Runtime {
 public:
  explicit Threaded(std::size_t threads) : config_(threads), system_(config_) {}
  ~Threaded() override { sites_.halt(); }

  std::shared_ptr<Site> add_site(MemberId member, ActorFactory factory, Taps taps) override {
    return sites_.add(system_, false, member, std::move(factory), std::move(taps));
  }

 private:
  ThreadedConfig config_;
  caf::actor_system system_;
  Sites sites_;
};

struct SteppedConfig : caf::actor_system_config {
  SteppedConfig() { set("scheduler.policy", caf::atom("testing")); }
};

class Stepped final : public SteppedRuntime {
 public:
  Stepped()
      : system_(config_),
        coordinator_(dynamic_cast<caf::scheduler::test_coordinator&>(system_.scheduler())) {}

  ~Stepped() override {
    sites_.halt();
    coordinator_.run();
    coordinator_.clock().cancel_all();
    coordinator_.run();
  }

  std::shared_ptr<Site> add_site(MemberId member, ActorFactory factory, Taps taps) override {
    return sites_.add(system_, true, member, std::move(factory), std::move(taps));
  }

  Instant now() const override { return coordinator_.clock().now(); }
  std::size_t runnable() const override { return coordinator_.jobs.size(); }

  void run_one(std::size_t index) override {
    std::swap(coordinator_.jobs.front(), coordinator_.jobs.at(index));
    coordinator_.run_once();
  }

  bool fire_next_timer() override { return coordinator_.trigger_timeout(); }

  bool fire_timer_by(Instant limit) override {
    auto& clock = coordinator_.clock();
    if (clock.has_pending_timeout() && clock.schedule().begin()->first <= limit) {
      return clock.trigger_timeout();
    }
    clock.current_time = std::max(clock.current_time, limit);
    return false;
  }

 private:
  SteppedConfig config_;
  caf::actor_system system_;
  caf::scheduler::test_coordinator& coordinator_;
  Sites sites_;
};

}  // namespace

std::unique_ptr<Runtime> Runtime::threaded(std::size_t threads) {
  return std::make_unique<Threaded>(std::max<std::size_t>(threads, 1));
}

std::unique_ptr<SteppedRuntime> SteppedRuntime::make() {
  return std::make_unique<Stepped>();
}

}  // namespace mesh
