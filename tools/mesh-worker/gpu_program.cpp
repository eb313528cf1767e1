// Joins a Launcher to the socket and the spool. Nothing is released: the process just ends.
#include "gpu_program.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/files.hpp"
#include "base/ranges.hpp"
#include "exec/gpu_settings.hpp"
#include "exec/numbering.hpp"
#include "exec/processes.hpp"
#include "exec/use_watch.hpp"
#include "gpu/launcher.hpp"
#include "gpu/program.hpp"
#include "keeper.hpp"
#include "schema/gpu_worker.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

/// The driver cannot sleep on a launch and the socket at once. So while a lane is free the process
/// sleeps on the socket, and looks at the card after naps that grow from the one to the other.
constexpr Duration shortest_nap = 50us;
constexpr Duration longest_nap = 4ms;

class GpuHost {
 public:
  explicit GpuHost(Assignment& job) : job_(job), numbering_(job.spec.segments) {}

  [[noreturn]] void serve(const std::string& cache) {
    const auto program =
        gpu::read_program(job_.start.program, job_.spec.programs[job_.start.variant].name);
    if (!program) {
      const bool there = ::access(job_.start.program.c_str(), R_OK) == 0;
      job_.channel.refuse(there ? msg::Refusal::unusable : msg::Refusal::missing,
                          program.error().message);
    }
    const gpu::Card card = need(gpu::Card::open(job_.start.gpus.at(0)));
    const std::optional<gpu::Gatherer> gatherer = need(gpu::Gatherer::probe());
    job_.channel.send(msg::GpuStage{.stage = msg::StartStage::loading});
    const gpu::Module module = need(gpu::load(card, *program, cache));
    job_.channel.send(msg::GpuStage{.stage = msg::StartStage::setting_up});
    const gpu::JobKernel kernel =
        need(gpu::JobKernel::set_up(module, job_.spec.op, job_.spec.setup), program->name + ": ");
    launcher_ = need(gpu::Launcher::create(
        card,
        {.kernel = &kernel, .gatherer = gatherer ? &*gatherer : nullptr, .keep = job_.spec.keep}));
    job_.channel.send(msg::GpuReady{.width = kernel.width(),
                                    .most = launcher_.capacity(),
                                    .has_payloads = kernel.payload_bytes() > 0});
    ready_ = true;
    while (true) step();
  }

 private:
  template <class T>
  T need(gpu::Checked<T> made, const std::string& subject = "") {
    if (made) return std::move(*made);
    const auto& [cause, why] = made.error();
    std::fflush(nullptr);
    if (!ready_ || cause != gpu::Cause::faulted) {
      job_.channel.refuse(gpu::refusal_for(cause), subject + why);
    }
    // Which call met a kernel's fault is chance, and says nothing about the item.
    job_.channel.send(msg::GpuFault{.why = why.substr(0, why.rfind(" in cu"))});
    leave(0);
  }

  void step() {
    job_.channel.read_all();
    while (launcher_.has_room()) {
      const std::optional<Envelope> frame = job_.channel.next();
      if (!frame) break;
      start(frame->payload.as<msg::GpuLaunch>().value());
    }
    if (launcher_.idle()) {
      job_.channel.read(true);
    } else if (!launcher_.has_room() || need(launcher_.done())) {
      finish();
      nap_ = shortest_nap;
    } else {
      pollfd socket{job_.channel.descriptor(), POLLIN, 0};
      const timespec nap{.tv_nsec = nap_.count()};
      ::ppoll(&socket, 1, &nap, nullptr);
      nap_ = std::min(nap_ + nap_ / 8, longest_nap);
    }
  }

  void start(const msg::GpuLaunch& launch) {
    std::vector<msg::Segment> numbers;
    for (std::uint64_t next = launch.range.first(); next < launch.range.end();) {
      const msg::Segment rest = numbering_.from(next);
      numbers.emplace_back(rest.first(), rest.step(),
                           std::min(rest.count(), launch.range.end() - next));
      next += numbers.back().count();
    }
    need(launcher_.start(std::move(numbers)));
    started_.push_back(launch);
  }

  void finish() {
    const gpu::Yield yield = need(launcher_.finish());
    const msg::GpuLaunch launch = started_.front();
    started_.pop_front();
    publish_use(job_.memory.use, true);
    msg::GpuLaunchEnded end{.serial = launch.serial,
                            .runs = runs_of(yield, launch.range.first(), job_.spec.keep),
                            .most = yield.most};
    std::size_t packs = 0;
    for (const msg::Run& run : end.runs) {
      const std::string path = launch_pack_path(job_.setup.spool_prefix, launch.serial, packs);
      const auto has_payload = [](const msg::Note& note) { return !note.outputs.empty(); };
      if (std::none_of(run.notes.begin(), run.notes.end(), has_payload)) continue;
      const std::uint64_t index = run.range.first() - launch.range.first();
      write_pack(path, yield.payloads.subspan(index * yield.payload_bytes,
                                              length(run.range) * yield.payload_bytes));
      ++packs;
    }
    job_.channel.send(end);
  }

  void write_pack(const std::string& path, ByteView payloads) {
    Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (file && write_all(file.get(), payloads) && ::close(file.release()) == 0) return;
    job_.channel.refuse(msg::Refusal::no_room, fmt::format("cannot write payloads to {}: {}", path,
                                                           describe_shortage(errno)));
  }

  Assignment& job_;
  Numbering numbering_;
  gpu::Launcher launcher_;
  bool ready_ = false;
  std::deque<msg::GpuLaunch> started_;
  Duration nap_ = shortest_nap;
};

}  // namespace

bool is_for_gpu(const Assignment& job) {
  const auto& programs = job.spec.programs;
  return job.start.variant < programs.size() &&
         programs[job.start.variant].form != msg::Form::native;
}

void run_gpu_program(Assignment& job) {
  const msg::GpuSetup setup = job.channel.await().payload.as<msg::GpuSetup>().value();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Both come before the driver starts: it reads the variable once, and does not survive a fork.
  ::setenv("CUDA_VISIBLE_DEVICES", job.start.gpus.at(0).c_str(), 1);
  fork_under_keeper(job);
  // A pack that passes `ulimit -f` is an error and not a death.
  std::signal(SIGXFSZ, SIG_IGN);
  GpuHost(job).serve(reachable(setup.cache));
}

}  // namespace mesh::worker
