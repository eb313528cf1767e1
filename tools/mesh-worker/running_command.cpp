// Waits on a command's pipes, its children and the actor, all at once.
#include "running_command.hpp"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>

#include "base/units.hpp"
#include "clock.hpp"
#include "exec/processes.hpp"
#include "exec/worker_meter.hpp"

namespace mesh::worker {
namespace {

/// Between rounds of SIGKILL, for processes that were born during the last.
constexpr Duration kill_period = 20ms;
/// The use of a shorter item is told with its batch's.
constexpr Duration worth_telling = 20ms;
/// As shells report a signal.
constexpr int signal_base = 128;

std::uint64_t microseconds(const timeval& time) {
  return static_cast<std::uint64_t>(time.tv_sec * 1'000'000 + time.tv_usec);
}

Capture capture(const Assignment& job, std::uint64_t serial, std::uint64_t position,
                msg::Stream stream) {
  return {stream, spool_path(job.setup.spool_prefix, serial, position, stream),
          job.setup.output_limit_bytes};
}

}  // namespace

RunningCommand::RunningCommand(Assignment& job, const Batches& batches, int child_signals,
                               std::uint64_t position, Terminal* terminal, CommandRank* rank)
    : job_(job),
      batches_(batches),
      child_signals_(child_signals),
      position_(position),
      terminal_(terminal),
      rank_(rank),
      out_(capture(job, batches.serial(), position, msg::Stream::out)),
      err_(capture(job, batches.serial(), position, msg::Stream::err)) {}

int RunningCommand::start(SpawnRequest request) {
  if (rank_ != nullptr) {
    if (!rank_->equip(request)) return errno;
  } else {
    if (!out_.open() || !err_.open()) return errno;
    if (request.out < 0) request.out = out_.write_end();
    if (request.err < 0) request.err = err_.write_end();
  }
  request.on_terminal = terminal_ != nullptr;
  if (request.on_terminal) request.out = request.err = terminal_->device();
  started_ = now();
  note_.start = static_cast<std::uint64_t>(started_.time_since_epoch() / 1us);
  if (job_.spec.item_timeout_ms > 0) deadline_ = started_ + from_ms(job_.spec.item_timeout_ms);
  const Spawned spawned = spawn(request);
  id_ = spawned.id;
  if (rank_ != nullptr) rank_->started(id_);
  watch_.emplace(job_.memory.use, id_, UseWatch::Purpose::limit_and_accounts, started_);
  return spawned.error;
}

std::optional<Outcome> RunningCommand::finish() {
  hear_actor();
  while (wait_for_news()) {
    watch_use();
    keep_time();
  }
  note_.out_of_memory = watch_->conclude() && !timed_out_;
  if (note_.out_of_memory || now() - started_ >= worth_telling) publish_use(job_.memory.use, false);
  if (terminal_ != nullptr) {
    const std::uint64_t limit_ms = job_.spec.item_timeout_ms;
    terminal_->finish(aborted_, limit_ms > 0 ? started_ + from_ms(limit_ms) : Instant::max());
  }
  if (rank_ != nullptr) rank_->finish();
  if (aborted_) return std::nullopt;
  out_.drain();
  err_.drain();
  return outcome();
}

bool RunningCommand::wait_for_news() {
  constexpr std::size_t own = 5;
  std::array<pollfd, own + CommandRank::sources> sources{
      {{job_.channel.descriptor(), POLLIN, 0},
       {child_signals_, POLLIN, 0},
       {out_.read_end(), POLLIN, 0},
       {err_.read_end(), POLLIN, 0},
       terminal_ != nullptr ? terminal_->awaited() : pollfd{.fd = -1}}};
  if (rank_ != nullptr) rank_->await(std::span{sources}.subspan<own>());
  std::optional<Instant> due = deadline_;
  if (terminal_ != nullptr) due = std::min(due.value_or(Instant::max()), terminal_->due());
  const int timeout_ms =
      due ? static_cast<int>(std::min<std::uint64_t>(to_ms(*due - now()) + 1, INT_MAX)) : -1;
  ::poll(sources.data(), rank_ != nullptr ? sources.size() : own,
         watch_->timeout_ms(now(), timeout_ms));
  const auto [actor, children, out, err] =
      std::array{sources[0], sources[1], sources[2], sources[3]};
  if (rank_ != nullptr) rank_->advance(std::span{sources}.subspan<own>());
  if (out.revents != 0) out_.pump();
  if (err.revents != 0) err_.pump();
  if (children.revents != 0 && !reap()) return false;
  if (actor.revents != 0) {
    job_.channel.read(false);
    hear_actor();
  }
  if (terminal_ != nullptr) tend_terminal();
  return true;
}

void RunningCommand::tend_terminal() {
  terminal_->advance();
  if (terminal_->why_hung_up().empty() || stopping_) return;
  hung_up_ = true;
  stop(SIGHUP, job_.spec.grace_ms);
}

bool RunningCommand::reap() {
  signalfd_siginfo signal{};
  if (::read(child_signals_, &signal, sizeof signal) < 0) return true;
  while (true) {
    int status = 0;
    rusage usage{};
    // As a subreaper this process inherits every orphan, so "no child" means "no descendant".
    const pid_t reaped = ::wait4(-1, &status, WNOHANG | __WALL, &usage);
    if (reaped <= 0) return reaped == 0;
    note_.cpu_us += microseconds(usage.ru_utime) + microseconds(usage.ru_stime);
    note_.peak_rss_bytes =
        std::max(note_.peak_rss_bytes, static_cast<std::uint64_t>(usage.ru_maxrss) * 1024);
    if (reaped != id_ || status_) continue;
    status_ = status;
    if (rank_ != nullptr) rank_->lose_leader();
    note_.wall_us = static_cast<std::uint64_t>((now() - started_) / 1us);
    // What it leaves behind is killed at once, unless a grace period is running.
    if (!std::exchange(stopping_, true)) deadline_ = now();
  }
}

void RunningCommand::hear_actor() {
  while (const auto frame = job_.channel.next()) {
    if (terminal_ != nullptr) terminal_->hear(*frame);
    if (rank_ != nullptr) rank_->hear(frame->payload);
    if (auto failure = frame->payload.as<msg::RankFail>()) fail(std::move(*failure));
    const auto peek = frame->payload.as<msg::Peek>();
    if (!peek) continue;
    msg::Peeked peeked;
    if (peek->position == position_) {
      peeked = {.running = true,
                .attempt = batches_.slot().attempt,
                .bytes = (peek->stream == msg::Stream::out ? out_ : err_).peek(peek->offset),
                .start = note_.start};
    }
    job_.channel.send(peeked, frame->tag);
  }
  if (!batches_.aborted() || (status_ && !timed_out_)) return;
  aborted_ = true;
  if (!stopping_) stop(batches_.slot().stop_signal, batches_.slot().stop_grace_ms);
}

void RunningCommand::fail(msg::RankFail failure) {
  if (status_ || failure_ || timed_out_) return;
  failure_ = std::move(failure);
  stopping_ = true;
  deadline_ = now();
}

void RunningCommand::watch_use() {
  if (!watch_->advance(now())) return;
  stopping_ = true;
  deadline_ = now();
}

void RunningCommand::keep_time() {
  if (!deadline_ || now() < *deadline_) return;
  if (stopping_) {
    signal_descendants(SIGKILL);
    deadline_ = now() + kill_period;
  } else {
    timed_out_ = true;
    stop(job_.spec.signal, job_.spec.grace_ms);
  }
}

void RunningCommand::stop(int signal, std::uint64_t grace_ms) {
  stopping_ = true;
  signal_descendants(signal);
  deadline_ = now() + from_ms(grace_ms);
}

std::string RunningCommand::spool_failure() const {
  const int error = out_.spool_error() != 0 ? out_.spool_error() : err_.spool_error();
  if (error == 0) return {};
  const std::string& prefix = job_.setup.spool_prefix;
  return fmt::format("cannot keep an item's output in {}: {}", prefix.substr(0, prefix.rfind('/')),
                     describe_shortage(error));
}

Outcome RunningCommand::outcome() {
  if (failure_) {
    note_.failed = true;
    note_.why = failure_->why.substr(0, max_why_bytes);
    return {failure_->value, std::move(note_)};
  }
  const int status = status_.value_or(0);
  const bool keeps_output =
      timed_out_ || note_.out_of_memory || status != 0 || job_.spec.keep == msg::Keep::collect;
  std::string unkept = keeps_output ? spool_failure() : "";
  if (timed_out_) {
    note_.why = "timed out after " + format_duration(from_ms(job_.spec.item_timeout_ms));
  } else if (hung_up_) {
    note_.why = terminal_->why_hung_up();
  } else if (note_.out_of_memory) {
    note_.why = out_of_memory_words(job_.spec.mem_bytes);
  } else {
    note_.why = status != 0 ? describe_ending(status) : unkept.substr(0, max_why_bytes);
  }
  note_.failed = !note_.why.empty();
  if (keeps_output) {
    for (Capture* stream : {&out_, &err_}) {
      if (auto output = stream->finish()) note_.outputs.push_back(std::move(*output));
    }
  }
  return {WIFSIGNALED(status) ? signal_base + WTERMSIG(status) : WEXITSTATUS(status),
          std::move(note_), std::move(unkept)};
}

}  // namespace mesh::worker
