// The dispatcher's side of the policy and its plugins, and its answer to `mesh queues`.
#include <algorithm>

#include "jobs/dispatcher.hpp"

namespace mesh {
namespace {

void add_running(const OpenJob& job, msg::QueueLoad& load) {
  if (job.charged > 0) ++load.running_jobs;
  load.running_items += job.charged;
  for (const auto& [lane, stake] : job.stakes) {
    load.cpus += stake.slot.cpus * stake.charged;
    load.mem_bytes += stake.slot.mem_bytes * stake.charged;
    for (const auto& [device, millis] : stake.slot.cards) load.gpu_millis += millis * stake.charged;
  }
}

void add_sharer(const Sharer& sharer, const msg::QueueLoad& own, msg::QueueLoad& load) {
  load.running_jobs += own.running_jobs;
  load.waiting_jobs += own.waiting_jobs;
  load.running_items += own.running_items;
  load.waiting_items += std::min(own.waiting_items, UINT64_MAX - load.waiting_items);
  load.cpus += own.cpus;
  load.mem_bytes += own.mem_bytes;
  load.gpu_millis += own.gpu_millis;
  load.shares.push_back({.name = sharer.name,
                         .weight = sharer.weight,
                         .share = sharer.weight,
                         .used = sharer.past,
                         .cpus = own.cpus,
                         .jobs = sharer.jobs});
}

void turn_into_parts(std::vector<msg::ShareView>& shares) {
  double weights = 0;
  double used = 0;
  for (const msg::ShareView& one : shares) {
    weights += one.share;
    used += one.used;
  }
  for (msg::ShareView& one : shares) {
    one.share /= weights;
    one.used = used > 0 ? one.used / used : 0;
  }
  std::sort(shares.begin(), shares.end(),
            [](const auto& one, const auto& other) { return one.name < other.name; });
}

std::vector<msg::QueueLoad> queue_loads(const Board& board) {
  const std::vector<Sharer>& sharers = board.shares.sharers();
  std::vector<msg::QueueLoad> by_sharer(sharers.size());
  for (std::size_t id = 0; id < sharers.size(); ++id) {
    by_sharer[id].waiting_jobs = board.waiting_sums.jobs(id);
    by_sharer[id].waiting_items = board.waiting_sums.items(id);
  }
  for (const auto& [lease, loan] : board.loans) {
    const OpenJob& job = board.jobs.at(loan.state.job);
    if (*job.loans.begin() == lease) add_running(job, by_sharer[job.sharer]);
  }
  std::vector<msg::QueueLoad> loads;
  for (const QueueUse& queue : board.shares.queues()) loads.push_back({.name = queue.name});
  for (std::size_t id = 0; id < sharers.size(); ++id) {
    if (sharers[id].jobs == 0 && sharers[id].past <= 0) continue;
    add_sharer(sharers[id], by_sharer[id], loads[sharers[id].queue]);
  }
  for (std::size_t index = 0; index < loads.size(); ++index) {
    if (!board.shares.queues()[index].fair) loads[index].shares.clear();
    turn_into_parts(loads[index].shares);
  }
  // One that the policy has dropped is shown for as long as it has jobs.
  std::erase_if(loads, [&](const msg::QueueLoad& load) {
    return load.running_jobs + load.waiting_jobs == 0 &&
           find_queue(board.policy, load.name) == nullptr;
  });
  return loads;
}

}  // namespace

void Dispatcher::on(msg::PolicyNews news, Context& context) {
  if (news.policy.empty()) return;
  board_.set_policy(std::move(news.policy.front()));
  count_services();
  for (auto& [id, loan] : board_.loans) {
    if (loan.heard && !loan.has_spare) continue;
    const Tenant& tenant = board_.line_of(board_.job_of(loan)).tenant;
    if (!why_forbidden(board_.policy, tenant, board_.holders.at(loan.holder).record()).empty()) {
      board_.recall(loan, context);
    }
  }
  all_due_ = true;
}

void Dispatcher::on(const msg::QueuesQuery& /*query*/, Context& context) {
  std::vector<const msg::MemberRecord*> members;
  for (const auto& [member, holder] : board_.holders) {
    if (!holder.record().removed) members.push_back(&holder.record());
  }
  context.reply(msg::QueueLoads{.queues = queue_loads(board_),
                                .counts = board_.quotas.views(board_.policy, members)});
}

void Dispatcher::on(msg::Advice advice, Context& /*context*/) {
  const auto found = board_.lineup.lines.find(advice.line);
  if (found == board_.lineup.lines.end() || !found->second.advised) return;
  Line& line = found->second;
  line.advice.clear();
  for (msg::MemberAdvice& one : advice.members) line.advice[one.member].push_back(std::move(one));
  line.advice_trouble = std::move(advice.trouble);
  line.epoch = 0;
  all_due_ = true;
}

void Dispatcher::tell_advisor(Context& context) {
  for (const LineId id : std::exchange(board_.line_news, {})) {
    const auto line = board_.lineup.lines.find(id);
    if (line != board_.lineup.lines.end() && line->second.advised) {
      context.send(local(Role::advisor),
                   msg::AdviceWanted{.line = id, .spec = {line->second.request}});
    } else {
      context.send(local(Role::advisor), msg::AdviceEnd{.line = id});
    }
  }
}

}  // namespace mesh
