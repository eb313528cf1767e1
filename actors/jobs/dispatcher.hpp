// The leader's actor for jobs. It keeps the board true to the job book, the fleet and the holders,
// and lends from it. It lives for one term, and builds all that it knows from those three.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/state.hpp"
#include "jobs/board.hpp"
#include "jobs/describe.hpp"
#include "jobs/incidents.hpp"
#include "jobs/pass.hpp"
#include "jobs/timelines.hpp"
#include "schema/charges.hpp"
#include "schema/gang_seats.hpp"
#include "schema/open_jobs.hpp"
#include "schema/sidelines.hpp"

namespace mesh {

/// What the dispatcher knows of a gang's actor.
struct GangLink {
  /// One that has failed is absent from the next tick on, and so is started again.
  enum class State : std::uint8_t { absent, alive, failed, stopping };

  State state = State::absent;
  msg::GangSeats told;

  MESH_STATE(state, told)
};

class Dispatcher final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  const Board& board() const { return board_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(board_, loads_, reserver_, reporters_, strays_, service_charges_, charge_sources_,
             service_draws_, of_services_, deadlines_, troubled_, gang_actors_, explanations_,
             knows_jobs_, last_roll_, last_tick_, round_, due_, all_due_, resting_, pass_set_,
             tick_set_, timelines_, incidents_, notes_set_)

 private:
  // The job book and clients, in dispatcher.cpp.
  void on(const msg::DispatcherStart& start, Context& context);
  void on(msg::JobsKnown known, Context& context);
  void on(msg::JobOpened opened, Context& context);
  void on(const msg::JobGrew& grew, Context& context);
  void on(const msg::JobAdvanced& advanced, Context& context);
  void on(const msg::Reporter& reporter, Context& context);
  void on(msg::DescribeJobs question, Context& context);
  void on(const msg::ActivityQuery& query, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void settle(OpenJob& job, const msg::JobAdvanced& advanced, Context& context);
  void close(OpenJob& job, Context& context);
  void take_spec(OpenJob& job, const msg::JobSpec& spec, Bytes encoded, Context& context);
  void set_deadline(OpenJob& job, std::optional<Instant> deadline);
  void end_due_jobs(Context& context);
  bool is_stopping_items(const OpenJob& job, Instant now) const;
  void lend(Context& context);
  void set_timers(Context& context);

  // Members and their leases, in holdings.cpp.
  void on(msg::FleetView fleet, Context& context);
  void on(const msg::Holdings& holdings, Context& context);
  void on(const msg::Exited& exited, Context& context);
  void on(const msg::Done& done, Context& context);
  void call_roll(Holder& holder, Context& context);
  void check_roll();
  /// It has started again, perhaps with other cards or another driver.
  void forget_cards(MemberId member);
  void on_check_passed(Context& context);
  void adopt(MemberId member, const msg::LeaseState& state, Context& context);
  void end_stray(const msg::LeaseState& state, Context& context);
  void hear(Loan& loan, const msg::LeaseState& state, Context& context);
  void take_given(Loan& loan, Context& context);
  void note_refusal(const Loan& loan, Instant now);
  void end_if_finished(LeaseId lease, Context& context);
  void lose(Loan& loan, bool was_running, Context& context);
  void put_back(Loan& loan, const RangeSet& items);

  // The policy and its plugins, in sharing.cpp.
  void on(msg::PolicyNews news, Context& context);
  void on(const msg::QueuesQuery& query, Context& context);
  void on(msg::Advice advice, Context& context);
  void tell_advisor(Context& context);

  // Members on which work fails quickly, in sidelining.cpp.
  void on(const msg::SidelinesQuery& query, Context& context) const;
  void weigh(const OpenJob& job, const msg::JobAdvanced& advanced, Context& context);
  void reinstate(const std::vector<Sideline>& cleared);

  // Services, owners and drains, in yielding.cpp.
  void on(msg::Loads loads, Context& context);
  void on(const msg::Reserve& reserve, Context& context);
  void on(msg::ChargeSources sources, Context& context);
  void on(const msg::WarmLanes& warm, Context& context) const;
  void apply_loads(Context& context);
  /// Says whether that is a change.
  bool count_services();
  void answer_reserver(Context& context);
  /// Recalls or evicts what the member should no longer hold.
  void give_way(const Holder& holder, Context& context);

  // Gangs' actors, in gang_seats.cpp.
  void tell_gangs(Context& context);
  void tell_seats(const OpenJob& job, Context& context);
  void tell_end(JobId id, bool is_forgotten, Context& context);
  void on(const msg::ItemsLost& lost, Context& context);
  void on_gang_exited(const msg::Exited& exited);
  /// Has all that have been lent reviewed at the end of this step.
  void review_gangs();
  void drop_older_seat(OpenJob& job, const msg::LeaseState& state, Context& context);

  // Those who watch the fleet, in watching.cpp.
  void on(msg::JobTotals totals, Context& context) const;
  void on(msg::SiftJobs sift, Context& context) const;
  void on(const msg::MembersWorkQuery& query, Context& context) const;
  void on(const msg::JobTimelineQuery& query, Context& context) const;
  void propose_incidents(Context& context);

  Board board_;
  /// The survey's latest, which may come before the members that it speaks of.
  std::map<MemberId, msg::Load> loads_;
  /// Who sent the latest Reserve, until it is answered.
  std::optional<Asker> reserver_;
  IndexedMap<MemberId, msg::Reporter> reporters_;
  /// For each job, until when items of leases that are not on the board may still be stopping.
  std::map<JobId, Instant> strays_;
  /// What services take, what each of those draws, and the counts of them alone.
  std::vector<msg::ServiceCharge> service_charges_;
  std::vector<MemberId> charge_sources_;
  std::vector<Draws> service_draws_;
  Quotas of_services_;
  /// The jobs that a tick must look at: by their deadlines, and those that await stops or that a
  /// member cannot run.
  std::set<std::pair<Instant, JobId>> deadlines_;
  std::set<JobId> troubled_;
  std::map<JobId, GangLink> gang_actors_;
  Explanations explanations_;
  Timelines timelines_;
  Incidents incidents_;
  bool knows_jobs_ = false;
  std::uint64_t last_roll_ = 0;
  Instant last_tick_;

  /// The pass that is under way.
  std::optional<Round> round_;
  /// Who is served by the pass that follows it, and the mail now waiting.
  std::set<MemberId> due_;
  bool all_due_ = false;
  /// No pass over the whole fleet begins while this is set.
  bool resting_ = false;
  bool pass_set_ = false;
  bool tick_set_ = false;
  bool notes_set_ = false;
};

}  // namespace mesh
