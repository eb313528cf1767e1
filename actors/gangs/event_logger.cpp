// Logs come and go as their gang's actor says, and are written and recalled by its ranks.
#include "gangs/event_logger.hpp"

#include "gangs/receive_record.hpp"
#include "gangs/replay_settings.hpp"

namespace mesh {

void EventLogger::receive(const Envelope& mail, Context& context) {
  dispatch<msg::LogReceives, msg::LogsWanted, msg::RecallReceives, msg::Tick, msg::LoggerStart>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
  if (!gangs_.empty() && !std::exchange(tick_set_, true)) {
    context.after(replay_settings.log_sweep, msg::Tick{});
  }
}

void EventLogger::on(const msg::LoggerStart& start, Context& /*context*/) {
  session_ = start.session;
}

void EventLogger::on(const msg::LogsWanted& wanted, Context& context) {
  if (context.sender().role != Role::gang) return;
  GangLogs& old = gangs_[wanted.job];
  if (wanted.version < old.version) return;
  GangLogs next{.version = wanted.version};
  for (const msg::LogGrant& grant : wanted.logs) {
    next.logs.insert(old.logs.extract(grant.id()));
    next.logs[grant.id()].seat = rank_at(grant.member(), grant.lease());
  }
  discount(old);
  old = std::move(next);
  if (wanted.logs.empty()) gangs_.erase(wanted.job);
}

void EventLogger::discount(const GangLogs& gang) {
  for (const auto& [id, log] : gang.logs) receives_ -= log.size();
}

/// The gang's word may still be on its way, so whoever asks for an unknown log gets no answer.
EventLogger::KeptLog* EventLogger::find(JobId job, std::uint64_t id, const Context& context) {
  const auto gang = gangs_.find(job);
  if (gang == gangs_.end()) return nullptr;
  const auto log = gang->second.logs.find(id);
  if (log == gang->second.logs.end() || log->second.seat != context.sender()) return nullptr;
  return &log->second;
}

/// But for the session, a late copy of a log's first request could bring back a part of that log
/// after a restart, and the part would pass for the whole.
void EventLogger::on(const msg::LogReceives& request, Context& context) {
  msg::ReceivesLogged answer{.id = request.id, .session = session_};
  if (request.session != session_) {
    answer.verdict = msg::LogVerdict::other_session;
    return context.reply(answer);
  }
  KeptLog* log = find(request.job, request.id, context);
  if (log == nullptr || log->fenced) return;
  if (append(*log, request)) {
    answer.end = log->order->first + log->size();
  } else {
    answer.verdict = msg::LogVerdict::lost;
  }
  context.reply(answer);
}

bool EventLogger::append(KeptLog& log, const msg::LogReceives& request) {
  if (!log.order && !request.opens) return false;
  if (!log.order) log.order.emplace();
  receives_ -= log.size();
  drop_receives_before(*log.order, request.needed);
  receives_ += log.size();
  const std::uint64_t end = log.order->first + log.size();
  if (request.first > end) return false;
  const std::uint64_t known = end - request.first;
  if (known >= request.sources.size()) return true;
  const std::uint64_t more = request.sources.size() - known;
  if (log.size() + more > replay_settings.max_receives ||
      receives_ + more > replay_settings.max_logged_receives) {
    return false;
  }
  std::vector<std::uint16_t>& sources = log.order->sources;
  sources.insert(sources.end(), request.sources.begin() + static_cast<std::ptrdiff_t>(known),
                 request.sources.end());
  receives_ += more;
  return true;
}

void EventLogger::on(const msg::RecallReceives& request, Context& context) {
  KeptLog* log = find(request.job, request.id, context);
  if (log == nullptr) return;
  log->fenced = true;
  msg::ReceivesRecalled answer{.id = request.id};
  if (log->order) answer.order = {*log->order};
  if (log->size() <= replay_settings.max_receives_at_once) return context.reply(answer);
  context.send_bulk(context.sender(), answer);
}

void EventLogger::on(const msg::Tick& /*tick*/, Context& /*context*/) {
  tick_set_ = false;
  for (auto place = gangs_.begin(); place != gangs_.end();) {
    if (++place->second.silent_sweeps <= replay_settings.log_expiry_sweeps) {
      ++place;
      continue;
    }
    discount(place->second);
    place = gangs_.erase(place);
  }
}

}  // namespace mesh
