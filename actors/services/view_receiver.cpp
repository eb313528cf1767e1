// The target's end of a move: rounds while the services run, a last one of each once it has
// stopped, producers first, and then each is restored, consumers first.
#include <algorithm>

#include "base/units.hpp"
#include "services/settings.hpp"
#include "services/view_transfer.hpp"

namespace mesh {
namespace {

constexpr unsigned index_bits = 40;

constexpr std::uint64_t tag_of(std::uint64_t serial, std::uint64_t index = 0) {
  return serial << index_bits | index;
}

}  // namespace

void ViewReceiver::receive(const Envelope& mail, Context& context) {
  const msg::TransferReport before = report_;
  const Payload& payload = mail.payload;
  if (mail.tag != 0) {
    // Only the source's answers have tags.
    if (!round_ || mail.from.member != move_.source || mail.tag >> index_bits != serial_) return;
    if (payload.is<msg::ViewChunk>()) {
      on_chunk(payload, context);
    } else if (auto round = payload.as<msg::ViewRound>()) {
      on_round(std::move(*round), context);
    } else if (const auto refusal = payload.as<msg::Failure>()) {
      fail("the source could not send the view: " + refusal->message);
    }
  } else if (mail.from.member != context.self().member) {
    return;
  } else if (auto start = payload.as<msg::ViewTransferStart>()) {
    move_ = std::move(start->move.at(0));
    parts_.resize(move_.parts.size());
    report_.move = move_.id;
    proceed(context);
  } else if (const auto tick = payload.as<msg::Tick>()) {
    alarm_.rang(*tick);
    on_tick(context);
  } else if (stage_ != Stage::over) {
    on_local_answer(payload, context);
  }
  if (round_) alarm_.set(retry_at_, context);
  if (report_ != before) context.send(local(Role::reconciler), report_);
}

void ViewReceiver::on_local_answer(const Payload& answer, Context& context) {
  const auto refusal = answer.as<msg::Failure>();
  if (refusal && refusal->fault != Fault::unavailable) {
    fail(refusal->message);
    return;
  }
  if (!refusal) ++report_.progress;
  if (!round_) {
    // Counting down ends as counting up does: with a number that is no part's.
    part_ = stage_ == Stage::restoring ? part_ - 1 : part_ + 1;
    proceed(context);
    return;
  }
  runner_busy_ = false;
  arrived_.erase(taken_);
  if (refusal) {
    pull_one(taken_, context);
  } else {
    ++taken_;
  }
  pull(context);
}

void ViewReceiver::proceed(Context& context) {
  while (stage_ != Stage::over) {
    if (part_ >= parts_.size()) {
      if (stage_ != Stage::copying || is_ready_to_finish()) stage_ = next(stage_);
      part_ = stage_ == Stage::restoring ? parts_.size() - 1 : 0;
      report_.whole = stage_ >= Stage::restoring;
    } else if (stage_ == Stage::copying && !is_native(spec_of(arrival()))) {
      ++part_;
    } else {
      break;
    }
  }
  if (stage_ == Stage::over) return;
  const Address service = local(Role::service, raw(arrival().id));
  if (stage_ == Stage::loading) {
    context.send(service, msg::ServiceAwait{});
  } else if (stage_ == Stage::restoring) {
    context.send(service, parts_[part_].restore);
  } else {
    round_ = true;
    ++serial_;
    ++parts_[part_].round;
    parts_[part_].restore.stopped_ns = context.now().time_since_epoch().count();
    chunks_.reset();
    asked_ = taken_ = retries_ = 0;
    ask(context);
  }
}

/// After a round of every part. More rounds are no use once they have stopped shrinking.
bool ViewReceiver::is_ready_to_finish() {
  const std::uint64_t bytes = std::exchange(round_bytes_, 0);
  const std::uint64_t before = std::exchange(last_round_bytes_, bytes);
  ++rounds_;
  return bytes <= service_settings.final_round_bytes || rounds_ >= service_settings.max_rounds ||
         (rounds_ > 1 && bytes >= before);
}

void ViewReceiver::ask(Context& context) {
  context.send(source(),
               msg::ViewAsk{.service = part().service,
                            .instance = arrival().id,
                            .round = parts_[part_].round,
                            .final = stage_ == Stage::finishing},
               tag_of(serial_));
  retry_at_ = context.now() + backed_off(service_settings.first_ask_retry, retries_++,
                                         service_settings.longest_ask_retry);
}

void ViewReceiver::on_round(msg::ViewRound round, Context& context) {
  if (chunks_) return;
  const msg::ServiceSpec& spec = spec_of(arrival());
  if (is_native(spec) && round.view_bytes > spec.view_limit_bytes) {
    fail(fmt::format("the view of {} takes {}, over its declared limit of {}", spec.name,
                     format_size(round.view_bytes), format_size(spec.view_limit_bytes)));
    return;
  }
  ++report_.progress;
  chunks_ = round.chunks;
  round_bytes_ += round.bytes;
  parts_[part_].restore.view_bytes = round.view_bytes;
  parts_[part_].restore.traffic = std::move(round.traffic);
  retries_ = 0;
  last_arrival_ = context.now();
  pull(context);
}

void ViewReceiver::on_chunk(const Payload& chunk, Context& context) {
  const std::uint64_t index = context.tag() - tag_of(serial_);
  if (index < taken_ || index >= asked_ || !arrived_.emplace(index, chunk).second) return;
  patience_ = retries_ == 0 ? 4 * (context.now() - last_arrival_) : patience_;
  last_arrival_ = context.now();
  retries_ = 0;
  pull(context);
}

/// Keeps the window full and the runner fed, and ends the round after its last chunk.
void ViewReceiver::pull(Context& context) {
  const std::uint64_t chunks = chunks_.value_or(0);
  if (taken_ == chunks) {
    round_ = false;
    ++part_;
    proceed(context);
    return;
  }
  while (asked_ < std::min(chunks, taken_ + service_settings.chunk_window)) {
    pull_one(asked_++, context);
  }
  if (const auto next = arrived_.find(taken_); next != arrived_.end() && !runner_busy_) {
    runner_busy_ = true;
    context.send(local(Role::runner, raw(arrival().id)), next->second);
  }
  retry_at_ = context.now() + std::max(patience_, service_settings.first_pull_retry);
}

void ViewReceiver::pull_one(std::uint64_t index, Context& context) const {
  context.send(
      source(),
      msg::ViewPull{.service = part().service, .round = parts_[part_].round, .index = index},
      tag_of(serial_, index));
}

void ViewReceiver::on_tick(Context& context) {
  if (!round_ || context.now() < retry_at_) return;
  if (!chunks_) {
    ask(context);
    return;
  }
  for (std::uint64_t index = taken_; index < asked_; ++index) {
    if (!arrived_.contains(index)) pull_one(index, context);
  }
  retry_at_ = context.now() + backed_off(service_settings.first_pull_retry, ++retries_,
                                         service_settings.longest_pull_retry);
}

void ViewReceiver::fail(std::string why) {
  stage_ = Stage::over;
  round_ = false;
  arrived_.clear();
  report_.failure = std::move(why);
}

}  // namespace mesh
