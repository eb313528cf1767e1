// The job book's answers to clients.
#include <algorithm>

#include "jobs/job_book.hpp"
#include "jobs/settings.hpp"

namespace mesh {
namespace {

/// Finds the lowest standing results among those wanted, as many as one page may name.
msg::ReadResults plan_page(const Job& job, const msg::ResultsQuery& query) {
  const msg::JobRecord& record = job.record();
  msg::ReadResults plan{
      .job = job.id(),
      .page = {{.state = record.state, .done = record.done, .failed = record.failed}}};
  std::size_t pieces = 0;
  const auto add = [&](const Span& span) {
    auto round = std::find_if(plan.rounds.begin(), plan.rounds.end(),
                              [&](const auto& one) { return one.round == span.state.round; });
    if (++pieces > job_settings.page_pieces) return false;
    if (round == plan.rounds.end()) {
      if (plan.rounds.size() == job_settings.page_rounds) return false;
      round = plan.rounds.insert(round, {.round = span.state.round});
    }
    round->items.push_back(span.range);
    return true;
  };
  for (Range rest : RangeSet{query.wanted}.within(job.all())) {
    while (!is_empty(rest)) {
      for (const Span& span : job.states().in(rest, job_settings.page_pieces)) {
        rest = {span.range.end(), rest.end()};
        const bool stands = span.state.status == ItemStatus::failed ||
                            (span.state.status == ItemStatus::done && !query.only_failed);
        const bool wanted = stands && (span.state.unfetched || !query.only_unfetched);
        if (wanted && !add(span)) {
          plan.page.front().more = true;
          return plan;
        }
      }
    }
  }
  return plan;
}

}  // namespace

bool JobBook::handle(const Payload& message, const Asker& asker, bool leading, Context& context) {
  if (!leading) watched_ = chores_watched_ = false;
  if (message.is<msg::WatchChores>()) {
    if (leading) begin_chores(asker, context);
    return true;
  }
  if (const auto query = message.as<msg::DormantChoresQuery>()) {
    context.answer(asker, dormant_chores(query->after));
    return true;
  }
  if (const auto query = message.as<msg::JobImageQuery>()) {
    context.answer(asker, image_of(query->job));
    return true;
  }
  if (const auto query = message.as<msg::InputsQuery>()) {
    serve(*query, asker, leading, context);
    return true;
  }
  if (const auto watch = message.as<msg::WatchJobs>()) {
    if (leading) begin_watch(watch->term, context);
    return true;
  }
  if (const auto over = message.as<msg::JobWaitOver>()) {
    if (const auto waiting = waiting_.extract({over->job, over->serial})) {
      answer(waiting.mapped().question, waiting.mapped().asker, false, context);
    }
    return true;
  }
  if (serve_watcher(message, asker, context)) return true;
  return dispatch<msg::JobsQuery, msg::ResultsQuery>(message, [&](const auto& query) {
    const bool may_wait = query.wait_ms > 0 && waiting_.size() < job_settings.max_waiting_questions;
    if (answer(query, asker, may_wait, context)) return;
    waiting_[{query.job, ++last_wait_}] = {asker, message};
    context.after(std::min(from_ms(query.wait_ms), job_settings.max_wait),
                  msg::JobWaitOver{.job = query.job, .serial = last_wait_});
  });
}

bool JobBook::answer(const Payload& question, const Asker& asker, bool may_wait,
                     Context& context) const {
  bool answered = true;
  dispatch<msg::JobsQuery, msg::ResultsQuery>(
      question, [&](const auto& query) { answered = answer(query, asker, may_wait, context); });
  return answered;
}

bool JobBook::answer(const msg::JobsQuery& query, const Asker& asker, bool may_wait,
                     Context& context) const {
  msg::DescribeJobs found{.detail = query.detail};
  if (query.job == JobId::none) {
    found = page_of(jobs_for(query), job_settings.jobs_per_page, context.wall_ms());
  } else if (const Job* job = look_up(query.job)) {
    if (may_wait && !job->over() && !query.count_blobs) return false;
    msg::JobView& view = found.jobs.emplace_back(job->view(query.detail, context.wall_ms()));
    for (const msg::NamerSort sort : {msg::NamerSort::job, msg::NamerSort::sum}) {
      const auto tally =
          query.count_blobs ? blobs_.tally({sort, raw(query.job)}) : BlobBook::Tally{};
      view.blobs += tally.blobs;
      view.degraded_blobs += tally.degraded;
    }
  } else {
    context.answer(asker, no_such_job(query.job));
    return true;
  }
  send_views(std::move(found), asker, context);
  return true;
}

void JobBook::send_views(msg::DescribeJobs found, const Asker& asker, Context& context) const {
  const auto is_active = [&](const msg::JobView& view) { return active_.contains(view.id); };
  if (watched_ && std::any_of(found.jobs.begin(), found.jobs.end(), is_active)) {
    context.forward(asker, local(Role::dispatcher), found);
  } else {
    context.answer(asker, msg::JobViews{.jobs = std::move(found.jobs), .more = found.more});
  }
}

std::vector<JobId> JobBook::jobs_for(const msg::JobsQuery& query) const {
  std::vector<JobId> ids;
  if (query.job != JobId::none) return ids;
  const std::size_t needed = job_settings.jobs_per_page + 1;
  if (query.only_active) {
    for (auto id = active_.upper_bound(query.after); id != active_.end(); ++id) {
      ids.push_back(*id);
      if (ids.size() == needed) break;
    }
    return ids;
  }
  for (auto job = jobs_.upper_bound(query.after); job != jobs_.end(); ++job) {
    if (dormant_.find(job->first) == nullptr) ids.push_back(job->first);
    if (ids.size() == needed) break;
  }
  const auto awake_ones = std::ssize(ids);
  for (const auto& job : dormant_.first_after(query.after, needed)) ids.push_back(job.id());
  std::inplace_merge(ids.begin(), ids.begin() + awake_ones, ids.end());
  ids.resize(std::min(ids.size(), needed));
  return ids;
}

bool JobBook::answer(const msg::ResultsQuery& query, const Asker& asker, bool may_wait,
                     Context& context) const {
  const Job* job = look_up(query.job);
  if (job == nullptr) {
    context.answer(asker, no_such_job(query.job));
    return true;
  }
  const msg::ReadResults plan = plan_page(*job, query);
  if (!plan.rounds.empty()) {
    context.forward(asker, local(Role::reader), plan);
  } else if (may_wait && !job->over()) {
    return false;
  } else {
    context.answer(asker, plan.page.front());
  }
  return true;
}

}  // namespace mesh
