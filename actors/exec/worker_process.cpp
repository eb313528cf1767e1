// Starts mesh-worker, and clears up after it.
#include "exec/worker_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/formats.hpp"
#include "exec/processes.hpp"
#include "exec/user_start.hpp"

namespace mesh {
namespace {

/// The two ends of the socket, and the shared memory.
constexpr std::size_t descriptors_to_launch = 3;
/// What outlasts this in a destructor is stuck in the kernel, and is left for a later sweep.
constexpr Duration longest_burial = 2s;

/// The children that are no orphans: live workers, and any from before the first.
struct KnownChildren {
  KnownChildren() {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (const auto earlier = children_of(::getpid())) ids.insert(earlier->begin(), earlier->end());
  }

  std::mutex mutex;
  std::set<pid_t> ids;
};

KnownChildren& known_children() {
  static KnownChildren known;
  return known;
}

/// True when there was none. Each one that dies hands over its own children, for the next sweep.
bool sweep_orphans() {
  KnownChildren& known = known_children();
  const std::lock_guard lock(known.mutex);
  const auto children = children_of(::getpid());
  if (!children) return false;
  bool none = true;
  for (const pid_t child : *children) {
    if (known.ids.contains(child) || ::getsid(child) == ::getsid(0)) continue;
    if (const pid_t group = ::getpgid(child); group > 1) ::kill(-group, SIGKILL);
    // One that became another user's cannot be killed, and must not hold up every worker.
    const bool killed = ::kill(child, SIGKILL) == 0;
    if (::waitpid(child, nullptr, WNOHANG) > 0 || killed) none = false;
  }
  return none;
}

/// Asks poll, which tells a closed descriptor from an open one without taking any.
bool has_free_descriptors(std::size_t wanted) {
  constexpr int group_size = 64;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  std::size_t found = 0;
  for (int top = static_cast<int>(std::min<rlim_t>(limit.rlim_cur, INT_MAX));
       top > 0 && found < wanted;) {
    std::vector<pollfd> group;
    while (top > 0 && group.size() < group_size) group.push_back({.fd = --top});
    ::poll(group.data(), group.size(), 0);
    for (const pollfd& one : group) found += (one.revents & POLLNVAL) != 0 ? 1 : 0;
  }
  return found >= wanted;
}

/// The member's own, but for the one variable that the loader reads before a program's job can
/// set it and, where all the programs are for GPUs, the cards, which others look up in /proc.
std::vector<char*> environment_for(const msg::JobSpec& spec) {
  constexpr std::string_view library_path = "LD_LIBRARY_PATH=";
  constexpr std::string_view cards = "CUDA_VISIBLE_DEVICES=";
  const bool for_gpu = std::none_of(spec.programs.begin(), spec.programs.end(),
                                    [](const auto& one) { return one.form == msg::Form::native; });
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.push_back(*variable);
  for (const std::string& variable : spec.env) {
    const std::string_view name = for_gpu && variable.starts_with(cards) ? cards : library_path;
    if (spec.programs.empty() || !variable.starts_with(name)) continue;
    std::erase_if(variables, [&](std::string_view old) { return old.starts_with(name); });
    variables.push_back(const_cast<char*>(variable.c_str()));
  }
  variables.push_back(nullptr);
  return variables;
}

/// A process with no job, a plugin's, gets only what mesh-worker needs to start. Clearing the rest
/// later would leave it in the process's memory.
bool is_needed_without_job(std::string_view variable) {
  const std::string_view name = variable.substr(0, variable.find('='));
  return name == "LD_LIBRARY_PATH" || name.ends_with("SAN_OPTIONS");
}

/// An upgrade replaces mesh-worker long before the member is restarted.
std::string worker_file(const WorkerSettings& settings) {
  struct stat original {};
  struct stat present {};
  const Descriptor* kept = settings.original_executable.get();
  if (kept == nullptr || ::fstat(kept->get(), &original) != 0 ||
      (::stat(settings.executable.c_str(), &present) == 0 && present.st_dev == original.st_dev &&
       present.st_ino == original.st_ino)) {
    return settings.executable;
  }
  // The child has closed its own copy of the descriptor by then.
  std::error_code ignored;
  return fmt::format("/proc/{}/fd/{}",
                     std::filesystem::read_symlink("/proc/self", ignored).string(), kept->get());
}

/// Its own session, no signal blocked or ignored, and no descriptors but those given, from 0 up.
class SpawnOptions {
 public:
  explicit SpawnOptions(const std::vector<int>& given) {
    ::posix_spawn_file_actions_init(&actions);
    for (std::size_t target = 0; target < given.size(); ++target) {
      ::posix_spawn_file_actions_adddup2(&actions, given[target], static_cast<int>(target));
    }
    ::posix_spawn_file_actions_addclosefrom_np(&actions, static_cast<int>(given.size()));
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    // sigfillset leaves out glibc's own two signals, which posix_spawn would then set to ignored.
    std::memset(&signals, 0xff, sizeof signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes,
                               POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  SpawnOptions(const SpawnOptions&) = delete;
  SpawnOptions& operator=(const SpawnOptions&) = delete;
  ~SpawnOptions() {
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

}  // namespace

WorkerProcess::Launch WorkerProcess::launch(const WorkerSettings& settings,
                                            const msg::JobSpec& spec,
                                            std::optional<Service> service) {
  if (const Result<> allowed = settings.users.may_run(spec.user); !allowed) {
    return msg::WorkerRefused{.refusal = msg::Refusal::missing, .why = allowed.error().message};
  }
  auto process = std::make_unique<WorkerProcess>();
  const int error = has_free_descriptors(settings.spare_descriptors + descriptors_to_launch)
                        ? process->spawn(settings, spec, service)
                        : EMFILE;
  if (error == 0) {
    process->meter_.begin(process->memory_->use, process->id_, spec.mem_bytes,
                          settings.memory_groups);
    return process;
  }
  if (is_shortage(error)) {
    return msg::WorkerRefused{.refusal = msg::Refusal::no_room,
                              .why = "cannot start a worker: " + describe_shortage(error)};
  }
  return msg::WorkerRefused{
      .refusal = msg::Refusal::missing,
      .why = fmt::format("cannot start {}: {}; install mesh-worker beside mesh-node",
                         settings.executable, errno_text(error))};
}

int WorkerProcess::spawn(const WorkerSettings& settings, const msg::JobSpec& spec,
                         std::optional<Service> service) {
  // Sealed, because a file that user code shrank would fault in the member.
  const Descriptor file(::memfd_create("mesh-worker", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!file || ::ftruncate(file.get(), sizeof(WorkerMemory)) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return errno;
  }
  void* mapped =
      ::mmap(nullptr, sizeof(WorkerMemory), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (mapped == MAP_FAILED) return errno;
  memory_ = static_cast<WorkerMemory*>(mapped);

  std::array<int, 2> pair{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair.data()) != 0) return errno;
  socket_.reset(pair[0]);
  const Descriptor theirs(pair[1]);

  std::vector<int> given{theirs.get(), file.get(), settings.log_descriptor};
  if (service && service->view >= 0) given.push_back(service->view);
  std::vector<char*> variables = environment_for(spec);
  if (!service && spec == msg::JobSpec{}) {
    std::erase_if(variables,
                  [](const char* one) { return one != nullptr && !is_needed_without_job(one); });
  }
  UserStart user;
  if (settings.users.is_other(spec.user)) {
    const std::uint64_t instance = service ? service->instance : 0;
    const int failed = user.arrange(settings, spec, instance, given, variables);
    if (failed != 0) return failed;
    hatch_ = user.take_hatch();
  }
  const SpawnOptions options(given);
  std::string protocol = fmt::format("{}{}", worker_protocol_option, worker_protocol);
  std::vector<char*> arguments{const_cast<char*>(settings.executable.c_str())};
  if (service) arguments.push_back(const_cast<char*>(service_mode));
  arguments.insert(arguments.end(), {protocol.data(), nullptr});
  const std::string program = worker_file(settings);
  KnownChildren& known = known_children();
  const std::lock_guard lock(known.mutex);
  pid_t id = 0;
  const int error = ::posix_spawn(&id, program.c_str(), &options.actions, &options.attributes,
                                  arguments.data(), variables.data());
  if (error != 0) return error;
  known.ids.insert(id);
  id_ = id;
  buried_ = false;
  return 0;
}

void WorkerProcess::bury_and_wait() {
  const auto deadline = std::chrono::steady_clock::now() + longest_burial;
  while (!bury() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(200us);
  if (id_ != 0) {
    const std::lock_guard lock(known_children().mutex);
    known_children().ids.erase(std::exchange(id_, 0));
  }
  buried_ = true;
}

WorkerProcess::~WorkerProcess() {
  bury_and_wait();
  if (memory_ != nullptr) ::munmap(memory_, sizeof(WorkerMemory));
}

void WorkerProcess::lend(const std::string& path) const {
  if (hatch_ && !path.empty()) lend(open_to_hand_over(path));
}

/// A process that waits for a file which cannot come must not wait for ever.
void WorkerProcess::lend(const HandedFile& file) const {
  if (!hand_over(hatch_.get(), file)) ::shutdown(hatch_.get(), SHUT_RDWR);
}

void WorkerProcess::signal_program() const {
  if (id_ != 0) ::kill(id_, SIGUSR1);
}

bool WorkerProcess::stopped() const {
  siginfo_t news{};
  return id_ != 0 &&
         ::waitid(P_PID, static_cast<id_t>(id_), &news, WSTOPPED | WNOHANG | WNOWAIT) == 0 &&
         news.si_pid == id_;
}

bool WorkerProcess::bury() {
  if (id_ != 0) {
    // This does not change the status of a process that is already exiting.
    ::kill(id_, SIGKILL);
    const std::lock_guard lock(known_children().mutex);
    if (::waitpid(id_, &status_, WNOHANG) == 0) return false;
    known_children().ids.erase(std::exchange(id_, 0));
  }
  buried_ = buried_ || sweep_orphans();
  return buried_;
}

std::string WorkerProcess::last_words() const {
  const std::uint64_t printed = memory_->printed;
  const std::size_t size = std::min<std::uint64_t>(printed, WorkerMemory::last_words_capacity);
  return std::string{as_text(memory_->last_words.read(printed - size, size))};
}

}  // namespace mesh
