// Takes a rank's batches, forks a process for each, and leaves its result.
#include "rank_program/serve.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "batches.hpp"
#include "exec/processes.hpp"
#include "exec/runnable.hpp"
#include "pinning.hpp"
#include "rank_program/host.hpp"
#include "rank_program/life.hpp"
#include "rank_start.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

class Lives {
 public:
  explicit Lives(Assignment& job) : job_(job), batches_(job), program_(locate()) {
    sigset_t broken_pipe;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::sigprocmask(SIG_BLOCK, &broken_pipe, &first_mask_);
    signals_ = hear_children();
    shared_ = ::mmap(nullptr, sizeof(RankPage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                     -1, 0);
    if (!signals_ || shared_ == MAP_FAILED) {
      job.channel.refuse(msg::Refusal::no_room, "cannot start a rank: " + describe_shortage(errno));
    }
  }

  void serve() {
    job_.channel.send(msg::WorkerReady{});
    while (batches_.begin()) {
      pinning_.follow(batches_.slot(), job_.channel);
      while (const auto span = batches_.next(1)) {
        std::optional<Outcome> outcome = live(await_rank_begin(job_));
        if (!outcome) continue;
        outcome->note.position = span->position;
        if (outcome->note.failed) batches_.add_note(outcome->note);
        *span->values = outcome->value;
        batches_.slot().cursor = span->position + 1;
        if (outcome->note.out_of_memory) make_way();
      }
    }
  }

 private:
  std::string locate() const {
    const std::string& path = job_.start.program;
    const std::unique_ptr<char, void (*)(void*)> whole(
        is_borrowed(path) ? ::strdup(path.c_str()) : ::realpath(path.c_str(), nullptr), std::free);
    if (!whole) {
      job_.channel.refuse(msg::Refusal::missing, system_failure("cannot open " + path).message);
    }
    if (const auto file = inspect_program(path, ProgramUse::ranks); !file) {
      job_.channel.refuse(msg::Refusal::unusable,
                          with_program_named(file.error().message, path, job_));
    }
    return whole.get();
  }

  /// The next life gets a new process, and so a cgroup that holds nothing of the last one's.
  [[noreturn]] void make_way() {
    publish_use(job_.memory.use, true);
    batches_.slot().parked = 1;
    leave(0);
  }

  std::optional<Outcome> live(const msg::RankBegin& begin) {
    RankPage& page = *new (shared_) RankPage;
    std::optional<RankLife> life(std::in_place, job_, batches_, begin, page, signals_.get());
    if (auto socket = life->fork()) {
      life.reset();
      signals_.reset();
      job_.channel = Channel{Descriptor{}};
      ::sigprocmask(SIG_SETMASK, &first_mask_, nullptr);
      host_rank({job_, begin, program_, environment(begin), batches_.serial(), page},
                std::move(*socket));
    }
    give_back(begin.checkpoint);
    return life->follow();
  }

  std::vector<std::string> environment(const msg::RankBegin& begin) const {
    std::vector<std::string> variables = job_.environment();
    add_rank_variables(variables, begin);
    variables.push_back(fmt::format("MESH_ATTEMPT={}", batches_.slot().attempt));
    if (!pinning_.list().empty()) variables.push_back("MESH_CPUS=" + pinning_.list());
    return variables;
  }

  Assignment& job_;
  Batches batches_;
  Pinning pinning_;
  std::string program_;
  /// The signals that were blocked when this process started.
  sigset_t first_mask_{};
  Descriptor signals_;
  /// Room for each life's page.
  void* shared_ = nullptr;
};

}  // namespace

void run_rank_program(Assignment& job) {
  Lives(job).serve();
  leave(0);
}

}  // namespace mesh::worker
