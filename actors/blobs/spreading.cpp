// Chooses who keeps a copy, and counts the copies.
#include "blobs/spreading.hpp"

#include "base/error.hpp"
#include "fleet/view.hpp"

namespace mesh {

void Spreading::beat(Context& context) {
  ++idle_beats_;
  for (auto& [member, keeper] : keepers_) {
    if (keeper.standing != Standing::asked) continue;
    ++keeper.silent_beats;
    ask(member, context);
  }
}

void Spreading::on_answer(const Payload& answer, const Context& context) {
  const auto found = keepers_.find(context.sender().member);
  if (found == keepers_.end() || found->second.standing == Standing::holds) return;
  Keeper& keeper = found->second;
  keeper.silent_beats = 0;
  if (const auto refusal = answer.as<msg::Failure>()) {
    keeper.why = refusal->message;
    if (std::exchange(keeper.failed_once, true)) keeper.standing = Standing::failed;
    return;
  }
  idle_beats_ = 0;
  if (answer.is<msg::BlobHere>()) keeper.standing = Standing::holds;
}

std::optional<Payload> Spreading::proceed(const msg::FleetView& view, Context& context) {
  return request_.spread == msg::Copies::pair ? toward_pair(view, context)
                                              : toward_majority(view, context);
}

std::optional<Payload> Spreading::toward_majority(const msg::FleetView& view, Context& context) {
  std::size_t voters = 0;
  std::size_t copies = 0;
  std::size_t refusals = 0;
  std::string reasons;
  for (const msg::MemberView& member : view.members) {
    // A standby is asked too, and not waited for: it is the next to become a voter.
    if (!member.voter && !member.standby) continue;
    const MemberId id = id_of(member);
    const bool own = id == context.self().member;
    if (!own && keepers_.try_emplace(id).second) ask(id, context);
    if (!member.voter) continue;
    ++voters;
    if (own || keepers_.at(id).standing == Standing::holds) {
      ++copies;
    } else if (keepers_.at(id).standing == Standing::failed) {
      ++refusals;
      reasons += fmt::format("{}: {}; ", name_of(view, id), keepers_.at(id).why);
    }
  }
  const std::size_t needed = voters / 2 + 1;
  if (copies >= needed) return secured(context);
  const bool refused = refusals > 0 && voters - refusals < needed;
  if (!refused && idle_beats_ < settings_.majority_beats) return std::nullopt;
  return msg::Failure{
      .fault = refused ? Fault::failed : Fault::unavailable,
      .message = fmt::format("blob {} is on {} of the {} voters that it needs ({}{}); see `mesh "
                             "status`",
                             request_.hash, copies, needed, reasons, reachability(view))};
}

std::optional<Payload> Spreading::toward_pair(const msg::FleetView& view, Context& context) {
  bool waiting = false;
  for (auto& [member, keeper] : keepers_) {
    if (keeper.standing == Standing::holds) return secured(context);
    if (keeper.silent_beats >= settings_.silent_beats || is_lost(view, member)) {
      keeper.standing = Standing::failed;
    }
    waiting |= keeper.standing == Standing::asked;
  }
  if (waiting) return std::nullopt;
  std::vector<MemberId> choices;
  for (const msg::MemberView& member : view.members) {
    const MemberId id = id_of(member);
    const bool untried = id != context.self().member && !keepers_.contains(id);
    // A worker is given nobody's output to keep.
    if (untried && member.presence == msg::Presence::alive && !member.record.front().worker)
      choices.push_back(id);
  }
  if (choices.empty() || keepers_.size() >= settings_.pair_tries) return secured(context);
  // By the hash, so that copies fall evenly on the members.
  const MemberId chosen = choices[kind_named(request_.hash) % choices.size()];
  keepers_.try_emplace(chosen);
  ask(chosen, context);
  return std::nullopt;
}

void Spreading::ask(MemberId member, Context& context) const {
  context.send(
      remote(member, Role::blobs),
      msg::BlobKeep{.hash = request_.hash, .uploaded = request_.spread == msg::Copies::majority},
      tag_);
}

msg::BlobSecured Spreading::secured(const Context& context) const {
  msg::BlobSecured answer{.hash = request_.hash, .holders = {context.self().member}};
  for (const auto& [member, keeper] : keepers_) {
    if (keeper.standing == Standing::holds) answer.holders.push_back(member);
  }
  return answer;
}

}  // namespace mesh
