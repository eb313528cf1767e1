// The tasks of the two side processes, and the signal handler that speaks to one of them.
#include "client/gang_ties.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <atomic>
#include <cstring>

#include "client/gang_input.hpp"
#include "gangs/stream_settings.hpp"
#include "schema/gang_streams.hpp"

namespace mesh::cli {
namespace {

/// A gang that does not hear the farewell gives its follower up a little later.
constexpr ClientSettings hasty{.absence = 0s, .answer = 3s};

std::atomic<const SideProcess*> signal_carrier{nullptr};

void on_signal(int number) {
  if (const SideProcess* carrier = signal_carrier) carrier->tell(static_cast<unsigned>(number));
}

/// A full stderr must not keep the follower from being heard.
void note_if_room(std::string_view text) {
  pollfd room{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&room, 1, 0) > 0) Console(-1, STDERR_FILENO).note(text);
}

void keep_present(const Place& place, msg::FollowGang follow, Hearing& signals) {
  // What stops or kills the follower's whole process group does not reach it.
  ::setsid();
  ::dup2(STDOUT_FILENO, STDIN_FILENO);
  Console mute(-1, -1);
  Client client(place, mute);
  Instant next_beat = follow.follower == 0 ? now() + forever : now() + stream_settings.beat;
  while (!signals.ended()) {
    if (const auto number = signals.next(next_beat - now())) {
      const auto signal = static_cast<int>(*number);
      const auto sent = client.ask<msg::Done>(msg::SignalGang{.job = follow.job, .signal = signal});
      if (!sent) {
        note_if_room(fmt::format("SIG{} was not passed on: {}", ::sigabbrev_np(signal),
                                 sent.error().message));
      }
    }
    if (now() < next_beat || signals.ended()) continue;
    next_beat = now() + stream_settings.beat;
    // A failure is the follower's own to meet and report.
    (void)client.ask<msg::Done>(follow);
  }
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  follow.leaves = true;
  if (follow.follower != 0) (void)Client(place, mute, hasty).ask<msg::Done>(follow);
}

void keep_feeding(const Place& place, const Job& job, Hearing& launches) {
  // While its follower is stopped or gone, what is typed is for the shell.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t stop;
  ::sigemptyset(&stop);
  ::sigaddset(&stop, SIGTSTP);
  ::sigprocmask(SIG_UNBLOCK, &stop, nullptr);
  Console mute(-1, -1);
  Console messages(-1, STDERR_FILENO);
  Client client(place, mute);
  carry_input(client, messages, job.id, job.spec.follower, launches);
}

}  // namespace

Result<> GangTies::tie(const Place& place, const Job& job) {
  Place joined = place;
  joined.autostart = false;
  auto presence = SideProcess::start([&](Hearing& signals) {
    keep_present(joined, {.job = job.id, .follower = job.spec.follower}, signals);
  });
  if (!presence) return presence.error();
  presence_ = std::move(*presence);

  signal_carrier = &presence_;
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (std::size_t index = 0; index < passed_signals.size(); ++index) {
    ::sigaction(passed_signals.at(index), &action, &handlers_before_.at(index));
  }
  handling_ = true;

  if (job.spec.follower == 0 || job.is_program()) return {};
  auto input = SideProcess::start([&](Hearing& launches) { keep_feeding(joined, job, launches); });
  if (!input) return input.error();
  input_ = std::move(*input);
  return {};
}

void GangTies::cut() {
  signal_carrier = nullptr;
  presence_ = {};
  input_ = {};
}

GangTies::~GangTies() {
  for (std::size_t index = 0; handling_ && index < passed_signals.size(); ++index) {
    ::sigaction(passed_signals.at(index), &handlers_before_.at(index), nullptr);
  }
  signal_carrier = nullptr;
  presence_.let_go();
}

}  // namespace mesh::cli
