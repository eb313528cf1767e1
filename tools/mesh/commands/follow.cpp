// Streams a job's output and shows its progress, until it ends.
#include "commands/follow.hpp"

#include <algorithm>
#include <cerrno>
#include <set>

#include "base/units.hpp"
#include "client/fleet.hpp"
#include "commands/failure_summary.hpp"
#include "commands/gang_streams.hpp"
#include "commands/homecoming.hpp"
#include "commands/outputs.hpp"
#include "commands/picture.hpp"
#include "commands/prospects.hpp"
#include "commands/variant_notes.hpp"
#include "show/interrupt.hpp"
#include "show/text.hpp"

namespace mesh::cli {
namespace {

struct FollowSettings {
  /// A job that ends sooner costs no question beyond its results.
  static constexpr Duration first_look = 100ms;
  /// For a progress bar or live output; a job's view is no fresher than this.
  static constexpr Duration watching = 250ms;
  /// With neither, only to say why the job waits.
  static constexpr Duration glancing = 1s;
  /// A shorter wait is the ordinary start of a job.
  static constexpr Duration notable_wait = 1s;
  static constexpr Duration check_patience = 2s;
  /// These keep stderr to a screenful.
  static constexpr std::size_t named_members = 8;
  static constexpr std::size_t named_waits = 3;
};

class Follower {
 public:
  Follower(const Invocation& call, const Job& job, bool told_never)
      : call_(call),
        job_(job),
        told_never_(told_never),
        results_(call.client, job.id, job.positions(),
                 call.arguments.has("keep-order") ? Order::item : Order::arrival),
        printer_(call.client, call.console, job, {.tag = tag_, .json = json_}) {}

  void tell_repeats() { complaints_.tell(call_.console, about_job("logs") + " --stderr"); }
  void see_off() {
    if (gang_) gang_->see_off();
  }

  Result<Exit> run() {
    if (job_.spec.ranks != 0) {
      if (const auto begun = gang_.emplace(call_, job_).begin(); !begun) return begun.error();
    }
    const auto out = out_of_run(call_, job_);
    if (!out) return out.error();
    if (*out) files_.emplace(call_, job_, **out);
    if (call_.arguments.has("require") || call_.arguments.has("cwd")) ask_members();
    variants_.foresee(job_.spec);
    while (!results_.finished() || !has_ended(state_)) {
      if (interrupted()) return failure("interrupted");
      if (const auto stepped = step(); !stepped) return stepped.error();
      if (call_.console.write_error() != 0) {
        return failure("cannot write to stdout: {}", errno_text(call_.console.write_error()));
      }
      if (now() >= next_look_ && !has_ended(state_)) look();
    }
    return conclude();
  }

 private:
  Result<> step() {
    const Duration wait = std::max<Duration>(next_look_ - now(), 0ms) + 1ms;
    if (gang_ && !gang_->over()) return gang_->step(wait);
    return results_.finished() ? await_end() : take_page(wait);
  }

  Result<> take_page(Duration wait) {
    const auto page = results_.next(wait);
    if (!page) return page.error();
    state_ = results_.state();
    for (const Stretch& stretch : *page) {
      ResultCursor cursor(stretch, job_.spec.keep);
      for (ItemResult result; cursor.next(result) && call_.console.write_error() == 0;) {
        if (result.failed()) failures_.add(job_.numbering.number_at(result.position), result.why());
        if (auto printed = print(result); !printed) return printed;
      }
    }
    call_.console.flush();
    return files_ ? files_->take(*page) : Result<>{};
  }

  Result<> print(const ItemResult& result) {
    if (gang_) return gang_->print(result);
    if (json_) return printer_.print(result);
    if (job_.is_program()) return print_value(result);
    if (complaints_.repeats(result)) return printer_.print(result, msg::Stream::err);
    return printer_.print(result);
  }

  Result<> print_value(const ItemResult& result) {
    if (result.failed()) return {};
    Console& console = call_.console;
    const auto text = [&](std::string_view bytes) {
      console.print(console.out_is_terminal() ? printable(bytes) : std::string{bytes});
    };
    if (tag_) {
      const auto item = job_.item_at(result.position);
      if (!item) return item.error();
      text(item->value());
      console.print("\t");
    }
    console.print(std::to_string(job_.numbering.number_at(result.position)));
    console.print("\t");
    console.print(std::to_string(result.value.value_or(0)));
    if (const msg::Output* bytes = result.output(msg::Stream::out)) {
      console.print("\t");
      text(as_text(bytes->bytes));
    }
    console.print("\n");
    return {};
  }

  Result<msg::JobView> view(bool detail, Duration wait = {}) {
    return view_job(
        call_.client,
        {.job = job_.id, .detail = detail, .wait_ms = static_cast<std::uint32_t>(to_ms(wait))},
        {.outwait_stale_refusal = true});
  }

  Result<> await_end() {
    const auto seen = view(false, FollowSettings::watching);
    if (!seen) return seen.error();
    state_ = seen->state;
    return {};
  }

  /// Nothing here is needed to finish, so a question that fails is left for the next page to meet.
  void look() {
    const auto seen = view(true);
    if (seen && !has_ended(seen->state)) {
      fleet_ = {};
      for (const msg::Verdict& verdict : seen->verdicts) {
        if (!verdict.eligible) tell_unfit(verdict.member, verdict.why);
        variants_.tell(verdict);
      }
      told_never_ = told_never_ || warn_if_never(call_, *seen);
      tell_wait(seen->waiting);
      if (live_ && !results_.finished() && !seen->running.empty()) {
        printer_.peek(seen->running.front());
      }
      if (!single_ && !gang_)
        call_.console.set_progress(progress_line(*seen, call_.console.columns()));
    }
    const bool watched = live_ || call_.console.err_is_terminal();
    next_look_ = now() + (watched ? FollowSettings::watching : FollowSettings::glancing);
  }

  /// The leader forgets its verdicts when a job ends, which a short one does before the first look.
  void ask_members() {
    const auto fleet = read_fleet(call_.client);
    if (!fleet) return;
    const msg::CheckJob check{.spec = encode(job_.spec).copy()};
    std::size_t asked = 0;
    for (const Member& member : fleet->members) {
      if (!could_take(member) || ++asked > FollowSettings::named_members) continue;
      const auto fit = call_.client.ask<msg::Done>(
          check, {.member = member.record.id, .patience = FollowSettings::check_patience});
      if (!fit && is_refusal(fit.error()) && !interrupted()) {
        tell_unfit(member.record.id, fit.error().message);
      }
    }
  }

  bool could_take(const Member& member) const {
    return member.reachable() && member.record.mode == msg::Mode::open &&
           member.is_among(job_.spec.on) && member.fits(job_.spec);
  }

  /// Leaves out what the user or an operator chose, such as --on or a cordon.
  void tell_unfit(MemberId id, const std::string& why) {
    if (told_unfit_ > FollowSettings::named_members || !judged_.insert(id).second) return;
    if (fleet_.find(id) == nullptr) {
      if (auto fleet = read_fleet(call_.client)) fleet_ = std::move(*fleet);
    }
    const Member* member = fleet_.find(id);
    if (member == nullptr || !could_take(*member)) return;
    call_.console.note(
        ++told_unfit_ <= FollowSettings::named_members
            ? fmt::format("{} is not eligible: {}", member->record.name, why)
            : fmt::format("more members are not eligible; see `{}`", about_job("explain")));
  }

  void tell_wait(const std::string& why) {
    if (why.empty()) waiting_since_ = now();
    if (now() - waiting_since_ < FollowSettings::notable_wait) return;
    if (told_waits_.size() == FollowSettings::named_waits || !told_waits_.insert(why).second)
      return;
    call_.console.note(
        fmt::format("job {} {}{}", raw(job_.id), why.starts_with("waits ") ? "" : "waits: ", why));
  }

  Result<Exit> conclude() {
    Console& console = call_.console;
    console.set_progress({});
    tell_repeats();
    const bool done = state_ == msg::JobState::done;
    if (files_) files_->conclude_run();
    if (!done || (console.err_is_terminal() && !single_)) {
      const auto last = view(false);
      if (!last) return last.error();
      console.note(ending_of(*last));
    }
    const bool files_are_out = files_ && files_->tally().unread_items > 0;
    if (done) return printer_.incomplete() || files_are_out ? Exit::failed : Exit::success;
    failures_.print(console, gang_ ? "rank" : "item");
    console.say("to run again what is not done: " + about_job("retry"));
    return Exit::failed;
  }

  std::string about_job(std::string_view verb) const {
    return call_.command_line(fmt::format("{} {}", verb, raw(job_.id)));
  }

  const Invocation& call_;
  const Job& job_;
  bool told_never_;
  bool json_ = call_.wants_json();
  bool tag_ = call_.arguments.has("tag");
  ResultReader results_;
  OutputPrinter printer_;
  bool single_ = job_.numbering.count() == 1 && !job_.is_program();
  /// Whether output is shown before its item ends.
  bool live_ = single_ && job_.spec.ranks == 0 && printer_.can_follow();
  std::optional<GangSession> gang_;
  std::optional<Homecoming> files_;
  RepeatedComplaints complaints_;
  FailureSummary failures_;
  VariantNotes variants_{call_.client, call_.console};
  msg::JobState state_ = msg::JobState::pending;
  Instant waiting_since_ = now();
  Instant next_look_ = now() + FollowSettings::first_look;
  /// Read anew, when needed, for each look.
  Fleet fleet_;
  std::set<MemberId> judged_;
  std::size_t told_unfit_ = 0;
  std::set<std::string> told_waits_;
};

Result<Exit> cancel_on_interrupt(const Invocation& call, const Job& running, Follower& follower) {
  const JobId job = running.id;
  const auto changed =
      call.client.ask<msg::JobChanged>(msg::CancelJob{.job = job, .reason = "interrupted"});
  const auto command = [&](std::string_view verb) {
    return call.command_line(fmt::format("{} {}", verb, raw(job)));
  };
  call.console.note(
      changed ? fmt::format("cancelled job {}; `{}` resumes it", raw(job), command("retry"))
              : fmt::format("could not cancel job {}: {}; try `{}`", raw(job),
                            changed.error().message, command("cancel")));
  if (changed) follower.see_off();
  if (changed && !running.spec.image.empty()) {
    if (const auto shown = await_picture(call, running); !shown) {
      call.console.note(shown.error().message);
    }
  }
  return Exit::interrupted;
}

}  // namespace

Result<Exit> follow_job(const Invocation& call, const Job& job, bool told_never) {
  call.client.set_interruptible(true);
  Follower follower(call, job, told_never);
  auto outcome = follower.run();
  call.client.set_interruptible(false);
  call.console.set_progress({});
  if (outcome && !job.spec.image.empty()) {
    auto shown = await_picture(call, job);
    if (!shown || *shown != Exit::success) return shown;
  }
  if (outcome) return outcome;
  if (call.console.write_error() != EPIPE) follower.tell_repeats();
  if (interrupted()) return cancel_on_interrupt(call, job, follower);
  if (call.console.write_error() == EPIPE) return Exit::failed;
  if (outcome.error().fault == Fault::bad_input) return failure("{}", outcome.error().message);
  std::string next_step = fmt::format("`{}` follows it again",
                                      call.command_line(fmt::format("logs -f {}", raw(job.id))));
  if (!job.spec.fetch.empty() || !job.spec.out.empty()) {
    next_step += fmt::format(", and `{}` brings its files",
                             call.command_line(fmt::format("fetch {}", raw(job.id))));
  }
  return Error{.fault = outcome.error().fault,
               .message = fmt::format("{}. Job {} is not cancelled; {}", outcome.error().message,
                                      raw(job.id), next_step)};
}

std::string ending_of(const msg::JobView& view) {
  std::string state = wire::EnumNameJobState(view.state);
  if (view.state == msg::JobState::deadline) state = "passed its deadline";
  if (!view.reason.empty()) state += " (" + view.reason + ")";
  const std::string_view noun = view.ranks != 0 ? "rank" : "item";
  const std::string done = view.endless
                               ? counted(view.done, noun)
                               : fmt::format("{} of {}", view.done, counted(view.items, noun));
  return fmt::format("job {} {}: {} done{}, in {}", raw(view.id), state, done,
                     view.failed > 0 ? fmt::format(", {} failed", view.failed) : "",
                     format_duration(from_ms(view.elapsed_ms)));
}

}  // namespace mesh::cli
