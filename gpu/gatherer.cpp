// Launches builtin.ptx.
#include "gpu/gatherer.hpp"

#include <array>

namespace mesh::gpu {
namespace {

constexpr const char* builtin_ptx =
#include "embedded/builtin.ptx.inc"
    ;

}  // namespace

Checked<std::optional<Gatherer>> Gatherer::probe() {
  Gatherer gatherer;
  Checked<> works = keep(gatherer.module_, Module::load(builtin_ptx));
  if (works) works = keep(gatherer.kernel_, gatherer.module_.kernel("mesh_gather"));
  if (!works &&
      (works.error().cause == Cause::unsupported || works.error().cause == Cause::bad_program)) {
    return std::optional<Gatherer>{};
  }
  if (works) works = gatherer.try_out();
  if (works) return std::optional{std::move(gatherer)};
  if (works.error().cause == Cause::no_room) return works.error();
  return Trouble{Cause::bad_device,
                 "the card fails a kernel that is known to be good: " + works.error().why};
}

Checked<> Gatherer::gather(const Stream& stream, cuda::Address values, std::uint32_t count,
                           cuda::Address found, const DeviceMemory& pairs) const {
  const cuda::Address list = pairs.address();
  const auto room = static_cast<std::uint32_t>(pairs.size() / sizeof(Pair));
  return stream.launch(kernel_, kernel_.blocks_for(count), kernel_.block_threads,
                       {&values, &count, &found, &list, &room});
}

Checked<> Gatherer::try_out() const {
  constexpr Pair hidden{.index = 700, .value = -0x0123456789abcdef};
  std::array<std::int64_t, 1000> numbers{};
  numbers[hidden.index] = hidden.value;
  std::uint32_t count = 0;
  Pair pair;

  Stream stream;
  DeviceMemory values;
  DeviceMemory found;
  DeviceMemory pairs;
  Checked<> ran = keep(stream, Stream::create());
  if (ran) ran = keep(values, DeviceMemory::allocate(sizeof numbers));
  if (ran) ran = keep(found, DeviceMemory::allocate(sizeof count));
  if (ran) ran = keep(pairs, DeviceMemory::allocate(sizeof pair));
  if (ran) ran = stream.upload(values.address(), bytes_of(numbers));
  if (ran) ran = stream.zero(found.address(), found.size());
  if (ran) ran = gather(stream, values.address(), numbers.size(), found.address(), pairs);
  if (ran) ran = stream.download(bytes_of(count), found.address());
  if (ran) ran = stream.download(bytes_of(pair), pairs.address());
  if (ran) ran = stream.wait();
  if (!ran || (count == 1 && pair.index == hidden.index && pair.value == hidden.value)) return ran;
  return Trouble{Cause::bad_device, "its answer is wrong"};
}

}  // namespace mesh::gpu
