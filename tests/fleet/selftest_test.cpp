// `mesh selftest gpu`, on the driver's double.
#include <csignal>
#include <filesystem>

#include "gpu_double/fake_gpus.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

struct Selftesting : Story {
  Selftesting() { std::filesystem::create_directory(temporary); }

  Launch selftest(const Words& options) {
    Launch launch = client(Words{"selftest", "gpu", "--small", "--time", "100ms"} + options);
    launch.env = launch.env + gpus.environment() + Words{"TMPDIR=" + temporary};
    return launch;
  }

  /// Otherwise the test can only say so.
  bool has_kernels() {
    if (std::filesystem::exists(built("examples/collatz.fatbin"))) return true;
    const Ended ended = run(selftest({}));
    CHECK(ended.code == 1);
    CHECK(mentions(ended.err, "CUDA toolkit"));
    return false;
  }

  void check_nothing_is_left() {
    CHECK(std::filesystem::is_empty(temporary));
    CHECK(descendants(::getpid()).empty());
  }

  const std::string temporary = scratch() / "tmp";
  FakeGpus gpus{scratch().path(), {{"cards", "2"}, {"memory", "8589934592"}}};
};

TEST_CASE_FIXTURE(Selftesting, "the self-test passes on the double, and shows none of its times") {
  if (!has_kernels()) return;
  const Ended ended = Process(selftest({"--card", "1", "--json"})).wait(10 * patience);
  REQUIRE_MESSAGE(ended.code == 0, ended.out, ended.err);
  const Json report = Json::parse(ended.out);
  CHECK(report["ok"].flag());
  CHECK(report["cards"].elements().at(1)["uuid"].text() == FakeGpus::uuid(1));
  Words passed;
  for (const Json& check : report["checks"].elements()) {
    const std::string name = check["name"].text();
    if (check["status"].text() == "ok" || name == "nvrtc") passed.push_back(name);
  }
  CHECK(passed ==
        Words{"collatz", "render", "nvrtc", "fault", "render speed", "collatz speed", "service"});
  CHECK(mentions(ended.out, "picture is identical"));
  CHECK(report["timings"].elements().empty());
  CHECK_FALSE(mentions(ended.out, "%"));
  CHECK_FALSE(mentions(ended.out, " ms"));
  for (const FakeGpus::Launch& launch : gpus.launches()) REQUIRE(launch.card == 1);
  check_nothing_is_left();
}

TEST_CASE_FIXTURE(Selftesting, "the self-test reports a card that fails an innocent item") {
  if (!has_kernels()) return;
  gpus.set("fault_at", "77");
  Process test(selftest({}));
  eventually("the fault is checked", [&] { return mentions(test.out(), " fault "); });
  CHECK(mentions(test.out(), "failed   collatz"));
  CHECK(mentions(test.out(), "only item 62 should have failed"));

  // An interrupt ends it all at once.
  test.signal(SIGTERM);
  CHECK(test.wait().code == 130);
  check_nothing_is_left();
}

TEST_CASE_FIXTURE(Selftesting, "the self-test says why it cannot begin") {
  CHECK(mentions(mesh({"selftest", "cpu"}).err, "mesh selftest gpu"));
  CHECK(run(selftest({"--card", "2"})).code == 2);
  gpus.set("init", "803");
  const Ended ended = run(selftest({"--json"}));
  CHECK(ended.code == 1);
  CHECK(mentions(ended.err, "there is no GPU to test: "));
  CHECK(mentions(Json::parse(ended.out)["why"].text(), "driver"));
  check_nothing_is_left();
}

}  // namespace
}  // namespace mesh::test
