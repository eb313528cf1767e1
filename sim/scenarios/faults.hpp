// Does seeded harm to a world for a while, and then mends all of it.
#pragma once

#include <functional>
#include <set>
#include <string_view>
#include <vector>

#include "checkers/consensus.hpp"

namespace mesh::sim {

enum class Harm : std::uint8_t {
  delay,
  reset,
  partition,
  one_way_partition,
  kill,
  power_cut,
  power_cut_of_all,
  stop,
  pause,
  stall,
  slow_disk,
  full_disk,
  clock_drift,
  clock_jump,
  worker_crash,
  crawl,
  missing_folder,
  service_crash,
  service_hang,
  owner,
  join,
  leave,
};

constexpr std::size_t harm_count = static_cast<std::size_t>(Harm::leave) + 1;

class Faults final : public Observer {
 public:
  Faults(World& world, const Consensus& consensus) : world_(world), consensus_(consensus) {
    world.watch(*this);
  }

  /// One of these about once in each `interval`, until `heal`. With `lasting`, about half of them
  /// outlast a service's permit.
  void start(std::vector<Harm> mix, Duration interval, bool lasting);
  void heal();

  /// Chance alone would seldom hit a steal, a move or an answer on its way, so some faults wait
  /// for one.
  void on_step(const Step& step) override;

 private:
  void strike();
  void strike_soon(MemberId member);
  void watch_services(const Step& step);
  void ask_as_a_stranger(const Step& step);
  void do_harm(Harm harm, Host& host);
  void harm_services(Harm harm, Host& host);
  void harm_process(Harm harm, Host& host);
  void partition(Host& host, bool one_way);
  void leave(Host& host);
  /// The leader, more often than any other.
  Host& victim();
  /// Happens after a seeded while, or when everything heals.
  void mend_later(std::function<void()> mend);

  World& world_;
  const Consensus& consensus_;
  std::vector<Harm> mix_;
  Duration interval_{};
  bool lasting_ = false;
  Instant last_transfer_;
  std::map<std::uint64_t, std::function<void()>> mends_;
  std::uint64_t last_mend_ = 0;
  std::uint64_t joins_ = 0;
  bool leaving_ = false;
  bool healed_ = false;
};

}  // namespace mesh::sim
