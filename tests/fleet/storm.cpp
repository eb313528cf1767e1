// Seeded faults, one after another, while clients submit and check. --rand-seed=N picks others.
#include <csignal>

#include "base/random.hpp"
#include "clients.hpp"
#include "hosts.hpp"

namespace mesh::test {
namespace {

enum class Blow { kill, pause, isolate, deafen, mute, cut_one_link, kill_all };

/// Each fault lasts until the fleet has got over it. The seed decides whom it strikes, when, and
/// whether it first strikes once briefly.
class Storm : public Hosts {
 public:
  explicit Storm(const Words& names)
      : names_(names), clients_(*this, names), random_(doctest::getContextOptions()->rand_seed) {
    add_voters(names);
  }

  void endure(const std::vector<Blow>& blows) {
    INFO("--rand-seed=", doctest::getContextOptions()->rand_seed);
    for (std::size_t round = 0; round < blows.size(); ++round) {
      INFO("round ", round);
      const bool at_leader = round % 2 == 0;
      if (random_.one_in(2)) {
        begin(blows[round], at_leader);
        heal();
      }
      begin(blows[round], at_leader);
      // More than the clients had in hand, so that some are both submitted and run under the fault.
      if (blows[round] != Blow::kill_all) clients_.finish_jobs(names_.size() + 1);
      heal();
    }
    clients_.finish_jobs(1);
    await_leader();
    for (const std::string& name : names_) await_member(name, "up");
    clients_.check();
  }

 private:
  void begin(Blow blow, bool at_leader) {
    clients_.finish_jobs(1);
    const Words order = lined_up(at_leader);
    clients_.work_for(random_.between(0ms, 200ms));
    strike(blow, order);
    clients_.work_for(random_.between(0ms, 500ms));
  }

  /// The members in a seeded order, with the leader first or last.
  Words lined_up(bool leader_first) {
    const std::string leader = await_leader();
    Words order = names_;
    std::erase(order, leader);
    std::rotate(order.begin(), order.begin() + static_cast<int>(random_.below(order.size())),
                order.end());
    order.insert(leader_first ? order.begin() : order.end(), leader);
    return order;
  }

  /// The victims are the largest minority at the head of `order`.
  void strike(Blow blow, const Words& order) {
    if (blow == Blow::kill_all) {
      kill_all();
    } else if (blow == Blow::cut_one_link) {
      separate(order.front(), order.back());
    } else {
      const auto majority = order.begin() + std::ssize(order) / 2;
      for (auto victim = order.begin(); victim != majority; ++victim) {
        strike_one(blow, *victim, Words(majority, order.end()));
      }
    }
  }

  void strike_one(Blow blow, const std::string& victim, const Words& majority) {
    if (blow == Blow::kill) kill(victim);
    if (blow == Blow::pause) process(victim).signal(SIGSTOP);
    for (const std::string& other : majority) {
      if (blow == Blow::isolate || blow == Blow::deafen) network.cut(other, victim);
      if (blow == Blow::isolate || blow == Blow::mute) network.cut(victim, other);
    }
  }

  void heal() {
    network.heal();
    for (const std::string& name : names_) {
      process(name).signal(SIGCONT);
      if (process(name).running()) continue;
      REQUIRE_MESSAGE(process(name).wait().code == 128 + SIGKILL, name, " ended unasked");
      start(name, launch_on_host(name));
    }
  }

  Words names_;
  Clients clients_;
  Random random_;
};

TEST_SUITE("needs-namespaces") {
  TEST_CASE("no job is lost or wrong when members are killed, one by one and all at once") {
    if (!has_namespaces()) return;
    Storm({"a", "b", "c"})
        .endure({Blow::kill, Blow::kill, Blow::kill_all, Blow::kill_all, Blow::kill});
  }

  TEST_CASE("no job is lost or wrong when members are paused") {
    if (!has_namespaces()) return;
    Storm({"a", "b", "c"}).endure({Blow::pause, Blow::pause});
  }

  TEST_CASE("no job is lost or wrong across partitions, in both directions or in one") {
    if (!has_namespaces()) return;
    Storm({"a", "b", "c"}).endure({Blow::deafen, Blow::isolate, Blow::mute, Blow::cut_one_link});
  }

  TEST_CASE("no job is lost or wrong when faults strike two members of five") {
    if (!has_namespaces()) return;
    Storm({"a", "b", "c", "d", "e"}).endure({Blow::isolate, Blow::kill, Blow::kill_all});
  }
}

}  // namespace
}  // namespace mesh::test
