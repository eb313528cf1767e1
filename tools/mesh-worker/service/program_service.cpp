// Gives a program its calls, messages and steps in turn, while it has a permit.
#include <fcntl.h>
#include <poll.h>

#include <deque>

#include "base/boot_time.hpp"
#include "base/units.hpp"
#include "exec/processes.hpp"
#include "service/checkpoint.hpp"
#include "service/device_view.hpp"
#include "service/hosted_program.hpp"
#include "service/mapped_view.hpp"
#include "service/serve.hpp"

namespace mesh::worker {
namespace {

/// How long calls, messages or steps may follow one another before the next kind has its turn, and
/// then the socket. Long enough to hide the cost of a look at it.
constexpr Duration slice = 100us;
/// How long news of the channels may wait for more.
constexpr Duration news_delay = 500us;

Duration own_cpu_time() {
  timespec used{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return used.tv_sec * 1s + Duration{used.tv_nsec};
}

std::optional<RankEnds> rank_ends_of(const msg::RunnerStart& start) {
  if (start.seat.empty()) return std::nullopt;
  return std::make_optional<RankEnds>(start.seat.front());
}

class ProgramService {
 public:
  ProgramService(Copy& copy, ProgramView& view)
      : copy_(copy),
        view_(view),
        rank_(rank_ends_of(copy.start)),
        program_(copy, view, channels_, rank_ ? &*rank_ : nullptr) {}

  [[noreturn]] void serve() {
    copy_.channel.send(load(), copy_.start_tag);
    while (true) {
      while (const auto frame = copy_.channel.next()) hear(*frame);
      now_ = boot_time();
      begin_running();
      take_calls();
      take_messages();
      take_steps();
      tend_view();
      if (running_ && now_ >= next_measure_) measure();
      wait();
    }
  }

 private:
  msg::RunnerLoaded load() {
    switch (copy_.start.origin) {
      case msg::Origin::fresh:
        program_.start(false);
        return {};
      case msg::Origin::move:
        return {};
      case msg::Origin::checkpoint:
        break;
      default:
        copy_.fail(msg::Trouble::no_view, "a program cannot start from a command's folder");
    }
    auto heading = load_checkpoint(
        copy_, [&](std::uint64_t offset, ByteView bytes) { return view_.write(offset, bytes); });
    if (!heading) copy_.fail_to_restore(heading.error());
    restore(heading->view_bytes);
    return {.traffic = std::move(heading->traffic)};
  }

  void restore(std::uint64_t view_bytes) {
    if (program_.started()) copy_.fail(msg::Trouble::failed, "this copy has a view already");
    if (!view_.take_up(view_bytes)) {
      copy_.fail(msg::Trouble::failed,
                 fmt::format("a view of {} is over the program's limit of {}",
                             format_size(view_bytes), format_size(copy_.spec().view_limit_bytes)));
    }
    program_.start(true);
  }

  void hear(const Envelope& frame) {
    dispatch<msg::RunnerCall, msg::RunnerDeliver, msg::RunnerStep, msg::RunnerHurry,
             msg::RunnerChannels, msg::RunnerRun, msg::RunnerFreeze, msg::RunnerRound,
             msg::RunnerRoundsOver, msg::RunnerRestore, msg::ViewArrived, msg::RunnerSave,
             msg::RunnerEnd>(frame.payload, [&](auto&& request) {
      on(std::forward<decltype(request)>(request), frame.tag);
    });
  }

  void on(msg::RunnerCall call, std::uint64_t /*tag*/) { calls_.push_back(std::move(call)); }
  void on(msg::RunnerDeliver deliver, std::uint64_t /*tag*/) {
    channels_.queue(std::move(deliver));
  }
  void on(const msg::ViewArrived& arrived, std::uint64_t /*tag*/) { view_.arrived(arrived.ranges); }

  void on(msg::RunnerStep step, std::uint64_t /*tag*/) {
    if (rank_) rank_->allow(std::move(step));
  }

  void on(msg::RunnerHurry hurry, std::uint64_t /*tag*/) {
    if (rank_) rank_->hurry(hurry);
  }

  void on(msg::RunnerRoundsOver /*over*/, std::uint64_t /*tag*/) {
    give_up_round("the move has ended");
    view_.end_rounds();
  }

  void on(msg::RunnerChannels channels, std::uint64_t /*tag*/) {
    send_news();
    channels_.replace(std::move(channels));
  }

  void on(msg::RunnerRun /*run*/, std::uint64_t tag) {
    run_tags_.push_back(tag);
    now_ = boot_time();
    begin_running();
  }

  void on(msg::RunnerFreeze /*freeze*/, std::uint64_t tag) {
    running_ = false;
    run_tags_.clear();
    calls_.clear();
    channels_.drop_waiting();
    program_.freeze();
    // Answers keep the order of their requests.
    while (round_tag_) continue_round();
    send_news();
    copy_.channel.send(msg::RunnerFrozen{}, tag);
  }

  void on(msg::RunnerRound round, std::uint64_t tag) {
    give_up_round("another round has begun");
    round_tag_ = tag;
    if (!program_.started()) {
      give_up_round("this copy has no view yet");
      return;
    }
    view_.begin_round(round.first);
    continue_round();
    while (round_tag_ && !running_) continue_round();
  }

  void continue_round() {
    if (const auto changes = view_.continue_round()) {
      copy_.channel.send(*changes, *std::exchange(round_tag_, std::nullopt));
    }
  }

  void give_up_round(std::string_view why) {
    if (!round_tag_) return;
    copy_.channel.send(failure("{}", why), *std::exchange(round_tag_, std::nullopt));
  }

  /// A little at a time, so that calls come between. Nothing is tidied while callers wait.
  bool view_needs_tending() const { return round_tag_ || (running_ && view_.is_untidy()); }

  void tend_view() {
    if (!view_needs_tending()) return;
    if (round_tag_) {
      continue_round();
    } else {
      view_.tidy();
    }
    now_ = boot_time();
  }

  void on(msg::RunnerRestore request, std::uint64_t tag) {
    restore(request.view_bytes);
    copy_.channel.send(msg::RunnerLoaded{}, tag);
  }

  void on(msg::RunnerSave save, std::uint64_t tag) {
    if (running_ || !program_.started()) {
      copy_.channel.send(failure("only a view that is whole and frozen can be saved"), tag);
      return;
    }
    program_.freeze();
    const auto source = [&](std::uint64_t offset, std::span<std::uint8_t> into) {
      return view_.read(offset, into);
    };
    msg::CheckpointHeading heading{.view_bytes = view_.size(),
                                   .stream_bytes = view_.size(),
                                   .traffic = std::move(save.traffic)};
    copy_.channel.send(save_checkpoint(copy_, std::move(heading), source), tag);
  }

  [[noreturn]] void on(msg::RunnerEnd /*end*/, std::uint64_t /*tag*/) {
    send_news();
    program_.stop();
    ::_exit(0);
  }

  void begin_running() {
    if (run_tags_.empty() || !program_.started() || now_ >= copy_.permit()) return;
    program_.resume();
    running_ = true;
    for (const std::uint64_t tag : std::exchange(run_tags_, {})) {
      copy_.channel.send(msg::RunnerRunning{}, tag);
    }
    now_ = boot_time();
  }

  bool may_run() const { return running_ && now_ < copy_.permit(); }
  bool may_deliver() const {
    return may_run() && program_.receives() && channels_.has_waiting() && channels_.all_have_room();
  }

  /// Nothing while it takes none.
  std::optional<Instant> next_step() const {
    if (!may_run() || (rank_ && !rank_->is_allowed())) return std::nullopt;
    if (rank_ && rank_->is_hurried()) return now_;
    const std::optional<Duration> period = program_.step_period();
    if (!period || !channels_.all_have_room()) return std::nullopt;
    return last_step_ ? *last_step_ + *period : now_;
  }

  /// Reads the clock, and returns the time since the last reading.
  std::uint64_t lap_ns() {
    const Instant before = std::exchange(now_, boot_time());
    return static_cast<std::uint64_t>((now_ - before).count());
  }

  void take_calls() {
    for (const Instant end = now_ + slice; !calls_.empty() && may_run() && now_ < end;) {
      msg::RunnerAnswer answer = program_.call(calls_.front());
      calls_.pop_front();
      ++measured_.calls;
      measured_.call_ns += lap_ns();
      answer.late = now_ >= copy_.permit();
      msg::RunnerTurn turn = channels_.take_news();
      turn.answers.push_back(std::move(answer));
      send_turn(turn);
    }
  }

  void take_messages() {
    for (const Instant end = now_ + slice; now_ < end && may_deliver();) {
      program_.receive(*channels_.take_waiting());
      lap_ns();
      send_news_if_due();
    }
  }

  void take_steps() {
    for (const Instant end = now_ + slice; now_ < end;) {
      const std::optional<Instant> due = next_step();
      if (!due || *due > now_) return;
      // It keeps the beat, unless it has fallen a whole period behind.
      last_step_ = now_ - *due < program_.step_period().value_or(0s) ? *due : now_;
      if (rank_) channels_.set_spare_room(rank_->is_hurried());
      program_.step();
      ++measured_.steps;
      measured_.step_ns += lap_ns();
      if (rank_) reach_barrier();
      send_news_if_due();
    }
  }

  void reach_barrier() {
    channels_.set_spare_room(false);
    send_news();
    copy_.channel.send(rank_->end_step());
    now_ = boot_time();
  }

  void send_turn(const msg::RunnerTurn& turn) {
    copy_.channel.send(turn);
    // Sending may have waited for a frozen member.
    now_ = boot_time();
    last_turn_ = now_;
  }

  void send_news() {
    if (channels_.has_news()) send_turn(channels_.take_news());
  }

  void send_news_if_due() {
    if (channels_.has_much_news() || now_ - last_turn_ >= news_delay) send_news();
  }

  void measure() {
    measured_.cpu_ns =
        static_cast<std::uint64_t>((own_cpu_time() + cpu_time_of_descendants()).count());
    measured_.view_bytes = static_cast<std::int64_t>(view_.size());
    copy_.channel.send(measured_);
    now_ = boot_time();
    next_measure_ = now_ + measure_period;
  }

  /// Until there is something to do. A new permit comes with a frame.
  void wait() {
    Instant until =
        std::min(running_ ? next_measure_ : Instant::max(), next_step().value_or(Instant::max()));
    if ((may_run() && !calls_.empty()) || may_deliver() || view_needs_tending()) until = now_;
    if (until > now_) {
      send_news();
      const Duration left = std::clamp<Duration>(until - now_, 0s, 1h);
      const timespec timeout{left / 1s, (left % 1s).count()};
      pollfd socket{copy_.channel.descriptor(), POLLIN, 0};
      if (::ppoll(&socket, 1, &timeout, nullptr) <= 0) return;
    } else {
      send_news_if_due();
    }
    copy_.channel.read_all();
  }

  Copy& copy_;
  ProgramView& view_;
  ChannelEnds channels_;
  std::optional<RankEnds> rank_;
  HostedProgram program_;

  bool running_ = false;
  /// Of the RunnerRuns that wait for a permit.
  std::vector<std::uint64_t> run_tags_;
  /// Of the RunnerRound whose changes are still being gathered.
  std::optional<std::uint64_t> round_tag_;
  std::deque<msg::RunnerCall> calls_;
  /// Read anew after all that may take time, since the permit is checked against it.
  Instant now_ = boot_time();
  std::optional<Instant> last_step_;
  Instant last_turn_;
  Instant next_measure_ = now_ + measure_period;
  msg::RunnerMeasured measured_;
};

}  // namespace

void serve_program(Copy& copy) {
  fork_under_keeper(copy);
  ViewFile file{Descriptor{view_descriptor}, copy.spec().view_limit_bytes};
  ::fcntl(file.descriptor(), F_SETFD, FD_CLOEXEC);
  if (copy.spec().device_view) {
    DeviceView view(copy, std::move(file));
    ProgramService(copy, view).serve();
  }
  MappedView view(std::move(file));
  ProgramService(copy, view).serve();
}

}  // namespace mesh::worker
