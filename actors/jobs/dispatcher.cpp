// The dispatcher's side of the job book, its clocks, and its answers to clients.
#include "jobs/dispatcher.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "exec/gang_spec.hpp"
#include "jobs/describe.hpp"
#include "jobs/gang_waiting.hpp"
#include "jobs/lanes.hpp"
#include "jobs/order_settings.hpp"
#include "jobs/settings.hpp"
#include "jobs/watcher_settings.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t pass_timer = 1;
constexpr std::uint64_t tick_timer = 2;
constexpr std::uint64_t rest_timer = 3;
constexpr std::uint64_t notes_timer = 4;

void propose_end(const OpenJob& job, msg::JobState state, std::string reason, Context& context) {
  const msg::EndJob end{
      .job = job.id, .opening = job.opening, .state = state, .reason = std::move(reason)};
  context.send(local(Role::replica),
               msg::Propose{.kind = kind_of<msg::EndJob>, .body = encode(end).copy()});
}

}  // namespace

void Dispatcher::receive(const Envelope& mail, Context& context) {
  const auto handle = [&](auto&& message) {
    on(std::forward<decltype(message)>(message), context);
  };
  board_.shares.advance(context.now());
  // News from the job book that comes before its answer was meant for an earlier term.
  const bool handled =
      knows_jobs_ &&
      dispatch<msg::Holdings, msg::JobAdvanced, msg::Reporter, msg::Tick, msg::Exited,
               msg::JobOpened, msg::FleetView, msg::Done, msg::ActivityQuery, msg::Advice,
               msg::PolicyNews, msg::QueuesQuery, msg::ItemsLost, msg::JobGrew, msg::WarmLanes>(
          mail.payload, handle);
  if (!handled) {
    dispatch<msg::DescribeJobs, msg::Loads, msg::Reserve, msg::ChargeSources, msg::SidelinesQuery,
             msg::DispatcherStart, msg::JobsKnown, msg::JobTotals, msg::SiftJobs,
             msg::MembersWorkQuery, msg::JobTimelineQuery>(mail.payload, handle);
  }
  if (!knows_jobs_) return;
  answer_reserver(context);
  tell_advisor(context);
  tell_gangs(context);
  set_timers(context);
}

void Dispatcher::on(const msg::DispatcherStart& start, Context& context) {
  board_.term = start.term;
  context.send(local(Role::replica), msg::WatchJobs{.term = start.term});
}

void Dispatcher::on(msg::JobsKnown known, Context& context) {
  if (known.term != board_.term) return;
  if (!known.policy.empty()) board_.set_policy(std::move(known.policy.front()));
  for (const msg::PastUse& use : known.past) {
    const Tenant tenant = tenant_of({.user = use.user, .queue = use.queue, .project = use.project});
    board_.shares.add_past(board_.shares.sharer_of(board_.policy, tenant), use.cpu_s, use.gpu_s);
  }
  for (const auto& reporter : known.reporters) reporters_[reporter.member] = reporter;
  for (const msg::MemberLosses& one : known.losses) board_.losses[one.member] = one;
  for (msg::JobOpened& job : known.jobs) on(std::move(job), context);
  if (known.more) return;
  knows_jobs_ = true;
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Dispatcher::on(msg::JobOpened opened, Context& context) {
  const auto [place, is_new] = board_.jobs.try_emplace(opened.job);
  OpenJob& job = place->second;
  const msg::JobSpec spec = decode<msg::JobSpec>(opened.spec).value();
  if (is_new) {
    job = {.id = opened.job,
           .programs = spec.programs,
           .has_image = !spec.image.empty(),
           .endless = spec.endless,
           .ranks = spec.ranks,
           // Only a job that was submitted in this term cannot be held from an earlier one.
           .inherited = opened.inherited || opened.opening > 0};
  }
  if (job.ranks != 0) {
    board_.gangs[job.id].replays = replays(spec);
    board_.gang_news.insert(job.id);
  }
  // The wall clock may jump, so a deadline that stands is not worked out again.
  const bool is_timed_anew =
      !job.deadline || job.opened_ms != opened.opened_ms || job.deadline_ms != spec.deadline_ms;
  if (is_new || spec.revision > job.revision) take_spec(job, spec, std::move(opened.spec), context);
  job.opened_ms = opened.opened_ms;
  job.held = opened.held;
  if (job.deadline_ms == 0 || job.held) {
    set_deadline(job, std::nullopt);
  } else if (is_timed_anew) {
    const std::uint64_t spent_ms = context.wall_ms() - std::min(context.wall_ms(), job.opened_ms);
    set_deadline(job, context.now() + from_ms(job.deadline_ms) - from_ms(spent_ms));
  }
  job.over = false;
  job.opening = opened.opening;
  if (!opened.items.empty()) job.awaits_stops = is_stopping_items(job, context.now());
  if (job.awaits_stops || !job.bars.empty()) troubled_.insert(job.id);
  for (auto& [lane, bar] : job.bars) bar.until = {};
  for (const auto& items : opened.items) {
    if (items.attempt() == 1) {
      job.backlog.add_fresh(items.range());
    } else {
      job.backlog.put_back({items.range()}, items.attempt());
    }
  }
  if (job.held) {
    for (const LeaseId lease : job.loans) board_.recall(board_.loans.at(lease), context);
  }
  board_.relist(job);
  if (!is_new || board_.is_head(job)) all_due_ = true;
}

/// Unlike a retry, it gives no member that has refused the job another try.
void Dispatcher::on(const msg::JobGrew& grew, Context& /*context*/) {
  const auto found = board_.jobs.find(grew.job);
  if (found == board_.jobs.end() || found->second.over) return;
  OpenJob& job = found->second;
  job.backlog.add_fresh(grew.items);
  board_.relist(job);
  if (board_.is_head(job)) all_due_ = true;
}

void Dispatcher::take_spec(OpenJob& job, const msg::JobSpec& spec, Bytes encoded,
                           Context& context) {
  job.spec = std::move(encoded);
  job.revision = spec.revision;
  job.max_running = spec.max_running;
  job.deadline_ms = spec.deadline_ms;
  // What the old files caused says nothing of the new ones.
  std::erase_if(job.bars, [](const auto& one) {
    return one.second.refusal == msg::Refusal::unusable ||
           one.second.refusal == msg::Refusal::missing;
  });
  if (board_.enrol(job, spec) || job.over_cap()) {
    for (const LeaseId lease : job.loans) board_.recall(board_.loans.at(lease), context);
  }
}

void Dispatcher::set_deadline(OpenJob& job, std::optional<Instant> deadline) {
  if (job.deadline) deadlines_.erase({*job.deadline, job.id});
  job.deadline = deadline;
  if (deadline) deadlines_.emplace(*deadline, job.id);
}

void Dispatcher::on(const msg::JobAdvanced& advanced, Context& context) {
  const auto found = board_.jobs.find(advanced.job);
  if (found == board_.jobs.end() || found->second.over) return;
  OpenJob& job = found->second;
  settle(job, advanced, context);
  const auto source = board_.loans.find(advanced.lease);
  for (const auto& again : advanced.again) {
    // An item that is in another lease by now stays there.
    RangeSet items = job.backlog.remove({again.range()});
    if (source != board_.loans.end()) {
      items.insert(source->second.unsettled.within(again.range()));
      source->second.unsettled.erase(again.range());
    }
    job.backlog.put_back(items, again.attempt());
    all_due_ = true;
  }
  weigh(job, advanced, context);
  if (advanced.over) {
    close(job, context);
  } else {
    const bool was_listed = job.listing != Listing::none;
    board_.relist(job);
    // The next in its line may now be the first.
    if (was_listed && job.listing == Listing::none) all_due_ = true;
  }
}

void Dispatcher::settle(OpenJob& job, const msg::JobAdvanced& advanced, Context& context) {
  RangeSet settled{advanced.settled};
  if (advanced.member != MemberId::none && board_.holders.contains(advanced.member)) {
    job.recent.add(context.now(), settled.count());
    job.member_rates[advanced.member].add(context.now(), settled.count());
    const Instant lent =
        job.loans.empty() ? context.now() : board_.loans.at(*job.loans.begin()).opened;
    timelines_.count(job.id, settled.count(), lent, context.now());
  }
  if (const auto source = board_.loans.find(advanced.lease); source != board_.loans.end()) {
    job.stakes[source->second.lane()].recent.add(context.now(), settled.count());
    const RangeSet own = source->second.unsettled.within(settled);
    source->second.unsettled.erase(own);
    source->second.settled += own.count();
    settled.erase(own);
  }
  // The rest was cancelled, or came late from a lease that had been given up.
  settled.erase(job.backlog.remove(settled));
  if (settled.empty()) return;
  for (const LeaseId lease : job.loans) {
    Loan& loan = board_.loans.at(lease);
    const RangeSet needless = loan.unsettled.within(settled);
    if (needless.empty()) continue;
    loan.unsettled.erase(needless);
    // A rank's result comes from its gang, and not through its lease.
    if (job.ranks != 0) loan.settled += needless.count();
    board_.cut(loan, 0, needless, context);
  }
}

void Dispatcher::close(OpenJob& job, Context& context) {
  // What it kept is free again.
  if (board_.is_head(job)) all_due_ = true;
  job.over = true;
  if (job.ranks != 0) board_.gang_news.insert(job.id);
  job.backlog = {};
  board_.relist(job);
  set_deadline(job, std::nullopt);
  troubled_.erase(job.id);
  for (const LeaseId lease : job.loans) {
    Loan& loan = board_.loans.at(lease);
    if (!loan.unsettled.empty()) board_.cut(loan, UINT64_MAX, loan.unsettled, context);
    loan.unsettled = {};
  }
  if (job.loans.empty()) board_.forget(job);
}

void Dispatcher::on(const msg::Reporter& reporter, Context& context) {
  reporters_[reporter.member] = reporter;
  const auto holder = board_.holders.find(reporter.member);
  if (holder == board_.holders.end()) return;
  for (const LeaseId lease : std::set{holder->second.spent}) end_if_finished(lease, context);
}

void Dispatcher::on(msg::DescribeJobs question, Context& context) {
  context.reply(describe(board_, std::move(question), explanations_, context.now()));
}

void Dispatcher::on(const msg::ActivityQuery& query, Context& context) {
  const auto holder = board_.holders.find(query.member);
  if (holder == board_.holders.end() ||
      (holder->second.session == 0 && holder->second.view.presence != msg::Presence::lost)) {
    context.reply(unavailable("the member has not yet told the leader what it holds"));
  } else {
    context.reply(activity_of(board_, query.member));
  }
}

void Dispatcher::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == pass_timer) {
    pass_set_ = false;
    lend(context);
    return;
  }
  if (tick.serial == rest_timer) {
    resting_ = false;
    return;
  }
  if (tick.serial == notes_timer) {
    notes_set_ = false;
    propose_incidents(context);
    return;
  }
  tick_set_ = false;
  for (auto& [member, holder] : board_.holders) {
    call_roll(holder, context);
    give_way(holder, context);
  }
  for (auto& [id, loan] : board_.loans) {
    if (loan.loss) lose(loan, false, context);
  }
  end_due_jobs(context);
  review_gangs();
  const Duration passed = context.now() - std::exchange(last_tick_, context.now());
  board_.take_turns(std::min(passed, 2 * job_settings.tick));
  all_due_ = true;
}

void Dispatcher::end_due_jobs(Context& context) {
  auto due = deadlines_.begin();
  for (std::size_t count = 0; count < order_settings.endings_per_tick; ++count, ++due) {
    if (due == deadlines_.end() || due->first > context.now()) break;
    const OpenJob& job = board_.jobs.at(due->second);
    propose_end(job, msg::JobState::deadline,
                fmt::format("its deadline of {} passed", format_duration(from_ms(job.deadline_ms))),
                context);
  }
  std::erase_if(troubled_, [&](JobId id) {
    OpenJob& job = board_.jobs.at(id);
    job.awaits_stops = job.awaits_stops && is_stopping_items(job, context.now());
    auto why = unusable_everywhere(board_, job, context.now());
    if (!why && job.ranks != 0) why = unusable_for_gang(board_, job, context.now());
    if (why) propose_end(job, msg::JobState::failed, *why, context);
    const auto lasts = [](const auto& one) {
      return one.second.cannot_run() || one.second.refusal == msg::Refusal::bad_device;
    };
    return !job.awaits_stops && std::none_of(job.bars.begin(), job.bars.end(), lasts);
  });
}

bool Dispatcher::is_stopping_items(const OpenJob& job, Instant now) const {
  const auto stray = strays_.find(job.id);
  if (stray != strays_.end() && now < stray->second) return true;
  return std::any_of(job.loans.begin(), job.loans.end(), [&](LeaseId lease) {
    const Loan& loan = board_.loans.at(lease);
    return loan.state.left > 0 && loan.cutting() && !loan.cut.stop.empty();
  });
}

void Dispatcher::lend(Context& context) {
  if (!round_) {
    std::set<MemberId> due = std::exchange(due_, {});
    const bool is_whole = !resting_ && std::exchange(all_due_, false);
    round_ = is_whole ? begin_whole_round(board_) : begin_round(board_, std::move(due));
  }
  LendingPass pass(board_, *round_, context);
  const bool is_over = pass.run();
  round_->work += pass.work();
  if (!is_over) return;
  if (round_->whole_fleet && round_->work > order_settings.light_work) {
    resting_ = true;
    const Duration rest = static_cast<std::int64_t>(round_->work) * order_settings.rest_per_work;
    context.after(std::min(rest, job_settings.tick), msg::Tick{.serial = rest_timer});
  }
  round_.reset();
}

void Dispatcher::set_timers(Context& context) {
  if (std::exchange(board_.whole_pass_due, false)) all_due_ = true;
  if (!pass_set_ && (round_ || (all_due_ && !resting_) || !due_.empty())) {
    pass_set_ = true;
    context.after({}, msg::Tick{.serial = pass_timer});
  }
  if (!notes_set_ && incidents_.has_news()) {
    notes_set_ = true;
    context.after(watcher_settings.gathering, msg::Tick{.serial = notes_timer});
  }
  if (tick_set_) return;
  const auto is_awaited = [](const auto& entry) {
    return entry.second.session == 0 && entry.second.view.presence == msg::Presence::alive;
  };
  if (!board_.jobs.empty() ||
      std::any_of(board_.holders.begin(), board_.holders.end(), is_awaited)) {
    tick_set_ = true;
    context.after(job_settings.tick, msg::Tick{.serial = tick_timer});
  }
}

}  // namespace mesh
