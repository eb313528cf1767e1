// GPU programs as files: what is refused, what NVRTC makes of source, and what a card will load.
#include "gpu/program.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/files.hpp"
#include "gpu/cache.hpp"
#include "gpu/compiler.hpp"
#include "rig.hpp"

namespace mesh::test {
namespace {

using namespace gpu;
using namespace std::string_literals;

Program gathered(const std::string& path) {
  auto program = gather_program(path);
  if (!program) FAIL(program.error().message);
  return *program;
}

std::string refusal(const std::string& path) {
  const auto program = gather_program(path);
  const Error error = program ? trouble_of(check_program(*program)) : program.error();
  CHECK(error.fault == Fault::bad_input);
  return error.message;
}

Trouble load_trouble(const std::string& path) {
  const Card card = must(Card::open(FakeGpus::uuid(0)));
  return trouble_of(load(card, gathered(path), ""));
}

std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator{folder}) {
    paths.push_back(entry.path());
  }
  return paths;
}

TEST_CASE("a file that is not what its name says is refused, with the reason") {
  const Scratch folder;
  CHECK(says(refusal(folder / "absent.ptx"), "No such file"));
  CHECK(says(refusal(folder.write("a.cu", "")), "a.cu is empty"));
  CHECK(says(refusal(folder.write("b.cu", "\177ELF\0\0"s)), "not text"));
  CHECK(says(refusal(folder.write("a.fatbin", "some text that is long enough")), "not a fatbin"));
  CHECK(says(refusal(folder.write("b.fatbin", "\x50\xed\x55\xba\1\0\x10\0\x40\0\0\0\0\0\0\0abc"s)),
             "cut short"));
  CHECK(says(refusal(folder.write("a.ptx", "// .version 7.0 .target sm_75\n")), "not PTX"));
  CHECK(
      says(refusal(folder.write("b.ptx", ".version 7.0\n.target sm_75\n.entry mesh_gpu_run2() {}")),
           "no kernel mesh_gpu_run"));
  CHECK(check_program(gathered(FakeGpus::program("antics"))));
}

TEST_CASE("source that is over the limit of any program is refused with its own limit") {
  const Scratch folder;
  const std::string path = folder.write("huge.cu", "");
  std::filesystem::resize_file(path, 300U << 20U);
  CHECK(says(refusal(path), "over the limit of 16MiB"));
}

TEST_CASE("a card or a driver that is too old makes a program unsupported, and bad PTX unusable") {
  Rig rig({{"capability", "86"}, {"driver", "12040"}});
  const auto ptx = [&](const std::string& head, const std::string& body = "{ ret; }") {
    return load_trouble(rig.folder.write("k.ptx", head + "\n.entry mesh_gpu_run() " + body));
  };
  const Trouble card = ptx(".version 8.0\n.target sm_90");
  CHECK(card.cause == Cause::unsupported);
  CHECK(says(card.why, "k.ptx is for sm_90, and the card is Test Double (sm_86"));
  const Trouble newer = ptx(".version 9.0\n.target sm_75");
  CHECK(newer.cause == Cause::unsupported);
  CHECK(says(newer.why, "driver for CUDA 12.4): CUDA_ERROR_UNSUPPORTED_PTX_VERSION"));
  const Trouble junk = ptx(".version 8.0\n.target sm_75", "{ ret");
  CHECK(junk.cause == Cause::bad_program);
  CHECK(says(junk.why, "line 1"));
}

TEST_CASE("without NVRTC source is accepted at submit, and unsupported on the member") {
  const Rig rig;
  const std::string path = rig.folder.write("k.cu", "junk");
  ::setenv("MESH_NVRTC", (rig.folder / "absent").c_str(), 1);
  CHECK(check_program(gathered(path)));
  CHECK(load_trouble(path).cause == Cause::unsupported);
  ::unsetenv("MESH_NVRTC");
}

TEST_CASE("the cache drops what was used longest ago, and believes nothing that is damaged") {
  const Scratch folder;
  const KernelCache cache{.folder = folder / "kernels", .max_bytes = 1000, .max_entries = 2};
  const auto store_at = [&](const std::string& key, time_t second) {
    cache.store(key, key + " image");
    const std::array<timespec, 2> times{{{second, 0}, {second, 0}}};
    ::utimensat(AT_FDCWD, (cache.folder + "/" + key).c_str(), times.data(), 0);
  };
  store_at("a", 1);
  store_at("b", 2);
  CHECK(cache.find("a") == "a image");
  store_at("c", 3);
  CHECK(!cache.find("b"));
  cache.store("d", std::string(1000, 'x'));
  CHECK(files_in(cache.folder).empty());
  cache.store("e", "image");
  folder.write("kernels/e", *read_file(folder / "kernels/e", 1000) + "!");
  CHECK(!cache.find("e"));
}

#ifdef MESH_HAS_TOOLKIT

TEST_CASE("a compile error names the file and the line, in a header too") {
  const Rig rig;
  ::mkdir((rig.folder / "parts").c_str(), 0700);
  rig.folder.write("top.h", "#pragma once\nstruct Top {};\n");
  rig.folder.write("parts/a.h", "#include \"../top.h\"\n#include \"b.h\"\n");
  rig.folder.write("parts/b.h", "\n\n__device__ int broken() { return nonsense; }\n");
  const std::string head = "#include \"mesh/gpu.h\"\n#include \"top.h\"\n";
  CHECK(says(refusal(rig.folder.write("k.cu", head + "# include \"parts/a.h\"\n")),
             "parts/b.h(3): error: identifier \"nonsense\""));
  const std::string path = rig.folder.write("k.cu", head + "\nTop top = 1;\n");
  CHECK(says(refusal(path), "k.cu does not compile: k.cu(4): error"));
  CHECK(refusal(path).find('\n') == std::string::npos);
  CHECK(load_trouble(path).cause == Cause::bad_program);
  CHECK(says(
      refusal(rig.folder.write("k.cu", head + "__global__ void mesh_gpu_run(mesh_gpu_batch) {}")),
      "extern \"C\""));
}

TEST_CASE("source is compiled once for each kind of card") {
  const Rig rig;
  const std::string cache = rig.folder / "kernels";
  Program program = gathered(MESH_SOURCE "/examples/collatz.cu");
  const Card card = must(Card::open(FakeGpus::uuid(0)));
  must(must(load(card, program, cache)).kernel(run_kernel));
  REQUIRE(files_in(cache).size() == 1);
  const std::string key = std::filesystem::path{files_in(cache).front()}.filename();
  CHECK(KernelCache{cache}.find(key)->starts_with("\177ELF"));
  KernelCache{cache}.store(key, "from the cache");
  CHECK(must(compile_for(90, 99000, program, cache)) == "from the cache");
  CHECK(says(must(compile_for(990, 99000, program, cache)), ".entry mesh_gpu_run"));
  program.bytes.insert(0, "\n");
  CHECK(must(compile_for(90, 99000, program, cache)).starts_with("\177ELF"));
  CHECK(says(trouble_of(compile_for(30, 99000, program, cache)).why, "the card is sm_30"));
  CHECK(
      says(trouble_of(compile_for(90, 11040, program, cache)).why, "CUDA 11.4, which is too old"));
}

TEST_CASE("the examples compile as source") {
  for (const char* name : {"render/render.cu", "faulty.cu"}) {
    const Program program = gathered(MESH_SOURCE "/examples/"s + name);
    CHECK(must(compile_for(75, 99000, program, "")).starts_with("\177ELF"));
  }
}

TEST_CASE("a fatbin loads on the cards that it has code for") {
  Rig rig;
  const std::string path = MESH_EXAMPLES "/collatz.fatbin";
  const Card card = must(Card::open(FakeGpus::uuid(0)));
  must(must(load(card, gathered(path), "")).kernel(run_kernel));
  rig.gpus.set("capability", "52");
  const Trouble trouble = load_trouble(path);
  CHECK(trouble.cause == Cause::unsupported);
  CHECK(says(trouble.why, "CUDA_ERROR_NO_BINARY_FOR_GPU"));
}

#endif

}  // namespace
}  // namespace mesh::test
