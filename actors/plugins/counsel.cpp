// Starts a plugin, asks it, and believes only what can be true.
#include "plugins/counsel.hpp"

#include <mesh/plugin.h>

#include "base/escape.hpp"
#include "base/log.hpp"
#include "base/units.hpp"
#include "plugins/settings.hpp"
#include "schema/blobs.hpp"

namespace mesh {
namespace {

/// Fit for a terminal and a log, and not cut within a character.
std::string tamed(std::string_view text, std::size_t most_bytes) {
  std::size_t size = std::min(text.size(), most_bytes);
  while (size > 0 && size < text.size() && (text[size] & 0xC0) == 0x80) --size;
  return escape_controls(text.substr(0, size));
}

std::string nonsense_in(const msg::PluginAnswer& answer, std::size_t members) {
  if (answer.verdicts.size() != members) {
    return fmt::format("gave {} verdicts on {} members", answer.verdicts.size(), members);
  }
  for (const msg::PluginVerdict& verdict : answer.verdicts) {
    if (verdict.answer != MESH_ACCEPT && verdict.answer != MESH_REJECT) {
      return fmt::format("returned {}, which is neither MESH_ACCEPT nor MESH_REJECT",
                         verdict.answer);
    }
    const bool sound = verdict.score >= -1 && verdict.score <= 1;
    if (!sound) return fmt::format("gave the score {}, which is not from -1 to 1", verdict.score);
  }
  return "";
}

}  // namespace

bool Counsel::adopt(const msg::PluginRules& rules) {
  if (rules.hash != rules_.hash || rules.setup != rules_.setup ||
      rules.deadline_ms != rules_.deadline_ms) {
    return false;
  }
  rules_ = rules;
  return true;
}

std::optional<Instant> Counsel::due() const {
  if (phase_ == Phase::absent || phase_ == Phase::idle) return std::nullopt;
  return deadline_;
}

void Counsel::ask(std::uint64_t hearing, const msg::JobSpec& request) {
  questions_.push_back({hearing, request});
}

void Counsel::drop_questions() {
  questions_.clear();
}

void Counsel::hear(const Payload& payload, Context& context) {
  if (const auto exited = payload.as<msg::Exited>()) {
    fail(exited->failure.empty() ? "ended" : exited->failure, context);
  } else if (const auto blob = payload.as<msg::BlobHere>(); blob && phase_ == Phase::fetching) {
    phase_ = Phase::starting;
    context.spawn(local(Role::plugin, key_),
                  msg::PluginStart{.name = rules_.name, .path = blob->path, .setup = rules_.setup});
  } else if (const auto lack = payload.as<msg::Failure>(); lack && phase_ == Phase::fetching) {
    fail("cannot be fetched: " + lack->message, context);
  } else if (payload.is<msg::PluginReady>() && phase_ == Phase::starting) {
    phase_ = Phase::idle;
  } else if (const auto answer = payload.as<msg::PluginAnswer>();
             answer && phase_ == Phase::judging) {
    take_answer(*answer, context);
  } else {
    fail("answered out of turn", context);
  }
}

void Counsel::advance(const Candidates& candidates, std::uint64_t& last_key, Context& context) {
  if (due() && context.now() >= deadline_) {
    const Duration allowed = from_ms(rules_.deadline_ms);
    fail(phase_ == Phase::judging
             ? fmt::format("passed its deadline of {}", format_duration(allowed))
             : fmt::format("was not {} within {}", phase_ == Phase::fetching ? "fetched" : "set up",
                           format_duration(plugin_settings.start_allowance)),
         context);
  }
  if (questions_.empty()) return;
  if (phase_ == Phase::idle) {
    put_question(candidates, context);
  } else if (phase_ == Phase::absent && context.now() < rests_until_) {
    for (const Question& question : std::exchange(questions_, {})) {
      opinions_.push_back(
          {.hearing = question.hearing, .trouble = trouble_, .again_at = rests_until_});
    }
  } else if (phase_ == Phase::absent) {
    phase_ = Phase::fetching;
    key_ = ++last_key;
    deadline_ = context.now() + plugin_settings.start_allowance;
    context.send(local(Role::blobs), msg::BlobFetch{.hash = rules_.hash}, key_);
  }
}

void Counsel::put_question(const Candidates& candidates, Context& context) {
  const Address actor = local(Role::plugin, key_);
  if (std::exchange(told_version_, candidates.version) != candidates.version) {
    told_.clear();
    for (const msg::MemberView& one : candidates.list.members) told_.push_back(one.record[0].id);
    context.send(actor, candidates.list);
  }
  phase_ = Phase::judging;
  deadline_ = context.now() + from_ms(rules_.deadline_ms);
  asked_ = questions_.front().hearing;
  context.send(actor, msg::PluginQuestion{.request = {std::move(questions_.front().request)}});
  questions_.pop_front();
}

void Counsel::take_answer(const msg::PluginAnswer& answer, Context& context) {
  if (const std::string nonsense = nonsense_in(answer, told_.size()); !nonsense.empty()) {
    fail(nonsense, context);
    return;
  }
  Opinion opinion{.hearing = asked_};
  for (std::size_t at = 0; at < told_.size(); ++at) {
    const msg::PluginVerdict& verdict = answer.verdicts[at];
    msg::MemberAdvice advice{.member = told_[at],
                             .rejected = verdict.answer == MESH_REJECT,
                             .plugin = rules_.name,
                             .score = verdict.score};
    if (advice.rejected) {
      const std::string reason = tamed(verdict.reason, plugin_settings.reason_bytes);
      advice.why = fmt::format("plugin {}: {}", rules_.name, reason.empty() ? "rejected" : reason);
    }
    opinion.members.push_back(std::move(advice));
  }
  opinions_.push_back(std::move(opinion));
  phase_ = Phase::idle;
  if (std::exchange(failures_, 0) > 0) log::info("plugin {} answers again", rules_.name);
}

/// One question that it fails on is held against that question alone, and it is started again at
/// once. Otherwise anybody who found such a request could switch the plugin off for all.
void Counsel::fail(const std::string& why, Context& context) {
  const bool provoked = phase_ == Phase::judging;
  const bool forgiven = ++failures_ == 1 && (provoked || phase_ == Phase::idle);
  rests_until_ = context.now() + (forgiven ? Duration{} : plugin_settings.rest_after(failures_));
  trouble_ = fmt::format("plugin {} {}", rules_.name, tamed(why, plugin_settings.trouble_bytes));
  log::warning("{}", trouble_);
  if (provoked) {
    opinions_.push_back(
        {.hearing = asked_, .trouble = trouble_, .provoked = true, .again_at = rests_until_});
  }
  dismiss(context);
}

void Counsel::dismiss(Context& context) {
  if (phase_ != Phase::absent && phase_ != Phase::fetching) {
    context.send(local(Role::plugin, key_), msg::PluginEnd{});
  }
  phase_ = Phase::absent;
  key_ = told_version_ = 0;
}

}  // namespace mesh
