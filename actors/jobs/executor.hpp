// Each member's actor for jobs: it holds leases, supervises workers, and reports to the leader.
#pragma once

#include <map>

#include "base/state.hpp"
#include "jobs/held_job.hpp"
#include "schema/blob_care.hpp"
#include "schema/jobs.hpp"
#include "schema/open_jobs.hpp"

namespace mesh {

class Executor final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  const Workshop& workshop() const { return shop_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(session_, term_, rumoured_term_, rumoured_leader_, draining_, shop_, checks_,
             told_cards_, tick_set_, flush_set_, booked_, warm_asked_)

 private:
  void on(const msg::ExecutorStart& start, Context& context);
  void on(const msg::FleetView& fleet, Context& context);
  void on(const msg::RollCall& call, Context& context);
  void on(const msg::Grant& grant, Context& context);
  void on(const msg::Cut& cut, Context& context);
  void on(const msg::EndLease& end, Context& context);
  void on(const msg::Reporter& committed, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void on(const msg::WarmRoom& room, Context& context);
  void on(const msg::Peek& peek, Context& context);
  void on(const msg::CheckJob& check, Context& context);
  void on(const msg::ExecutorQuery& query, Context& context);
  void on(const msg::BlobPinsQuery& query, Context& context);
  void from_worker(std::uint64_t key, const Payload& payload, Context& context);
  void from_blobs(const Payload& answer, Context& context);

  bool awaits_first_roll_call() const {
    return term_ == Term::none && rumoured_leader_ != MemberId::none;
  }
  void book_time(Instant now);
  HeldJob* holder_of(LeaseId lease);
  void advance(Context& context);
  /// With a roll, as the answer to that roll call.
  void tell_leader(bool all, std::uint64_t roll, Context& context);
  void ask_about_warm_workers(Context& context);
  void set_timers(Context& context);

  std::uint64_t session_ = 0;
  /// From the last roll call.
  Term term_ = Term::none;
  /// From the roster.
  Term rumoured_term_ = Term::none;
  MemberId rumoured_leader_ = MemberId::none;
  bool draining_ = false;
  Workshop shop_;
  std::map<JobLane, HeldJob> jobs_;
  /// Who waits for each worker that only checks a job, by its key.
  std::map<std::uint64_t, Asker> checks_;
  /// What the leader was last told of the cards in use.
  CardShares told_cards_;

  /// The time up to here has been booked to the jobs that held slots.
  Instant booked_;
  /// When the leader was last asked whether idle workers may stay.
  Instant warm_asked_;

  bool tick_set_ = false;
  std::optional<Instant> flush_set_;
};

}  // namespace mesh
