// Checks that an item runs again only for a reason that is promised, and that what really runs at
// once fits its member, beside what services reserve, and its job's cap.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "base/ranges.hpp"
#include "schema/leases.hpp"
#include "world/world.hpp"

namespace mesh::sim {

/// When a lease was made.
struct Lending {
  Term term = Term::none;
  Instant at;
};

class ItemRuns final : public Observer {
 public:
  explicit ItemRuns(World& world) : world_(world) { world.watch(*this); }

  void on_step(const Step& step) override;
  void on_crash(const Host& host) override;
  void on_item_start(const ItemRun& run) override;
  void on_item_end(const ItemRun& run, Ending ending) override;
  void on_copy_run(const Copy& copy) override { check_reservations(copy.member); }

  // What clients ask for that makes items run again.
  void note_retry(JobId job) { jobs_[job].retried = true; }
  void note_eviction(MemberId member) { evicted_.insert(member); }
  /// Every copy of the payload that its runs so far have returned is gone.
  void note_lost_payload(JobId job, std::uint64_t position);

  /// Whether such a run has ended that way.
  bool happened(const ItemRun& run, Ending ending) const;
  /// How often its items have been started.
  std::uint64_t starts(JobId job) const;
  bool any_written_off() const { return !written_off_.empty(); }
  std::uint64_t repeats() const { return repeats_; }

 private:
  struct Past {
    ItemRun run;
    Lending lent;
    std::optional<Ending> ending;
    bool payload_lost = false;
  };

  struct Granted {
    LeaseId lease = LeaseId::none;
    Lending lent;
    RangeSet items;
    /// Those that have not started and have not been given back.
    RangeSet held;
  };

  struct JobRuns {
    std::uint64_t cap = 0;
    std::uint64_t running = 0;
    bool retried = false;
    std::optional<Lending> first_lent;
    std::map<std::uint64_t, std::vector<Past>> items;
    /// What each member has been granted, oldest first.
    std::map<MemberId, std::vector<Granted>> grants;
  };

  void watch_holder(const Step& step);
  static std::optional<Lending> lending_of(std::vector<Granted>& grants, std::uint64_t position);
  void watch_leader(const Step& step);
  void write_off(MemberId member, Term term) { written_off_[member][term] = world_.now(); }
  /// Whether the member has crashed, or a leader has given it or a lease of it up, since then.
  bool written_off_since(MemberId member, const Lending& lent) const;
  bool excuses(const JobRuns& job, const Past& past, const Past& again) const;
  void check_room(const JobRuns& job, const ItemRun& run);
  void check_reservations(MemberId member);

  World& world_;
  std::map<JobId, JobRuns> jobs_;
  std::map<LeaseId, std::pair<MemberId, Lending>> leases_;
  std::map<MemberId, std::map<Term, Instant>> written_off_;
  std::map<MemberId, Instant> crashed_;
  std::set<MemberId> evicted_;
  std::set<MemberId> short_of_room_;
  std::map<MemberId, std::uint64_t> busy_cpus_;
  std::uint64_t repeats_ = 0;
};

}  // namespace mesh::sim
