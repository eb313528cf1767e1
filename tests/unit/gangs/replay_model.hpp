// A program's gang in virtual time: the real actors of the gang, its ranks and the loggers, over a
// seeded network. The dispatcher, the replica, the blobs and the processes are played.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <tuple>

#include "base/random.hpp"
#include "played_rank.hpp"
#include "schema/gang_book.hpp"
#include "schema/gang_seats.hpp"

namespace mesh::test {

class ReplayModel {
 public:
  /// Rank r starts on member r + 1. There are as many members again, and two more.
  ReplayModel(std::vector<std::vector<Act>> acts, msg::JobSpec spec, std::uint64_t seed = 1);

  /// Says whether the condition came to hold in time.
  bool run_until(const std::function<bool()>& holds, Duration limit = 120s);
  void run_for(Duration time);
  bool run_to_end() {
    return run_until([&] { return !results.empty(); });
  }
  /// Runs to a good end, at which every message and line is one that its author has made.
  void check_success();

  /// Its ranks are seated elsewhere, and a new member joins.
  void kill(MemberId member);
  /// The same, but its actors go on running, and their mail still arrives.
  void make_zombie(MemberId member);
  void crash_worker(std::uint32_t rank);
  void evict(std::uint32_t rank);
  void restart_logger(MemberId member);
  void change_leader();
  /// The job is over, as after a cancel.
  void cancel();
  void post(Envelope mail);

  MemberId member_of(std::uint32_t rank) const { return seats_[rank].member(); }
  std::vector<std::uint32_t> starts() const;
  bool has_said(std::string_view words) const;
  std::string failure() const;
  Instant now() const { return now_; }

  Playbook book;
  msg::GangRecord record;
  std::vector<msg::Run> results;
  /// By rank.
  std::vector<std::string> output;
  /// One in so many letters between members is lost; none if it is 0.
  std::uint64_t loss = 0;
  bool copies_fail = false;
  /// Sees all mail that is sent, and says whether it goes.
  std::function<bool(const Envelope&)> filter = [](const Envelope& /*mail*/) { return true; };
  Random random;

 private:
  static constexpr MemberId leader{1000};
  static constexpr JobId job{7};

  Address gang() const { return remote(leader, Role::gang, raw(job)); }
  void apply(const Address& self, std::vector<Effect>& effects);
  void deliver(const Envelope& mail);
  /// Plays whatever is no actor here. Says whether it did.
  bool serve(const Envelope& mail, Context& context);
  void serve_replica(const Payload& request, Context& context);
  void serve_blobs(const Payload& request, Context& context);
  bool take_output(const Envelope& mail, Context& context);
  void add_member();
  void seat(std::uint32_t rank, MemberId member);
  /// The member with the fewest ranks, but for that one.
  MemberId spare(MemberId other) const;
  void tell_gang();

  msg::JobSpec spec_;
  Instant now_{1h};
  std::multimap<Instant, Envelope> mail_;
  /// When the last letter on each connection arrives.
  std::map<std::tuple<MemberId, MemberId, bool>, Instant> arrivals_;
  std::map<Address, std::unique_ptr<Actor>> actors_;
  std::map<MemberId, bool> alive_;
  std::vector<msg::GangSeat> seats_;
  std::map<std::string, std::vector<MemberId>> holders_;
  /// By rank: the launch of its last output.
  std::vector<std::uint32_t> printed_in_;
  Term term_{1};
  std::uint64_t serial_ = 0;
  bool over_ = false;
};

}  // namespace mesh::test
