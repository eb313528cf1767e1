// The dispatcher's side of members: the roll call, what they say of their leases, and their loss.
#include <algorithm>

#include "base/log.hpp"
#include "jobs/card_settings.hpp"
#include "jobs/dispatcher.hpp"
#include "jobs/lanes.hpp"
#include "jobs/lease.hpp"
#include "jobs/losses.hpp"
#include "jobs/settings.hpp"
#include "policy/rules.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

Duration held_off_for(msg::Refusal refusal) {
  switch (refusal) {
    case msg::Refusal::missing:
      return job_settings.held_off_missing;
    case msg::Refusal::unusable:
    case msg::Refusal::unsupported:
      return job_settings.held_off_unusable;
    case msg::Refusal::no_room:
      return job_settings.held_off_no_room;
    case msg::Refusal::bad_device:
      return card_settings.held_off_bad_device;
    default:
      return job_settings.held_off_not_now;
  }
}

/// A native build that fails on one card would fail on the others.
bool concerns_any_card(msg::Refusal refusal, bool kernel) {
  return refusal == msg::Refusal::missing || (refusal == msg::Refusal::unusable && !kernel);
}

void note_cards_in_use(Holder& holder, const msg::Holdings& holdings, Instant now) {
  holder.in_use.clear();
  for (const msg::GpuBooking& card : holdings.cards) {
    if (card.device() >= max_cards || card.millis() == 0) continue;
    holder.in_use[card.device()] = std::min(card.millis(), whole_card);
  }
  // The last word, that all have gone, may be lost.
  holder.in_use_until = now + job_settings.loss_timeout;
}

/// Of a lease that its holder has finished with.
msg::LeaseEnding ending_of(const Loan& loan) {
  if (loan.robbed) return msg::LeaseEnding::stolen;
  return done_in(loan) < loan.items ? msg::LeaseEnding::stopped : msg::LeaseEnding::done;
}

/// What a lost holder was running. It last spoke up to a tick ago: if all that it named then has
/// been settled since, it had gone on to the next items.
RangeSet running_in(const Loan& loan) {
  RangeSet running;
  for (const std::uint64_t position : loan.state.running) running.insert(only(position));
  running = running.within(loan.unsettled);
  if (running.empty()) running = RangeSet{loan.unsettled}.take_front(loan.state.running.size());
  return running;
}

}  // namespace

void Dispatcher::on(msg::FleetView fleet, Context& context) {
  std::set<MemberId> listed;
  for (msg::MemberView& view : fleet.members) {
    const MemberId member = view.record.front().id;
    listed.insert(member);
    Holder& holder = board_.holders[member];
    // Its leases end with its member actor. If it comes back, it must say again what it holds.
    const bool is_same = view.presence == msg::Presence::alive && view.actor == holder.view.actor;
    if (view.incarnation > holder.view.incarnation) forget_cards(member);
    const bool offers_same =
        !holder.view.record.empty() && holder.record().host == view.record.front().host;
    // `mesh uncordon` and a restart each make a new version of its record.
    if (!holder.view.record.empty() && holder.record().version != view.record.front().version &&
        view.record.front().mode == msg::Mode::open) {
      reinstate(board_.sidelines.pardon(member));
    }
    holder.view = std::move(view);
    board_.ledger.set_capacity(member, capacity_of(holder.record()));
    for (const LeaseId lease : offers_same ? std::vector<LeaseId>{} : holder.loans) {
      const Loan& loan = board_.loans.at(lease);
      board_.rebook(board_.job_of(loan), loan.lane());
    }
    if (!is_same) {
      holder.session = 0;
      holder.roll = ++last_roll_;
      call_roll(holder, context);
    }
  }
  for (auto& [member, holder] : board_.holders) {
    if (listed.contains(member)) continue;
    holder.view.presence = msg::Presence::lost;
    holder.view.record.front().removed = true;
    holder.session = 0;
  }
  check_roll();
  board_.reconsider(false);
  count_services();
  apply_loads(context);
}

void Dispatcher::forget_cards(MemberId member) {
  if (board_.ledger.capacity(member).cards.empty()) return;
  for (const JobId id : troubled_) {
    std::erase_if(board_.jobs.at(id).bars, [&](const auto& one) {
      return one.first.member == member && one.first.cards != 0;
    });
  }
}

void Dispatcher::call_roll(Holder& holder, Context& context) {
  if (holder.session != 0 || holder.view.presence != msg::Presence::alive) return;
  context.send(remote(holder.record().id, Role::executor),
               msg::RollCall{.term = board_.term, .roll = holder.roll});
}

void Dispatcher::check_roll() {
  const auto is_accounted_for = [](const auto& entry) {
    const Holder& holder = entry.second;
    return holder.session != 0 || holder.view.presence == msg::Presence::lost ||
           holder.record().incarnation == 0;
  };
  if (board_.roll_complete) return;
  board_.roll_complete =
      std::all_of(board_.holders.begin(), board_.holders.end(), is_accounted_for);
  if (board_.roll_complete) review_gangs();
}

void Dispatcher::on(const msg::Holdings& holdings, Context& context) {
  const MemberId member = context.sender().member;
  const auto found = board_.holders.find(member);
  if (found == board_.holders.end() || holdings.term != board_.term) return;
  Holder& holder = found->second;
  if (holder.session == 0) {
    if (holdings.roll != holder.roll) return;
    holder.session = holdings.session;
    for (const auto& state : holdings.leases) adopt(member, state, context);
    all_due_ = true;
  } else if (holdings.session > holder.session) {
    // Its executor has started again, and holds nothing.
    for (const LeaseId lease : holder.loans) context.stop(local(Role::lease, raw(lease)));
    holder.session = 0;
    holder.roll = ++last_roll_;
    call_roll(holder, context);
  }
  if (holdings.session != holder.session) return;
  note_cards_in_use(holder, holdings, context.now());
  for (const auto& state : holdings.leases) {
    const auto loan = board_.loans.find(state.lease);
    if (loan == board_.loans.end()) {
      end_stray(state, context);
    } else if (!loan->second.loss && loan->second.holder == member) {
      hear(loan->second, state, context);
    }
  }
  check_roll();
}

void Dispatcher::end_stray(const msg::LeaseState& state, Context& context) {
  const auto job = board_.jobs.find(state.job);
  const bool job_over = job == board_.jobs.end() || job->second.over;
  context.reply(msg::EndLease{.term = board_.term, .lease = state.lease, .job_over = job_over});
  if (state.running.empty()) return;
  std::erase_if(strays_, [&](const auto& stray) { return stray.second <= context.now(); });
  strays_[state.job] = context.now() + job_settings.loss_timeout;
  // It may have been retried before this leader could know.
  if (!board_.roll_complete && !job_over && job->second.opening > 0) {
    job->second.awaits_stops = true;
    troubled_.insert(state.job);
    board_.relist(job->second);
  }
}

void Dispatcher::adopt(MemberId member, const msg::LeaseState& state, Context& context) {
  const auto job = board_.jobs.find(state.job);
  if (job == board_.jobs.end() || board_.loans.contains(state.lease)) return;
  if (!is_sound(job->second, {member, state.variant, state.cards})) return;
  // A worker may name a lease that it was never lent, and a grant would then show it the job.
  const msg::MemberRecord& record = board_.holders.at(member).record();
  if (record.worker &&
      !why_forbidden(board_.policy, board_.line_of(job->second).tenant, record).empty()) {
    return;
  }
  RangeSet owed{state.owed};
  if (job->second.ranks != 0) {
    if (owed.count() != 1 || state.left == 0) return;
    if (!board_.roll_complete && !record.worker) drop_older_seat(job->second, state, context);
  }
  const RangeSet claimed = job->second.backlog.claim(owed, state.attempt);
  if (claimed.empty()) return;
  board_.adopt(member, state, claimed, context);
  // The others may have been running too, for all that this leader knows.
  if (job->second.ranks != 0 && !state.running.empty()) board_.gangs.at(state.job).begun = true;
  owed.erase(claimed);
  if (!owed.empty()) board_.cut(board_.loans.at(state.lease), 0, owed, context);
}

void Dispatcher::hear(Loan& loan, const msg::LeaseState& state, Context& context) {
  // What is left only falls, so this was overtaken. Its slots may have been lent again.
  if (state.left > loan.state.left) return;
  board_.prefetch_around(loan);
  const bool finishes = loan.state.left > 0 && state.left == 0;
  const std::uint64_t charged = board_.job_of(loan).charged;
  loan.state = state;
  loan.state.owed.clear();
  loan.heard = true;
  context.send(local(Role::lease, raw(loan.id())), msg::LeaseHeard{.cut = state.cut});
  board_.recharge(loan);
  due_.insert(loan.holder);

  OpenJob& job = board_.job_of(loan);
  // A slot under the job's cap is free for any member.
  if (job.max_running != 0 && job.charged < charged) all_due_ = true;
  Stake& stake = job.stakes.at(loan.lane());
  Pace& pace = stake.pace;
  pace.widen(state.width);
  if (!state.running.empty() || state.done > loan.learned_done) stake.last_active = context.now();
  if (state.done > loan.learned_done) {
    // The time of an item whose worker has failed is taken back, so the total can fall.
    const Duration busy = loan.busy() - std::exchange(loan.learned_busy, loan.busy());
    pace.learn(state.done - std::exchange(loan.learned_done, state.done),
               std::max<Duration>(busy, 1us), state.slots);
  }
  if (finishes) pace.note_finished(state.done, loan.busy(), state.slots);
  if (state.left > 0 || finishes) note_refusal(loan, context.now());
  take_given(loan, context);
  end_if_finished(loan.id(), context);
}

void Dispatcher::note_refusal(const Loan& loan, Instant now) {
  const msg::LeaseState& state = loan.state;
  OpenJob& job = board_.job_of(loan);
  const Lane lane = loan.lane();
  if (state.refusal != msg::Refusal::none) {
    const bool general = concerns_any_card(state.refusal, job.is_kernel(lane));
    job.bars[general ? lane.without_cards() : lane] = {now + held_off_for(state.refusal),
                                                       state.refusal, state.why};
    const bool lasts = held_off_for(state.refusal) > job_settings.held_off_missing;
    if (lasts && !job.over) troubled_.insert(job.id);
  } else if (job.bar(lane, now).until <= now &&
             (state.done > 0 || !state.running.empty() || !state.why.empty())) {
    job.bars.erase(lane.without_cards());
    job.bars.erase(lane);
    if (!state.why.empty()) job.bars[lane].why = state.why;
  }
}

void Dispatcher::take_given(Loan& loan, Context& context) {
  RangeSet given = loan.unsettled.within(RangeSet{loan.state.given});
  if (loan.thief != MemberId::none && (!loan.cutting() || loan.state.left == 0)) {
    Holder& thief = board_.holders.at(std::exchange(loan.thief, MemberId::none));
    const Lane lane = thief.stealing_for;
    OpenJob& job = board_.job_of(loan);
    thief.stealing = LeaseId::none;
    if (given.empty()) loan.barren_until = context.now() + job_settings.tick / 2;
    if (!given.empty() && !loan.recalled() && board_.may_lend(job) &&
        !board_.gives_way(job, lane) && board_.eligible(job, lane, context.now()) &&
        board_.slots_for(job, lane) > 0) {
      loan.unsettled.erase(given);
      job.stolen += given.count();
      loan.robbed = true;
      incidents_.note_steal(job.id, loan.holder, lane.member, given.count(), context.wall_ms());
      board_.lend(job, lane,
                  {.lot = {std::exchange(given, {}), loan.state.attempt},
                   .slots = board_.slots_for(job, lane),
                   .victim = loan.holder},
                  context);
      all_due_ = true;
    }
  }
  put_back(loan, given);
}

void Dispatcher::put_back(Loan& loan, const RangeSet& items) {
  if (items.empty()) return;
  board_.job_of(loan).backlog.put_back(items, loan.state.attempt);
  loan.unsettled.erase(items);
  board_.relist(board_.job_of(loan));
  all_due_ = true;
}

void Dispatcher::end_if_finished(LeaseId lease, Context& context) {
  Loan& loan = board_.loans.at(lease);
  if (loan.loss || loan.state.left > 0) return;
  const msg::Reporter& committed = reporters_[loan.holder];
  const bool is_committed =
      loan.state.last_report == 0 || (committed.session == board_.holders.at(loan.holder).session &&
                                      committed.serial >= loan.state.last_report);
  if (!is_committed) return;
  put_back(loan, RangeSet{loan.unsettled});
  context.send(
      local(Role::lease, raw(lease)),
      msg::EndLease{.term = board_.term, .lease = lease, .job_over = board_.job_of(loan).over});
  timelines_.note_end(loan, ending_of(loan), context.now());
  board_.remove(lease);
}

void Dispatcher::on(const msg::Exited& exited, Context& context) {
  if (exited.role == Role::gang) on_gang_exited(exited);
  const auto found = board_.loans.find(LeaseId{exited.key});
  if (exited.role != Role::lease || found == board_.loans.end() || found->second.loss) return;
  Loan& loan = found->second;
  const bool expired = exited.failure == Lease::expired;
  if (expired) {
    log::warning("a lease of job {} on {} has expired", raw(loan.state.job),
                 board_.holders.at(loan.holder).record().name);
    Bar& bar = board_.job_of(loan).bars[loan.lane().without_cards()];
    bar.until = context.now() + job_settings.held_off_expired;
    bar.why = "held off, because it let a lease of this job expire";
    incidents_.note_expiry(loan.state.job, loan.holder, loan.unsettled.count(), context.wall_ms());
  }
  timelines_.note_end(loan, expired ? msg::LeaseEnding::expired : msg::LeaseEnding::lost,
                      context.now());
  lose(loan, !expired, context);
}

/// The items return only after this is committed, and so after every report that came before it.
void Dispatcher::lose(Loan& loan, bool was_running, Context& context) {
  if (!loan.loss) {
    loan.loss = {.job = loan.state.job, .lease = loan.id(), .member = loan.holder};
    if (was_running) {
      loan.loss->running = running_in(loan).ranges();
      loan.loss->episode = loan.episode;
      count_loss(board_.losses[loan.holder], *loan.loss);
    }
    loan.state.left = 0;
    loan.state.running.clear();
    board_.recharge(loan);
  }
  context.send(local(Role::replica),
               msg::Propose{.request = raw(loan.id()),
                            .kind = kind_of<msg::ItemsLost>,
                            .body = encode(*loan.loss).copy()},
               raw(loan.id()));
}

void Dispatcher::on_check_passed(Context& context) {
  const auto job = board_.jobs.find(JobId{context.tag()});
  if (job == board_.jobs.end()) return;
  const auto was_missing = [&](const auto& one) {
    return one.first.member == context.sender().member &&
           one.second.refusal == msg::Refusal::missing;
  };
  if (std::erase_if(job->second.bars, was_missing) > 0) all_due_ = true;
}

void Dispatcher::on(const msg::Done& /*done*/, Context& context) {
  if (context.sender().role == Role::executor) {
    on_check_passed(context);
    return;
  }
  const auto found = board_.loans.find(LeaseId{context.tag()});
  if (found == board_.loans.end() || !found->second.loss) return;
  // A gang stands still until its rank is replaced.
  if (board_.job_of(found->second).ranks != 0) resting_ = false;
  put_back(found->second, RangeSet{found->second.unsettled});
  board_.remove(LeaseId{context.tag()});
  all_due_ = true;
}

}  // namespace mesh
