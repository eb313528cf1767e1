// Starts, watches and ends child processes.
#include "harness/process.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <stdexcept>
#include <thread>

#include "base/files.hpp"

namespace mesh::test {
namespace {

constexpr std::size_t read_limit_bytes = std::size_t{1} << 30U;

Instant now() {
  return std::chrono::steady_clock::now();
}

void require(bool holds, std::string_view what) {
  if (!holds) throw std::runtime_error(system_failure(what).message);
}

/// Unlike a pipe it never fills, so nothing has to drain it while the child runs.
Descriptor memory_file(std::string_view content = {}) {
  Descriptor file(::memfd_create("stream", MFD_CLOEXEC));
  require(file && write_all(file.get(), as_bytes(content)), "cannot make a memory file");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

Descriptor capture_file() {
  Descriptor file = memory_file();
  require(::fcntl(file.get(), F_SETFL, O_APPEND) == 0, "cannot make a memory file append");
  return file;
}

std::string captured(const Descriptor& file) {
  return content_of(fmt::format("/proc/self/fd/{}", file.get()));
}

Words environment(const Words& changes) {
  std::map<std::string, std::string> by_name;
  const auto set = [&](const std::string& entry) {
    by_name[entry.substr(0, entry.find('='))] = entry;
  };
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!std::string_view{*entry}.starts_with("MESH_")) set(*entry);
  }
  std::for_each(changes.begin(), changes.end(), set);
  Words entries;
  entries.reserve(by_name.size());
  for (const auto& [name, entry] : by_name) entries.push_back(entry);
  return entries;
}

std::vector<char*> pointers(Words& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (std::string& word : words) list.push_back(word.data());
  list.push_back(nullptr);
  return list;
}

pid_t spawn(const Launch& launch, int out, int err) {
  const Descriptor in = memory_file(launch.input);
  Words arguments = launch.argv;
  Words entries = environment(launch.env);
  const std::vector<char*> argv = pointers(arguments);
  const std::vector<char*> envp = pointers(entries);
  const pid_t pid = ::fork();
  require(pid >= 0, "cannot start " + launch.argv.front());
  if (pid > 0) return pid;

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A test runner may ignore these, and a user's shell does not.
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGPIPE}) std::signal(number, SIG_DFL);
  if (::dup2(in.get(), 0) == 0 && ::dup2(out, 1) == 1 && ::dup2(err, 2) == 2 &&
      (launch.cwd.empty() || ::chdir(launch.cwd.c_str()) == 0)) {
    ::execvpe(argv.front(), argv.data(), envp.data());
  }
  std::perror(argv.front());
  ::_exit(127);
}

/// What follows `name` in a process's status; empty when the process has gone.
std::string status_field(pid_t pid, std::string_view name) {
  const std::string status = content_of(fmt::format("/proc/{}/status", pid));
  const std::size_t label = status.find(fmt::format("\n{}:\t", name));
  if (label == std::string::npos) return {};
  const std::size_t start = label + name.size() + 3;
  return status.substr(start, status.find('\n', start) - start);
}

std::uint64_t status_number(pid_t pid, std::string_view name) {
  return std::strtoull(status_field(pid, name).c_str(), nullptr, 10);
}

}  // namespace

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words lines_of(std::string_view text) {
  Words lines;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('\n'), text.size());
    lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines;
}

void eventually(std::string_view what, const std::function<bool()>& holds) {
  const Instant deadline = now() + patience;
  for (Duration pause = 2ms; !holds(); pause = std::min<Duration>(2 * pause, 50ms)) {
    if (now() > deadline) throw std::runtime_error(fmt::format("gave up waiting until {}", what));
    std::this_thread::sleep_for(pause);
  }
}

Process::Process(const Launch& launch)
    : name_(launch.argv.front()),
      out_(capture_file()),
      err_(capture_file()),
      started_(now()),
      pid_(spawn(launch, launch.out < 0 ? out_.get() : launch.out,
                 launch.err < 0 ? err_.get() : launch.err)),
      handle_(static_cast<int>(::syscall(SYS_pidfd_open, pid_, 0))) {
  require(static_cast<bool>(handle_), "cannot watch " + name_);
}

Process::~Process() {
  if (ended_) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Process::ends_within(Duration limit) {
  if (ended_) return true;
  pollfd end{.fd = handle_.get(), .events = POLLIN};
  if (::poll(&end, 1, static_cast<int>(to_ms(limit))) != 1) return false;
  int status = 0;
  rusage usage{};
  require(::wait4(pid_, &status, 0, &usage) == pid_, "cannot wait for " + name_);
  ended_ = Ended{.code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                 .took = now() - started_,
                 .peak_rss_bytes = static_cast<std::uint64_t>(usage.ru_maxrss) * 1024};
  return true;
}

Ended Process::wait(Duration limit) {
  if (!ends_within(limit)) {
    throw std::runtime_error(fmt::format("{} did not end in time. It said: {}", name_, err()));
  }
  Ended ended = *ended_;
  ended.out = out();
  ended.err = err();
  return ended;
}

void Process::signal(int number) {
  if (running()) ::kill(pid_, number);
}

std::string Process::out() const {
  return captured(out_);
}

std::string Process::err() const {
  return captured(err_);
}

Ended run(const Launch& launch) {
  return Process(launch).wait();
}

bool alive(pid_t pid) {
  // The first thread is a zombie while the others are still ending, and holding the descriptors.
  const std::string state = status_field(pid, "State");
  if (state.empty()) return false;
  return (state.front() != 'Z' && state.front() != 'X') || status_number(pid, "Threads") > 1;
}

std::vector<pid_t> descendants(pid_t ancestor) {
  std::multimap<pid_t, pid_t> children;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir("/proc"), ::closedir);
  require(folder != nullptr, "cannot read /proc");
  while (const dirent* entry = ::readdir(folder.get())) {
    const auto pid = static_cast<pid_t>(std::strtol(std::data(entry->d_name), nullptr, 10));
    if (pid > 0) children.emplace(static_cast<pid_t>(status_number(pid, "PPid")), pid);
  }
  std::vector<pid_t> found{ancestor};
  for (std::size_t next = 0; next < found.size(); ++next) {
    const auto [first, end] = children.equal_range(found[next]);
    for (auto child = first; child != end; ++child) found.push_back(child->second);
  }
  std::erase_if(found, [&](pid_t pid) { return pid == ancestor || !alive(pid); });
  return found;
}

std::string command_line(pid_t pid) {
  std::string line = content_of(fmt::format("/proc/{}/cmdline", pid));
  std::replace(line.begin(), line.end(), '\0', ' ');
  return line;
}

std::uint64_t rss_bytes(pid_t pid) {
  return status_number(pid, "VmRSS") * 1024;
}

std::uint64_t peak_rss_bytes(pid_t pid) {
  return status_number(pid, "VmHWM") * 1024;
}

std::string content_of(const std::string& path) {
  auto content = read_file(path, read_limit_bytes);
  return content ? std::move(*content) : std::string{};
}

}  // namespace mesh::test
