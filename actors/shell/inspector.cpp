// Finds actors by name, puts questions to them, and decodes the mail that the tap has kept.
#include "shell/inspector.hpp"

#include <algorithm>

#include "base/formats.hpp"
#include "base/units.hpp"
#include "catalog/catalog.hpp"
#include "net/protocol.hpp"
#include "schema/api.hpp"
#include "schema/versions.hpp"

namespace mesh {
namespace {

constexpr std::uint64_t sweep_timer = 0;

const Census* find_actor(const std::vector<Census>& all, const Address& address) {
  const auto found = std::find_if(all.begin(), all.end(), [&](const Census& one) {
    return one.address.role == address.role && one.address.key == address.key;
  });
  return found == all.end() ? nullptr : &*found;
}

/// A role alone will do while there is only one of it.
Result<Address> actor_named(const std::vector<Census>& all, const std::string& name) {
  std::vector<Address> of_role;
  for (const Census& one : all) {
    if (name_of(one.address) == name) return one.address;
    if (wire::EnumNameRole(one.address.role) == name) of_role.push_back(one.address);
  }
  if (of_role.size() == 1) return of_role.front();
  if (of_role.empty()) {
    return bad_input("no actor named '{}' runs on this member now; `actors` lists them", name);
  }
  return bad_input("there are {} actors of the role '{}'; name one, such as {}", of_role.size(),
                   name, name_of(of_role.front()));
}

/// None unless the name is that of a role whose actors come and go.
Role passing_role(const std::string& name) {
  for (const Role role : {Role::member, Role::transfer, Role::worker, Role::gpu_worker, Role::lease,
                          Role::service, Role::runner, Role::view_transfer, Role::migration}) {
    if (wire::EnumNameRole(role) == name) return role;
  }
  return Role::none;
}

/// A tail of the desk, the gateway, the link or the shell would otherwise feed on itself.
bool serves_a_tail(const Payload& payload) {
  Kind kind = payload.kind();
  dispatch<msg::Ask, msg::Answer>(payload, [&](const auto& outer) { kind = outer.kind; });
  return kind == kind_of<msg::ShellTail> || kind == kind_of<msg::ShellTailed>;
}

msg::ShellMessage decoded(const ShellTap::Kept& kept, MemberId self) {
  const Envelope& mail = kept.mail;
  const auto home_of = [&](const Address& one) {
    return one.member == MemberId::none ? self : one.member;
  };
  return {.wall_ms = kept.wall_ms,
          .from = name_of(mail.from),
          .from_member = home_of(mail.from),
          .to = name_of(mail.to),
          .to_member = home_of(mail.to),
          .kind_name = name_of(mail.payload.kind()),
          .text = to_text(mail.payload)};
}

}  // namespace

Inspector::~Inspector() {
  for (const auto& [session, asked] : tails_) home_->tap->close(session);
}

void Inspector::receive(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::VersionQuery>()) {
    const ProtocolRange spoken;
    context.reply(msg::MemberVersion{.version = MESH_VERSION,
                                     .state_format = state_format,
                                     .oldest_protocol = spoken.oldest,
                                     .newest_protocol = spoken.newest});
    return;
  }
  const bool known =
      dispatch<msg::ShellTail, msg::Tick, msg::ShellMembersQuery, msg::ShellActorsQuery,
               msg::ShellInspect, msg::ShellLinksQuery, msg::ShellRaftQuery, msg::ShellLeasesQuery,
               msg::ShellTailEnd, msg::ShellTrace, msg::MailboxesQuery>(
          mail.payload, [&](const auto& message) { on(message, context); });
  if (!known) on_answer(mail.payload, context);
}

void Inspector::on(const msg::ShellMembersQuery& /*query*/, Context& context) {
  ask(local(Role::roster), msg::MembersQuery{}, context);
}

void Inspector::on(const msg::ShellActorsQuery& /*query*/, Context& context) const {
  msg::ShellActors found;
  for (const Census& one : home_->census()) {
    found.actors.push_back({.name = name_of(one.address),
                            .parent = one.parent.role == Role::none ? "" : name_of(one.parent),
                            .mailbox = one.mailbox,
                            .handled = one.handled,
                            .busy_ns = static_cast<std::uint64_t>(one.busy.count())});
  }
  context.reply(found);
}

void Inspector::on(const msg::MailboxesQuery& /*query*/, Context& context) const {
  msg::Mailboxes found;
  found.waiting.resize(static_cast<std::size_t>(Role::MAX) + 1);
  for (const Census& one : home_->census()) {
    found.waiting.at(static_cast<std::size_t>(one.address.role)) += one.mailbox;
  }
  context.reply(found);
}

void Inspector::on(const msg::ShellInspect& inspect, Context& context) {
  const auto actor = actor_named(home_->census(), inspect.actor);
  if (actor) {
    ask(*actor, msg::ShellProbe{.topic = msg::ShellTopic::state}, context);
  } else {
    context.reply(actor.error());
  }
}

void Inspector::on(const msg::ShellLinksQuery& /*query*/, Context& context) {
  ask(local(Role::link), msg::ShellProbe{.topic = msg::ShellTopic::links}, context);
}

void Inspector::on(const msg::ShellRaftQuery& /*query*/, Context& context) {
  ask(local(Role::replica), msg::ShellProbe{.topic = msg::ShellTopic::raft}, context);
}

void Inspector::on(const msg::ShellLeasesQuery& /*query*/, Context& context) {
  const bool leads = find_actor(home_->census(), local(Role::dispatcher)) != nullptr;
  ask(local(leads ? Role::dispatcher : Role::executor),
      msg::ShellProbe{.topic = msg::ShellTopic::leases}, context);
}

void Inspector::on(const msg::ShellTrace& trace, Context& context) const {
  const auto folder = home_->set_tracing(trace.on);
  context.reply(folder ? Payload{msg::ShellTracing{.folder = *folder}} : Payload{folder.error()});
}

void Inspector::ask(const Address& target, Payload question, Context& context) {
  if (questions_.size() >= settings_.max_questions) {
    context.reply(unavailable("the shell is at its limit of {} open questions; try again in {}",
                              settings_.max_questions, format_duration(settings_.patience)));
    return;
  }
  // Drawn from the clock, so that an answer to an inspector that failed passes for no other.
  const auto now = static_cast<std::uint64_t>(context.now().time_since_epoch().count());
  last_tag_ = std::max(last_tag_ + 1, now);
  questions_[last_tag_] = {context.asker(), target};
  context.send(target, std::move(question), last_tag_);
  context.after(settings_.patience, msg::Tick{.serial = last_tag_});
}

void Inspector::on_answer(const Payload& answer, Context& context) {
  const auto question = questions_.extract(context.tag());
  if (!question) return;
  const auto view = answer.as<msg::FleetView>();
  if (!view) {
    context.answer(question.mapped().asker, answer);
    return;
  }
  msg::ShellMembers found{.self = context.self().member};
  for (const msg::MemberView& member : view->members) {
    const msg::MemberRecord& record = member.record.at(0);
    if (!record.removed) found.members.push_back({.id = record.id, .name = record.name});
  }
  context.answer(question.mapped().asker, found);
}

void Inspector::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == sweep_timer) {
    sweep_tails(context);
  } else if (const auto question = questions_.extract(tick.serial)) {
    context.answer(question.mapped().asker, silence_of(question.mapped().target));
  }
}

Error Inspector::silence_of(const Address& target) const {
  const std::vector<Census> all = home_->census();
  const Census* actor = find_actor(all, target);
  if (actor == nullptr) {
    return failure("{} ended before it could answer; `actors` lists those that run now",
                   name_of(target));
  }
  return unavailable(
      "{} did not answer within {}: it is stuck or behind, with {} in its mailbox; see `actors` "
      "and the member's log",
      name_of(target), format_duration(settings_.patience), actor->mailbox);
}

Result<> Inspector::open_tail(const msg::ShellTail& tail, Context& context) {
  if (tails_.size() >= settings_.max_tails) {
    return unavailable("this member is at its limit of {} tails; end one", settings_.max_tails);
  }
  if (const Role role = passing_role(tail.actor); role != Role::none) {
    home_->tap->open(tail.session, {.role = role}, tail.seen);
  } else {
    const auto actor = actor_named(home_->census(), tail.actor);
    if (!actor) return actor.error();
    home_->tap->open(tail.session, {.role = actor->role, .key = actor->key}, tail.seen);
  }
  if (!std::exchange(sweeping_, true)) {
    context.after(settings_.tail_lapse, msg::Tick{.serial = sweep_timer});
  }
  return {};
}

void Inspector::on(const msg::ShellTail& tail, Context& context) {
  const bool began = !tails_.contains(tail.session);
  if (const auto opened = began ? open_tail(tail, context) : Result<>{}; !opened) {
    context.reply(opened.error());
    return;
  }
  tails_[tail.session] = context.now();
  // The tap is not told of an actor that ended just as its tail was opened.
  const bool gone = passing_role(tail.actor) == Role::none && tail.seen == 0 &&
                    !actor_named(home_->census(), tail.actor);
  const ShellTap::Page page = home_->tap->read(tail.session, tail.seen);
  msg::ShellTailed answer{.began = began, .seen = tail.seen, .dropped = page.dropped};
  std::size_t bytes = 0;
  for (const ShellTap::Kept& kept : page.messages) {
    if (bytes >= settings_.tail_page_bytes) break;
    ++answer.seen;
    if (serves_a_tail(kept.mail.payload)) continue;
    bytes += answer.messages.emplace_back(decoded(kept, context.self().member)).text.size();
  }
  answer.more = page.rest > 0 || answer.seen - tail.seen < page.messages.size();
  answer.ended = (page.ended || gone) && !answer.more;
  context.reply(answer);
}

void Inspector::on(const msg::ShellTailEnd& end, Context& context) {
  tails_.erase(end.session);
  home_->tap->close(end.session);
  context.reply(msg::Done{});
}

void Inspector::sweep_tails(Context& context) {
  std::erase_if(tails_, [&](const auto& tail) {
    const bool lapsed = context.now() - tail.second >= settings_.tail_lapse;
    if (lapsed) home_->tap->close(tail.first);
    return lapsed;
  });
  sweeping_ = !tails_.empty();
  if (sweeping_) context.after(settings_.tail_lapse, msg::Tick{.serial = sweep_timer});
}

}  // namespace mesh
