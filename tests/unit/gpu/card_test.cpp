// The owners of a card's handles, and the strictness of the double that all other tests rest on.
#include "base/files.hpp"
#include "rig.hpp"

namespace mesh::test {
namespace {

using namespace gpu;

struct Gathering {
  Rig rig;
  Card card = must(Card::open(FakeGpus::uuid(0)));
  Module module = must(Module::load(*read_file(MESH_SOURCE "/gpu/builtin.ptx", SIZE_MAX)));
  Kernel kernel = must(module.kernel("mesh_gather"));
  Stream stream = must(Stream::create());
  DeviceMemory values = must(DeviceMemory::allocate(256));
  DeviceMemory found = must(DeviceMemory::allocate(4));
  PinnedMemory pinned = must(PinnedMemory::allocate(4));

  void count_nonzero(unsigned count) const {
    const std::array<cuda::Address, 3> places{values.address(), found.address(), 0};
    const unsigned room = 0;
    must(stream.zero(found.address(), found.size()));
    must(stream.launch(kernel, 1, 64, {places.data(), &count, &places[1], &places[2], &room}));
    must(stream.download(pinned.bytes(), found.address()));
  }
};

TEST_CASE_FIXTURE(Gathering, "a kernel's result arrives only when its stream has been waited for") {
  std::array<std::int64_t, 4> numbers{5, 0, 7, 9};
  must(stream.upload(values.address(), bytes_of(numbers)));
  count_nonzero(numbers.size());
  const Event event = must(Event::create());
  must(event.record(stream));
  CHECK(!must(event.reached()));
  CHECK(*pinned.as<unsigned>() != 3);
  must(event.wait());
  CHECK(*pinned.as<unsigned>() == 3);
}

TEST_CASE_FIXTURE(Gathering, "a stray read is a fault, which every later call repeats") {
  count_nonzero(33);
  const Trouble trouble = trouble_of(stream.wait());
  CHECK(trouble.cause == Cause::faulted);
  CHECK(says(trouble.why, "CUDA_ERROR_ILLEGAL_ADDRESS (an illegal memory access"));
  CHECK(says(trouble_of(DeviceMemory::allocate(1)).why, "ILLEGAL_ADDRESS"));
}

TEST_CASE_FIXTURE(Gathering, "mistakes that spoil nothing are told apart") {
  CHECK(trouble_of(DeviceMemory::allocate(std::size_t{1} << 40U)).cause == Cause::no_room);
  CHECK(trouble_of(module.kernel("absent")).cause == Cause::bad_program);
  CHECK(trouble_of(Card::open(FakeGpus::uuid(5))).cause == Cause::bad_device);
  CHECK(says(trouble_of(stream.zero(values.address() + 1, values.size())).why, "INVALID_VALUE"));
  std::thread([&] { CHECK(says(trouble_of(stream.wait()).why, "INVALID_CONTEXT")); }).join();
  const std::size_t before = must(card.free_bytes());
  values = {};
  CHECK(must(card.free_bytes()) == before + 256);
}

}  // namespace
}  // namespace mesh::test
