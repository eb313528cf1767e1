// Makes a lab's policy and jobs, and answers the dispatcher as members would.
#include "paper_fleet.hpp"

#include <fmt/core.h>

#include <chrono>
#include <stdexcept>

#include "catalog/catalog.hpp"

namespace mesh::bench {
namespace {

constexpr Term term{1};
constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30U;

msg::Policy lab_policy() {
  return {
      .version = 1,
      .default_queue = "batch",
      .queues = {{.name = "batch",
                  .order = msg::QueueOrder::fair_share,
                  .weights = {{.names = {"u1*"}, .weight = 3}}},
                 {.name = "urgent", .priority = 10}},
      .supplies = {{.name = "licence", .millis = 200'000}},
      .limits = {{.name = "each", .each_user = true, .resource = "cpus", .most = 200'000},
                 {.name = "urgent", .queues = {"urgent"}, .resource = "cpus", .most = 400'000}}};
}

msg::FleetView members() {
  msg::FleetView fleet;
  for (std::uint64_t id = 1; id <= paper_settings.members; ++id) {
    const msg::Host host{.cpus = paper_settings.cpus, .mem_bytes = 32 * gibibyte, .as_root = true};
    fleet.members.push_back({.record = {{.id = MemberId{id},
                                         .name = fmt::format("m{}", id),
                                         .incarnation = 1,
                                         .host = {host}}},
                             .presence = msg::Presence::alive,
                             .actor = id,
                             .incarnation = 1});
  }
  return fleet;
}

}  // namespace

PaperFleet::PaperFleet(std::uint64_t jobs) {
  step(msg::DispatcherStart{.term = term});
  step(msg::JobsKnown{.term = term, .policy = {lab_policy()}, .more = true});
  while (last_job_ < jobs) {
    msg::JobsKnown part{.term = term};
    while (last_job_ < jobs && part.jobs.size() < paper_settings.jobs_per_part) {
      part.jobs.push_back(next_job(true));
    }
    part.more = last_job_ < jobs;
    step(part);
  }
  step(msg::Reserve{}, local(Role::scheduler));
  step(members());
  for (const Instant filled = now_ + 1s; now_ < filled; now_ += 1ms) settle();
}

/// Of a hundred jobs, 80 need one CPU, 10 two and some memory, 4 four, 4 a licence, 1 a GPU that no
/// member has, and 1 is urgent.
msg::JobOpened PaperFleet::next_job(bool inherited) {
  const std::uint64_t sort = random_.below(100);
  msg::JobSpec spec{.segments = {{1, 1, 1}},
                    .command = {"work", std::to_string(++last_job_)},
                    .cwd = "/home/somebody",
                    .env = {"PATH=/usr/bin:/bin", "HOME=/home/somebody", "LANG=C.UTF-8"},
                    .user = fmt::format("u{}", random_.below(paper_settings.users)),
                    .queue = sort == 0 ? "urgent" : "batch"};
  if (sort == 1) spec.gpu_millis = 1000;
  if (sort >= 2 && sort < 6) spec.resources = {{.name = "licence", .millis = 1000}};
  if (sort >= 6 && sort < 20) spec.cpus = sort < 10 ? 4 : 2;
  if (spec.cpus == 2) spec.mem_bytes = 4 * gibibyte;
  return {.job = JobId{last_job_},
          .spec = encode(spec).copy(),
          .inherited = inherited,
          .items = {{Range{0, 1}, 1}}};
}

void PaperFleet::step(const Payload& mail, const Address& from) {
  const Address self = remote(MemberId{1}, Role::dispatcher);
  Context context(self, now_, to_ms(now_.time_since_epoch()), {from});
  const auto before = std::chrono::steady_clock::now();
  dispatcher_.receive({from, self, 0, mail}, context);
  const Duration took = std::chrono::steady_clock::now() - before;
  spent_ += took;
  if (took > longest_) {
    longest_ = took;
    longest_mail_ = name_of(mail.kind());
  }
  for (const Effect& made : context.effects()) {
    if (const auto* timer = std::get_if<effect::Timer>(&made)) {
      timers_.emplace(now_ + timer->delay, timer->payload);
    } else if (const auto* send = std::get_if<effect::Send>(&made)) {
      const auto call = send->envelope.payload.as<msg::RollCall>();
      if (call)
        answers_.push_back(
            {send->envelope.to.member, {.term = term, .session = 1, .roll = call->roll}});
    } else if (const auto* spawn = std::get_if<effect::Spawn>(&made)) {
      const auto start = spawn->first.as<msg::LeaseStart>().value();
      const msg::Grant& grant = start.grant.at(0);
      const msg::LeaseState state{.lease = grant.lease,
                                  .job = grant.job,
                                  .attempt = 1,
                                  .slots = grant.slots,
                                  .left = 1,
                                  .running = {0}};
      running_.push_back({start.holder, state});
      answers_.push_back({start.holder, {.term = term, .session = 1, .leases = {state}}});
      ++grants_;
    }
  }
}

void PaperFleet::settle() {
  for (;;) {
    if (!timers_.empty() && timers_.begin()->first <= now_) {
      step(timers_.extract(timers_.begin()).mapped());
    } else if (!answers_.empty()) {
      const auto [member, holdings] = std::move(answers_.front());
      answers_.pop_front();
      step(holdings, remote(member, Role::executor));
    } else {
      return;
    }
  }
}

void PaperFleet::turn_over(std::uint64_t jobs) {
  for (; jobs > 0; --jobs) replace_a_job();
  settle();
}

void PaperFleet::replace_a_job() {
  now_ += paper_settings.between_ends;
  std::swap(running_.at(random_.below(running_.size())), running_.back());
  auto [member, state] = std::move(running_.back());
  running_.pop_back();
  state.done = std::exchange(state.left, 0);
  state.running.clear();
  state.last_report = ++last_report_;
  step(msg::Holdings{.term = term, .session = 1, .leases = {state}},
       remote(member, Role::executor));
  step(msg::JobAdvanced{.job = state.job,
                        .lease = state.lease,
                        .member = member,
                        .settled = {only(0)},
                        .over = true,
                        .successes = 1});
  step(msg::Reporter{.member = member, .session = 1, .serial = last_report_});
  step(next_job(false));
}

void PaperFleet::ask_questions() {
  msg::DescribeJobs page;
  for (std::uint64_t id = last_job_ - paper_settings.jobs_per_part; id < last_job_; ++id) {
    page.jobs.push_back({.id = JobId{id}});
  }
  msg::Loads loads;
  for (std::uint64_t id = 1; id <= paper_settings.members; ++id)
    loads.members.push_back({.member = MemberId{id}});
  for (const Payload& mail :
       {Payload{page}, Payload{msg::QueuesQuery{}}, Payload{loads}, Payload{members()},
        Payload{msg::PolicyNews{.policy = {lab_policy()}}}}) {
    step(mail);
    settle();
  }
}

void PaperFleet::verify() const {
  const Board& board = dispatcher_.board();
  std::uint64_t busy = 0;
  for (const auto& [member, holder] : board.holders) busy += board.ledger.granted(member).cpus;
  if (busy < paper_settings.members * paper_settings.cpus * 9 / 10) {
    throw std::runtime_error(fmt::format("only {} CPUs are at work", busy));
  }
  for (const msg::CountView& count : board.quotas.views(board.policy, {})) {
    if (count.used > count.most) throw std::runtime_error(count.name + " is exceeded");
  }
}

}  // namespace mesh::bench
