// Exchanges the mails of each barrier, and asks again for those that are lost.
#include "services/step_barrier.hpp"

#include <algorithm>

#include "base/units.hpp"
#include "services/limits.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

std::size_t bytes_in(const msg::StepMail& mail) {
  std::size_t bytes = 0;
  for (const msg::ChannelMessage& message : mail.messages) bytes += message.bytes.size();
  return bytes;
}

bool is_within_limits(const msg::StepMail& mail) {
  const auto fits = [](const msg::ChannelMessage& message) {
    return message.bytes.size() <= service_limits::message_bytes;
  };
  return mail.messages.size() <= service_limits::step_messages &&
         bytes_in(mail) <= service_limits::step_bytes && std::ranges::all_of(mail.messages, fits);
}

}  // namespace

void StepBarrier::take_seat(msg::LockstepSeat seat) {
  seat_ = std::move(seat);
  steps_ = seat_.steps;
}

void StepBarrier::join(Context& context) {
  if (!std::exchange(joined_, true)) arrive(std::vector<msg::StepMail>(size()), {}, context);
}

bool StepBarrier::is_peer(std::uint64_t epoch, std::uint32_t rank, MemberId sender) const {
  if (epoch != seat_.epoch) return false;
  return rank < size() && rank != seat_.rank && seat_.peers[rank].member() == sender;
}

Address StepBarrier::address_of(std::uint32_t rank) const {
  const msg::Home& peer = seat_.peers.at(rank);
  return remote(peer.member(), Role::service, raw(peer.instance()));
}

void StepBarrier::take(msg::StepMail mail, MemberId sender) {
  const bool is_due = mail.steps == steps_ + 1 || (mail.steps == steps_ && !stepping_);
  if (!is_peer(mail.epoch, mail.rank, sender) || !is_due || !is_within_limits(mail)) return;
  const Slot slot{mail.steps, mail.rank};
  if (!heard_.contains(slot)) heard_[slot] = std::move(mail);
}

void StepBarrier::answer(const msg::StepAsk& ask, Context& context) {
  const Slot slot{ask.steps, ask.rank};
  if (!sent_.contains(slot) || !is_peer(ask.epoch, ask.rank, context.sender().member)) return;
  send_unless_on_its_way(slot, context);
}

void StepBarrier::send_unless_on_its_way(Slot slot, Context& context) {
  SentStepMail& sent = sent_.at(slot);
  if (context.now() < sent.again_at) return;
  sent.again_at = context.now() + sent.passage;
  context.send(address_of(slot.second), sent.mail);
}

StepBarrier::Next StepBarrier::next() const {
  if (!joined_ || stepping_) return Next::wait;
  Vote all{.store = true};
  for (std::uint32_t rank = 0; rank < size(); ++rank) {
    const auto mail = heard_.find({steps_, rank});
    if (mail == heard_.end()) return Next::wait;
    all = {.store = all.store && mail->second.store, .halt = all.halt || mail->second.halt};
  }
  if (all.halt) return Next::halt;
  return all.store ? Next::store : Next::step;
}

std::vector<msg::StepMessage> StepBarrier::inbox() const {
  std::vector<msg::StepMessage> messages = restored_;
  for (const auto& [slot, mail] : heard_) {
    if (slot.first != steps_) break;
    for (const msg::ChannelMessage& message : mail.messages) {
      messages.push_back({.rank = mail.rank, .bytes = message.bytes});
    }
  }
  return messages;
}

msg::RunnerStep StepBarrier::begin_step() {
  msg::RunnerStep step{.step = steps_, .messages = inbox()};
  restored_.clear();
  heard_.erase(heard_.begin(), heard_.lower_bound({steps_ + 1, 0}));
  // Each has arrived at this barrier, so none still needs a mail of the one before.
  sent_.erase(sent_.begin(), sent_.lower_bound({steps_, 0}));
  stepping_ = true;
  return step;
}

Result<> StepBarrier::end_step(msg::RunnerStepped stepped, Vote vote, Context& context) {
  if (!stepping_ || stepped.step != steps_) {
    return failure("it took step {} out of turn", stepped.step);
  }
  std::vector<msg::StepMail> mails(size());
  for (msg::StepMessage& message : stepped.messages) {
    if (message.rank >= size()) {
      return failure("it sent to rank {}, and the group has {}", message.rank, size());
    }
    mails[message.rank].messages.push_back({.bytes = std::move(message.bytes)});
  }
  if (!std::all_of(mails.begin(), mails.end(), is_within_limits)) {
    return failure("it sent one rank more than {} messages or {} in a step",
                   service_limits::step_messages, format_size(service_limits::step_bytes));
  }
  stepping_ = false;
  ++steps_;
  arrive(std::move(mails), vote, context);
  return {};
}

void StepBarrier::arrive(std::vector<msg::StepMail> mails, Vote vote, Context& context) {
  std::int64_t bytes = 0;
  for (std::uint32_t rank = 0; rank < size(); ++rank) {
    if (rank != seat_.rank) bytes += static_cast<std::int64_t>(bytes_in(mails[rank]));
  }
  const Duration passage = Duration{1s} * bytes / service_settings.slow_link_bytes_per_s;
  for (std::uint32_t rank = 0; rank < size(); ++rank) {
    msg::StepMail mail{.epoch = seat_.epoch,
                       .rank = seat_.rank,
                       .steps = steps_,
                       .messages = std::move(mails[rank].messages),
                       .store = vote.store,
                       .halt = vote.halt};
    const Slot slot{steps_, rank};
    if (rank == seat_.rank) {
      heard_[slot] = std::move(mail);
    } else {
      sent_[slot] = {.mail = std::move(mail), .passage = passage, .again_at = context.now()};
      send_unless_on_its_way(slot, context);
    }
  }
  waits_since_ = context.now();
  ask_at_ = context.now() + service_settings.first_step_ask;
  asks_ = 0;
}

Instant StepBarrier::ask_again(Context& context) {
  if (!is_waiting()) return Instant::max();
  if (context.now() < ask_at_) return ask_at_;
  for (std::uint32_t rank = 0; rank < size(); ++rank) {
    if (heard_.contains({steps_, rank})) continue;
    context.send(address_of(rank),
                 msg::StepAsk{.epoch = seat_.epoch, .rank = seat_.rank, .steps = steps_});
    // One that waits for its period asks for nothing, and has to hear that it is to hurry.
    if (sent_.at({steps_, rank}).mail.halt) send_unless_on_its_way({steps_, rank}, context);
  }
  ask_at_ = context.now() +
            backed_off(service_settings.first_step_ask, ++asks_, service_settings.longest_step_ask);
  return ask_at_;
}

bool StepBarrier::halt_is_asked() const {
  return std::any_of(heard_.begin(), heard_.end(), [](auto& entry) { return entry.second.halt; });
}

std::optional<std::uint32_t> StepBarrier::awaited(Instant now) const {
  if (now < waits_since_ + service_settings.long_barrier || !is_waiting()) return std::nullopt;
  std::uint32_t rank = 0;
  while (heard_.contains({steps_, rank})) ++rank;
  return rank;
}

}  // namespace mesh
