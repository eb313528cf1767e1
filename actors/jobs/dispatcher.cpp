// The dispatcher's side of the job book, its clocks, and its answers to clients.
#include "jobs/dispatcher.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "jobs/describe.hpp"
#include "jobs/lanes.hpp"
#include "jobs/lending.hpp"
#include "jobs/settings.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t pass_timer = 1;
constexpr std::uint64_t tick_timer = 2;

void take_spec(OpenJob& job, const msg::JobSpec& spec, Bytes encoded) {
  job.spec = std::move(encoded);
  job.revision = spec.revision;
  // What the old files caused says nothing of the new ones.
  std::erase_if(job.bars, [](const auto& one) {
    return one.second.refusal == msg::Refusal::unusable ||
           one.second.refusal == msg::Refusal::missing;
  });
}

}  // namespace

void Dispatcher::receive(const Envelope& mail, Context& context) {
  const auto handle = [&](auto&& message) {
    on(std::forward<decltype(message)>(message), context);
  };
  // News from the job book that comes before its answer was meant for an earlier term.
  const bool handled =
      knows_jobs_ &&
      dispatch<msg::Holdings, msg::JobAdvanced, msg::Reporter, msg::Tick, msg::Exited,
               msg::JobOpened, msg::FleetView, msg::Done, msg::ActivityQuery>(mail.payload, handle);
  if (!handled) {
    dispatch<msg::DescribeJobs, msg::Loads, msg::Reserve, msg::DispatcherStart, msg::JobsKnown>(
        mail.payload, handle);
  }
  if (!knows_jobs_) return;
  answer_reserver(context);
  set_timers(context);
}

void Dispatcher::on(const msg::DispatcherStart& start, Context& context) {
  board_.term = start.term;
  context.send(local(Role::replica), msg::WatchJobs{.term = start.term});
}

void Dispatcher::on(msg::JobsKnown known, Context& context) {
  if (known.term != board_.term) return;
  knows_jobs_ = true;
  for (const auto& reporter : known.reporters) reporters_[reporter.member] = reporter;
  for (msg::JobOpened& job : known.jobs) on(std::move(job), context);
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Dispatcher::on(msg::JobOpened opened, Context& context) {
  const auto [place, is_new] = board_.jobs.try_emplace(opened.job);
  OpenJob& job = place->second;
  const msg::JobSpec spec = decode<msg::JobSpec>(opened.spec).value();
  if (is_new) {
    job = {.id = opened.job,
           .rank = rank_of(opened.job, spec),
           .programs = spec.programs,
           .demand = demand_of(spec),
           .max_running = spec.max_running,
           .deadline_ms = spec.deadline_ms,
           .has_image = !spec.image.empty(),
           // Only a job that was submitted in this term cannot be held from an earlier one.
           .inherited = opened.inherited || opened.opening > 0};
    board_.select_for(job);
  }
  if (is_new || spec.revision > job.revision) take_spec(job, spec, std::move(opened.spec));
  if (job.deadline_ms != 0 && (is_new || job.over)) {
    const std::uint64_t spent_ms =
        context.wall_ms() - std::min(context.wall_ms(), opened.opened_ms);
    job.deadline = context.now() + from_ms(job.deadline_ms) - from_ms(spent_ms);
  }
  job.over = false;
  job.opening = opened.opening;
  job.awaits_stops = is_stopping_items(job, context.now());
  for (auto& [lane, bar] : job.bars) bar.until = {};
  for (const auto& items : opened.items) {
    if (items.attempt() == 1) {
      job.backlog.add_fresh(items.range());
    } else {
      job.backlog.put_back({items.range()}, items.attempt());
    }
  }
  board_.order.insert(job.rank);
  if (job.demand.has_kernels) board_.kernel_order.insert(job.rank);
  all_due_ = true;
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
  if (advanced.over) close(job, context);
}

void Dispatcher::settle(OpenJob& job, const msg::JobAdvanced& advanced, Context& context) {
  RangeSet settled{advanced.settled};
  if (advanced.member != MemberId::none && board_.holders.contains(advanced.member)) {
    job.recent.add(context.now(), settled.count());
    job.member_rates[advanced.member].add(context.now(), settled.count());
  }
  if (const auto source = board_.loans.find(advanced.lease); source != board_.loans.end()) {
    job.stakes[source->second.lane()].recent.add(context.now(), settled.count());
    const RangeSet own = source->second.unsettled.within(settled);
    source->second.unsettled.erase(own);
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
    board_.cut(loan, 0, needless, context);
  }
}

void Dispatcher::close(OpenJob& job, Context& context) {
  job.over = true;
  job.backlog = {};
  board_.order.erase(job.rank);
  board_.kernel_order.erase(job.rank);
  for (const LeaseId lease : job.loans) {
    Loan& loan = board_.loans.at(lease);
    if (!loan.unsettled.empty()) board_.cut(loan, UINT64_MAX, loan.unsettled, context);
    loan.unsettled = {};
  }
  if (job.loans.empty()) board_.jobs.erase(JobId{job.id});
  all_due_ = true;
}

void Dispatcher::on(const msg::Reporter& reporter, Context& context) {
  reporters_[reporter.member] = reporter;
  const auto holder = board_.holders.find(reporter.member);
  if (holder == board_.holders.end()) return;
  for (const LeaseId lease : std::set{holder->second.loans}) end_if_finished(lease, context);
}

void Dispatcher::on(msg::DescribeJobs question, Context& context) {
  for (msg::JobView& view : question.jobs) describe(board_, question.detail, context.now(), view);
  context.reply(msg::JobViews{.jobs = std::move(question.jobs), .more = question.more});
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
  tick_set_ = false;
  for (auto& [member, holder] : board_.holders) {
    call_roll(holder, context);
    give_way(holder, context);
  }
  for (auto& [id, loan] : board_.loans) {
    if (loan.loss) lose(loan, false, context);
  }
  for (const Rank& rank : board_.order) {
    OpenJob& job = board_.jobs.at(rank.job);
    job.awaits_stops = job.awaits_stops && is_stopping_items(job, context.now());
    end_if_due(job, context);
  }
  all_due_ = true;
}

void Dispatcher::end_if_due(const OpenJob& job, Context& context) const {
  msg::EndJob end{.job = job.id, .opening = job.opening};
  if (job.deadline && *job.deadline <= context.now()) {
    end.state = msg::JobState::deadline;
    end.reason =
        fmt::format("its deadline of {} passed", format_duration(from_ms(job.deadline_ms)));
  } else if (const auto why = unusable_everywhere(board_, job, context.now())) {
    end.state = msg::JobState::failed;
    end.reason = *why;
  } else {
    return;
  }
  context.send(local(Role::replica),
               msg::Propose{.kind = kind_of<msg::EndJob>, .body = encode(end).copy()});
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
  if (all_due_) {
    lend_to_all(board_, context);
  } else {
    lend_to(board_, {due_.begin(), due_.end()}, context);
  }
  all_due_ = false;
  due_.clear();
}

void Dispatcher::set_timers(Context& context) {
  if (!pass_set_ && (all_due_ || !due_.empty())) {
    pass_set_ = true;
    context.after({}, msg::Tick{.serial = pass_timer});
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
