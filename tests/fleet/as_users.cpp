// A member that runs as root runs each user's jobs and services as that user, or not at all.
#include <csignal>

#include "gpu_double/fake_gpus.hpp"
#include "shared_host.hpp"

namespace mesh::test {
namespace {

TEST_SUITE_BEGIN("needs-root");

TEST_CASE("commands run as their user, with that host's groups and nothing of the member's") {
  if (!can_act_as_users()) return;
  SharedHost host;
  if (!host.can_mount()) return;
  host.write("group", "root:x:0:\ncrew:x:4242:daemon\n");
  host.add("a", {"--cpus", "2"}, Words{"env", "SECRET=sesame"} + SharedHost::with_own("group"));
  const Words ids{"run", "--shell", "id -ru; id -u; id -G"};
  CHECK(host.output_as("daemon", ids) == host.shell("id -u daemon; id -u daemon").out +
                                             lines_of(host.shell("id -g daemon").out).at(0) +
                                             " 4242\n");
  CHECK(host.output_as("bin", ids) == host.shell("id -u bin; id -u bin; id -g bin").out);
  CHECK(host.output({"run", "--", "id", "-u"}) == "0\n");
  CHECK(host.member("a")["user"].text() == "root");

  const std::string worker = host.output_as(
      "bin", {"run", "--shell",
              "tr '\\0' '\\n' < /proc/$PPID/environ; grep -E '^(Uid|CapPrm)' /proc/$PPID/status"});
  const std::string uid = "\t" + SharedHost::uid_of("bin");
  CHECK(mentions(worker, "Uid:" + uid + uid + uid + uid));
  CHECK(mentions(worker, "CapPrm:\t0000000000000000"));
  CHECK(!mentions(worker, "sesame"));
}

TEST_CASE("a required path is checked with the user's rights") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1"});
  host.as_root("touch closed/input");
  const Words needy{"--require", host.scratch() / "closed/input", "--", "true"};
  host.complete(needy);
  const Ended ended = host.mesh_as("bin", Words{"submit"} + needy);
  const std::string why = "closed/input is missing: permission denied";
  if (ended.code == 0) host.await_explanation(host.newest_job(), why);
  CHECK((ended.code == 0 || mentions(ended.err, why)));
}

TEST_CASE("a member that does not know the user is not eligible, and says so") {
  if (!can_act_as_users()) return;
  SharedHost host;
  if (!host.can_mount()) return;
  host.write("passwd", "root:x:0:0::/root:/bin/sh\n");
  host.add("a", {"--cpus", "0"});
  host.add("b", {"--cpus", "1"}, SharedHost::with_own("passwd"));
  const std::string id = host.submit_as("daemon", {"--shell", "id -u >> ran"});
  host.await_explanation(id, "no user daemon");
  Process deploy(host.launch_as("daemon", {host.scratch() / "mesh", "deploy", "idler", "--shell",
                                           "id -u >> ran; exec sleep 600"}));
  eventually("the service's reason names the user", [&] {
    return mentions(host.mesh({"explain", "idler"}).out, "no user daemon");
  });
  CHECK(host.read("daemon/ran").empty());

  host.add("c", {"--cpus", "2"});
  host.await_job(id, "done");
  host.await_home("idler", "c");
  CHECK(host.await_lines("daemon/ran", 2) == Words(2, SharedHost::uid_of("daemon")));
}

TEST_CASE("--no-root-work is remembered until --root-work, and holds for root alone") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1", "--no-root-work"});
  const std::string id = host.submit({"--shell", "touch ran"});
  host.await_explanation(id, "root's work");
  host.complete_as("bin", {"--", "true"});
  host.stop("a");
  host.resume("a");
  CHECK(host.member("a")["no_root_work"].flag());
  host.await_explanation(id, "root's work");
  CHECK(host.owner_of("ran").empty());
  host.stop("a");
  host.resume("a", {"--root-work"});
  host.await_job(id, "done");
}

TEST_CASE("a program runs as its user, whose library path root's loader never sees") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "0"});
  host.add_closed("b", {"--cpus", "1"});
  const std::string program = host.published(test_program("whoami"));
  host.as_root(
      "echo junk > closed/libc.so.6; mkdir lib; cp whoami.so lib/extra.so; "
      "chmod -R a+rX lib; printf 'hello\\nextra.so\\n' > lines; chmod 644 lines");
  const std::string path = host.scratch() / "closed:" + host.scratch() / "lib";
  const Words command{"env", "LD_LIBRARY_PATH=" + path, host.scratch() / "mesh", "run"};
  const Words options{"--program", program, "--each-line", "../lines"};
  REQUIRE(host.run(host.launch_as("bin", command + options)).code == 0);
  const std::string id = host.newest_job();
  CHECK(numbers_of(host.results(id), "result") == Numbers(2, ::getpwnam("bin")->pw_uid));
  eventually("the log has what it printed", [&] {
    return mentions(host.process("b").err(), "bin's job " + id + " printed: hello");
  });
}

TEST_CASE("a GPU program runs as its user, with a cache of that user's own") {
  if (!can_act_as_users()) return;
  SharedHost host;
  const std::string kernel = FakeGpus::program("render");
  if (host.shell_as("bin", "test -r " + kernel).code != 0) {
    MESSAGE("skipped: other users cannot read the driver's double in the build folder");
    return;
  }
  const FakeGpus gpus{host.scratch() / "bin", {{"cards", "1"}}};
  host.add("a", {"--cpus", "1", "--gpus", "all"}, Words{"env"} + gpus.environment());
  host.as_root("chown bin bin/*");
  const Words tiles{"-a", "0-31", "--setup", "width=64 height=32 tile=8 samples=1", "--program"};
  host.output_as("bin", Words{"run", "--image", "card.png"} + tiles + Words{kernel});
  host.output(Words{"run", "--image", "cores.png"} + tiles + Words{example("render")});
  CHECK(host.read("bin/card.png") == host.read("cores.png"));

  const std::string id = host.submit_as("bin", {"-a", "1-1000000000000", "--mode", "count",
                                                "--program", FakeGpus::program("collatz")});
  eventually("it has results", [&] { return host.job(id)["done"].number() > 0; });
  const auto users = gpus.users(0);
  REQUIRE(!users.empty());
  CHECK(host.owner_of("/proc/" + std::to_string(*users.begin())) == "bin");
  host.output({"cancel", id});
  if (::access(built("examples/collatz.fatbin").c_str(), R_OK) != 0) return;
  host.complete_as("bin", {"-a", "27", "--program", MESH_SOURCE "/examples/collatz.cu"});
  CHECK(host.owner_of("members/a/users/bin/kernels/*") == "bin");
  CHECK(host.owner_of("members/a/kernels/*").empty());
}

TEST_CASE("a user's services keep their state and output through moves and a checkpoint") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "2"});
  host.add_closed("b", {"--cpus", "2"});
  host.output_as("daemon", {"deploy", "counter", "--on", "a", "--program",
                            host.published(example("counter"))});
  const std::string talk =
      "id -un >> {state}/log; tail -n 9 {state}/log | wc -l; id -un >&2; exec sleep 600";
  host.output_as("daemon", {"deploy", "talker", "--on", "a", "--shell", talk});
  const auto await_output = [&](const std::string& out) {
    eventually("the output is " + out, [&] {
      return host.output_as("daemon", {"logs", "talker"}) == out;
    });
  };
  await_output("1\n");
  CHECK(host.output_as("daemon", {"call", "counter", "add 5"}) == "5\n");
  CHECK(host.owner_of("members/a/users/daemon/services/folders/*/log") == "daemon");
  CHECK(host.shell_as("bin", "ls ../members/a/users/daemon/services/output").code != 0);
  for (const char* name : {"counter", "talker"}) host.output({"move", name, "--to", "b"});
  await_output("1\n2\n");
  for (const pid_t pid : descendants(host.process("b").pid())) {
    const std::string owner = host.owner_of("/proc/" + std::to_string(pid));
    CHECK((owner == "daemon" || owner.empty()));
  }

  host.output_as("daemon", {"undeploy", "counter"});
  host.output_as("daemon", {"deploy", "counter", "--on", "b", "--program", "../counter.so"});
  CHECK(host.output_as("daemon", {"call", "counter", "get"}) == "5\n");
}

TEST_CASE("a user who kills or stops a worker costs the member nothing") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1"});
  host.complete_as("bin", {"--shell", "[ -e once ] || { touch once; kill -9 $PPID; sleep 600; }"});
  const Words stopper{"--grace", "100ms", "--shell", "kill -STOP $PPID; echo >> stops; sleep 600"};
  const std::string id = host.submit_as("bin", stopper);
  host.await_lines("bin/stops", 1);
  host.output_as("bin", {"cancel", id});
  host.complete_as("daemon", {"--", "true"});
  const Ended late = host.mesh_as("bin", {"run", "--item-timeout", "2s", "--grace", "100ms",
                                          "--shell", "kill -STOP $PPID; sleep 600"});
  CHECK(mentions(late.err, "timed out after 2s"));

  host.submit_as("bin", stopper);
  host.await_lines("bin/stops", 2);
  host.kill("a");
  eventually("nothing outlives the member", [] { return descendants(::getpid()).empty(); });
}

TEST_SUITE_END();

}  // namespace
}  // namespace mesh::test
