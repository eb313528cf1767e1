// A dispatcher on a stage, with the words to tell it what a fleet and a job book would.
#pragma once

#include "jobs/dispatcher.hpp"
#include "support/stage.hpp"

namespace mesh::test {

constexpr MemberId ada{1};
constexpr MemberId bob{2};

class Leader {
 public:
  static constexpr Term term{7};

  /// One member for each count of CPUs. Without inherited jobs, all have answered the roll call.
  /// With `reserves` the scheduler has said that services need nothing.
  explicit Leader(const std::vector<std::uint32_t>& cpus,
                  const std::vector<msg::JobOpened>& inherited = {}, bool reserves = true);

  static msg::JobOpened job_of(JobId id, std::uint64_t items, msg::JobSpec spec = {});
  void open(JobId id, std::uint64_t items, const msg::JobSpec& spec = {});
  void show_fleet();
  void answer_roll(MemberId member, const std::vector<msg::LeaseState>& leases = {});

  /// Consumes the grants made to a member so far.
  std::vector<msg::Grant> grants(MemberId member);
  static msg::LeaseState state_of(const msg::Grant& grant);
  void say(MemberId member, const msg::LeaseState& state);
  /// Says that its first item has been running for so long.
  void start(MemberId member, const msg::Grant& grant, Duration busy = {});
  /// Says that it is done, and commits its results.
  void finish(MemberId member, const msg::Grant& grant, Duration busy);
  msg::JobView describe(JobId id);

  Dispatcher dispatcher;
  Stage stage{dispatcher, remote(ada, Role::dispatcher)};
  msg::FleetView fleet;

 private:
  std::map<MemberId, std::uint64_t> rolls_;
  std::map<MemberId, std::vector<msg::Grant>> grants_;
  std::uint64_t last_report_ = 0;
};

}  // namespace mesh::test
