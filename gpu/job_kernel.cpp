// Runs mesh_gpu_setup, and launches mesh_gpu_run.
#include "gpu/job_kernel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "gpu/program.hpp"

namespace mesh::gpu {
namespace {

constexpr std::uint32_t max_payload_bytes = std::uint32_t{256} << 20U;
constexpr std::uint32_t max_threads_per_item = std::uint32_t{1} << 30U;

Trouble wrong_parameters(const char* kernel, const char* wanted) {
  return {Cause::bad_program,
          fmt::format("its kernel {} must take one {}; see mesh/gpu.h", kernel, wanted)};
}

Checked<> check_outcome(const mesh_gpu_job& job) {
  const char* error = std::data(job.error);
  if (*error != '\0') {
    return Trouble{Cause::bad_program,
                   "its setup failed: " + std::string{error, ::strnlen(error, sizeof job.error)}};
  }
  if (job.threads_per_item == 0 || job.threads_per_item > max_threads_per_item ||
      job.payload_bytes > max_payload_bytes) {
    return Trouble{
        Cause::bad_program,
        fmt::format("its setup asks for {} threads and {} bytes of payload for each item; "
                    "ask for 1 to 2^30 threads, and at most 256MiB",
                    job.threads_per_item, job.payload_bytes)};
  }
  return {};
}

}  // namespace

Checked<JobKernel> JobKernel::set_up(const Module& module, std::int64_t op,
                                     const std::string& text) {
  JobKernel kernel;
  if (const auto found = keep(kernel.run_, module.kernel(run_kernel)); !found) return found.error();
  if (!kernel.run_.may_take(sizeof(mesh_gpu_batch))) {
    return wrong_parameters(run_kernel, "mesh_gpu_batch");
  }
  const auto setup = module.kernel(setup_kernel);
  if (!setup && setup.error().cause != Cause::bad_program) return setup.error();
  if (setup && !setup->may_take(sizeof(cuda::Address))) {
    return wrong_parameters(setup_kernel, "mesh_gpu_job*");
  }
  Stream stream;
  Checked<> ready = keep(stream, Stream::create());
  if (ready) ready = keep(kernel.state_, DeviceMemory::allocate(MESH_GPU_STATE_BYTES));
  if (ready) ready = stream.zero(kernel.state_.address(), kernel.state_.size());
  kernel.job_ = {.op = op, .state = kernel.state_.as<void>(), .threads_per_item = 1};
  if (ready && setup) ready = kernel.run_setup(*setup, stream, text);
  if (ready) ready = stream.wait();
  if (!ready) return Trouble{ready.error().cause, "its setup failed: " + ready.error().why};
  if (const auto sound = check_outcome(kernel.job_); !sound) return sound.error();
  return kernel;
}

Checked<> JobKernel::run_setup(const Kernel& setup, const Stream& stream, const std::string& text) {
  DeviceMemory job;
  Checked<> ran = keep(job, DeviceMemory::allocate(sizeof job_));
  if (ran) ran = keep(text_, DeviceMemory::allocate(text.size() + 1));
  job_.text = text_.as<const char>();
  const cuda::Address address = job.address();
  if (ran) ran = stream.upload(text_.address(), as_bytes({text.c_str(), text.size() + 1}));
  if (ran) ran = stream.upload(address, bytes_of(job_));
  if (ran) ran = stream.launch(setup, 1, 1, {&address});
  if (ran) ran = stream.download(bytes_of(job_), address);
  return ran ? stream.wait() : ran;
}

std::uint64_t JobKernel::width() const {
  const std::uint64_t threads = std::uint64_t{run_.resident_blocks} * run_.block_threads;
  return (threads + job_.threads_per_item - 1) / job_.threads_per_item;
}

std::uint64_t JobKernel::most_items() const {
  return std::uint64_t{INT32_MAX} * run_.block_threads / job_.threads_per_item;
}

Checked<ItemBuffers> JobKernel::allocate(const Stream& stream, std::uint64_t items) const {
  ItemBuffers buffers;
  Checked<> made = keep(buffers.values, DeviceMemory::allocate(items * sizeof(std::int64_t)));
  if (made) made = keep(buffers.payloads, DeviceMemory::allocate(items * payload_bytes()));
  if (made) made = keep(buffers.failed, DeviceMemory::allocate(items));
  if (made) made = keep(buffers.reasons, DeviceMemory::allocate(sizeof(mesh_gpu_reasons)));
  if (made) made = stream.zero(buffers.failed.address(), buffers.failed.size());
  if (made) made = stream.zero(buffers.reasons.address(), buffers.reasons.size());
  if (!made) return made.error();
  return buffers;
}

Checked<> JobKernel::launch(const Stream& stream, const msg::Segment& numbers,
                            const ItemBuffers& buffers, std::uint64_t index) const {
  const mesh_gpu_batch batch{
      .first = numbers.first(),
      .step = numbers.step(),
      .count = numbers.count(),
      .threads_per_item = job_.threads_per_item,
      .payload_bytes = job_.payload_bytes,
      .state = state_.as<void>(),
      .values = buffers.values.as<long long>() + index,
      .payloads = buffers.payloads.as<unsigned char>() + index * payload_bytes(),
      .failed = buffers.failed.as<unsigned char>() + index,
      .reasons = buffers.reasons.as<mesh_gpu_reasons>()};
  return stream.launch(run_, run_.blocks_for(batch.count * batch.threads_per_item),
                       run_.block_threads, {&batch});
}

}  // namespace mesh::gpu
