// Starts and stops a service's command as the runner asks, and hands its folder over in between.
//
// The folder is touched only while no command runs, and nothing else here waits: not for the disk,
// and not for a member that has stopped reading.
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include <cerrno>
#include <deque>

#include "base/boot_time.hpp"
#include "base/environment.hpp"
#include "exec/processes.hpp"
#include "exec/runnable.hpp"
#include "exec/service_command.hpp"
#include "service/command_folder.hpp"
#include "service/command_run.hpp"
#include "service/listeners.hpp"
#include "service/output.hpp"
#include "service/serve.hpp"
#include "spawn.hpp"

namespace mesh::worker {
namespace {

/// No more chunks are made while this much waits for the runner.
constexpr std::size_t most_unsent_bytes = std::size_t{2} << 20U;

class CommandService {
 public:
  explicit CommandService(Copy& copy)
      : copy_(copy),
        child_signals_(hear_children()),
        alarm_(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK)),
        output_(copy),
        folder_(copy) {
    if (!child_signals_ || !alarm_) {
      copy.fail(msg::Trouble::failed, "cannot start a service: " + describe_shortage(errno));
    }
  }

  [[noreturn]] void serve() {
    check_command();
    output_.start();
    const auto loaded = folder_.load();
    if (!loaded) abandon(loaded.error());
    copy_.channel.post(*loaded, copy_.start_tag);
    while (true) {
      while (auto frame = copy_.channel.next()) hear(std::move(*frame));
      Instant next = advance();
      while (!requests_.empty() && take(requests_.front())) {
        requests_.pop_front();
        next = advance();
      }
      wait(next);
    }
  }

 private:
  Result<> runnable() const {
    msg::JobSpec checked = copy_.work();
    checked.command = {arguments_.front()};
    // A command that lies in the folder is looked for when it is started.
    if (arguments_.front().starts_with(folder_.path())) checked.command.clear();
    return check_runnable(checked);
  }

  void check_command() {
    auto arguments = service_arguments(copy_.work(), folder_.path(), copy_.spec().port);
    if (!arguments) copy_.fail(msg::Trouble::failed, arguments.error().message);
    arguments_ = std::move(*arguments);
    // A folder that is here already can be moved or stored, whether or not its command can run.
    if (const Result<> can = runnable(); !can && copy_.start.origin != msg::Origin::folder) {
      copy_.fail(msg::Trouble::failed, can.error().message);
    }
    environment_ = copy_.environment();
    environment_.push_back("MESH_STATE=" + folder_.path());
    if (copy_.spec().port != 0)
      environment_.push_back(fmt::format("MESH_PORT={}", copy_.spec().port));
  }

  [[noreturn]] void abandon(const Error& error) {
    folder_.abandon();
    copy_.fail_to_restore(error);
  }

  Duration grace() const { return from_ms(copy_.work().grace_ms); }

  /// An end overtakes the requests that wait.
  void hear(Envelope frame) {
    if (const auto end = frame.payload.as<msg::RunnerEnd>()) {
      remove_folder_ = remove_folder_ || end->remove_folder;
      ending_ = true;
      run_tags_.clear();
      requests_.clear();
      if (run_) run_->stop(boot_time(), end->at_once ? 0s : grace());
    } else if (!ending_ && !frame.payload.is<msg::RunnerPermit>()) {
      requests_.push_back(std::move(frame));
    }
  }

  /// False if the request must wait.
  bool take(const Envelope& frame) {
    const Payload& request = frame.payload;
    if (request.is<msg::RunnerFreeze>()) {
      run_tags_.clear();
      if (run_) run_->stop(boot_time(), grace());
    }
    if (run_ && run_->stopping()) return false;
    if (request.is<msg::RunnerRead>() && copy_.channel.unsent() > most_unsent_bytes) return false;
    if (request.is<msg::RunnerRun>()) {
      run_tags_.push_back(frame.tag);
    } else if (request.is<msg::RunnerRoundsOver>()) {
      folder_.end_rounds();
    } else if (frame.tag != 0) {
      copy_.channel.post(answer(request), frame.tag);
    }
    return true;
  }

  Payload answer(const Payload& request) {
    if (request.is<msg::RunnerFreeze>()) return msg::RunnerFrozen{.killed = killed_};
    if (run_) return failure("the command is running, so its folder cannot be copied");
    if (const auto read = request.as<msg::RunnerRead>()) return folder_.read(read->index);
    if (const auto round = request.as<msg::RunnerRound>()) return folder_.begin_round(round->first);
    if (auto save = request.as<msg::RunnerSave>()) return folder_.save(std::move(save->traffic));
    if (request.is<msg::RunnerRestore>() && !folder_.whole()) {
      if (const Result<> restored = folder_.restore(); !restored) {
        abandon(failure("{}", restored.error().message));
      }
      return msg::RunnerLoaded{};
    }
    if (const Result<> taken = folder_.take(request); !taken) return taken.error();
    return msg::Done{};
  }

  /// Takes each step that has become due, and returns when the next one is.
  Instant advance() {
    if (!run_ && !run_tags_.empty() && folder_.whole() && boot_time() < copy_.permit()) start();
    const Instant now = boot_time();
    Instant next = run_ ? run_->advance(now) : Instant::max();
    if (run_ && run_->over()) {
      const std::optional<msg::RunnerDown> down = run_->down();
      killed_ = run_->killed();
      run_.reset();
      const std::string words = last_line(output_.drain());
      if (down && !ending_) report_down(*down, down->fenced ? "" : words);
    }
    if (!run_ && ending_) {
      folder_.release(remove_folder_);
      leave(0);
    }
    if (!run_ || run_->stopping()) return next;
    if (run_->ready()) answer_runs(msg::RunnerRunning{});
    if (now >= next_measure_) measure(now);
    return std::min(next, next_measure_);
  }

  void start() {
    folder_.end_rounds();
    const msg::JobSpec& work = copy_.work();
    if (const Result<> can = runnable(); !can) {
      report_down({.why = can.error().message}, "");
      return;
    }
    const auto path = find_command(arguments_.front(), work);
    if (!path) {
      report_down({.why = path.error().message}, "");
      return;
    }
    std::set<std::uint64_t> listeners;
    if (copy_.spec().port != 0) listeners = listeners_on(copy_.spec().port);
    // The disk may have taken its time.
    if (boot_time() >= copy_.permit()) return;
    const auto start_as = [&](const std::string& file, std::vector<std::string> arguments) {
      return spawn({.path = file.c_str(),
                    .arguments = pointers_to(arguments).data(),
                    .environment = pointers_to(environment_).data(),
                    .folder = work.cwd.c_str(),
                    .out = output_.inlet(msg::Stream::out),
                    .err = output_.inlet(msg::Stream::err)});
    };
    Spawned spawned = start_as(*path, arguments_);
    if (spawned.error == ENOEXEC && is_text_file(*path)) {
      std::vector<std::string> arguments{"/bin/sh", *path};
      arguments.insert(arguments.end(), arguments_.begin() + 1, arguments_.end());
      spawned = start_as("/bin/sh", std::move(arguments));
    }
    if (spawned.error != 0) {
      report_down({.why = fmt::format("cannot run {} in {}: {}", arguments_.front(), work.cwd,
                                      describe_shortage(spawned.error))},
                  "");
      return;
    }
    run_.emplace(copy_, spawned.id, std::move(listeners), boot_time());
    next_measure_ = boot_time() + measure_period;
  }

  void answer_runs(const Payload& payload) {
    for (const std::uint64_t tag : std::exchange(run_tags_, {})) copy_.channel.post(payload, tag);
  }

  void report_down(msg::RunnerDown down, const std::string& last_words) {
    if (!last_words.empty()) down.why += "; it last printed: " + last_words;
    if (run_tags_.empty()) copy_.channel.post(down);
    answer_runs(down);
  }

  void measure(Instant now) {
    next_measure_ = now + measure_period;
    if (copy_.channel.unsent() > 0) return;
    copy_.channel.post(
        msg::RunnerMeasured{.cpu_ns = static_cast<std::uint64_t>(cpu_time_of_descendants().count()),
                            .view_bytes = folder_.measure(now)});
  }

  void wait(Instant until) {
    // Unlike poll's own timeout, this goes on while the host is suspended.
    const Duration when = until == Instant::max() ? 0s : until.time_since_epoch();
    const itimerspec alarm{.it_value = {when / 1s, (when % 1s).count()}};
    ::timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &alarm, nullptr);
    const short events = copy_.channel.unsent() > 0 ? POLLIN | POLLOUT : POLLIN;
    std::array<pollfd, 3> sources{{{copy_.channel.descriptor(), events, 0},
                                   {child_signals_.get(), POLLIN, 0},
                                   {alarm_.get(), POLLIN, 0}}};
    ::poll(sources.data(), sources.size(), -1);
    signalfd_siginfo signal{};
    while (sources[1].revents != 0 && ::read(child_signals_.get(), &signal, sizeof signal) > 0) {
    }
    if (sources[0].revents == 0) return;
    copy_.channel.read_all();
    copy_.channel.flush(false);
  }

  Copy& copy_;
  Descriptor child_signals_;
  Descriptor alarm_;
  Output output_;
  CommandFolder folder_;
  std::vector<std::string> arguments_;
  std::vector<std::string> environment_;

  std::deque<Envelope> requests_;
  /// Of the RunnerRuns that wait for a permit, or for the command to be ready.
  std::vector<std::uint64_t> run_tags_;
  std::optional<CommandRun> run_;
  Instant next_measure_;
  bool killed_ = false;
  bool ending_ = false;
  bool remove_folder_ = false;
};

}  // namespace

void serve_command(Copy& copy) {
  CommandService(copy).serve();
}

}  // namespace mesh::worker
