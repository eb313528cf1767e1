// Waits on the actor, the program's socket, its pipes and its death, all at once.
#include "rank_program/life.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "base/boot_time.hpp"
#include "base/files.hpp"
#include "base/units.hpp"
#include "exec/processes.hpp"
#include "exec/rank_send_room.hpp"
#include "exec/worker_meter.hpp"

namespace mesh::worker {
namespace {

[[noreturn]] void refuse_for_room(Assignment& job) {
  job.channel.refuse(msg::Refusal::no_room, "cannot start a rank: " + describe_shortage(errno));
}

}  // namespace

RankLife::RankLife(Assignment& job, const Batches& batches, const msg::RankBegin& begin,
                   RankPage& page, int child_signals)
    : job_(job),
      batches_(batches),
      page_(page),
      child_signals_(child_signals),
      output_(job.channel),
      saves_(page, begin, job.setup.spool_prefix, batches.serial()) {}

std::optional<Descriptor> RankLife::fork() {
  std::array<int, 2> ends{};
  if (!lifeline_.open() || !output_.open() ||
      ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    refuse_for_room(job_);
  }
  wire_ = RankWire{Descriptor{ends[0]}};
  Descriptor inner(ends[1]);
  program_ = ::fork();
  if (program_ < 0) refuse_for_room(job_);
  if (program_ > 0) return std::nullopt;
  ::setsid();
  lifeline_.tie_own_group();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(output_.write_end(msg::Stream::out), STDOUT_FILENO);
  ::dup2(output_.write_end(msg::Stream::err), STDERR_FILENO);
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  return inner;
}

std::optional<Outcome> RankLife::follow() {
  watch_.emplace(job_.memory.use, program_, UseWatch::Purpose::limit_and_accounts, boot_time());
  if (job_.spec.item_timeout_ms > 0) deadline_ = boot_time() + from_ms(job_.spec.item_timeout_ms);
  while (true) {
    hear_actor();
    if (const auto saved = saves_.finish()) job_.channel.send(*saved);
    pass_frames();
    keep_limits(boot_time());
    if (is_over()) break;
    wait_for_news();
  }
  const bool ran_out = watch_->conclude();
  kill_descendants();
  saves_.abandon();
  if (!staying_) output_.drain();
  if (batches_.aborted()) return std::nullopt;
  return outcome(ran_out);
}

void RankLife::keep_limits(Instant now) {
  if (watch_->advance(now)) doomed_ = true;
  if (!stopping_ && batches_.aborted()) {
    stop(batches_.slot().stop_signal, now + from_ms(batches_.slot().stop_grace_ms));
  }
  if (now < deadline_) return;
  if (stopping_) {
    doomed_ = true;
    return;
  }
  failure_ = {.why = "timed out after " + format_duration(from_ms(job_.spec.item_timeout_ms))};
  stop(job_.spec.signal, now + from_ms(job_.spec.grace_ms));
}

void RankLife::stop(int signal, Instant deadline) {
  stopping_ = true;
  deadline_ = deadline;
  // A rank that has been saved to be moved has nothing left to do in a grace period.
  doomed_ = doomed_ || staying_;
  if (!doomed_) signal_descendants(signal);
}

bool RankLife::is_over() const {
  if (doomed_ || !status_) return doomed_;
  if (stopping_ || page_.ending != RankPage::Ending::returned) return true;
  return !is_held() && !waiting_;
}

Outcome RankLife::outcome(bool ran_out) const {
  const auto failed = [](const std::string& why) {
    return msg::Note{.failed = true, .why = why.substr(0, max_why_bytes)};
  };
  if (failure_) return {failure_->value, failed(failure_->why)};
  if (ran_out) {
    Outcome outcome{0, failed(out_of_memory_words(job_.spec.mem_bytes))};
    outcome.note.out_of_memory = true;
    return outcome;
  }
  // The actor takes the end of this process for a loss, which is no fault of the rank's own.
  if (!status_ || (WIFSIGNALED(*status_) && WTERMSIG(*status_) == SIGKILL)) {
    publish_use(job_.memory.use, true);
    leave(0);
  }
  if (WIFSIGNALED(*status_)) return {0, failed(describe_ending(*status_))};
  if (page_.ending == RankPage::Ending::returned) return {page_.result};
  if (page_.ending == RankPage::Ending::failed) {
    return {0, failed({page_.why.data(), ::strnlen(page_.why.data(), page_.why.size())})};
  }
  return {0, failed("the program ended its process with " + describe_ending(*status_))};
}

void RankLife::wait_for_news() {
  const bool listens = !is_held() && !waiting_;
  const auto events =
      static_cast<short>((listens ? POLLIN : 0) | (wire_.has_unsent() ? POLLOUT : 0));
  const pollfd nothing{.fd = -1};
  std::array<pollfd, 5> sources{
      {{job_.channel.descriptor(), POLLIN, 0},
       {child_signals_, POLLIN, 0},
       events == 0 || wire_.closed() ? nothing : pollfd{wire_.descriptor(), events, 0},
       is_held() ? nothing : output_.awaited(msg::Stream::out),
       is_held() ? nothing : output_.awaited(msg::Stream::err)}};
  const Instant now = boot_time();
  const auto left_ms = static_cast<int>(to_ms(std::min<Duration>(deadline_ - now, 1h)) + 1);
  ::poll(sources.data(), sources.size(), watch_->timeout_ms(now, left_ms));
  const auto& [actor, signals, program, out, err] = sources;
  if (actor.revents != 0) job_.channel.read_all();
  if (signals.revents != 0) reap();
  if (program.revents != 0) wire_.flush(false);
  if (program.revents != 0 && listens) wire_.read(false);
  // After the read, so that what was printed before those frames goes before them.
  if (program.revents != 0 || out.revents != 0 || err.revents != 0) pump_output();
}

void RankLife::pump_output() {
  if (is_held()) return;
  std::array pipes{output_.awaited(msg::Stream::out), output_.awaited(msg::Stream::err)};
  ::poll(pipes.data(), pipes.size(), 0);
  if (pipes.front().revents != 0) output_.pump(msg::Stream::out);
  if (pipes.back().revents != 0) output_.pump(msg::Stream::err);
}

void RankLife::reap() {
  for (signalfd_siginfo signal{}; ::read(child_signals_, &signal, sizeof signal) > 0;) {
  }
  int status = 0;
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (reaped == program_) status_ = status;
  }
}

void RankLife::hear_actor() {
  while (const auto frame = job_.channel.next()) {
    const Payload& payload = frame->payload;
    if (payload.is<msg::RankDelivered>()) {
      wire_.queue(payload);
    } else if (const auto room = payload.as<msg::RankSendRoom>()) {
      send_room_bytes_ = std::max(send_room_bytes_, room->limit);
    } else if (const auto piece = payload.as<msg::RankTraffic>()) {
      hear(*piece);
    } else if (const auto signal = payload.as<msg::RankSignal>()) {
      if (!status_) ::kill(program_, signal->signal);
    } else if (payload.is<msg::RankSaveWanted>()) {
      saves_.want();
    } else if (const auto failure = payload.as<msg::RankFail>()) {
      if (!failure_) failure_ = failure;
      doomed_ = true;
    } else if (payload.is<msg::Peek>()) {
      job_.channel.send(msg::Peeked{}, frame->tag);
    } else {
      output_.hear(payload);
    }
  }
  wire_.flush(false);
}

/// The program computes while its traffic is written, and only its frames and output wait for that.
void RankLife::hear(const msg::RankTraffic& piece) {
  if (!saves_.awaits_traffic()) return;
  staying_ = staying_ || piece.stay;
  if (std::exchange(at_rest_, false) && !staying_) {
    wire_.queue(msg::ProcessWake{});
    wire_.flush(false);
  }
  saves_.add(piece);
}

void RankLife::pass_frames() {
  while (!is_held() && !doomed_) {
    if (!waiting_) waiting_ = wire_.next();
    // All that a program which has ended sent is in the socket.
    if (!waiting_ && status_ && !wire_.closed() && wire_.read(false)) continue;
    if (!waiting_ || !pass(*waiting_)) break;
    waiting_.reset();
  }
  if (wire_.damaged()) {
    job_.channel.refuse(msg::Refusal::unusable,
                        "the program wrote to its worker's socket; look for a stray descriptor");
  }
  send_passed();
}

void RankLife::send_passed() {
  if (!write_all(job_.channel.descriptor(), passed_)) job_.channel.leave_if_closed();
  passed_.clear();
}

bool RankLife::pass(const Payload& frame) {
  if (frame.is<msg::RankSend>() && sent_bytes_ >= send_room_bytes_) {
    if (!std::exchange(send_waits_, true)) append_frame(passed_, {.payload = msg::RankSendWaits{}});
    return false;
  }
  send_waits_ = false;
  if (const auto send = frame.as<msg::RankSend>()) {
    sent_bytes_ += room_taken_by(*send);
  } else if (frame.is<msg::RankAtRest>()) {
    send_passed();
    output_.drain();
    saves_.begin();
    at_rest_ = true;
  } else if (frame.is<msg::RankUnrestorable>()) {
    doomed_ = true;
  }
  append_frame(passed_, {.payload = frame});
  return true;
}

}  // namespace mesh::worker
