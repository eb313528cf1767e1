// Compares effects step by step, and states wherever a segment records one again.
#include "trace/replay.hpp"

#include <algorithm>

#include "base/saved_state.hpp"
#include "catalog/catalog.hpp"
#include "trace/mail.hpp"
#include "trace/step_text.hpp"

namespace mesh {
namespace {

using Mails = std::vector<msg::TraceMail>;

std::string text_at(const Address& actor, const Mails& effects, std::size_t index) {
  return index < effects.size() ? effect_text(actor, effects[index]) : "nothing";
}

/// For effects that differ only in what their text leaves out or rounds.
std::string exact_text(const msg::TraceMail& mail) {
  return fmt::format(" [{} bytes, checksum {:08x}, delay {}ns, to member {}]", mail.size,
                     mail.checksum, mail.delay_ns, raw(mail.to_member));
}

Result<> compare(const msg::TraceStep& step, const Mails& effects) {
  const auto first =
      std::mismatch(step.effects.begin(), step.effects.end(), effects.begin(), effects.end());
  if (first.first == step.effects.end() && first.second == effects.end()) return {};
  const auto index = static_cast<std::size_t>(first.second - effects.begin());
  std::string recorded = text_at(actor_of(step), step.effects, index);
  std::string replayed = text_at(actor_of(step), effects, index);
  if (recorded == replayed) {
    recorded += exact_text(*first.first);
    replayed += exact_text(*first.second);
  }
  return failure(
      "step {} of {} differs in effect {}\n  input:    {}\n  recorded: {}\n  replayed: {}",
      step.number, name_of(actor_of(step)), index + 1, input_text(step), recorded, replayed);
}

std::string_view line_around(std::string_view text, std::size_t offset) {
  const std::size_t newline = text.substr(0, offset).rfind('\n');
  text.remove_prefix(newline == std::string_view::npos ? 0 : newline + 1);
  text = text.substr(0, text.find('\n'));
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

Error state_difference(const msg::TraceState& state, Actor& recorded, Actor& replayed) {
  const std::string heading =
      fmt::format("the state of {} differs after step {}", name_of(local(state.role, state.key)),
                  state.previous_step);
  const std::string before = state_text(recorded, SIZE_MAX);
  const std::string now = state_text(replayed, SIZE_MAX);
  if (before == now) return failure("{}, in bytes that its text leaves out", heading);
  const auto offset = static_cast<std::size_t>(
      std::mismatch(before.begin(), before.end(), now.begin(), now.end()).first - before.begin());
  return failure("{}\n  recorded: {}\n  replayed: {}", heading, line_around(before, offset),
                 line_around(now, offset));
}

}  // namespace

Result<const msg::TraceStep*> Replay::play(const Segment& segment, std::uint64_t until) {
  // Leases and transfers come and go. One that is still there brings its state with its next step.
  std::erase_if(actors_, [&](const auto& one) {
    return one.first.key != 0 &&
           one.second.last_step / steps_per_segment + 1 < segment.header.segment;
  });
  for (const auto& record : segment.records) {
    const auto* step = std::get_if<msg::TraceStep>(&record);
    if (step != nullptr && until != 0 && step->number == until) return step;
    const Result<> taken = std::visit([this](const auto& one) { return this->take(one); }, record);
    if (!taken) return taken.error();
  }
  return nullptr;
}

Result<> Replay::take(const msg::TraceState& state) {
  const Address address = local(state.role, state.key);
  std::unique_ptr<Actor> fresh = make_(address);
  if (!fresh) return bad_input("this build has no class for {}", name_of(address));
  if (const Result<> loaded = load_state(*fresh, state.saved); !loaded) {
    return bad_input("{}: {}; replay with the build that wrote the trace", name_of(address),
                     loaded.error().message);
  }
  Replayed& replayed = actors_[address];
  if (state.previous_step != 0 && replayed.last_step == state.previous_step &&
      save_state(*replayed.actor) != state.saved) {
    return state_difference(state, *fresh, *replayed.actor);
  }
  replayed = {std::move(fresh)};
  return {};
}

Result<> Replay::take(const msg::TraceStep& step) {
  if (!step.replayable) {
    ++counts_.outside;
    return {};
  }
  const Address self = actor_of(step);
  const auto found = actors_.find(self.on(MemberId::none));
  if (found == actors_.end()) {
    return bad_input("step {} comes before any state of {}", step.number, name_of(self));
  }
  const Envelope mail = envelope_of(step.input.front());
  Context context(self, Instant{Duration{step.now_ns}}, step.wall_ms, {mail.from, mail.tag});
  run_step(*found->second.actor, mail, context, {});
  found->second.last_step = step.number;

  Mails effects;
  effects.reserve(context.effects().size());
  for (const Effect& one : context.effects()) effects.push_back(record_of(one, Detail::brief));
  ++counts_.checked;
  counts_.effects += effects.size();
  return compare(step, effects);
}

Actor* Replay::find(const Address& address) const {
  const auto found = actors_.find(address.on(MemberId::none));
  return found == actors_.end() ? nullptr : found->second.actor.get();
}

std::vector<Address> Replay::addresses() const {
  std::vector<Address> all;
  all.reserve(actors_.size());
  for (const auto& [address, replayed] : actors_) all.push_back(address);
  return all;
}

}  // namespace mesh
