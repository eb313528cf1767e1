// Puts each line before the plugins that cover its queue, and makes advice of their opinions.
#include <functional>

#include "plugins/advisor.hpp"
#include "plugins/settings.hpp"
#include "policy/rules.hpp"

namespace mesh {

void Advisor::recall(std::uint64_t id) {
  const Line& line = lines_.at(id);
  Docket& docket = dockets_[line.request.queue];
  if (!docket.fresh.contains(id)) (line.digest == 0 ? docket.fresh : docket.stale).insert(id);
}

bool Advisor::proceed(Context& context) {
  for (std::size_t concluded = 0; concluded < plugin_settings.hearings_in_a_step;) {
    open_hearings();
    for (auto& [name, counsel] : counsels_) {
      counsel.advance(candidates_, last_key_, context);
      for (Opinion& opinion : counsel.take_opinions()) {
        const auto hearing = hearings_.find(opinion.hearing);
        if (hearing != hearings_.end()) hearing->second.opinions[name] = std::move(opinion);
      }
    }
    const std::size_t now = std::erase_if(hearings_, [&](const auto& entry) {
      const bool over = entry.second.opinions.size() == entry.second.plugins;
      if (over) conclude(entry.second, context);
      return over;
    });
    if (now == 0) return false;
    concluded += now;
  }
  return true;
}

void Advisor::open_hearings() {
  if (!knows_fleet_ || asked_loads_) return;
  for (auto& [queue, docket] : dockets_) {
    if (!docket.sitting) open_hearing(queue, docket);
  }
  std::erase_if(dockets_, [](const auto& entry) { return !entry.second.sitting; });
}

/// A queue that no plugin covers has no hearing: the dispatcher has heard of a policy first, or is
/// about to end the line. The news of any policy recalls every line.
void Advisor::open_hearing(const std::string& queue, Docket& docket) {
  if (docket.fresh.empty() && docket.stale.empty()) return;
  std::uint64_t id = 0;
  docket.heard_fresh = docket.stale.empty() || (!docket.fresh.empty() && !docket.heard_fresh);
  if (docket.heard_fresh) {
    id = docket.fresh.extract(docket.fresh.begin()).value();
  } else {
    const auto next = docket.stale.upper_bound(docket.cursor);
    id = docket.stale.extract(next == docket.stale.end() ? docket.stale.begin() : next).value();
    docket.cursor = id;
  }
  const Line& line = lines_.at(id);
  Hearing hearing{.queue = queue, .line = id};
  ++last_hearing_;
  for (auto& [name, counsel] : counsels_) {
    if (!covers(counsel.rules().queues, queue)) continue;
    ++hearing.plugins;
    if (const auto excuse = line.excused.find(name); excuse != line.excused.end()) {
      hearing.opinions[name] = {.trouble = excuse->second};
    } else {
      counsel.ask(last_hearing_, line.request);
    }
  }
  docket.sitting = hearing.plugins > 0;
  if (docket.sitting) hearings_.emplace(last_hearing_, std::move(hearing));
}

void Advisor::conclude(const Hearing& hearing, Context& context) {
  dockets_.at(hearing.queue).sitting = false;
  if (!hearing.line) return;
  plan_retry(*hearing.line, hearing, context.now());
  const Payload advice = advice_from(hearing);
  const std::uint64_t digest = std::hash<std::string_view>{}(as_text(advice.bytes())) | 1U;
  if (std::exchange(lines_.at(*hearing.line).digest, digest) != digest) {
    context.send(local(Role::dispatcher), advice);
  }
}

void Advisor::plan_retry(std::uint64_t id, const Hearing& hearing, Instant now) {
  Line& line = lines_.at(id);
  std::optional<Instant> again_at;
  for (const auto& [name, opinion] : hearing.opinions) {
    if (opinion.trouble.empty()) continue;
    again_at = std::max(again_at.value_or(line.retry_at.value_or(now)), opinion.again_at);
    if (!opinion.provoked) continue;
    line.excused[name] = opinion.trouble;
    again_at = std::max(*again_at, now + plugin_settings.rest_after(++line.failures));
  }
  if (line.retry_at) retries_.erase({*line.retry_at, id});
  line.retry_at = again_at;
  if (again_at) {
    retries_.emplace(*again_at, id);
  } else {
    line.failures = 0;
  }
}

/// A member that came during the hearing may lack a plugin's verdict. It is left out until the
/// next.
msg::Advice Advisor::advice_from(const Hearing& hearing) const {
  msg::Advice advice{.line = *hearing.line};
  std::map<MemberId, std::size_t> verdicts;
  for (const auto& [name, opinion] : hearing.opinions) {
    advice.members.insert(advice.members.end(), opinion.members.begin(), opinion.members.end());
    if (opinion.trouble.empty()) continue;
    advice.trouble += (advice.trouble.empty() ? "" : "; ") + opinion.trouble;
    for (const msg::MemberView& member : candidates_.list.members) {
      advice.members.push_back({.member = member.record.front().id, .plugin = name});
    }
  }
  if (!advice.trouble.empty()) advice.trouble += "; members count as accepted meanwhile";
  for (const msg::MemberAdvice& one : advice.members) ++verdicts[one.member];
  std::erase_if(advice.members, [&](const msg::MemberAdvice& one) {
    return verdicts.at(one.member) != hearing.plugins;
  });
  return advice;
}

}  // namespace mesh
