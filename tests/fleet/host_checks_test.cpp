// `mesh selftest`: each finding appears on a host that has that ailment, with its cure.
#include <fmt/core.h>

#include <filesystem>

#include "gpu_double/fake_gpus.hpp"
#include "hosts.hpp"
#include "net/endpoint.hpp"

namespace mesh::test {
namespace {

struct Examining : Story {
  /// "STATUS: detail; fix" of one check, on the folder of the member a.
  std::string verdict(const std::string& check, const Words& flags = {}, const Words& env = {},
                      const Words& wrapper = {}) {
    Launch launch = client({});
    launch.argv = wrapper + Words{built("bin/mesh"), "--dir",  folder("a"), "selftest",
                                  "--json",          "--only", check} +
                  flags;
    launch.env = launch.env + env;
    const Ended ended = run(launch);
    INFO(ended.err);
    const Json report = Json::parse(ended.out);
    const Json row = report["checks"].elements().at(0);
    const std::string status = row["status"].text();
    CHECK(ended.code == (status == "failed" ? 1 : 0));
    CHECK(report["ok"].flag() == (status != "failed"));
    CHECK(row["fix"].is_null() == (status == "ok" || status == "skipped"));
    return fmt::format("{}: {}; {}", status, row["detail"].text(),
                       row["fix"].is_null() ? "" : row["fix"].text());
  }

  /// The same, under programs/ailing_host.cpp, with the stand-ins in the scratch folder `root`.
  std::string ailing(const std::string& check, const Words& ailments = {}) {
    return verdict(check, {},
                   ailments + Words{"LD_PRELOAD=" + test_program("ailing_host"),
                                    "ASAN_OPTIONS=verify_asan_link_order=0",
                                    "AILING_ROOT=" + scratch() / "root"});
  }

  static void expect(const std::string& verdict, const std::string& status,
                     const Words& words = {}) {
    INFO(verdict);
    CHECK(verdict.starts_with(status + ":"));
    for (const std::string& word : words) CHECK_MESSAGE(mentions(verdict, word), word);
  }
};

TEST_CASE_FIXTURE(Examining, "a sound host passes every check, and keeps nothing of them") {
  std::filesystem::create_directory(scratch() / "tmp");
  Launch launch = client({});
  launch.argv = {built("bin/mesh"), "selftest", "--listen", "127.0.0.1:0", "--gpus", "none"};
  launch.env.push_back("TMPDIR=" + scratch() / "tmp");
  const Ended ended = run(launch);
  REQUIRE_MESSAGE(ended.code == 0, ended.out, ended.err);
  CHECK(mentions(ended.out, "ok       job          a temporary member ran a command"));
  CHECK(mentions(ended.out, "warning  address      127.0.0.1:"));
  CHECK(mentions(ended.out, "fix: for a fleet of several hosts, give --listen"));
  CHECK(mentions(ended.err, "no check failed"));
  CHECK(std::filesystem::is_empty(scratch() / "tmp"));
  CHECK_FALSE(std::filesystem::exists(scratch() / "state"));

  for (const Words& wrong : {Words{"--only", "disks"}, Words{"--listen", "7421"}}) {
    const Ended refused = mesh(Words{"selftest"} + wrong);
    CHECK(refused.code == 2);
    CHECK(mentions(refused.err, wrong.front() + ": "));
  }
}

TEST_CASE_FIXTURE(Examining, "the checks go by a running member, and then by what it remembered") {
  add("a", {"--cpus", "60000", "--http", "127.0.0.1:0"});
  const std::string address = json({"status"})["address"].text();
  expect(verdict("member"), "ok", {"a leads"});
  expect(verdict("port"), "ok", {"listens on " + address});
  expect(verdict("http"), "ok", {"the member has"});
  expect(verdict("offer"), "warning", {"--cpus offers 60000"});
  expect(verdict("offer", {"--cpus", "1"}), "ok");
  expect(verdict("offer", {"--mem", "900000G"}), "warning", {"--mem auto"});

  add("b", {"--cpus", "1"}, {"prlimit", "--nofile=300"});
  expect(verdict("peers"), "ok", {"1 peer"});
  expect(verdict("descriptors", {"--dir", folder("b")}), "warning", {"300 files"});
  expect(verdict("member"), "warning", {"warns"});
  stop("a");
  eventually("b has no leader", [&] { return json({"status"})["leader"].is_null(); });
  expect(verdict("member", {"--dir", folder("b")}), "warning", {"no leader"});
  expect(verdict("peers", {"--dir", folder("b")}), "warning", {"a at " + address, "refused"});

  expect(verdict("member"), "skipped");
  const auto squatter = listen_at(*parse_endpoint(address));
  REQUIRE(squatter);
  expect(verdict("port"), "failed", {address, "in use", "ss -ltnp"});
  expect(verdict("http", {"--http", address}), "failed", {"another port with --http"});
  expect(verdict("port", {"--listen", "127.0.0.1:0"}), "ok", {"is free"});
  write("node.toml", "listen = '127.0.0.1:0'\n");
  expect(verdict("port", {"--config", "node.toml"}), "ok");

  REQUIRE(shell("touch -d '+3 hours' members/a/identity").code == 0);
  expect(verdict("clock"), "warning", {"behind", "set-ntp"});
}

TEST_CASE_FIXTURE(Examining, "a folder that no member can use fails") {
  write("members/a", "a file");
  expect(verdict("folder"), "failed", {"is not a folder"});
  std::filesystem::remove(folder("a"));
  write("members/a/identity", "rubbish");
  expect(verdict("folder"), "failed", {"identity", "new --dir"});
  std::filesystem::remove(folder("a") + "/identity");
  REQUIRE(shell("chmod 777 members/a").code == 0);
  expect(verdict("folder"), "warning", {"chmod go-w"});

  add("b", {"--cpus", "1"});
  add("c", {"--cpus", "1"});
  output({"remove", "c"});
  eventually("c has ended", [&] { return !process("c").running(); });
  kill("c");
  expect(verdict("folder", {"--dir", folder("c")}), "failed", {"was removed", "--join"});
}

TEST_CASE_FIXTURE(Examining, "a disk that is remote, volatile, full, slow or broken is found") {
  expect(ailing("folder", {"AILING_TYPE=0xef53", "AILING_FLAGS=0"}), "ok", {"is new"});
  expect(ailing("folder", {"AILING_TYPE=0x6969"}), "warning", {"NFS", "local disk"});
  expect(ailing("folder", {"AILING_TYPE=0x01021994"}), "warning", {"tmpfs", "reboot"});
  expect(ailing("folder", {"AILING_TYPE=0xef53", "AILING_FLAGS=8"}), "warning", {"noexec"});
  expect(ailing("room", {"AILING_FREE_MIB=2048"}), "ok", {"2GiB"});
  expect(ailing("room", {"AILING_FREE_MIB=500"}), "warning", {"500MiB"});
  expect(ailing("room", {"AILING_FREE_MIB=3"}), "failed", {"3MiB"});
  expect(ailing("room", {"AILING_FREE_MIB=2048", "AILING_INODES=7"}), "failed", {"7 inodes"});
  expect(ailing("sync", {"AILING_SYNC_MS=0"}), "ok");
  expect(ailing("sync", {"AILING_SYNC_MS=60"}), "warning", {"every submit waits", "faster"});
  expect(ailing("sync", {"AILING_SYNC_ERRNO=5"}), "failed", {"Input/output error", "dmesg"});
}

TEST_CASE_FIXTURE(Examining, "what the kernel and systemd would keep from a member is found") {
  expect(verdict("descriptors", {}, {}, {"prlimit", "--nofile=40"}), "failed", {"LimitNOFILE"});
  expect(verdict("descriptors", {}, {}, {"prlimit", "--nofile=40:1024"}), "ok", {"1024"});
  expect(ailing("clock"), "ok");
  expect(ailing("clock", {"AILING_CLOCK=0x40"}), "warning", {"not synchronised"});

  write("root/proc/self/cgroup", "0::/\n");
  write("root/proc/self/mountinfo", "");
  expect(ailing("cgroups"), "warning", {"no cgroup v2", "Delegate=yes"});
  write("root/proc/self/mountinfo",
        fmt::format("1 1 0:1 / {} rw - cgroup2 cgroup2 rw\n", scratch() / "groups"));
  write("groups/cgroup.controllers", "cpu memory\n");
  expect(ailing("cgroups"), "warning", {"not delegated"});
  write("groups/cgroup.type", "domain\n");
  expect(ailing("cgroups"), "ok", {"by cgroup"});

  const std::string logind = "root/etc/systemd/logind.conf";
  write(logind, "[Login]\nKillExcludeUsers=\n#KillUserProcesses=yes\n");
  expect(ailing("logout"), "ok");
  write(logind, "[Login]\nKillExcludeUsers=\nKillUserProcesses = yes\n");
  expect(ailing("logout"), "warning", {"enable-linger"});
}

TEST_CASE_FIXTURE(Examining, "a broken driver is a fault only where its cards were asked for") {
  FakeGpus gpus{scratch().path(), {{"cards", "2"}}};
  expect(verdict("gpu", {}, gpus.environment()), "ok", {"2 cards"});
  expect(verdict("gpu", {"--gpus", "5"}, gpus.environment()), "failed", {"no visible card"});
  gpus.set("init", "803");
  expect(verdict("gpu", {}, gpus.environment()), "warning", {"driver", "nvidia-smi"});
  expect(verdict("gpu", {"--gpus", "all"}, gpus.environment()), "failed", {"--gpus none"});
}

TEST_CASE_FIXTURE(Examining, "the trial job fails where no member can run") {
  expect(verdict("job", {}, {"TMPDIR=" + scratch() / "missing"}), "failed", {"TMPDIR"});
  const std::string part = R"sh(mkdir part && cd "$(dirname "$(command -v mesh)")" &&
    cp mesh mesh-selftest "$OLDPWD/part" && cd "$OLDPWD" && )sh";
  const Ended lacking = shell(part + "part/mesh selftest --only job");
  CHECK(lacking.code == 1);
  CHECK(mentions(lacking.out, "part/mesh-node: No such file"));
  write("part/mesh-node", "#!/bin/sh\necho 'out of order' >&2\n");
  const Ended broken = shell(
      "chmod +x part/* && cp part/mesh-node part/mesh-worker && part/mesh selftest --only job");
  CHECK(broken.code == 1);
  CHECK(mentions(broken.out, "did not start: out of order"));
}

TEST_CASE("an address at which others cannot reach a member is found" *
          doctest::test_suite("needs-namespaces")) {
  if (!has_namespaces()) return;
  Examining story;
  Network network;
  network.add_host("a");
  network.add_host("other");
  story.write("hosts", "127.0.1.1 myself\n");
  story.write("nsswitch.conf", "passwd: files\nhosts: files\n");
  const Words on_a =
      network.on("a") + Words{"unshare",
                              "--mount",
                              "sh",
                              "-c",
                              ("for file in hosts nsswitch.conf; do mount --bind $file /etc/$file; "
                               "done; exec \"$@\""),
                              "sh"};
  const auto advertising = [&](const std::string& address) {
    return story.verdict("address", {"--listen", "0.0.0.0:7421", "--advertise", address}, {}, on_a);
  };
  Examining::expect(advertising("auto"), "ok", {"10.0.0.1:7421"});
  Examining::expect(advertising("127.0.0.1:0"), "failed", {"other hosts cannot reach"});
  Examining::expect(advertising("nowhere:0"), "failed", {"cannot resolve", "DNS"});
  Examining::expect(advertising("myself:0"), "warning", {"/etc/hosts"});
  Examining::expect(advertising("10.0.0.1:7000"), "failed", {"refused", "agree"});
  Examining::expect(advertising("10.0.0.2:0"), "warning", {"router"});
  Examining::expect(story.verdict("port", {"--listen", "10.0.0.2:7421"}, {}, on_a), "failed",
                    {"ip address"});
  Examining::expect(
      story.verdict("address", {"--listen", "0.0.0.0:7421"}, {}, {"unshare", "--net"}), "failed",
      {"no address", "bring the network up"});

  Launch stranger = story.member_launch("b", {"--listen", "0.0.0.0:7000"});
  stranger.argv = on_a + stranger.argv;
  story.start("b", stranger);
  Examining::expect(advertising("10.0.0.1:7000"), "failed", {"another program"});
}

}  // namespace
}  // namespace mesh::test
