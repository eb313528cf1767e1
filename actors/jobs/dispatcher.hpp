// The leader's actor for jobs. It keeps the board true to the job book, the fleet and the holders,
// and lends from it. It lives for one term, and builds all that it knows from those three.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "base/state.hpp"
#include "jobs/board.hpp"

namespace mesh {

class Dispatcher final : public Actor {
 public:
  void receive(const Envelope& mail, Context& context) override;

  const Board& board() const { return board_; }

  bool show_state(Archive& archive) override;
  MESH_STATE(board_, loads_, reserver_, reporters_, strays_, knows_jobs_, last_roll_, due_,
             all_due_, pass_set_, tick_set_)

 private:
  // The job book and clients, in dispatcher.cpp.
  void on(const msg::DispatcherStart& start, Context& context);
  void on(msg::JobsKnown known, Context& context);
  void on(msg::JobOpened opened, Context& context);
  void on(const msg::JobAdvanced& advanced, Context& context);
  void on(const msg::Reporter& reporter, Context& context);
  void on(msg::DescribeJobs question, Context& context);
  void on(const msg::ActivityQuery& query, Context& context);
  void on(const msg::Tick& tick, Context& context);
  void settle(OpenJob& job, const msg::JobAdvanced& advanced, Context& context);
  void close(OpenJob& job, Context& context);
  void end_if_due(const OpenJob& job, Context& context) const;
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

  // Services, owners and drains, in yielding.cpp.
  void on(msg::Loads loads, Context& context);
  void on(const msg::Reserve& reserve, Context& context);
  void apply_loads(Context& context);
  void answer_reserver(Context& context);
  /// Recalls or evicts what the member should no longer hold.
  void give_way(const Holder& holder, Context& context);

  Board board_;
  /// The survey's latest, which may come before the members that it speaks of.
  std::map<MemberId, msg::Load> loads_;
  /// Who sent the latest Reserve, until it is answered.
  std::optional<Asker> reserver_;
  std::map<MemberId, msg::Reporter> reporters_;
  /// For each job, until when items of leases that are not on the board may still be stopping.
  std::map<JobId, Instant> strays_;
  bool knows_jobs_ = false;
  std::uint64_t last_roll_ = 0;

  /// Who is served by the pass that follows the mail now waiting.
  std::set<MemberId> due_;
  bool all_due_ = false;
  bool pass_set_ = false;
  bool tick_set_ = false;
};

}  // namespace mesh
