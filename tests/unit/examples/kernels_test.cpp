// The examples' CUDA sources, run on the CPU one thread after another, beside their native builds.
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <mesh/program.h>

#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/files.hpp"

// As much of CUDA as the kernels use.
#define __CUDACC__
#define __host__
#define __device__
#define __global__
namespace {
struct {
  unsigned x = 0;
} blockIdx, blockDim, threadIdx;

void atomicAdd(unsigned long long* sum, unsigned long long value) {
  *sum += value;
}

unsigned long long atomicCAS(unsigned long long* at, unsigned long long expected,
                             unsigned long long value) {
  return *at == expected ? std::exchange(*at, value) : *at;
}
}  // namespace

// NOLINTBEGIN(bugprone-suspicious-include)
#define mesh_gpu_run collatz_kernel
#include "collatz.cu"
#undef mesh_gpu_run
#include "render/render.cu"
// NOLINTEND(bugprone-suspicious-include)

namespace mesh::test {
namespace {

using Values = std::vector<long long>;

struct Items {
  unsigned long long first = 0;
  unsigned long long step = 1;
  unsigned long long count = 1;
};

struct Returned {
  Values values;
  std::vector<unsigned char> payloads;
  std::string error;

  bool operator==(const Returned&) const = default;
};

/// A grid with threads to spare, from its last thread to its first.
Returned launch(void (*kernel)(mesh_gpu_batch), const mesh_gpu_job& job, Items items) {
  Returned returned{Values(items.count),
                    std::vector<unsigned char>(items.count * job.payload_bytes)};
  std::vector<unsigned char> failed(items.count);
  mesh_gpu_reasons reasons{};
  blockDim.x = 96;
  for (auto thread = static_cast<unsigned>(items.count * job.threads_per_item + 50);
       thread-- > 0;) {
    blockIdx.x = thread / blockDim.x;
    threadIdx.x = thread % blockDim.x;
    kernel({items.first, items.step, items.count, job.threads_per_item, job.payload_bytes,
            job.state, returned.values.data(), returned.payloads.data(), failed.data(), &reasons});
  }
  return returned;
}

Returned render_as_kernel(const std::string& setup, Items items) {
  std::vector<std::byte> state(MESH_GPU_STATE_BYTES);
  mesh_gpu_job job{.text = setup.c_str(), .state = state.data(), .threads_per_item = 1};
  mesh_gpu_setup(&job);
  return job.error[0] != '\0' ? Returned{.error = job.error} : launch(mesh_gpu_run, job, items);
}

Returned render_natively(const std::string& text, Items items) {
  void* library = ::dlopen(MESH_EXAMPLES "/render.so", RTLD_NOW);
  REQUIRE(library != nullptr);
  const mesh_program& program =
      *reinterpret_cast<decltype(&mesh_program_entry)>(::dlsym(library, "mesh_program_entry"))();
  std::array<char, 1024> error{};
  const mesh_setup setup{.size = sizeof setup,
                         .text = text.c_str(),
                         .error = error.data(),
                         .error_size = error.size()};
  void* state = nullptr;
  if (program.setup(&setup, &state) != 0) return {.error = error.data()};
  Returned returned;
  std::vector<std::int64_t> values(items.count);
  std::uint64_t cursor = 0;
  const std::uint32_t attention = 0;
  const mesh_range range{.size = sizeof range,
                         .first = items.first,
                         .step = items.step,
                         .count = items.count,
                         .values = values.data(),
                         .cursor = &cursor,
                         .attention = &attention,
                         .host = &returned,
                         .payload = [](void* host, const void* data, std::size_t size) {
                           auto& kept = static_cast<Returned*>(host)->payloads;
                           const auto* bytes = static_cast<const unsigned char*>(data);
                           kept.insert(kept.end(), bytes, bytes + size);
                         }};
  program.run(state, &range);
  program.teardown(state);
  returned.values.assign(values.begin(), values.end());
  return returned;
}

using Colour = std::array<float, 3>;
/// By row and column, the different colours that tiles gave.
using Pixels = std::map<std::pair<unsigned, unsigned>, std::set<Colour>>;

Pixels pixels_of(const Returned& returned) {
  Pixels pixels;
  for (std::size_t at = 0; at < returned.payloads.size();) {
    mesh_tile tile{};
    std::memcpy(&tile, &returned.payloads[at], sizeof tile);
    at += sizeof tile;
    REQUIRE(tile.magic == MESH_TILE_MAGIC);
    REQUIRE(tile.x + tile.width <= tile.image_width);
    REQUIRE(tile.y + tile.height <= tile.image_height);
    for (unsigned index = 0; index < tile.width * tile.height; ++index, at += sizeof(Colour)) {
      Colour colour{};
      std::memcpy(colour.data(), &returned.payloads.at(at), sizeof colour);
      pixels[{tile.y + index / tile.width, tile.x + index % tile.width}].insert(colour);
    }
  }
  return pixels;
}

TEST_CASE("the Collatz kernel gives the known counts") {
  const auto steps = [](Items items) {
    return launch(collatz_kernel, {.threads_per_item = 1}, items).values;
  };
  CHECK((steps({1, 1, 7}) == Values{0, 1, 7, 2, 5, 8, 16}));
  CHECK((steps({27, 70, 2}) == Values{111, 118}));
  CHECK((steps({837'799}) == Values{524}));
  // This one climbs past 2^64.
  CHECK((steps({931'386'509'544'713'451}) == Values{2283}));
}

TEST_CASE("the render kernel gives the bytes and checksums of render.so") {
  const std::string setup = "width=50 height=25 tile=12 samples=3";
  for (const Items items : {Items{0, 1, 20}, Items{1ULL << 62U, 7, 3}}) {
    const Returned native = render_natively(setup, items);
    CHECK(std::set(native.values.begin(), native.values.end()).size() == items.count);
    CHECK((render_as_kernel(setup, items) == native));
  }
}

TEST_CASE("a pass covers the picture, and its pixels do not depend on the size of a tile") {
  const Pixels whole = pixels_of(render_natively("width=50 height=25 tile=64 samples=2", {1}));
  REQUIRE(whole.size() == 50 * 25);
  CHECK((pixels_of(render_natively("width=50,height=25,tile=5,samples=2", {50, 1, 50})) == whole));
  // Any run of as many items as there are tiles covers them all.
  CHECK(pixels_of(render_natively("width=50 height=25 tile=5 samples=2", {1, 1, 50})).size() ==
        whole.size());
  CHECK((pixels_of(render_natively("width=50 height=25 tile=16 samples=2", {8, 1, 8})) == whole));
}

TEST_CASE("two passes take the samples that one pass of twice as many takes") {
  const Pixels two = pixels_of(render_natively("width=40 height=20 tile=40 samples=4", {0, 1, 2}));
  const Pixels one = pixels_of(render_natively("width=40 height=20 tile=40 samples=8", {}));
  std::size_t right = 0;
  for (const auto& [place, colours] : two) {
    const float mean = (colours.begin()->at(1) + colours.rbegin()->at(1)) / 2;
    const float expected = one.at(place).begin()->at(1);
    right += colours.size() == 2 && std::abs(mean - expected) < 1e-5 * expected ? 1 : 0;
  }
  CHECK(right == 40 * 20);
}

TEST_CASE("both builds of render refuse a bad setting in the same words") {
  const std::string many(1000, '9');
  for (const auto& [setup, words] : std::map<std::string, std::string>{
           {"width=0", "'width=0' in --setup: pass a width from 1 to 8192"},
           {"tile=8 height=4294967297", "'height=4294967297' in --setup: pass a height"},
           {"tile=257", "from 1 to 256"},
           {"samples=", "from 1 to 65536"},
           {"samples=-1", "from 1 to 65536"},
           {"samples=4x", "from 1 to 65536"},
           {"width 100", "'width' in --setup: there is no such setting"},
           {many, "there is no such setting"}}) {
    const std::string error = render_natively(setup, {}).error;
    CHECK_MESSAGE(error.find(words) != std::string::npos, error);
    CHECK(error.size() < MESH_GPU_ERROR_BYTES);
    CHECK(render_as_kernel(setup, {}).error == error);
  }
}

template <class Number>
Number field(const std::string& file, std::size_t offset) {
  Number number = 0;
  REQUIRE(offset + sizeof number <= file.size());
  std::memcpy(&number, &file[offset], sizeof number);
  return number;
}

TEST_CASE("the fatbins have code for sm_75 and later cards, and PTX for those yet to come" *
          doctest::skip(MESH_KERNELS == 0)) {
  for (const char* path : {MESH_EXAMPLES "/collatz.fatbin", MESH_EXAMPLES "/render.fatbin"}) {
    const std::string file = *read_file(path, SIZE_MAX);
    REQUIRE(field<std::uint32_t>(file, 0) == 0xba55ed50);
    // Each entry begins with its kind, and the sizes of its header and of its content.
    std::set<std::string> held;
    for (std::size_t at = field<std::uint16_t>(file, 6); at < file.size();
         at += field<std::uint32_t>(file, at + 4) + field<std::uint64_t>(file, at + 8)) {
      held.insert((field<std::uint16_t>(file, at) == 1 ? "compute_" : "sm_") +
                  std::to_string(field<std::uint32_t>(file, at + 28)));
    }
    for (const char* code : {"sm_75", "sm_80", "sm_90", "compute_75"}) CHECK(held.contains(code));
  }
}

}  // namespace
}  // namespace mesh::test
