// How the desk takes a request: whose it is, whether it is allowed, and whether there is room.
#include <utility>

#include "api/authority.hpp"
#include "api/desk.hpp"
#include "api/stamping.hpp"
#include "api/terminal_relay.hpp"
#include "api/vetting.hpp"
#include "fleet/view.hpp"
#include "schema/access.hpp"

namespace mesh {
namespace {

/// A worker sends it to another member's desk, which judges it and redacts the answer.
bool is_relayed(Route route) {
  return route == Route::read || names_member(route);
}

const msg::MemberRecord* record_of(const msg::FleetView& view, MemberId id) {
  const msg::MemberView* member = find_member(view, id);
  return member == nullptr ? nullptr : &member->record.front();
}

}  // namespace

void Desk::on(msg::Ask ask, Context& context) {
  last_busy_ = context.now();
  const Caller claimed{.user = ask.user, .runs_member = ask.runs_member};
  if (awaits_view(claimed, context)) {
    open_if_room(
        {.asker = context.asker(), .caller = claimed, .routing = {Route::read}, .payload = ask},
        context);
  } else {
    take(std::move(ask), context.asker(), context);
  }
}

bool Desk::awaits_view(const Caller& claimed, const Context& context) const {
  if (claimed.user.empty() || record_of(view_, context.self().member) != nullptr) return false;
  // A member that has been removed is in no later view, and still serves whoever runs it.
  return view_.members.empty() || !claimed.runs_member;
}

void Desk::resume(std::uint64_t serial, Context& context) {
  if (Request& waiting = requests_.at(serial); awaits_view(waiting.caller, context)) {
    park(waiting, waiting.deadline, context);
    return;
  }
  const Request request = std::move(requests_.extract(serial).mapped());
  load_.remove(request.caller, request.payload.bytes().size());
  take(request.payload.as<msg::Ask>().value_or(msg::Ask{}), request.asker, context);
}

void Desk::take(msg::Ask ask, const Asker& asker, Context& context) {
  auto request = read_request(std::move(ask), asker, context);
  if (!request) {
    context.answer(asker, wrap(request.error()));
  } else if (needs_permit(*request, context)) {
    ask_permit(std::move(*request), context);
  } else {
    carry_out(std::move(*request), context);
  }
}

Result<Desk::Request> Desk::read_request(msg::Ask ask, const Asker& asker,
                                         const Context& context) const {
  const MemberId self = context.self().member;
  auto caller = caller_of(ask, asker.address, context);
  if (!caller) return caller.error();
  // A remote client's files are on no member.
  const MemberId origin = asker.address.role == Role::porter ? MemberId::none : self;
  const Payload payload = stamped({ask.kind, std::move(ask.body)}, *caller, origin);
  const auto routing = route_of(payload, asker.address.role);
  if (!routing) return routing.error();
  if (caller->through_worker() && !is_relayed(routing->route)) {
    return bad_input("a worker cannot ask that of another member's desk");
  }
  if (const auto sound = vet(payload, self, view_); !sound) return sound.error();
  const bool here = ask.member == MemberId::none || caller->through_worker();
  return Request{.asker = asker,
                 .caller = std::move(*caller),
                 .routing = *routing,
                 .payload = payload,
                 .id = ask.request,
                 .member = here ? self : ask.member};
}

Result<Caller> Desk::caller_of(const msg::Ask& ask, const Address& sender,
                               const Context& context) const {
  // Only a worker's desk asks another's, and nothing that it says of its client is believed.
  if (sender.role == Role::desk) {
    const msg::MemberRecord* worker = record_of(view_, sender.member);
    if (worker == nullptr) return unavailable("this member has not heard of that worker yet");
    return Caller{.user = worker->invited_by, .worker = worker->id};
  }
  const msg::MemberRecord* self = record_of(view_, context.self().member);
  if (self == nullptr || !self->worker || ask.user.empty()) {
    return Caller{.user = ask.user, .runs_member = ask.runs_member};
  }
  if (!ask.runs_member && ask.user != self->invited_by) {
    return failure(
        "{} joined as a worker and speaks only for {}, and you are {}; ask on an ordinary member",
        self->name, owner_text(self->invited_by), ask.user);
  }
  return Caller{.user = self->invited_by, .runs_member = ask.runs_member};
}

bool Desk::needs_permit(const Request& request, const Context& context) const {
  const Route route = request.routing.route;
  // A replica judges what reaches it, but a Read cannot say that it came through a worker.
  const bool for_replica = route == Route::command || route == Route::read;
  if ((for_replica && !request.caller.through_worker()) || relays(request, context)) return false;
  const Owners unknown;
  return !authorise(request.payload, {request.caller, unknown, record_of(view_, request.member)});
}

bool Desk::relays(const Request& request, const Context& context) const {
  const MemberId self = context.self().member;
  const Route route = request.routing.route;
  return is_relayed(route) && request.awaited.empty() &&
         (route == Route::read || request.member != self) && is_worker(view_, self);
}

void Desk::ask_permit(Request request, Context& context) {
  const msg::MayAsk question{.kind = request.payload.kind(),
                             .body = request.payload.copy(),
                             .member = request.member,
                             .worker = request.caller.worker};
  request.awaited = {std::exchange(request.routing, {Route::read})};
  request.payload = question;
  open_if_room(std::move(request), context);
}

void Desk::on_permit(Request request, Context& context) {
  auto question = request.payload.as<msg::MayAsk>().value_or(msg::MayAsk{});
  carry_out({.asker = request.asker,
             .caller = std::move(request.caller),
             .routing = request.awaited.front(),
             .payload = {question.kind, std::move(question.body)},
             .id = request.id,
             .member = request.member},
            context);
}

void Desk::carry_out(Request request, Context& context) {
  const Route route = request.routing.route;
  if (route == Route::stop) {
    context.answer(request.asker, wrap(msg::Done{}));
    context.send(local(Role::node), msg::StopMember{});
  } else if (route == Route::link) {
    // The answer holds a token. It goes straight to the gateway, since a trace records the desk.
    context.forward(request.asker, local(Role::link), request.payload);
  } else if (route == Route::terminal) {
    context.forward(request.asker, local(Role::terminal),
                    for_relay(request.payload, request.caller, request.member));
  } else if (route == Route::call) {
    // The switchboard repeats a call by its own rules, and answers the gateway.
    context.forward(request.asker, local(Role::switchboard),
                    msg::Ask{.kind = request.payload.kind(),
                             .body = request.payload.copy(),
                             .user = request.caller.user});
  } else {
    maybe_had_work_ |= route == Route::command;
    open_if_room(std::move(request), context);
  }
}

void Desk::open_if_room(Request request, Context& context) {
  const auto room = load_.check(request.caller, request.payload.bytes().size(),
                                name_of(view_, context.self().member));
  if (room) {
    open(std::move(request), context);
  } else {
    context.answer(request.asker, wrap(room.error()));
  }
}

}  // namespace mesh
