// A leader's service book and scheduler, joined by hand, with members that check in when told to.
#pragma once

#include <map>

#include "blobs/blob_book.hpp"
#include "policy/policy_book.hpp"
#include "schema/consensus.hpp"
#include "services/scheduler.hpp"
#include "services/service_book.hpp"
#include "services/settings.hpp"
#include "support/stage.hpp"

namespace mesh::test {

constexpr MemberId ann{1};
constexpr MemberId bob{2};
constexpr MemberId cat{3};

msg::ServiceSpec program(const std::string& name, const std::string& hash = "one");
msg::ServiceSpec command(const std::string& name);

class Leader {
 public:
  /// With ann, bob and cat, who have four CPUs each and have checked in.
  Leader();

  /// The scheduler gives way to one that knows only the book and the fleet.
  void change_leader();
  /// Commits a client's command, and all that the scheduler makes of it at once.
  Payload commit(const Payload& command);
  /// Deploys it there, and has it reported as running.
  void run_on(MemberId member, msg::ServiceSpec spec);
  /// Members that are alive and not `mute` check in each second, and loads stay as they are.
  void pass(Duration time);

  /// Has the member take its orders, report every instance in them in this phase, and check in.
  void obey(MemberId member, msg::Phase phase = msg::Phase::running);
  void check_in(MemberId member);
  /// Commits the ending that a migration would choose, and has both ends follow it.
  void end_move(const std::string& name, bool hand_over);
  void show_fleet();
  void set_load(MemberId member, double cpu_use, bool busy = false);

  const ServiceTable& table() const { return book.table(); }
  const msg::ServiceRecord& service(const std::string& name) const;
  MemberId target_of(const std::string& name) const;
  msg::ServiceView view(const std::string& name);

  Register members;
  BlobBook blobs;
  PolicyBook policy{blobs};
  ServiceBook book{members, blobs, policy};
  Scheduler scheduler;
  Stage stage{scheduler, remote(ann, Role::scheduler)};
  std::vector<msg::RowChange> rows;

  std::map<MemberId, msg::MemberView> fleet;
  std::map<MemberId, msg::Checkin> checkins;
  std::map<MemberId, msg::Orders> orders;
  std::map<MemberId, std::size_t> permits;
  std::set<MemberId> mute;
  /// While false, proposals and reads wait, as they do for a leader that has been cut off.
  bool commits = true;
  bool confirms = true;

 private:
  Payload apply(const Payload& command);
  void deliver(Context& context);
  void settle();

  std::map<MemberId, msg::Load> loads_;
};

}  // namespace mesh::test
