// `mesh up --hosts` and `mesh down --hosts`, against a real sshd on each of several hosts.
#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "hosts.hpp"

namespace mesh::test {
namespace {

/// Every host has a user ada, and each sees a list of users of its own, so that all homes are in
/// the scratch folder. The commands run on the host `laptop`, whose home has ssh's config and keys.
struct SshHosts : Story {
  SshHosts() {
    write("tools/ssh", fmt::format(R"(#!/bin/sh
echo "$*" >> {0}/ssh-commands
[ -z "$IN_TURN" ] || exec flock -n {0}/turn /usr/bin/ssh "$@"
exec /usr/bin/ssh "$@"
)",
                                   scratch().path()));
    write("homes/laptop/.ssh/config", "Host *\nUser ada\nIdentityAgent none\n");
    must(R"sh(chmod 755 . tools/ssh; chmod go-w homes/laptop/.ssh/config
      ssh-keygen -qt ed25519 -N '' -f host-key
      ssh-keygen -qt ed25519 -N '' -f homes/laptop/.ssh/id_ed25519
      install -m 644 homes/laptop/.ssh/id_ed25519.pub authorized
      echo "* $(cat host-key.pub)" > homes/laptop/.ssh/known_hosts
      tar -c -C "$0/.." --transform 's,^,mesh/,' --mode a+rX \
        bin/mesh bin/mesh-node bin/mesh-worker bin/mesh-remote | gzip -1 > bundle.tar.gz)sh");
    network.add_host("laptop");
    write_users("laptop", "laptop");
  }
  SshHosts(const SshHosts&) = delete;
  SshHosts& operator=(const SshHosts&) = delete;

  /// A case that fails leaves members behind.
  ~SshHosts() {
    for (const pid_t pid : member_processes()) ::kill(pid, SIGKILL);
  }

  void must(const std::string& script) {
    const Ended ended = shell("set -e; umask 022\n" + script);
    REQUIRE_MESSAGE(ended.code == 0, script, ": ", ended.err);
  }

  void write_users(const std::string& host, const std::string& home) {
    write(host + ".passwd",
          fmt::format("root:*:0:0::{0}:/bin/sh\nsshd:*:1:1::/run/sshd:/bin/false\n"
                      "ada:*:65534:65534::{0}:/bin/sh\n",
                      scratch() / ("homes/" + home)));
    must("chmod 644 " + host + ".passwd");
  }

  Words on(const std::string& host) const {
    return network.on(host) +
           Words{"unshare",
                 "--mount",
                 "sh",
                 "-ec",
                 ("mount --bind $0 /etc/passwd; mount -t tmpfs run /run; mkdir -m 755 /run/sshd; "
                  "exec \"$@\""),
                 scratch() / (host + ".passwd")};
  }

  /// The scratch folder `path/NAME` comes first in its PATH. With no home it has no sshd.
  void add_host(const std::string& name, const std::string& home) {
    network.add_host(name);
    const std::string config = "homes/laptop/.ssh/config";
    write(config,
          fmt::format("{}Host {}\nHostName {}\n", read(config), name, network.address(name)));
    if (home.empty()) return;
    write_users(name, home);
    must(fmt::format("install -d -o 65534 homes/{}; install -d homes path path/{}", home, name));
    write(name + ".sshd",
          fmt::format("HostKey {0}/host-key\nAuthorizedKeysFile {0}/authorized\nStrictModes no\n"
                      "PidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
                      "KexAlgorithms curve25519-sha256\nListenAddress {1}\n"
                      "SetEnv PATH={0}/path/{2}:/usr/bin:/bin\n",
                      scratch().path(), network.address(name), name));
    auto& server = servers[name] = std::make_unique<Process>(
        Launch{.argv = on(name) +
                       Words{"/usr/sbin/sshd", "-D", "-e", "-f", scratch() / (name + ".sshd")}});
    eventually("sshd listens", [&] {
      if (!server->running()) throw std::runtime_error("sshd did not start: " + server->err());
      return mentions(server->err(), "Server listening");
    });
  }

  Launch laptop_launch(const Words& arguments) {
    return {.argv = on("laptop") + Words{program} + arguments,
            .env = Words{"XDG_STATE_HOME=" + scratch() / "state",
                         "PATH=" + scratch() / "tools:/usr/bin:/bin:/usr/sbin"} +
                   variables,
            .cwd = scratch().path()};
  }
  Ended on_laptop(const Words& arguments) { return run(laptop_launch(arguments)); }

  /// Leaves the whole outcome in `last`, and returns each host's result.
  Words on_hosts(const std::string& command, const Words& flags, int code) {
    last = on_laptop(Words{command, "--hosts", "hosts.txt", "--json"} + flags);
    REQUIRE_MESSAGE(last.code == code, last.out, last.err);
    return column("result");
  }
  Words up(const Words& flags = {}, int code = 0) {
    return on_hosts("up", Words{"--bundle", "bundle.tar.gz"} + flags, code);
  }
  Words down(int code = 0) { return on_hosts("down", {}, code); }

  Words column(const std::string& field) const {
    Words cells;
    for (const Json& row : Json::parse(last.out)["hosts"].elements()) {
      const std::string cell = row[field].dump();
      cells.push_back(cell.starts_with('"') ? row[field].text() : cell);
    }
    return cells;
  }

  static std::vector<pid_t> member_processes() {
    std::vector<pid_t> all = descendants(::getpid());
    std::erase_if(all, [](pid_t pid) { return !mentions(command_line(pid), "--ready-fd"); });
    return all;
  }

  Network network;
  std::map<std::string, std::unique_ptr<Process>> servers;
  std::string program = built("bin/mesh");
  Words variables;
  Ended last;
};

bool can_run_sshd() {
  if (!has_namespaces()) return false;
  if (::geteuid() != 0) MESSAGE("skipped: only root can run sshd for another user");
  return ::geteuid() == 0;
}

TEST_SUITE_BEGIN("needs-namespaces");

TEST_CASE("a fleet starts over ssh on a shared home, serves the laptop, stops and resumes") {
  if (!can_run_sshd()) return;
  SshHosts story;
  for (const char* name : {"a", "b", "c"}) story.add_host(name, "shared");
  const std::string note = "note=it's $(touch made) `x` ; *";
  const std::string hosts =
      "\xef\xbb\xbf# the lab\r\n* --cpus 1 --when-busy ignore\r\n\r\na\r\n"
      "ada@b --label \"" +
      note + "\"  # old\r\nssh://c:22 --name gpu ";
  story.write("hosts.txt", hosts + "slots=2");

  CHECK(story.up() == Words{"founded", "joined", "joined"});
  CHECK(story.column("copied") == Words{"true", "false", "false"});
  CHECK(story.column("dir").at(2) == story.scratch() / "homes/shared/.local/state/mesh-hosts/gpu");
  const std::string fleet = Json::parse(story.last.out)["fleet"].text();
  const std::string certificate = story.read("state/mesh/client");
  CHECK_FALSE(certificate.empty());
  const std::vector<pid_t> members = SshHosts::member_processes();
  CHECK(members.size() == 3);
  for (const pid_t pid : members) CHECK_FALSE(mentions(command_line(pid), "mesh1_"));
  CHECK(mentions(story.read("ssh-commands"), "BatchMode=yes"));
  CHECK_FALSE(mentions(story.read("ssh-commands"), "mesh1_"));

  for (const Json& row : Json::parse(story.on_laptop({"members", "--json"}).out).elements()) {
    const std::string name = row["name"].text();
    CHECK(row["voter"].flag());
    CHECK(row["cpus"].number() == (name == "gpu" ? 2 : 1));
    if (name == "b") CHECK(row["labels"].elements().at(0).text() == note);
  }
  CHECK(story.on_laptop({"run", "--on", "gpu", "--shell", "echo $MESH_MEMBER $(id -un)"}).out ==
        "gpu ada\n");

  story.write("hosts.txt", hosts + "slots=3");
  CHECK(story.up() == Words{"running", "running", "running"});
  CHECK(SshHosts::member_processes() == members);
  CHECK(occurrences(story.last.err, "runs with other options") == 1);

  CHECK(story.down() == Words{"stopped", "stopped", "stopped"});
  eventually("the members have gone", [] { return SshHosts::member_processes().empty(); });
  CHECK(story.down() == Words{"absent", "absent", "absent"});

  // No member waits for its quorum, so one at a time is enough.
  story.variables = {"IN_TURN=1"};
  CHECK(story.up({"-j", "1"}) == Words{"resumed", "resumed", "resumed"});
  story.variables.clear();
  CHECK(Json::parse(story.last.out)["fleet"].text() == fleet);
  CHECK(story.on_laptop({"logs", "1"}).out == "gpu ada\n");
  CHECK(story.read("state/mesh/client") == certificate);
  story.down();
}

TEST_CASE("hosts that fail over ssh are named with their lines, and the rest go on") {
  if (!can_run_sshd()) return;
  SshHosts story;
  story.add_host("off", "");
  for (const char* name : {"arm", "a", "b"}) story.add_host(name, name);
  story.write("path/arm/uname", "#!/bin/sh\necho s390x\n");
  story.must("chmod 755 path/arm/uname");
  story.write("hosts.txt",
              "off\narm\nroot2@a --name stranger\nb --mem 4\na --dir ~/state\n"
              "b --name twin --dir " +
                  story.scratch() / "homes/a/state\n");
  story.must("install -d -m 755 -o 65534 homes/a/state");

  CHECK(story.up({}, 1) == Words{"failed", "failed", "failed", "failed", "founded", "failed"});
  for (const char* words :
       {"hosts.txt:1: off: ssh: connect to host", "hosts.txt:2: arm: it is s390x", "ssh-copy-id",
        "hosts.txt:4: b: --mem: ", "folder of the member a", "1 of 6 hosts up"}) {
    CHECK_MESSAGE(mentions(story.last.err, words), words, " in ", story.last.err);
  }
  CHECK(std::filesystem::is_empty(story.scratch() / "homes/arm"));

  // The first host is new, and the fleet is on the second.
  story.write("hosts.txt", "b --mem 4G\na --dir state\n");
  CHECK(story.up() == Words{"joined", "running"});

  // Without its hosts the fleet is not founded again.
  story.write("other.txt", "b --name new --listen 0.0.0.0:7000\n");
  const Ended second = story.on_laptop({"up", "--hosts", "other.txt"});
  CHECK(second.code == 2);
  CHECK(mentions(second.err, "mesh logout"));

  story.write("hosts.txt", "b\noff\na --dir state\n");
  CHECK(story.down(1) == Words{"stopped", "failed", "stopped"});

  story.write("hosts.txt", "a\n");
  story.write("bare.config",
              "UserKnownHostsFile /dev/null\nHostName " + story.network.address("a"));
  story.up({"-F", "bare.config"}, 1);
  CHECK(mentions(story.last.err, "accept-new"));
  story.up({"-o", "Port=23"}, 1);
  CHECK(mentions(story.last.err, "port 23"));

  story.servers["a"]->signal(SIGSTOP);
  story.up({"--host-timeout", "300ms"}, 1);
  CHECK(mentions(story.last.err, "no answer in 300ms"));
  story.write("ssh-commands", "");
  Process waiting(story.laptop_launch({"up", "--hosts", "hosts.txt", "-o", "ConnectTimeout=600"}));
  story.await_lines("ssh-commands", 1);
  waiting.signal(SIGTERM);
  CHECK(waiting.wait().code == 130);
  for (const pid_t pid : descendants(::getpid())) CHECK_FALSE(mentions(command_line(pid), "Batch"));
}

TEST_CASE("an unpacked bundle copies itself over ssh, and leaves the laptop's own member alone") {
  if (!can_run_sshd()) return;
  SshHosts story;
  for (const char* name : {"a", "b"}) story.add_host(name, name);
  story.must("tar -xf bundle.tar.gz; touch mesh/NEEDS mesh/private; cp mesh/bin/* path/a/");
  story.program = story.scratch() / "mesh/bin/mesh";
  story.write("hosts.txt", "a\nb\n");
  REQUIRE(story.on_laptop({"up", "-n", "1"}).code == 0);

  CHECK(story.on_hosts("up", {}, 0) == Words{"founded", "joined"});
  CHECK(story.column("copied") == Words{"false", "true"});
  CHECK(story.column("mesh").at(0) == story.scratch() / "path/a/mesh");
  story.must("cd homes/b/.local/share/mesh-bundles/$(uname -m); test -e NEEDS -a ! -e private");
  const std::string login = story.scratch() / "state/mesh/hosts";
  CHECK(mentions(story.last.err, "export MESH_DIR=" + login));
  CHECK(story.on_laptop({"--dir", login, "run", "--on", "b", "echo", "hello"}).out == "hello\n");
  CHECK(Json::parse(story.on_laptop({"status", "--json"}).out)["self"].text() == "m1");
  story.down();
  CHECK(story.on_laptop({"down"}).code == 0);
}

TEST_CASE("hosts join over ssh the fleet of a member that runs where the command does") {
  if (!can_run_sshd()) return;
  SshHosts story;
  story.add_host("a", "a");
  story.write("hosts.txt", "a\n");
  CHECK(story.up({"--no-login"}) == Words{"founded"});
  CHECK(Json::parse(story.last.out)["dir"].is_null());
  CHECK_FALSE(std::filesystem::exists(story.scratch() / "state"));

  Launch head = story.member_launch("head", {"--listen", "0.0.0.0:7421"});
  head.argv = story.on("laptop") + head.argv;
  story.start("head", head);
  const Words through_head{"--dir", story.folder("head")};
  CHECK(story.up(through_head, 1) == Words{"failed"});
  CHECK(mentions(story.last.err, "a member of another fleet"));

  // Once it is stopped, a fleet of one with no work gives way.
  story.down();
  CHECK(story.up(through_head) == Words{"joined"});
  CHECK(story.member("a")["state"].text() == "up");
  story.down();
}

TEST_SUITE_END();

}  // namespace
}  // namespace mesh::test
