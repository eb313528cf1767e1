// The parent of the process that runs a program.
#include "keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "base/boot_time.hpp"
#include "base/escape.hpp"
#include "base/files.hpp"
#include "exec/processes.hpp"
#include "exec/use_watch.hpp"
#include "lifeline.hpp"

namespace mesh::worker {
namespace {

/// Longer lines are split, so that each fits one atomic write to a pipe, even if all is escaped.
constexpr std::size_t max_line_bytes = 960;

/// Copies a program's lines to the member's log, up to a limit, and keeps the last for a crash.
class Printed {
 public:
  Printed(Assignment& job, std::string title)
      : job_(job), title_(std::move(title)), left_(job.setup.print_limit_bytes) {}

  void add(ByteView bytes) {
    const ByteView tail = bytes.last(std::min(bytes.size(), WorkerMemory::last_words_capacity));
    total_ += bytes.size();
    job_.memory.last_words.write(total_ - tail.size(), tail);
    job_.memory.printed = total_;
    if (left_ == 0) return;
    for (const char letter : as_text(bytes.first(std::min<std::uint64_t>(bytes.size(), left_)))) {
      --left_;
      if (letter != '\n') line_ += letter;
      if (letter == '\n' || line_.size() == max_line_bytes) end_line();
    }
    if (left_ > 0) return;
    finish();
    log("has reached the limit on what it may print in one worker; the rest is dropped");
  }

  void finish() {
    if (!line_.empty()) end_line();
  }

 private:
  void end_line() { log("printed: " + escape_controls(std::exchange(line_, {}))); }

  /// Never waits, or a stalled log would keep this process from noticing its member's death.
  void log(const std::string& text) {
    std::string line = fmt::format("{} {}\n", title_, text);
    if (skipped_ > 0) {
      line.insert(0,
                  fmt::format("{} printed {} lines while this log was full\n", title_, skipped_));
    }
    pollfd target{STDERR_FILENO, POLLOUT, 0};
    const bool written = ::poll(&target, 1, 0) > 0 && write_all(STDERR_FILENO, as_bytes(line));
    skipped_ = written ? 0 : skipped_ + 1;
  }

  Assignment& job_;
  std::string title_;
  std::uint64_t left_;
  std::uint64_t total_ = 0;
  std::uint64_t skipped_ = 0;
  std::string line_;
};

class Keeper {
 public:
  Keeper(Assignment& job, pid_t program, Descriptor signals, Descriptor prints, std::string title)
      : job_(job),
        program_(program),
        signals_(std::move(signals)),
        prints_(std::move(prints)),
        printed_(job, std::move(title)),
        watch_(job.memory.use, program, UseWatch::Purpose::limit_and_accounts, boot_time()) {}

  [[noreturn]] void keep() {
    for (bool alive = true; alive;) {
      // The socket's frames are the program's to read.
      std::array<pollfd, 3> sources{{{job_.channel.descriptor(), POLLRDHUP, 0},
                                     {signals_.get(), POLLIN, 0},
                                     {prints_.get(), POLLIN, 0}}};
      ::poll(sources.data(), sources.size(), watch_.timeout_ms(boot_time()));
      const auto& [actor, signals, prints] = sources;
      if (prints.revents != 0) pump();
      alive = actor.revents == 0 && (signals.revents == 0 || take_signal()) &&
              !watch_.advance(boot_time());
    }
    if (watch_.conclude()) job_.memory.use.out_of_memory = 1;
    kill_descendants();
    publish_use(job_.memory.use, false);
    pump();
    printed_.finish();
    ::_exit(0);
  }

 private:
  void pump() {
    // The size of a pipe's buffer.
    std::array<std::uint8_t, 65536> block;
    const ssize_t got = ::read(prints_.get(), block.data(), block.size());
    if (got > 0) printed_.add({block.data(), static_cast<std::size_t>(got)});
    if (got == 0) prints_.reset();
  }

  /// False once the program has ended.
  bool take_signal() {
    signalfd_siginfo signal{};
    if (::read(signals_.get(), &signal, sizeof signal) < 0) return true;
    if (signal.ssi_signo == SIGUSR1) signal_descendants(job_.memory.program_signal);
    int status = 0;
    for (pid_t reaped = 0; (reaped = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (reaped != program_) continue;
      job_.memory.program_status = static_cast<std::uint32_t>(status) + 1;
      return false;
    }
    return true;
  }

  Assignment& job_;
  pid_t program_;
  Descriptor signals_;
  Descriptor prints_;
  Printed printed_;
  UseWatch watch_;
};

[[noreturn]] void refuse_for_room(Assignment& job) {
  job.channel.refuse(msg::Refusal::no_room, "cannot start a program: " + describe_shortage(errno));
}

}  // namespace

void fork_under_keeper(Assignment& job, const std::string& title) {
  sigset_t heard;
  sigset_t before;
  ::sigemptyset(&heard);
  for (const int signal : {SIGCHLD, SIGUSR1, SIGPIPE, SIGXFSZ}) ::sigaddset(&heard, signal);
  ::sigprocmask(SIG_BLOCK, &heard, &before);
  Descriptor signals(::signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK));
  std::array<int, 2> ends{};
  Lifeline lifeline;
  if (!signals || !lifeline.open() || ::pipe2(ends.data(), O_CLOEXEC) != 0) refuse_for_room(job);
  Descriptor read_end(ends[0]);
  Descriptor write_end(ends[1]);
  ::fcntl(read_end.get(), F_SETFL, O_NONBLOCK);

  const pid_t program = ::fork();
  if (program < 0) refuse_for_room(job);
  if (program > 0) {
    write_end.reset();
    Keeper(job, program, std::move(signals), std::move(read_end),
           title.empty() ? fmt::format("job {}", raw(job.start.job)) : title)
        .keep();
  }
  ::setsid();
  lifeline.tie_own_group();
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  ::dup2(write_end.get(), STDOUT_FILENO);
  ::dup2(write_end.get(), STDERR_FILENO);
  // Whole lines are out before a crash can lose them.
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
}

}  // namespace mesh::worker
