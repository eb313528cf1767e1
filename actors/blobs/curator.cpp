// Chooses who takes a copy and who may drop one, and says when a blob is lost.
#include "blobs/curator.hpp"

#include <algorithm>

#include "blobs/alarm_tick.hpp"
#include "fleet/view.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

constexpr std::size_t pair_copies = 2;

bool lists(const msg::NamedBlob& blob, MemberId member) {
  return std::find(blob.holders.begin(), blob.holders.end(), member) != blob.holders.end();
}

bool has_come(const std::optional<Instant>& when, Instant now) {
  return when && *when <= now;
}

void advance_to(std::optional<Instant>& earliest, const std::optional<Instant>& when) {
  if (when && (!earliest || *when < *earliest)) earliest = when;
}

}  // namespace

void Curator::receive(const Envelope& mail, Context& context) {
  const bool known = dispatch<msg::BlobNews, msg::Tick, msg::BlobPage, msg::FleetView, msg::Start>(
      mail.payload, [&](auto&& one) { on(std::forward<decltype(one)>(one), context); });
  if (!known) on_answer(mail.payload, context);
  start_copies(context);
  survey(context);
  set_alarm(context);
}

void Curator::on(const msg::Start& /*start*/, Context& context) {
  pause_ = settings_.first_pause;
  complete_at_ = context.now() + settings_.view_delay;
  context.send(local(Role::roster), msg::WatchFleet{});
}

void Curator::on(const msg::FleetView& fleet, Context& context) {
  FleetStanding standing;
  std::map<MemberId, Instant> lost;
  for (const msg::MemberView& member : fleet.members) {
    const msg::MemberRecord& record = member.record.front();
    if (record.removed) continue;
    standing.members.insert(record.id);
    if (member.voter) standing.voters.insert(record.id);
    if (member.voter || member.standby) standing.seated.insert(record.id);
    if (member.presence == msg::Presence::alive) {
      standing.alive.insert(record.id);
      if (record.mode != msg::Mode::draining && !record.worker)
        standing.takers.push_back(record.id);
      if (record.mode == msg::Mode::draining) standing.absent.insert(record.id);
    } else {
      lost[record.id] = lost_since_.try_emplace(record.id, context.now()).first->second;
    }
  }
  lost_since_ = std::move(lost);
  take_standing(std::move(standing), context.now());
}

void Curator::take_standing(FleetStanding standing, Instant now) {
  for (const auto& [member, since] : lost_since_) {
    if (since + settings_.replace_after <= now) standing.absent.insert(member);
    if (since + settings_.give_up_after <= now) standing.given_up.insert(member);
  }
  standing.complete = !standing.members.empty() && complete_at_ <= now;
  if (standing == standing_) return;
  standing_ = std::move(standing);
  survey_at_ = now;
  pause_ = settings_.first_pause;
}

void Curator::on(const msg::Tick& tick, Context& context) {
  const Instant now = context.now();
  if (alarm_ && tick == tick_for(*alarm_)) alarm_.reset();
  take_standing(standing_, now);
  if (has_come(beat_at_, now)) beat(context);
  if (has_come(note_at_, now)) {
    note_at_.reset();
    propose(std::exchange(notes_, {}), context);
  }
}

void Curator::on(msg::BlobPage page, Context& context) {
  if (!std::exchange(awaits_page_, false)) return;
  cursor_ = page.more ? std::optional{page.blobs.back().hash} : std::nullopt;
  for (msg::NamedBlob& blob : page.blobs) consider(std::move(blob), context.now());
}

void Curator::on(msg::BlobNews news, Context& context) {
  for (msg::NamedBlob& blob : news.blobs) consider(std::move(blob), context.now());
}

void Curator::consider(msg::NamedBlob blob, Instant now) {
  waiting_.erase(blob.hash);
  for (const MemberId holder : surplus_of(blob)) {
    notes_.copies.push_back({.hash = blob.hash, .member = holder});
    std::erase(blob.holders, holder);
  }
  if (targets_for(blob).empty()) return;
  if (waiting_.size() >= settings_.max_waiting) {
    survey_later(now);
    return;
  }
  const std::string hash = blob.hash;
  waiting_[hash] = std::move(blob);
}

std::vector<MemberId> Curator::surplus_of(const msg::NamedBlob& blob) const {
  const bool on_all_voters = std::all_of(standing_.voters.begin(), standing_.voters.end(),
                                         [&](MemberId voter) { return lists(blob, voter); });
  std::vector<MemberId> surplus;
  std::size_t kept = 0;
  for (const MemberId holder : blob.holders) {
    const bool removed = standing_.complete && !standing_.members.contains(holder);
    const bool one_too_many =
        blob.upkeep == msg::Upkeep::voters
            ? on_all_voters && kept >= pair_copies && !standing_.seated.contains(holder)
            : blob.upkeep == msg::Upkeep::pair && kept >= pair_copies;
    if (removed || (one_too_many && standing_.alive.contains(holder))) {
      surplus.push_back(holder);
    } else if (standing_.alive.contains(holder) && !standing_.absent.contains(holder)) {
      ++kept;
    }
  }
  return surplus;
}

std::vector<MemberId> Curator::targets_for(const msg::NamedBlob& blob) const {
  std::vector<MemberId> targets;
  if (blob.upkeep == msg::Upkeep::own) return targets;
  if (blob.upkeep == msg::Upkeep::voters) {
    for (const MemberId voter : standing_.voters) {
      if (standing_.alive.contains(voter) && !lists(blob, voter)) targets.push_back(voter);
    }
    return targets;
  }
  const auto counts = [&](MemberId holder) {
    return standing_.members.contains(holder) && !standing_.absent.contains(holder);
  };
  const auto copies = std::count_if(blob.holders.begin(), blob.holders.end(), counts);
  if (static_cast<std::size_t>(copies) >= pair_copies) return targets;
  // By the hash, so that copies fall evenly; by the survey, so that one who fails is passed over.
  const std::vector<MemberId>& takers = standing_.takers;
  const std::uint64_t first = kind_named(blob.hash) + surveys_;
  for (std::size_t step = 0; step < takers.size() && targets.empty(); ++step) {
    const MemberId taker = takers[(first + step) % takers.size()];
    if (!lists(blob, taker)) targets.push_back(taker);
  }
  return targets;
}

void Curator::start_copies(Context& context) {
  while (!waiting_.empty() && copies_.size() < settings_.max_copies) {
    const msg::NamedBlob blob = std::move(waiting_.extract(waiting_.begin()).mapped());
    for (const MemberId target : targets_for(blob)) {
      const bool under_way = std::any_of(copies_.begin(), copies_.end(), [&](const auto& one) {
        const Copy& copy = one.second;
        return copy.blob.hash == blob.hash &&
               (copy.target == target || blob.upkeep == msg::Upkeep::pair);
      });
      if (under_way) continue;
      const std::uint64_t tag = serials_.next(context);
      copies_[tag] = {.blob = blob, .target = target};
      ask(tag, context);
    }
  }
}

void Curator::ask(std::uint64_t tag, Context& context) const {
  const Copy& copy = copies_.at(tag);
  context.send(remote(copy.target, Role::blobs),
               msg::BlobKeep{.hash = copy.blob.hash, .holders = copy.blob.holders}, tag);
}

void Curator::beat(Context& context) {
  beat_at_.reset();
  for (auto place = copies_.begin(); place != copies_.end();) {
    Copy& copy = place->second;
    if (++copy.silent_beats < settings_.silent_beats && standing_.alive.contains(copy.target)) {
      ask(place++->first, context);
    } else {
      place = copies_.erase(place);
      survey_later(context.now());
    }
  }
}

void Curator::on_answer(const Payload& answer, Context& context) {
  if (context.sender().role == Role::replica) {
    if (!answer.is<msg::Done>()) survey_later(context.now());
    return;
  }
  const auto found = copies_.find(context.tag());
  if (found == copies_.end() || found->second.target != context.sender().member) return;
  found->second.silent_beats = 0;
  if (answer.is<msg::BlobBusy>()) return;
  const Copy copy = std::move(copies_.extract(found).mapped());
  if (answer.is<msg::BlobHere>()) {
    notes_.copies.push_back({.hash = copy.blob.hash, .member = copy.target, .held = true});
    pause_ = settings_.first_pause;
  } else if (const auto refusal = answer.as<msg::Failure>();
             refusal && refusal->fault == msg::Fault::unavailable) {
    // It is short of room, which does not show that nobody has the blob.
    survey_later(context.now());
  } else {
    on_refused(copy.blob, context);
  }
}

/// The target has asked every member, so a copy that the book does not list would have been found.
void Curator::on_refused(const msg::NamedBlob& blob, Context& context) {
  const bool hopeless = std::all_of(blob.holders.begin(), blob.holders.end(), [&](MemberId holder) {
    return standing_.given_up.contains(holder);
  });
  if (hopeless && blob.replaceable) {
    propose(msg::LoseBlob{.hash = blob.hash, .holders = blob.holders}, context);
  }
  survey_later(context.now());
}

void Curator::survey_later(Instant now) {
  if (survey_at_) return;
  survey_at_ = now + pause_;
  pause_ = std::min(2 * pause_, settings_.longest_pause);
}

void Curator::survey(Context& context) {
  if (!cursor_ && has_come(survey_at_, context.now())) {
    survey_at_.reset();
    cursor_.emplace();
    ++surveys_;
  }
  if (!cursor_ || awaits_page_ || waiting_.size() > settings_.max_waiting / 4) return;
  awaits_page_ = true;
  context.send(local(Role::replica),
               msg::SurveyBlobs{.after = *cursor_,
                                .absent = {standing_.absent.begin(), standing_.absent.end()}});
}

void Curator::propose(const Payload& command, Context& context) {
  context.send(local(Role::replica), msg::Propose{.kind = command.kind(), .body = command.copy()});
}

void Curator::set_alarm(Context& context) {
  const Instant now = context.now();
  if (!copies_.empty() && !beat_at_) beat_at_ = now + settings_.beat;
  if (!notes_.copies.empty() && !note_at_) note_at_ = now + settings_.note_delay;
  std::optional<Instant> next = beat_at_;
  advance_to(next, note_at_);
  if (!cursor_) advance_to(next, survey_at_);
  if (complete_at_ > now) advance_to(next, complete_at_);
  for (const auto& [member, since] : lost_since_) {
    if (standing_.given_up.contains(member)) continue;
    const bool absent = standing_.absent.contains(member);
    advance_to(next, since + (absent ? settings_.give_up_after : settings_.replace_after));
  }
  if (!next || (alarm_ && *alarm_ <= *next)) return;
  alarm_ = next;
  context.after(*next - now, tick_for(*next));
}

}  // namespace mesh
