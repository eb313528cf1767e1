// A page of jobs, newest first.
#include "commands/job_views.hpp"
#include "schema/watch.hpp"
#include "show/text.hpp"
#include "watch/fleet_parts.hpp"

namespace mesh::cli {
namespace {

using msg::JobState;

constexpr std::uint64_t most_jobs = 1000;

Result<std::vector<JobState>> states_named(const std::string& name) {
  if (name.empty()) return std::vector<JobState>{};
  if (name == "active") return std::vector{JobState::held, JobState::pending, JobState::running};
  std::vector<std::string> names;
  for (const JobState state : wire::EnumValuesJobState()) {
    if (names.emplace_back(wire::EnumNameJobState(state)) == name) return std::vector{state};
  }
  return bad_input("'{}' is no state of a job; write one of {} or active", shortened(name, 40),
                   joined(names));
}

}  // namespace

Result<Record> read_jobs(const Reading& from, const JobPage& page) {
  if (page.limit == 0 || page.limit > most_jobs) {
    return bad_input("a page has 1 to {} jobs, so the limit cannot be {}", most_jobs, page.limit);
  }
  const auto states = states_named(page.state);
  if (!states) return states.error();
  msg::JobPageQuery query{.states = *states, .user = page.user, .before = page.before};
  Records jobs;
  bool more = true;
  bool stale = false;
  // The leader cuts short an answer that would take it long.
  while (more && jobs.size() < page.limit) {
    query.limit = static_cast<std::uint32_t>(page.limit - jobs.size());
    const auto part = from.client.ask<msg::JobViews>(query, asking_of(from));
    if (!part) return part.error();
    for (const msg::JobView& view : part->jobs) {
      jobs.push_back(job_record(view, from.fleet));
      query.before = view.id;
    }
    more = part->more && !part->jobs.empty();
    stale = stale || is_stale(from);
  }
  return Record{{"more", more}, {"stale", stale}, {"jobs", std::move(jobs)}};
}

}  // namespace mesh::cli
