// Follows the policy, the members and their loads, and notes which lines that puts in doubt.
#include "plugins/advisor.hpp"

#include "plugins/settings.hpp"
#include "policy/rules.hpp"
#include "schema/blobs.hpp"
#include "schema/policy_book.hpp"

namespace mesh {
namespace {

/// An earlier term's plugin may not have gone yet, so a key begins with the term.
constexpr unsigned key_serial_bits = 32;

/// Only what a plugin is shown, so that nothing else counts as a change.
msg::MemberView shown_of(msg::MemberRecord record) {
  msg::Host& host = record.host.front();
  msg::Host shown{.hostname = std::move(host.hostname),
                  .arch = std::move(host.arch),
                  .cpus = host.cpus,
                  .mem_bytes = host.mem_bytes,
                  .labels = std::move(host.labels),
                  .gpus = std::vector<msg::Gpu>(host.gpus.size()),
                  .resources = std::move(host.resources)};
  return {.record = {{.id = record.id, .name = record.name, .host = {std::move(shown)}}}};
}

void supply(const std::vector<msg::Supply>& supplies, msg::MemberRecord& record) {
  std::vector<msg::Amount>& resources = record.host.front().resources;
  for (const msg::Supply& given : supplies) {
    if (!names(given.hosts, record.name)) continue;
    std::erase_if(resources, [&](const msg::Amount& own) { return own.name == given.name; });
    resources.push_back({.name = given.name, .millis = given.millis});
  }
}

/// The key of the counsel that mail from the blobs or a plugin is for, or else 0.
std::uint64_t counsel_key(const Envelope& mail) {
  if (const auto exited = mail.payload.as<msg::Exited>()) return exited->key;
  if (mail.from.role == Role::plugin) return mail.from.key;
  return mail.payload.is<msg::BlobHere>() || mail.payload.is<msg::Failure>() ? mail.tag : 0;
}

}  // namespace

void Advisor::receive(const Envelope& mail, Context& context) {
  if (const std::uint64_t key = counsel_key(mail); key != 0) {
    for (auto& [name, counsel] : counsels_) {
      if (counsel.key() == key) counsel.hear(mail.payload, context);
    }
  } else {
    dispatch<msg::AdviceWanted, msg::AdviceEnd, msg::Tick, msg::FleetView, msg::Loads,
             msg::PolicyNews, msg::AdvisorStart>(mail.payload, [&](auto&& message) {
      on(std::forward<decltype(message)>(message), context);
    });
  }
  refresh_loads(context);
  set_timer(proceed(context), context);
}

void Advisor::on(const msg::AdvisorStart& start, Context& context) {
  last_key_ = raw(start.term) << key_serial_bits;
  context.send(local(Role::replica), msg::WatchPolicy{});
}

void Advisor::on(const msg::PolicyNews& news, Context& context) {
  if (news.policy.empty()) return;
  const msg::Policy& policy = news.policy.front();
  std::map<std::string, Counsel> before = std::exchange(counsels_, {});
  for (const msg::PluginRules& rules : policy.plugins) {
    const auto kept = before.find(rules.name);
    if (kept != before.end() && kept->second.adopt(rules)) {
      kept->second.drop_questions();
      counsels_.insert(before.extract(kept));
    } else {
      counsels_.emplace(rules.name, Counsel{rules});
    }
  }
  for (auto& [name, counsel] : before) counsel.dismiss(context);
  hearings_.clear();
  for (auto& [queue, docket] : dockets_) docket.sitting = false;
  for (auto& [id, line] : lines_) {
    line.excused.clear();
    recall(id);
  }
  supplies_ = policy.supplies;
  list_candidates();
}

void Advisor::on(msg::AdviceWanted wanted, Context& context) {
  on(msg::AdviceEnd{.line = wanted.line}, context);
  if (wanted.spec.empty()) return;
  msg::JobSpec& request = wanted.spec.front();
  request.queue = tenant_of(request).queue;
  lines_[wanted.line].request = std::move(request);
  retire_at_.reset();
  recall(wanted.line);
  if (!std::exchange(watches_fleet_, true)) context.send(local(Role::roster), msg::WatchFleet{});
}

void Advisor::on(const msg::AdviceEnd& end, Context& context) {
  const auto ended = lines_.extract(end.line);
  if (!ended) return;
  if (lines_.empty()) retire_at_ = context.now() + plugin_settings.linger;
  const Line& line = ended.mapped();
  if (line.retry_at) retries_.erase({*line.retry_at, end.line});
  if (const auto docket = dockets_.find(line.request.queue); docket != dockets_.end()) {
    docket->second.fresh.erase(end.line);
    docket->second.stale.erase(end.line);
  }
  for (auto& [id, hearing] : hearings_) {
    if (hearing.line == end.line) hearing.line.reset();
  }
}

void Advisor::on(msg::FleetView fleet, Context& /*context*/) {
  knows_fleet_ = true;
  members_.clear();
  for (msg::MemberView& member : fleet.members) {
    msg::MemberRecord& record = member.record.at(0);
    if (!record.host.empty()) members_.push_back(shown_of(std::move(record)));
  }
  list_candidates();
}

void Advisor::on(msg::Loads loads, Context& context) {
  asked_loads_ = false;
  loads_stale_at_ = context.now() + plugin_settings.load_period;
  loads_.clear();
  for (msg::Load& load : loads.members) {
    load.round_trips.clear();
    load.gpus.clear();
    loads_[load.member] = std::move(load);
  }
  list_candidates();
}

void Advisor::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == last_timer_) timer_.reset();
  if (retire_at_ && *retire_at_ <= context.now()) {
    retire_at_.reset();
    hearings_.clear();
    dockets_.clear();
    for (auto& [name, counsel] : counsels_) {
      counsel.drop_questions();
      counsel.dismiss(context);
    }
  }
  while (!retries_.empty() && retries_.begin()->first <= context.now()) {
    const std::uint64_t id = retries_.extract(retries_.begin()).value().second;
    lines_.at(id).retry_at.reset();
    lines_.at(id).excused.clear();
    recall(id);
  }
}

void Advisor::list_candidates() {
  std::vector<msg::MemberView> members = members_;
  for (msg::MemberView& member : members) {
    supply(supplies_, member.record.front());
    const auto load = loads_.find(member.record.front().id);
    if (load != loads_.end()) member.load = {load->second};
  }
  if (members == candidates_.list.members) return;
  candidates_.list.members = std::move(members);
  ++candidates_.version;
  for (const auto& [id, line] : lines_) recall(id);
}

/// While the last look still has lines to be heard, the next is put off by a whole period.
void Advisor::refresh_loads(Context& context) {
  if (lines_.empty() || asked_loads_ || context.now() < loads_stale_at_) return;
  loads_stale_at_ = context.now() + plugin_settings.load_period;
  asked_loads_ = std::all_of(dockets_.begin(), dockets_.end(),
                             [](const auto& entry) { return entry.second.stale.empty(); });
  if (asked_loads_) context.send(local(Role::survey), msg::LoadsQuery{});
}

void Advisor::set_timer(bool at_once, Context& context) {
  Instant due = at_once ? context.now() : retire_at_.value_or(Instant::max());
  if (!lines_.empty() && !asked_loads_) due = std::min(due, loads_stale_at_);
  if (!retries_.empty()) due = std::min(due, retries_.begin()->first);
  for (const auto& [name, counsel] : counsels_) due = std::min(due, counsel.due().value_or(due));
  if (due == Instant::max() || (timer_ && *timer_ <= due)) return;
  timer_ = due;
  context.after(std::max(due - context.now(), Duration{}), msg::Tick{.serial = ++last_timer_});
}

}  // namespace mesh
