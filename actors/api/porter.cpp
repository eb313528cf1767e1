// Checks clients' keys with the leader, and passes on the requests that make sense from afar.
#include "api/porter.hpp"

#include <algorithm>
#include <set>

#include "base/state_walk.hpp"
#include "schema/jobs.hpp"

namespace mesh {
namespace {

/// The porter's own questions have odd tags at the desk, and its clients' even ones.
constexpr std::uint64_t own_bit = 1;

constexpr std::string_view next_step =
    "get a new token from an administrator, then run `mesh logout` and `mesh login`";

/// Refuses what only somebody on the member's own host may ask.
Result<> check_from_afar(const msg::Ask& ask) {
  if (ask.user.empty() || ask.runs_member || ask.kind == kind_of<msg::CheckClients>) {
    return bad_input("that request is not for a client to make");
  }
  // A member's token leads to the authority's key, which no revocation takes back.
  if (ask.kind == kind_of<msg::InviteQuery>) {
    return bad_input("a client's certificate cannot invite; run this on a member");
  }
  if (ask.kind == kind_of<msg::StopMember>) {
    return bad_input("a client's certificate cannot stop a member; do that on its host");
  }
  const auto submit =
      ask.kind == kind_of<msg::SubmitJob> ? decode<msg::SubmitJob>(ask.body) : std::nullopt;
  const auto spec = submit ? decode<msg::JobSpec>(submit->spec) : std::nullopt;
  if (spec && (spec->origin != MemberId::none || !spec->send_each.empty())) {
    return bad_input(
        "a job from a client's certificate cannot name files on a member; --send the folder that "
        "holds the items' files");
  }
  return {};
}

void pass_on(const msg::Ask& ask, const Envelope& mail, Context& context) {
  if (const auto allowed = check_from_afar(ask); !allowed) {
    const Payload refusal = allowed.error();
    context.reply(msg::Answer{.kind = refusal.kind(), .body = refusal.copy()});
    return;
  }
  context.send(local(Role::desk), mail.payload, mail.tag << 1U);
}

}  // namespace

bool Porter::show_state(Archive& archive) {
  return walk_state(*this, archive);
}

void Porter::receive(const Envelope& mail, Context& context) {
  if (mail.payload.is<msg::Answer>() && (mail.tag & own_bit) == 0) {
    context.send(local(Role::link), mail.payload, mail.tag >> 1U);
  } else if (const auto answer = mail.payload.as<msg::Answer>()) {
    if (mail.tag == check_) on_checked(*answer, context);
  } else if (const auto ask = mail.payload.as<msg::Ask>()) {
    pass_on(*ask, mail, context);
  } else {
    dispatch<msg::ClientArrived, msg::ClientLeft, msg::Tick>(
        mail.payload, [&](const auto& message) { on(message, context); });
  }
}

void Porter::on(const msg::ClientArrived& arrival, Context& context) {
  sessions_[arrival.session] = {
      .user = arrival.user, .key = arrival.key, .until = context.now() + settings_.first_patience};
  check(context);
  if (!std::exchange(ticking_, true)) context.after(settings_.recheck, msg::Tick{});
}

void Porter::on(const msg::ClientLeft& departure, Context& /*context*/) {
  sessions_.erase(departure.session);
}

void Porter::on(const msg::Tick& /*tick*/, Context& context) {
  std::erase_if(sessions_, [&](const auto& one) {
    if (one.second.until > context.now()) return false;
    context.send(local(Role::link),
                 unavailable("no leader tells it whether the certificate still holds"), one.first);
    return true;
  });
  check(context);
  ticking_ = !sessions_.empty();
  if (ticking_) context.after(settings_.recheck, msg::Tick{});
}

/// One at a time: the desk repeats it, and always answers.
void Porter::check(Context& context) {
  if (check_ != 0 || sessions_.empty()) return;
  std::set<std::string> keys;
  for (auto& [number, session] : sessions_) {
    session.asked = true;
    keys.insert(session.key);
  }
  check_ = serials_.next(context) << 1U | own_bit;
  checked_at_ = context.now();
  const Payload question = msg::CheckClients{.keys = {keys.begin(), keys.end()}};
  context.send(local(Role::desk), msg::Ask{.kind = question.kind(), .body = question.copy()},
               check_);
}

void Porter::on_checked(const msg::Answer& answer, Context& context) {
  check_ = 0;
  if (const auto standings = Payload{answer.kind, answer.body}.as<msg::ClientStandings>()) {
    judge(*standings, answer.stale, context);
  }
  const auto is_new = [](const auto& one) { return !one.second.asked; };
  if (std::any_of(sessions_.begin(), sessions_.end(), is_new)) check(context);
}

/// A replica with no leader may lag, so it is believed only when it says that a key was revoked.
void Porter::judge(const msg::ClientStandings& standings, bool stale, Context& context) {
  std::map<std::string, const msg::ClientRecord*> records;
  for (const msg::ClientRecord& record : standings.clients) records[record.key] = &record;
  for (auto next = sessions_.begin(); next != sessions_.end();) {
    const auto current = next++;
    auto& [number, session] = *current;
    const msg::ClientRecord* record = records[session.key];
    const bool revoked = record != nullptr && record->revoked;
    if (!revoked && (stale || !session.asked)) continue;
    if (!revoked && record != nullptr && record->user == session.user) {
      session.until = checked_at_ + settings_.trust;
      if (std::exchange(session.welcomed, true)) continue;
      context.send(local(Role::link), msg::ClientWelcome{.addresses = standings.addresses}, number);
      continue;
    }
    context.send(local(Role::link),
                 revoked ? failure("certificate {} of {} was revoked; {}", record->id, record->user,
                                   next_step)
                         : failure("the fleet does not list this certificate of {}; {}",
                                   session.user, next_step),
                 number);
    sessions_.erase(current);
  }
}

}  // namespace mesh
