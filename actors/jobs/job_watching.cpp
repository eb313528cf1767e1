// The job book's answers to those who watch. On a leader, the dispatcher has a part in each.
#include <algorithm>

#include "jobs/job_book.hpp"
#include "jobs/settings.hpp"

namespace mesh {
namespace {

using msg::JobState;

bool wants(const msg::JobPageQuery& query, JobState state) {
  return query.states.empty() ||
         std::find(query.states.begin(), query.states.end(), state) != query.states.end();
}

std::size_t limit_of(const msg::JobPageQuery& query) {
  return std::clamp<std::size_t>(query.limit, 1, job_settings.jobs_per_page);
}

/// One more than a page, so that it is known whether there are more.
std::size_t needed_for(const msg::JobPageQuery& query) {
  return limit_of(query) + 1;
}

bool any_job(JobId /*id*/) {
  return true;
}

}  // namespace

bool JobBook::serve_watcher(const Payload& message, const Asker& asker, Context& context) const {
  return dispatch<msg::JobTotalsQuery, msg::JobPageQuery, msg::SiftJobs, msg::MembersWorkQuery,
                  msg::MembersWork, msg::JobTimelineQuery>(
      message, [&](auto&& one) { serve(std::forward<decltype(one)>(one), asker, context); });
}

void JobBook::serve(const msg::JobTotalsQuery& /*query*/, const Asker& asker,
                    Context& context) const {
  msg::JobTotals totals = index_.totals();
  dormant_.add_to(totals);
  if (watched_) {
    context.forward(asker, local(Role::dispatcher), totals);
  } else {
    context.answer(asker, totals);
  }
}

void JobBook::serve(const msg::JobPageQuery& query, const Asker& asker, Context& context) const {
  if (watched_ && wants(query, JobState::pending) != wants(query, JobState::running)) {
    context.forward(asker, local(Role::dispatcher), msg::SiftJobs{.query = {query}});
    return;
  }
  send_views(page_of(jobs_for(query), limit_of(query), context.wall_ms()), asker, context);
}

void JobBook::serve(const msg::SiftJobs& sifted, const Asker& asker, Context& context) const {
  if (sifted.query.size() != 1) return;
  const std::size_t limit = limit_of(sifted.query.front());
  send_views(page_of(jobs_for(sifted), limit, context.wall_ms()), asker, context);
}

std::vector<JobId> JobBook::jobs_for(const msg::JobPageQuery& query) const {
  std::vector<JobId> found;
  for (const JobState state : wire::EnumValuesJobState()) {
    if (wants(query, state)) index_.add_newest(state, query, needed_for(query), any_job, found);
  }
  return with_dormant(std::move(found), query);
}

std::vector<JobId> JobBook::jobs_for(const msg::SiftJobs& sifted) const {
  if (sifted.query.size() != 1) return {};
  const msg::JobPageQuery& query = sifted.query.front();
  const auto waits = [&](JobId id) {
    return !std::binary_search(sifted.running.begin(), sifted.running.end(), id);
  };
  std::vector<JobId> found;
  for (const JobState state : wire::EnumValuesJobState()) {
    if (state != JobState::pending && state != JobState::running) {
      if (wants(query, state)) index_.add_newest(state, query, needed_for(query), any_job, found);
    } else if (wants(query, JobState::pending)) {
      index_.add_newest(state, query, needed_for(query), waits, found);
    }
  }
  const auto is_wanted = [&](JobId id) {
    if (!wants(query, JobState::running) || !active_.contains(id)) return false;
    const Job& job = jobs_.at(id);
    return !job.held_back() && (query.before == JobId::none || id < query.before) &&
           (query.user.empty() || job.user() == query.user);
  };
  std::copy_if(sifted.running.begin(), sifted.running.end(), std::back_inserter(found), is_wanted);
  return with_dormant(std::move(found), query);
}

std::vector<JobId> JobBook::with_dormant(std::vector<JobId> found,
                                         const msg::JobPageQuery& query) const {
  dormant_.add_newest(query, needed_for(query), found);
  std::sort(found.begin(), found.end(), std::greater{});
  found.resize(std::min(found.size(), needed_for(query)));
  return found;
}

msg::DescribeJobs JobBook::page_of(const std::vector<JobId>& found, std::size_t limit,
                                   std::uint64_t wall_ms) const {
  msg::DescribeJobs page;
  std::size_t rows = 0;
  const std::size_t most = std::min(limit, light_enough(found));
  for (const JobId id : found) {
    page.more = page.jobs.size() == most || rows >= job_settings.jobs_per_page;
    if (page.more) break;
    rows += rows_for(page.jobs.emplace_back(look_up(id)->view(false, wall_ms)));
  }
  return page;
}

void JobBook::serve(const msg::MembersWorkQuery& query, const Asker& asker,
                    Context& context) const {
  if (watched_) {
    context.forward(asker, local(Role::dispatcher), query);
  } else {
    context.answer(asker, msg::MembersWork{});
  }
}

void JobBook::serve(msg::MembersWork work, const Asker& asker, Context& context) const {
  for (msg::MemberWork& member : work.members) {
    for (msg::JobWork& one : member.work) {
      const auto job = jobs_.find(one.job);
      if (job == jobs_.end()) continue;
      one.name = job->second.title();
      one.user = job->second.user();
    }
  }
  context.answer(asker, work);
}

void JobBook::serve(const msg::JobTimelineQuery& query, const Asker& asker,
                    Context& context) const {
  if (!stored_state(query.job)) {
    context.answer(asker, no_such_job(query.job));
  } else if (watched_) {
    context.forward(asker, local(Role::dispatcher), query);
  } else {
    context.answer(asker,
                   msg::JobTimeline{.now_ms = context.wall_ms(), .since_ms = context.wall_ms()});
  }
}

}  // namespace mesh
