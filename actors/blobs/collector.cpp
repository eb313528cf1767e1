// The collector's rounds, one question at a time, and its notes to the book.
#include "blobs/collector.hpp"

#include <algorithm>

#include "blobs/alarm_tick.hpp"
#include "blobs/blob_uses.hpp"
#include "schema/consensus.hpp"

namespace mesh {
namespace {

bool may_go(msg::BlobRest rest, msg::BlobStanding standing) {
  if (standing == msg::BlobStanding::held) return false;
  const bool unnamed = standing == msg::BlobStanding::unnamed;
  return rest == msg::BlobRest::rested_and_unused ||
         rest == (unnamed ? msg::BlobRest::rested : msg::BlobRest::unused);
}

}  // namespace

void Collector::receive(const Envelope& mail, Context& context) {
  const Payload& payload = mail.payload;
  if (context.tag() != 0) {
    on_answer(payload, context);
  } else if (payload.is<msg::Start>()) {
    due_ = context.now() + settings_.first_pause;
    context.send(local(Role::roster), msg::WatchFleet{});
  } else if (const auto view = payload.as<msg::FleetView>()) {
    on_view(*view, context);
  } else if (const auto fates = payload.as<msg::BlobFates>()) {
    on_fates(*fates);
  } else if (payload.is<msg::BlobPressure>()) {
    listing_.starved = true;
    if (stage_ == Stage::resting) due_ = std::min(due_, ended_ + pause_);
  } else if (const auto tick = payload.as<msg::Tick>()) {
    on_tick(*tick, context);
  }
  send_notes(context);
  set_alarm(context);
}

void Collector::on_view(const msg::FleetView& view, Context& context) {
  if (view.leader == leader_ && view.term == term_) return;
  leader_ = view.leader;
  term_ = view.term;
  // While this member was out of touch, the book may have given up its copies.
  steady_since_ = audit_at_ = notes_due_ = context.now();
  if (stage_ != Stage::resting) abandon_round(context.now());
  due_ = std::min(due_, context.now() + settings_.patience);
}

void Collector::on_fates(const msg::BlobFates& fates) {
  for (const std::string& hash : fates.hashes) {
    if (notes_.size() < settings_.max_notes || notes_.contains(hash)) notes_[hash] = fates.held;
  }
}

void Collector::on_tick(const msg::Tick& tick, Context& context) {
  if (alarm_ && tick == tick_for(*alarm_)) alarm_.reset();
  if (context.now() < due_) return;
  if (stage_ != Stage::resting) {
    abandon_round(context.now());
  } else if (leader_ != MemberId::none) {
    begin_round(context);
  }
}

void Collector::on_answer(const Payload& answer, Context& context) {
  if (context.tag() == notes_tag_ && context.sender().member == leader_) {
    if (answer.is<msg::Done>()) sent_notes_ = {};
    return;
  }
  if (stage_ == Stage::resting || context.tag() != tag_ || context.sender().member != asked_)
    return;
  const bool known =
      dispatch<msg::HeldBlobs, msg::BlobListing, msg::BlobPins, msg::BlobStandings, msg::Done>(
          answer, [&](auto&& one) { on(std::forward<decltype(one)>(one), context); });
  if (!known) abandon_round(context.now());
}

void Collector::begin_round(Context& context) {
  began_ = context.now();
  auditing_ = audit_at_ <= began_;
  scrubbing_ = auditing_ && scrub_at_ && *scrub_at_ <= began_;
  if (auditing_) {
    ask_leader(Stage::held_blobs, msg::HeldBlobsQuery{.member = context.self().member}, context);
  } else {
    list(true, context);
  }
}

void Collector::ask(Stage stage, const Address& whom, const Payload& question, Context& context) {
  stage_ = stage;
  tag_ = serials_.next(context);
  asked_ = whom.member == MemberId::none ? context.self().member : whom.member;
  due_ = context.now() + settings_.patience;
  context.send(whom, question, tag_);
}

void Collector::ask_leader(Stage stage, const Payload& question, Context& context) {
  ask(stage, remote(leader_, Role::replica),
      msg::Read{.kind = question.kind(), .body = question.copy()}, context);
}

void Collector::on(const msg::HeldBlobs& held, Context& context) {
  for (const std::string& hash : held.hashes) counted_.push_back(start_of_hash(hash));
  audit_after_.reset();
  if (held.more && !held.hashes.empty()) audit_after_ = held.hashes.back();
  ask(Stage::audit, local(Role::blob_disk),
      msg::BlobAudit{.hashes = held.hashes, .scrub = scrubbing_, .last = !audit_after_}, context);
}

void Collector::on(const msg::Done& /*done*/, Context& context) {
  if (stage_ == Stage::removal) {
    next_page(context);
  } else if (audit_after_) {
    ask_leader(Stage::held_blobs,
               msg::HeldBlobsQuery{.member = context.self().member, .after = *audit_after_},
               context);
  } else {
    list(true, context);
  }
}

void Collector::list(bool first, Context& context) {
  ask(Stage::listing, local(Role::blob_disk),
      msg::BlobListQuery{.first = first, .steady_ns = (context.now() - steady_since_).count()},
      context);
}

void Collector::on(msg::BlobListing listing, Context& context) {
  const std::vector<std::string> hashes = std::exchange(listing.hashes, {});
  const std::vector<msg::BlobRest> rests = std::exchange(listing.rests, {});
  listing_ = std::move(listing);
  grace_ = Duration{listing_.grace_ns};
  candidates_.clear();
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    if (rests.at(i) != msg::BlobRest::fresh || is_overlooked(hashes[i])) {
      candidates_[hashes[i]] = rests[i];
    }
  }
  if (candidates_.empty()) return next_page(context);
  ask(Stage::fetched_pins, local(Role::blobs), msg::BlobPinsQuery{}, context);
}

void Collector::on(const msg::BlobPins& pins, Context& context) {
  for (const std::string& hash : pins.hashes) {
    const auto pinned = candidates_.find(hash);
    if (pinned != candidates_.end()) pinned->second = msg::BlobRest::fresh;
  }
  if (stage_ == Stage::fetched_pins) {
    return ask(Stage::executor_pins, local(Role::executor), msg::BlobPinsQuery{}, context);
  }
  msg::BlobStandingsQuery query{.member = context.self().member};
  for (const auto& [hash, rest] : candidates_) query.hashes.push_back(hash);
  ask_leader(Stage::standings, query, context);
}

void Collector::on(const msg::BlobStandings& found, Context& context) {
  if (found.standings.size() != candidates_.size()) return abandon_round(context.now());
  msg::BlobRemove removal{.listed_ns = listing_.listed_ns};
  msg::BlobOffer offer;
  auto standing = found.standings.begin();
  for (const auto& [hash, rest] : std::exchange(candidates_, {})) {
    if (may_go(rest, *standing)) removal.hashes.push_back(hash);
    if (*standing == msg::BlobStanding::held && is_overlooked(hash)) offer.hashes.push_back(hash);
    ++standing;
  }
  if (!offer.hashes.empty()) context.send(local(Role::blob_disk), offer);
  if (removal.hashes.empty()) return next_page(context);
  ask(Stage::removal, local(Role::blob_disk), removal, context);
}

/// Whether this round's audit has shown that the book does not list the copy.
bool Collector::is_overlooked(const std::string& hash) const {
  return auditing_ && !std::binary_search(counted_.begin(), counted_.end(), start_of_hash(hash));
}

void Collector::next_page(Context& context) {
  if (listing_.more) return list(false, context);
  const Instant now = context.now();
  const Duration between_audits =
      std::min(grace_, forever / settings_.audit_graces) * settings_.audit_graces;
  if (auditing_) audit_at_ = now + between_audits;
  if (scrubbing_ || !scrub_at_) scrub_at_ = now + between_audits;
  end_round(now);
  Duration pause = listing_.pressed ? std::min(grace_, settings_.pressed_pause) : grace_;
  if (listing_.starved) pause = {};
  due_ = now + std::max(pause, pause_);
}

void Collector::end_round(Instant now) {
  stage_ = Stage::resting;
  ended_ = now;
  pause_ = std::max(settings_.starved_pause, settings_.rest_factor * (now - began_));
  counted_ = {};
  candidates_.clear();
}

/// What kept the leader from answering may also be holding up a command that names a blob.
void Collector::abandon_round(Instant now) {
  began_ = steady_since_ = now;
  end_round(now);
  due_ = now + settings_.first_pause;
}

void Collector::send_notes(Context& context) {
  if (leader_ == MemberId::none) return;
  if (!sent_notes_.copies.empty() && context.now() < notes_due_) return;
  // A note that is repeated gives way to a newer one about its blob.
  for (const msg::BlobCopy& copy : std::exchange(sent_notes_, {}).copies) {
    notes_.try_emplace(copy.hash, copy.held);
  }
  while (!notes_.empty() && sent_notes_.copies.size() < settings_.notes_per_command) {
    const auto note = notes_.extract(notes_.begin());
    sent_notes_.copies.push_back(
        {.hash = note.key(), .member = context.self().member, .held = note.mapped()});
  }
  if (sent_notes_.copies.empty()) return;
  notes_tag_ = serials_.next(context);
  notes_due_ = context.now() + settings_.patience;
  context.send(remote(leader_, Role::replica),
               msg::Propose{.kind = kind_of<msg::NoteCopies>, .body = encode(sent_notes_).copy()},
               notes_tag_);
}

void Collector::set_alarm(Context& context) {
  if (leader_ == MemberId::none) return;
  const Instant next = sent_notes_.copies.empty() ? due_ : std::min(due_, notes_due_);
  if (alarm_ && *alarm_ <= next) return;
  alarm_ = next;
  context.after(std::max(next - context.now(), Duration{}), tick_for(next));
}

}  // namespace mesh
