// A copy's life: fetching and loading, its orders, its end, and what it reports.
#include "services/service.hpp"

#include <algorithm>

#include "base/log.hpp"
#include "jobs/spec.hpp"
#include "services/settings.hpp"

namespace mesh {
namespace {

constexpr std::size_t max_reason_bytes = 1024;

}  // namespace

void Service::receive(const Envelope& mail, Context& context) {
  const auto handle = [&](auto&& message) {
    on(std::forward<decltype(message)>(message), context);
  };
  if (!dispatch<msg::RoutedCall, msg::ChannelData, msg::ChannelAck>(mail.payload, handle) &&
      !dispatch<msg::ServiceStart, msg::Tick, msg::Exited, msg::ServiceDismissed>(mail.payload,
                                                                                  handle) &&
      stage_ != Stage::ended) {
    dispatch<msg::RunnerTurn, msg::StepMail, msg::RunnerStepped, msg::StepAsk, msg::RunnerPermit,
             msg::RunnerMeasured, msg::Assignment, msg::RunnerLoaded, msg::RunnerFailed,
             msg::RunnerRunning, msg::RunnerDown, msg::RunnerFrozen, msg::RunnerRoundBegun,
             msg::RunnerSaved, msg::ServiceRound, msg::ServiceAwait, msg::ServiceRestore,
             msg::ServicePark, msg::BlobHere, msg::BlobSecured, msg::Failure>(mail.payload, handle);
  }
  steer(context);
}

void Service::on(msg::ServiceStart start, Context& context) {
  member_name_ = std::move(start.member_name);
  arch_ = std::move(start.arch);
  manages_gpus_ = start.manages_gpus;
  on(std::move(start.assignment.at(0)), context);
  report_ = {.service = assignment_.service, .instance = instance().id};
  for (const msg::LockstepSeat& seat : instance().seat) barrier_.take_seat(seat);
}

void Service::on(msg::Assignment assignment, Context& context) {
  if (assignment.move != assignment_.move) {
    if (assignment_.move != MoveId::none && assignment_.duty != msg::Duty::arrive && has_runner_) {
      context.send(runner(), msg::RunnerRoundsOver{});
    }
    held_for_ = MoveId::none;
    round_.reset();
  }
  const bool period_changed =
      assignment_.instance.empty() ||
      spec().checkpoint_every_ms != spec_of(assignment.instance.at(0)).checkpoint_every_ms;
  assignment_ = std::move(assignment);
  if (period_changed) store_at_ = context.now() + from_ms(spec().checkpoint_every_ms);
  channels_.connect(assignment_.channels, assignment_.duty != msg::Duty::arrive);
}

void Service::on(const msg::RunnerPermit& permit, Context& context) {
  permit_until_ = Instant{Duration{permit.until_ns}};
  if (has_runner_) context.send(runner(), permit);
}

void Service::on(const msg::ServiceDismissed& dismissed, Context& context) {
  // A folder that may hold what no other copy has is left for the sweep, which keeps it a while.
  const bool carried_on = held_for_ != MoveId::none && !dismissed.where.empty();
  const bool needless = for_good_ || carried_on || assignment_.duty == msg::Duty::arrive;
  end(msg::Trouble::none, {}, {.at_once = true, .remove_folder = needless}, context);
  gone_ = {.instance = instance().id, .where = dismissed.where};
  calls_.tell_callers(*gone_, context);
  leave_at_ = context.now() + (parking_ ? 0s : service_settings.linger);
}

void Service::on(const msg::ServicePark& /*park*/, Context& /*context*/) {
  parking_ = true;
}

void Service::on(const msg::BlobHere& blob, Context& context) {
  awaits_blobs_ = false;
  if (stage_ == Stage::fetching) {
    (is_native(spec()) && program_.empty() ? program_ : checkpoint_file_) = blob.path;
    report_.why.clear();
  } else if (storing_ == Storing::adopting) {
    storing_ = Storing::securing;
    draft_.hash = blob.hash;
    draft_.holders = {context.self().member};
    for_good_ = draft_.final;
    // The reconciler notes a final one at once, in case the member is ended before it has spread.
    if (for_good_) report_.stored = {draft_};
    ask_blobs(msg::BlobSecure{.hash = blob.hash, .spread = msg::Copies::pair}, context);
  }
}

void Service::on(const msg::Failure& failure, Context& context) {
  if (context.tag() != 0) {
    if (MoveId{context.tag()} == assignment_.move) context.answer(round_asker_, failure);
    return;
  }
  awaits_blobs_ = false;
  if (stage_ == Stage::fetching) {
    const bool wants_program = is_native(spec()) && program_.empty();
    if (!wants_program && assignment_.checkpoint.at(0).holders.empty()) {
      end(msg::Trouble::no_view, "its checkpoint was only on members that have been removed", {},
          context);
      return;
    }
    const char* what = wants_program ? "program" : "checkpoint";
    report_.why = fmt::format("waits for its {}: {}", what, failure.message);
    retry_at_ = context.now() + service_settings.retry;
  } else if (storing_ == Storing::securing) {
    on(msg::BlobSecured{.hash = draft_.hash, .holders = draft_.holders}, context);
  } else {
    storing_failed(failure.message, context.now());
  }
}

void Service::on(const msg::RunnerLoaded& loaded, Context& context) {
  if (stage_ == Stage::loading && instance().origin == msg::Origin::move) {
    stage_ = Stage::awaiting_view;
  } else {
    if (instance().origin == msg::Origin::checkpoint) take_traffic(loaded.traffic);
    stage_ = Stage::loaded;
  }
  if (const auto transfer = std::exchange(transfer_, std::nullopt)) {
    context.answer(*transfer, msg::Done{});
  }
}

void Service::on(const msg::RunnerFailed& failed, Context& context) {
  const std::string refusal = fmt::format("{} crashed in this call: {}", spec().name, failed.why);
  calls_.answered({.call = failed.call, .bytes = to_bytes(as_bytes(refusal)), .refused = true},
                  true, context);
  log::warning("the service {} has failed: {}", spec().name, failed.why);
  end(failed.trouble, failed.why, {.at_once = true}, context);
}

void Service::on(const msg::Exited& exited, Context& context) {
  if (exited.role == Role::blobs) {
    if (awaits_blobs_ && stage_ != Stage::ended) on(failure("the blob store restarted"), context);
    return;
  }
  has_runner_ = false;
  end(msg::Trouble::crashed, fmt::format("its runner ended: {}", exited.failure), {}, context);
}

void Service::on(const msg::Tick& tick, Context& /*context*/) {
  alarm_.rang(tick);
}

/// Does whatever the state now calls for.
void Service::steer(Context& context) {
  const msg::Origin origin = instance().origin;
  const bool has_own_view = report_.touched || barrier_.joined() || origin == msg::Origin::folder ||
                            (origin == msg::Origin::move && stage_ >= Stage::restoring);
  if (assignment_.duty == msg::Duty::purge || (winding_up() && !has_own_view)) {
    end(msg::Trouble::none, "its member stopped it", {.remove_folder = true}, context);
  }
  Instant due = Instant::max();
  if (stage_ == Stage::fetching) {
    load(context);
    if (context.now() < retry_at_) due = retry_at_;
  } else if (stage_ == Stage::loaded) {
    if (barrier_.seated() && context.now() < permit_until_) barrier_.join(context);
    due = store(context);
    due = std::min(due, start_or_stop(context));
    if (barrier_.joined()) due = std::min(due, keep_step(context));
    begin_round(context);
  } else if (gone_ && !has_runner_ && context.now() >= leave_at_) {
    context.exit();
  } else if (gone_ && context.now() < leave_at_) {
    due = leave_at_;
  }
  alarm_.set(due, context);
  tell_reconciler(context);
}

void Service::load(Context& context) {
  if (awaits_blobs_ || context.now() < retry_at_) return;
  if (is_native(spec()) && program_.empty()) {
    const auto& builds = work_of(spec()).programs;
    const auto build =
        std::find_if(builds.begin(), builds.end(), [&](auto& one) { return one.arch == arch_; });
    if (build == builds.end()) {
      end(msg::Trouble::unsupported, "the program has no build for " + arch_, {}, context);
    } else {
      ask_blobs(msg::BlobFetch{.hash = build->hash}, context);
    }
  } else if (instance().origin == msg::Origin::checkpoint && checkpoint_file_.empty()) {
    const msg::Checkpoint& checkpoint = assignment_.checkpoint.at(0);
    ask_blobs(msg::BlobFetch{.hash = checkpoint.hash, .holders = checkpoint.holders}, context);
  } else if (assignment_.granted || winding_up()) {
    stage_ = Stage::loading;
    has_runner_ = true;
    std::vector<std::string> gpus;
    for (const msg::ServiceCard& card : instance().gpus) gpus.push_back(card.uuid);
    context.spawn(runner(), msg::RunnerStart{.instance = instance().id,
                                             .member_name = member_name_,
                                             .spec = instance().spec,
                                             .program = program_,
                                             .checkpoint = checkpoint_file_,
                                             .origin = instance().origin,
                                             .folder = instance().folder,
                                             .gpus = std::move(gpus),
                                             .hide_other_gpus = manages_gpus_,
                                             .seat = instance().seat});
    context.send(runner(), msg::RunnerPermit{.until_ns = permit_until_.time_since_epoch().count()});
  }
}

void Service::ask_blobs(const Payload& request, Context& context) {
  // The blobs actor always answers, however long a copy takes, unless it ends.
  awaits_blobs_ = true;
  context.watch(local(Role::blobs));
  context.send(local(Role::blobs), request);
}

void Service::end(msg::Trouble trouble, std::string why, const msg::RunnerEnd& how,
                  Context& context) {
  if (stage_ == Stage::ended) return;
  stage_ = Stage::ended;
  report_.trouble = trouble;
  report_.why = std::move(why);
  if (has_runner_) context.send(runner(), how);
}

msg::Phase Service::phase(Instant now) const {
  if (stage_ == Stage::ended) return has_runner_ ? msg::Phase::held : msg::Phase::ended;
  if (stage_ == Stage::restoring) return msg::Phase::restoring;
  if (stage_ != Stage::loaded) return msg::Phase::loading;
  if (for_good_) return storing_ == Storing::no ? msg::Phase::ended : msg::Phase::held;
  if (short_lives_ >= service_settings.failing_after) return msg::Phase::failing;
  if (motion_ == Motion::running && now < permit_until_) return msg::Phase::running;
  return motion_ == Motion::starting || (!report_.touched && !winding_up()) ? msg::Phase::ready
                                                                            : msg::Phase::held;
}

void Service::tell_reconciler(Context& context) {
  report_.phase = phase(context.now());
  if (report_ == reported_ || gone_) return;
  report_.why = shortened(std::move(report_.why), max_reason_bytes);
  reported_ = report_;
  context.send(local(Role::reconciler), report_);
}

}  // namespace mesh
