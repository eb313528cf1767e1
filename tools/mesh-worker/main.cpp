// mesh-worker: the process that runs user code for a member: a job's items one at a time, or one
// copy of a service.
//
// Its actor starts it with a socket as stdin and the shared memory as stdout.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdio>

#include "assignment.hpp"
#include "base/formats.hpp"
#include "commands.hpp"
#include "deputy.hpp"
#include "exec/numbering.hpp"
#include "exec/runnable.hpp"
#include "exec/script_copy.hpp"
#include "exec/worker_process.hpp"
#include "gpu/scout.hpp"
#include "gpu_program.hpp"
#include "plugin.hpp"
#include "program.hpp"
#include "rank_program/serve.hpp"
#include "rank_start.hpp"
#include "scratch_folder.hpp"
#include "service/serve.hpp"
#include "user.hpp"

namespace mesh::worker {
namespace {

/// The file may have been overwritten under a running member.
void check_member_protocol(std::string_view argument) {
  if (!argument.starts_with(worker_protocol_option)) return;
  argument.remove_prefix(worker_protocol_option.size());
  if (argument == std::to_string(worker_protocol)) return;
  refuse_to_serve(failure(
      "mesh-worker speaks version {} of the workers' protocol, and the member version {}; install "
      "mesh-node and mesh-worker of one version, and restart the member",
      worker_protocol, argument));
}

/// Null unless stdout is the memory of a member of this very build.
WorkerMemory* map_memory() {
  struct stat status {};
  if (::fstat(STDOUT_FILENO, &status) != 0 || status.st_size != sizeof(WorkerMemory))
    return nullptr;
  void* mapped =
      ::mmap(nullptr, sizeof(WorkerMemory), PROT_READ | PROT_WRITE, MAP_SHARED, STDOUT_FILENO, 0);
  return mapped == MAP_FAILED ? nullptr : static_cast<WorkerMemory*>(mapped);
}

/// Leaves /dev/null on stdin and stdout, where user code would find them.
Descriptor take_socket() {
  Descriptor socket(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  const Descriptor null(::open("/dev/null", O_RDWR | O_CLOEXEC));
  if (::dup2(null.get(), STDIN_FILENO) < 0 || ::dup2(null.get(), STDOUT_FILENO) < 0) return {};
  return socket;
}

void limit_descriptors(std::uint64_t soft) {
  rlimit limit{};
  if (soft == 0 || ::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = std::min<rlim_t>(soft, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

[[noreturn]] void serve_job(Descriptor socket, WorkerMemory& memory) {
  Assignment job{.channel = Channel{std::move(socket)}, .memory = memory};
  const Payload first = job.channel.await().payload;
  if (auto deputy = first.as<msg::DeputyStart>()) serve_as_deputy(job.channel, std::move(*deputy));
  auto setup = first.as<msg::ProcessSetup>();
  const Payload order = job.channel.await().payload;
  if (const auto plugin = order.as<msg::PluginStart>(); plugin && setup) {
    job.setup = std::move(*setup);
    serve_plugin(job, *plugin);
  }
  auto start = order.as<msg::WorkerStart>();
  auto spec = start ? decode<msg::JobSpec>(start->spec) : std::nullopt;
  if (!setup || !spec || !Numbering::sound(spec->segments) ||
      (spec->command.empty() && spec->shell.empty() && spec->programs.empty())) {
    job.channel.refuse(msg::Refusal::unusable, "the job's description is damaged; submit it again");
  }
  job.setup = std::move(*setup);
  job.start = std::move(*start);
  job.spec = std::move(*spec);
  job.setup.spool_prefix = reachable(job.setup.spool_prefix);
  job.start.program = borrow(job.start.program);
  job.start.item_list = borrow(job.start.item_list);

  const bool is_command_rank = job.spec.ranks != 0 && job.spec.programs.empty();
  if (is_command_rank) put_mesh_on_path(job.spec);
  if (const auto runnable = check_runnable(job.spec); !runnable) {
    job.channel.refuse(msg::Refusal::missing, runnable.error().message);
  }
  if (is_for_gpu(job) && !job.start.check_only) run_gpu_program(job);
  const bool has_scratch = has_scratch_folder(job.spec);
  const auto files = has_scratch || is_command_rank || runs_script_copy(job.spec)
                         ? std::optional{prepare_files(job)}
                         : std::nullopt;
  if (job.start.check_only) {
    job.channel.send(msg::WorkerReady{});
    leave(0);
  }
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  limit_descriptors(job.setup.descriptor_limit);
  std::optional<ScratchFolder> scratch;
  if (has_scratch) scratch.emplace(job, *files);
  if (job.spec.programs.empty()) {
    run_commands(job, scratch ? &*scratch : nullptr, files ? &*files : nullptr);
  }
  if (scratch) scratch->fill_once();
  if (job.spec.ranks != 0) run_rank_program(job);
  run_program(job);
}

[[noreturn]] void serve_copy(Descriptor socket, WorkerMemory& memory) {
  Copy copy = await_copy(std::move(socket), memory);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  limit_descriptors(copy.setup.descriptor_limit);
  if (copy.work().programs.empty()) serve_command(copy);
  serve_program(copy);
}

}  // namespace
}  // namespace mesh::worker

int main(int count, char** arguments) {
  if (count > 1 && arguments[1] == mesh::gpu::scout_mode) {
    return mesh::gpu::serve_as_scout({arguments + 2, arguments + count});
  }
  // Otherwise one that was started through a descriptor is named by a number.
  ::prctl(PR_SET_NAME, "mesh-worker");
  mesh::worker::check_member_protocol(arguments[count - 1]);
  mesh::worker::become_user(arguments);
  mesh::WorkerMemory* memory = mesh::worker::map_memory();
  if (memory == nullptr) {
    std::fputs("mesh-worker is started by a mesh-node of the same version; use `mesh run`\n",
               stderr);
    return 2;
  }
  mesh::Descriptor socket = mesh::worker::take_socket();
  if (!socket) {
    std::perror("mesh-worker: cannot open /dev/null");
    return 1;
  }
  if (count > 1 && std::string_view{arguments[1]} == mesh::service_mode) {
    mesh::worker::serve_copy(std::move(socket), *memory);
  }
  mesh::worker::serve_job(std::move(socket), *memory);
}
