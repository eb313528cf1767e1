// Launches a program's kernel in a loop.
#include "gpu/bare_loop.hpp"

#include <algorithm>

#include "base/boot_time.hpp"
#include "gpu/job_kernel.hpp"

namespace mesh::gpu {
namespace {

/// Beyond this a launch's fixed cost cannot be seen.
constexpr std::uint64_t max_launch_bytes = std::uint64_t{2} << 30U;

}  // namespace

Checked<Duration> time_bare_loop(const Card& card, const Module& module, const BareLoop& loop) {
  JobKernel kernel;
  Stream stream;
  std::size_t free = 0;
  Checked<> ran = keep(kernel, JobKernel::set_up(module, loop.op, loop.setup));
  if (ran) ran = keep(stream, Stream::create());
  if (ran) ran = keep(free, card.free_bytes());
  if (!ran) return ran.error();
  const msg::Segment& numbers = loop.numbers;
  const std::uint64_t fitting =
      std::min<std::uint64_t>(free / 4, max_launch_bytes) / kernel.bytes_per_item();
  const auto size =
      std::max<std::uint64_t>(1, std::min({fitting, numbers.count(), kernel.most_items()}));
  ItemBuffers buffers;
  ran = keep(buffers, kernel.allocate(stream, size));

  const auto run = [&](std::uint64_t total) {
    for (std::uint64_t done = 0; ran && done < total; done += size) {
      const msg::Segment part{numbers.first() + done * numbers.step(), numbers.step(),
                              std::min(size, total - done)};
      ran = stream.zero(buffers.values.address(), part.count() * sizeof(std::int64_t));
      if (ran) ran = kernel.launch(stream, part, buffers, 0);
    }
    if (ran) ran = stream.wait();
  };
  run(std::min<std::uint64_t>(1, numbers.count()));
  const Instant began = boot_time();
  run(numbers.count());
  if (!ran) return ran.error();
  return boot_time() - began;
}

}  // namespace mesh::gpu
