// Routes requests, repeats them, and ends an automatic member that is idle.
#include "api/desk.hpp"

#include <algorithm>
#include <vector>

#include "api/redaction.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "fleet/view.hpp"
#include "schema/blob_copy.hpp"
#include "schema/inputs.hpp"
#include "schema/services.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t idle_alarm = 0;

/// Tells the requests' current timer from those that an earlier one has replaced.
std::uint64_t serial_of(Instant alarm) {
  return static_cast<std::uint64_t>(alarm.time_since_epoch().count()) + 1;
}

/// A request keeps its serial through every try, so a late answer to an early try still counts.
/// The lowest bit says that the try was a stale read.
constexpr std::uint64_t tag_of(std::uint64_t serial, bool stale = false) {
  return serial << 1U | (stale ? 1U : 0U);
}

Duration doubled(Duration first, unsigned times) {
  return first * (std::int64_t{1} << std::min(times, 16U));
}

msg::Ask relayed(const Payload& request) {
  return {.kind = request.kind(), .body = request.copy()};
}

template <class Map, class Test>
std::vector<std::uint64_t> serials_where(const Map& requests, Test test) {
  std::vector<std::uint64_t> serials;
  for (const auto& [serial, request] : requests) {
    if (test(request)) serials.push_back(serial);
  }
  return serials;
}

}  // namespace

void Desk::receive(const Envelope& mail, Context& context) {
  // A FleetView is both the roster's news, with no tag, and the answer to a MembersQuery.
  const bool news = mail.tag == 0 || mail.payload.is<msg::Ask>();
  if (!news) {
    if (auto relay = mail.payload.as<msg::Answer>()) {
      on_answer({relay->kind, std::move(relay->body)}, relay->stale, context);
    } else {
      on_answer(mail.payload, false, context);
    }
    return;
  }
  dispatch<msg::Ask, msg::FleetView, msg::Tick, msg::Exited, msg::DeskStart>(
      mail.payload, [&](auto&& message) { on(std::forward<decltype(message)>(message), context); });
}

void Desk::on(const msg::DeskStart& start, Context& context) {
  process_ = start;
  started_ = leaderless_since_ = last_busy_ = context.now();
  context.send(local(Role::roster), msg::WatchFleet{});
  if (process_.idle_exit_ms != 0) {
    context.after(from_ms(process_.idle_exit_ms) / settings_.idle_checks,
                  msg::Tick{.serial = idle_alarm});
  }
}

void Desk::on(msg::FleetView view, Context& context) {
  const bool moved = view.leader != view_.leader || view.term != view_.term;
  if (view_.leader != MemberId::none) leaderless_since_ = context.now();
  view_ = std::move(view);
  const auto affected = serials_where(requests_, [&](const Request& request) {
    const Route route = request.routing.route;
    return request.parked || (moved && needs_leader(route)) ||
           (names_member(route) && is_lost(view_, request.member));
  });
  for (const std::uint64_t serial : affected) {
    Request& request = requests_.at(serial);
    if (moved) request.tries = request.refusals = 0;
    advance(serial, context);
  }
}

void Desk::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == idle_alarm) {
    check_idle(context);
    return;
  }
  if (tick.serial != serial_of(alarm_)) return;
  alarm_ = Instant::max();
  const auto due =
      serials_where(requests_, [&](const auto& one) { return one.due <= context.now(); });
  for (const std::uint64_t serial : due) advance(serial, context);
  const auto earliest = std::min_element(
      requests_.begin(), requests_.end(),
      [](const auto& left, const auto& right) { return left.second.due < right.second.due; });
  if (earliest != requests_.end()) look_again(earliest->second, earliest->second.due, context);
}

void Desk::on(const msg::Exited& /*exited*/, Context& context) {
  const Payload answer = failure("the blob store of {} has restarted; try again",
                                 name_of(view_, context.self().member));
  const auto orphans =
      serials_where(requests_, [](const auto& one) { return one.routing.route == Route::blobs; });
  for (const std::uint64_t serial : orphans) finish(serial, answer, false, context);
}

void Desk::on_answer(const Payload& answer, bool stale, Context& context) {
  const std::uint64_t serial = context.tag() >> 1U;
  const auto found = requests_.find(serial);
  if (found == requests_.end() || !found->second.asked.contains(context.sender().member)) return;
  Request& request = found->second;
  if (request.routing.route == Route::status) {
    StatusParts& parts = request.parts;
    if (auto replica = answer.as<msg::ReplicaStatus>()) parts.replica = std::move(replica);
    if (const auto executor = answer.as<msg::ExecutorStatus>()) parts.executor = executor;
    if (parts.replica && parts.executor) finish(serial, give_up(request, context), false, context);
    return;
  }
  if (request.routing.route == Route::blob_disk && answer.is<msg::BlobBusy>()) {
    // The disk is checking the blob against its hash, which takes as long as it takes.
    const Duration wait = doubled(settings_.refusal_wait, request.refusals++);
    request.tries = 0;
    request.deadline = context.now() + settings_.patience;
    look_again(request, context.now() + std::min(wait, settings_.longest_refusal_wait), context);
    return;
  }
  const auto refusal = answer.as<msg::Failure>();
  const bool passing = refusal && refusal->fault == Fault::unavailable;
  if (needs_leader(request.routing.route) && (passing || answer.is<msg::NotLeader>())) {
    request.last_refusal = passing ? refusal->message : "";
    const Duration wait = doubled(settings_.refusal_wait, request.refusals++);
    request.tries = 0;
    look_again(request, context.now() + std::min(wait, settings_.longest_refusal_wait), context);
    return;
  }
  finish(serial, answer, stale || context.tag() == tag_of(serial, true), context);
}

msg::Answer Desk::wrap(const Payload& answer, bool stale) {
  return {.stale = stale, .kind = answer.kind(), .body = answer.copy()};
}

void Desk::open(Request request, Context& context) {
  const std::uint64_t serial = serials_.next(context);
  // The desk repeats commands, so each needs an id even if its client gave none.
  constexpr std::uint64_t spread = 0x9e3779b97f4a7c15;
  if (request.id == 0) request.id = serial + raw(context.self().member) * spread;
  request.deadline = context.now() + settings_.patience;
  load_.add(request.caller, request.payload.bytes().size());
  requests_.emplace(serial, std::move(request));
  advance(serial, context);
}

/// Sends a request, for the first time or again, or ends it.
void Desk::advance(std::uint64_t serial, Context& context) {
  Request& request = requests_.at(serial);
  request.parked = false;
  if (context.now() >= request.deadline) {
    finish(serial, give_up(request, context), false, context);
  } else if (request.payload.is<msg::Ask>()) {
    resume(serial, context);
  } else if (needs_leader(request.routing.route)) {
    ask_leader(serial, request, context);
  } else if (names_member(request.routing.route)) {
    ask_member(serial, request, context);
  } else if (request.routing.route == Route::status) {
    ask_status(serial, request, context);
  } else {
    // The blobs actor always answers, however long a copy takes, unless it ends.
    context.watch(local(Role::blobs));
    send(request, local(Role::blobs), request.payload, tag_of(serial), context);
    request.due = request.deadline = Instant::max();
  }
}

void Desk::ask_leader(std::uint64_t serial, Request& request, Context& context) {
  const Route route = request.routing.route;
  if (route == Route::members && settling(context)) {
    park(request, started_ + settings_.settling, context);
    return;
  }
  if (view_.leader == MemberId::none) {
    ask_replica(serial, request, context);
    return;
  }
  const Payload& payload = request.payload;
  const Address replica = remote(view_.leader, Role::replica);
  if (route == Route::command) {
    send(request, replica,
         msg::Propose{.request = request.id,
                      .kind = payload.kind(),
                      .body = payload.copy(),
                      .user = request.caller.user,
                      .runs_member = request.caller.runs_member},
         tag_of(serial), context);
  } else if (route == Route::read) {
    read_at(view_.leader, false, serial, request, context);
  } else {
    send(request, remote(view_.leader, role_of(route)), payload, tag_of(serial), context);
  }
  await_answer(request, context);
}

/// With no leader, a read takes what this member knows, or what a replica in reach does.
void Desk::ask_replica(std::uint64_t serial, Request& request, Context& context) {
  const Route route = request.routing.route;
  if (route != Route::read && route != Route::members) {
    park(request, request.deadline, context);
    return;
  }
  if (context.now() < leaderless_since_ + settings_.stale_after) {
    park(request, leaderless_since_ + settings_.stale_after, context);
    return;
  }
  if (route == Route::members) {
    send(request, local(Role::roster), request.payload, tag_of(serial, true), context);
    await_answer(request, context);
    return;
  }
  std::vector<MemberId> replicas;
  for (const msg::MemberView& member : view_.members) {
    if (member.presence != msg::Presence::alive || !(member.voter || member.standby)) continue;
    const bool own = id_of(member) == context.self().member;
    replicas.insert(own ? replicas.begin() : replicas.end(), id_of(member));
  }
  if (replicas.empty()) {
    park(request, request.deadline, context);
    return;
  }
  const MemberId chosen = replicas[(request.tries + request.refusals) % replicas.size()];
  read_at(chosen, true, serial, request, context);
  await_answer(request, context);
}

void Desk::read_at(MemberId member, bool stale, std::uint64_t serial, Request& request,
                   Context& context) {
  const Payload& question = request.payload;
  if (relays(request, context)) {
    send(request, remote(member, Role::desk), relayed(question), tag_of(serial, stale), context);
    return;
  }
  // Its permit rests on which worker asks, and a Read cannot say that.
  const bool is_permitted = request.caller.through_worker() && question.is<msg::InputsQuery>();
  send(request, remote(member, Role::replica),
       msg::Read{.stale = stale,
                 .kind = question.kind(),
                 .body = question.copy(),
                 .user = is_permitted ? "" : request.caller.user,
                 .runs_member = request.caller.runs_member},
       tag_of(serial, stale), context);
}

void Desk::ask_member(std::uint64_t serial, Request& request, Context& context) {
  const msg::MemberView* member = find_member(view_, request.member);
  if (member != nullptr && member->presence == msg::Presence::lost) {
    finish(serial, give_up(request, context), false, context);
    return;
  }
  const bool watched = member != nullptr && member->presence == msg::Presence::alive;
  if (!watched && request.member != context.self().member) {
    request.deadline = std::min(request.deadline, context.now() + settings_.unwatched_patience);
  }
  if (relays(request, context)) {
    send(request, remote(request.member, Role::desk), relayed(request.payload), tag_of(serial),
         context);
  } else {
    send(request, remote(request.member, role_of(request.routing.route)), request.payload,
         tag_of(serial), context);
  }
  await_answer(request, context);
}

void Desk::ask_status(std::uint64_t serial, Request& request, Context& context) {
  if (settling(context)) {
    park(request, started_ + settings_.settling, context);
    return;
  }
  send(request, local(Role::replica), msg::ReplicaQuery{}, tag_of(serial), context);
  send(request, local(Role::executor), msg::ExecutorQuery{}, tag_of(serial), context);
  request.deadline = context.now() + settings_.status_patience;
  look_again(request, request.deadline, context);
}

void Desk::send(Request& request, Address to, Payload payload, std::uint64_t tag,
                Context& context) {
  request.asked.insert(to.member == MemberId::none ? context.self().member : to.member);
  context.send(to, std::move(payload), tag);
}

void Desk::await_answer(Request& request, Context& context) {
  const Route route = request.routing.route;
  const Duration silence = route == Route::dispatcher || route == Route::survey
                               ? settings_.dispatcher_silence
                               : settings_.silence;
  look_again(request, context.now() + request.routing.hold + doubled(silence, request.tries++),
             context);
}

void Desk::park(Request& request, Instant until, Context& context) {
  request.parked = true;
  look_again(request, until, context);
}

void Desk::look_again(Request& request, Instant when, Context& context) {
  request.due = std::min(when, request.deadline);
  if (request.due >= alarm_) return;
  alarm_ = request.due;
  context.after(alarm_ - context.now(), msg::Tick{.serial = serial_of(alarm_)});
}

void Desk::finish(std::uint64_t serial, const Payload& answer, bool stale, Context& context) {
  Request request = std::move(requests_.extract(serial).mapped());
  load_.remove(request.caller, request.payload.bytes().size());
  if (request.asker.address.role == Role::none) {
    on_active_work(answer, context);
    return;
  }
  last_busy_ = context.now();
  if (!request.awaited.empty() && answer.is<msg::Done>()) {
    on_permit(std::move(request), context);
  } else {
    context.answer(request.asker, wrap(redacted(answer, request.caller), stale));
  }
}

/// The answer that the desk itself can give, with no more waiting.
Payload Desk::give_up(const Request& request, const Context& context) const {
  const MemberId self = context.self().member;
  const Route route = request.routing.route;
  if (route == Route::status) {
    msg::Status status = make_status(self, process_, view_, request.parts);
    status.user = request.caller.user;
    return status;
  }
  if (names_member(route)) {
    return unavailable("{} {}; see `mesh members`", name_of(view_, request.member),
                       is_lost(view_, request.member) ? "is lost" : "did not answer");
  }
  if (view_.leader == MemberId::none) return unavailable("{}", explain_no_leader(view_));
  const std::string leader = name_of(view_, view_.leader);
  if (!request.last_refusal.empty()) {
    return unavailable("the leader, {}, cannot take the request: {} ({})", leader,
                       request.last_refusal, reachability(view_));
  }
  return unavailable("the leader, {}, did not answer within {} ({}); see `mesh status` there",
                     leader, format_duration(settings_.patience), reachability(view_));
}

bool Desk::settling(const Context& context) const {
  if (context.now() >= started_ + settings_.settling) return false;
  const msg::MemberView* self = find_member(view_, context.self().member);
  return view_.leader == MemberId::none || self == nullptr ||
         self->record.front().incarnation != self->incarnation;
}

void Desk::check_idle(Context& context) {
  context.after(from_ms(process_.idle_exit_ms) / settings_.idle_checks,
                msg::Tick{.serial = idle_alarm});
  if (view_.members.size() != 1 || !requests_.empty()) return;
  open({.routing = {Route::read}, .payload = msg::JobsQuery{.only_active = true}}, context);
}

void Desk::on_active_work(const Payload& answer, Context& context) {
  const auto active = answer.as<msg::JobViews>();
  if (active && active->jobs.empty() && !active->more) {
    open({.routing = {Route::read}, .payload = msg::ServicesQuery{}}, context);
    return;
  }
  const auto deployed = answer.as<msg::ServiceViews>();
  const bool has_work =
      !deployed || std::any_of(deployed->services.begin(), deployed->services.end(),
                               [](auto& one) { return one.state != msg::ServiceState::stopped; });
  if (std::exchange(maybe_had_work_, has_work) || has_work) last_busy_ = context.now();
  const Duration idle = from_ms(process_.idle_exit_ms);
  if (context.now() - last_busy_ < idle || view_.members.size() != 1 || !requests_.empty()) return;
  log::info("stopping after {} with nothing to do", format_duration(idle));
  context.send(local(Role::node), msg::StopMember{});
}

}  // namespace mesh
