// Starts, signals and ends a simulated rank's process.
#include "world/gang_worker.hpp"

#include "base/ranges.hpp"

namespace mesh::sim {
namespace {

/// A process's own timers have its incarnation, and its death that with this bit.
constexpr std::uint64_t ready_timer = 0;
constexpr std::uint64_t death_bit = std::uint64_t{1} << 63U;

}  // namespace

void GangWorker::receive(const Envelope& mail, Context& context) {
  const bool known =
      dispatch<msg::Tick, msg::WorkerStart, msg::RankPrepare, msg::RankBegin, msg::WorkerAssign,
               msg::WorkerAbort, msg::RankFail, msg::WorkerRetire>(
          mail.payload, [&](const auto& one) { this->on(one, context); });
  if (!known && process_) process_->hear(mail.payload, context);
  if (process_ && process_->failed && !aborted_) {
    exit_with(*process_->failed ? "it was meant to" : "", context);
  }
}

void GangWorker::on(const msg::WorkerStart& start, Context& context) {
  rank_ = context.sender();
  job_ = start.job;
  spec_ = decode<msg::JobSpec>(start.spec).value();
  context.after(world_.random().between(500us, 5ms), msg::Tick{.serial = ready_timer});
}

void GangWorker::on(const msg::RankPrepare& /*prepare*/, Context& context) const {
  context.reply(msg::RankPrepared{.port = static_cast<std::uint16_t>(world_.new_serial())});
}

void GangWorker::on(const msg::RankBegin& begin, Context& /*context*/) {
  next_ = begin;
}

void GangWorker::on(const msg::WorkerAssign& assign, Context& context) {
  if (process_ || assign.batch != next_.incarnation) {
    return world_.fail("a rank's worker was given a life that it cannot begin");
  }
  host_.item_cpus += spec_.cpus;
  if (host_.item_cpus > host_.record.host.front().cpus) {
    world_.fail(host_.record.name + " runs a rank that it has no CPU for");
  }
  past_ = {.job = job_, .begin = next_};
  aborted_ = false;
  const GangProcess::Setting setting{world_, host_,          GangConduct::from_setup(spec_.setup),
                                     rank_,  assign.attempt, past_};
  process_ = spec_.programs.empty() ? make_gang_command(setting) : make_gang_program(setting);
  const Bytes* checkpoint = host_.blobs->file_at(next_.checkpoint);
  if (checkpoint == nullptr && !next_.checkpoint.empty()) {
    return world_.fail("a rank's checkpoint was collected between its fetch and its start");
  }
  process_->start(checkpoint, context);
}

void GangWorker::on(const msg::WorkerAbort& abort, Context& context) {
  if (!process_ || abort.batch != past_.begin.incarnation || std::exchange(aborted_, true)) return;
  const Duration grace =
      from_ms(abort.grace_ms >= 0 ? static_cast<std::uint64_t>(abort.grace_ms) : spec_.grace_ms);
  context.after(world_.random().between(100us, std::max<Duration>(grace, 101us)),
                msg::Tick{.serial = abort.batch | death_bit});
  process_->warn(context);
}

void GangWorker::on(const msg::RankFail& fail, Context& context) {
  if (process_ && !aborted_) exit_with(fail.why, context);
}

void GangWorker::on(const msg::WorkerRetire& /*retire*/, Context& context) {
  if (process_) world_.fail("a rank's seat was given up while its process ran");
  context.exit();
}

void GangWorker::on(const msg::Tick& tick, Context& context) {
  if (tick.serial == ready_timer) {
    if (!host_.lacks_folder) return context.send(rank_, msg::WorkerReady{});
    context.send(rank_, msg::WorkerRefused{.refusal = msg::Refusal::missing,
                                           .why = "it has no such folder"});
    return context.exit();
  }
  if (!process_ || (tick.serial & ~death_bit) != past_.begin.incarnation) return;
  if ((tick.serial & death_bit) != 0) return end_life({}, context);
  if (world_.take_worker_kill(host_)) return end_life({.lost = only(past_.begin.rank)}, context);
  process_->hear(tick, context);
}

/// Its integer names the life, so that the job's results say which lives counted.
void GangWorker::exit_with(const std::string& failure, Context& context) {
  past_.finished = failure.empty();
  msg::Run run{.range = only(past_.begin.rank),
               .values = {static_cast<std::int64_t>(past_.begin.incarnation)}};
  if (!past_.finished) run.notes = {{.position = past_.begin.rank, .failed = true, .why = failure}};
  end_life({.runs = {std::move(run)}}, context);
}

void GangWorker::end_life(msg::WorkerResults results, Context& context) {
  process_.reset();
  host_.item_cpus -= spec_.cpus;
  results.batch = past_.begin.incarnation;
  results.ended = true;
  context.send(rank_, results);
}

}  // namespace mesh::sim
