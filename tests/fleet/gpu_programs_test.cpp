// GPU programs from the command line, on the cards of the driver's double.
#include "gpu_double/fake_gpus.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

struct OnGpus : Story {
  FakeGpus gpus{scratch().path(), {{"cards", "2"}}};

  void add_with_cards(const std::string& name, const std::string& list, const Words& env = {}) {
    add(name, {"--cpus", "2", "--gpus", list}, Words{"env"} + gpus.environment() + env);
  }

  /// The real fatbin where the toolkit has built one.
  static std::string kernel(const std::string& name) {
    const std::string fatbin = built("examples/" + name + ".fatbin");
    return ::access(fatbin.c_str(), R_OK) == 0 ? fatbin : FakeGpus::program(name);
  }

  static bool has_toolkit() { return kernel("collatz").ends_with(".fatbin"); }

  Numbers values(const std::string& id) { return numbers_of(results(id), "result"); }
};

const std::string broken_source = "#include <mesh/gpu.h>\n\nint oops = nonsense;\n";

TEST_CASE_FIXTURE(OnGpus, "a card and the CPUs share a job, and give what the CPUs give alone") {
  add_with_cards("a", "0");
  const Words tiles{"--array", "0-255", "--setup", "width=64 height=32 tile=8 samples=1",
                    "--program"};
  const Numbers expected = values(complete(tiles + Words{example("render")}));
  REQUIRE(expected.size() == 256);
  CHECK(values(complete(tiles + Words{kernel("render")})) == expected);
  CHECK(values(complete(tiles + Words{kernel("render") + "," + example("render")})) == expected);

  const std::string id = submit({"--array", "1-1000000000000", "--mode", "count", "--program",
                                 kernel("collatz") + "," + example("collatz")});
  eventually("both variants have results", [&] {
    int working = 0;
    for (const Json& member : job(id)["shares"].elements()) {
      for (const Json& variant : member["variants"].elements()) {
        working += variant["done"].number() > 0 ? 1 : 0;
      }
    }
    return working == 2;
  });
  output({"cancel", id});
  eventually("the card is free", [&] { return gpus.users(0).empty(); });
}

TEST_CASE_FIXTURE(OnGpus, "an item that faults fails with the CUDA error, and no other does") {
  add_with_cards("a", "all");
  const std::string id =
      submit({"--array", "1-20000", "--op", "12345", "--program", kernel("faulty")});
  CHECK(mesh({"wait", id}).code == 1);
  CHECK(job(id)["done"].number() == 19999);
  const auto failed = results(id, {"--failed"});
  CHECK(numbers_of(failed, "item") == Numbers{12345});
  CHECK(mentions(output({"results", id, "--failed"}), "CUDA_ERROR_ILLEGAL_ADDRESS"));
}

TEST_CASE_FIXTURE(OnGpus, "a card that keeps failing is set aside, and another does its items") {
  gpus.set("broken", "0");
  add_with_cards("a", "0");
  const std::string id = submit({"--array", "1-1000", "--program", kernel("collatz")});
  await_explanation(id, "known to be good");
  add_with_cards("b", "1");
  output({"wait", id});
  CHECK(share(id, "b") == 1000);
}

TEST_CASE_FIXTURE(OnGpus,
                  "what is no GPU program, or cannot be one's items, is refused at submit") {
  add_with_cards("a", "0");
  write("junk.fatbin", "not what its name says");
  check_refused({"run", "--program", "junk.fatbin"}, {"junk.fatbin", "nvcc -fatbin"});
  check_refused({"run", "--program", kernel("collatz"), "--each-line", "junk.fatbin"}, {"--array"});
  write("broken.cu", broken_source);
  if (has_toolkit()) check_refused({"run", "--program", "broken.cu"}, {"broken.cu(3)", "nonsense"});
}

TEST_CASE_FIXTURE(OnGpus, "source is compiled by the members that have NVRTC") {
  add_with_cards("a", "0", {"MESH_NVRTC=absent"});
  write("broken.cu", broken_source);
  Launch unchecked = client({"submit", "--program", "broken.cu"});
  unchecked.env.emplace_back("MESH_NVRTC=absent");
  REQUIRE(run(unchecked).code == 0);
  const std::string broken = newest_job();
  await_explanation(broken, "NVRTC");
  if (!has_toolkit()) return;

  add_with_cards("b", "1");
  eventually("the error is the job's reason", [&] {
    return mentions(mesh({"explain", broken}).out + mesh({"job", broken}).out, "broken.cu(3)");
  });
  const std::string source = MESH_SOURCE "/examples/collatz.cu";
  CHECK(values(complete({"--array", "26-27", "--program", source})) == Numbers{10, 111});
}

}  // namespace
}  // namespace mesh::test
