// Faults of a host's network, name, disk and process ids, each of which takes a namespace to stage.
#include <fmt/core.h>
#include <sched.h>
#include <sys/mount.h>

#include "hosts.hpp"

namespace mesh::test {
namespace {

/// A small file system that only this process and its later children see.
class SmallDisk {
 public:
  explicit SmallDisk(std::string folder) : folder_(std::move(folder)) {
    REQUIRE(::unshare(CLONE_NEWNS) == 0);
    REQUIRE(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0);
    REQUIRE(::mount("small", folder_.c_str(), "tmpfs", 0, "size=16m,mode=700") == 0);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { ::umount2(folder_.c_str(), MNT_DETACH); }

  void fill() const {
    const Ended ended =
        run({.argv = {"dd", "if=/dev/zero", "of=" + ballast(), "bs=1M", "count=32"}});
    REQUIRE(ended.code != 0);
  }
  void make_room() const { REQUIRE(::unlink(ballast().c_str()) == 0); }

 private:
  std::string ballast() const { return folder_ + "/ballast"; }

  std::string folder_;
};

/// Runs a script from one start of a host to its power cut: process ids begin at 1, and all that it
/// leaves running is killed.
Ended one_boot(Story& story, const std::string& script) {
  Launch launch = story.client({});
  launch.argv = {"unshare",      "--pid",
                 "--kill-child", "--mount-proc",
                 "--net",        "sh",
                 "-ec",          "PATH=$0:$PATH:/usr/sbin:/sbin; ip link set lo up\n" + script,
                 built("bin")};
  return story.run(launch);
}

TEST_SUITE("needs-namespaces") {
  TEST_CASE("a write on the minority side exits with 3, and says who is reachable") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.add_voters({"a", "b", "c"});
    const std::string leader = hosts.await_leader();
    Words others = hosts.running_members();
    std::erase(others, leader);
    for (const std::string& other : others) hosts.separate(leader, other);

    const Ended write = hosts.mesh({"submit", "--", "true"}, leader);
    INFO(write.err);
    CHECK(write.code == 3);
    CHECK(write.out.empty());
    CHECK(mentions(write.err, fmt::format("reachable: {}; not reachable: {}", leader, others[0])));
    const std::string id = hosts.complete({"--", "echo", "kept"}, others[0]);

    hosts.network.heal();
    hosts.await_leader();
    CHECK(hosts.output({"logs", id}, leader) == "kept\n");
  }

  TEST_CASE("a connection that goes silent in one direction is replaced") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.add_on_host("a");
    hosts.add_on_host("b");
    hosts.complete({"--on", "b", "--", "true"});
    REQUIRE(hosts.network.cut_connections("a", "b") > 0);
    CHECK(hosts.output({"run", "--on", "b", "--shell", "echo $MESH_MEMBER"}) == "b\n");
  }

  TEST_CASE("a host whose name resolves to 127.0.1.1 advertises an address that others reach") {
    if (!has_namespaces()) return;
    Hosts hosts;
    hosts.network.add_host("ann");
    hosts.write("hosts", "127.0.0.1 localhost\n127.0.1.1 ann\n");
    std::string listen = "0.0.0.0:7421";
    SUBCASE("it listens on all interfaces") {}
    SUBCASE("it listens on its name") {
      listen = "ann:7421";
    }
    Launch launch = hosts.launch_on_host("ann", listen);
    launch.argv =
        Words{"unshare", "--uts", "--mount",
              "sh",      "-ec",   "hostname ann; mount --bind hosts /etc/hosts; exec \"$@\"",
              "sh"} +
        launch.argv;
    hosts.start("ann", launch);
    hosts.await_leader();
    hosts.add_on_host("bob");
    CHECK(hosts.json({"status"}, "ann")["address"].text() ==
          hosts.network.address("ann") + ":7421");
    hosts.complete({"--on", "ann", "--", "true"}, "bob");
  }

  TEST_CASE("on a full disk a member acknowledges nothing falsely, says so, and recovers") {
    if (!has_namespaces()) return;
    Story story;
    const SmallDisk disk(story.folder(""));
    story.add("a", {"--cpus", "1"});
    const Words job = {"--", "echo", "kept"};
    Words acknowledged{story.complete(job)};
    disk.fill();

    // The database may have some room left inside its files.
    Ended refused;
    eventually("a submit is refused", [&] {
      refused = story.mesh(Words{"submit"} + job);
      if (refused.code == 0) acknowledged.push_back(lines_of(refused.out).at(0));
      return refused.code != 0;
    });
    INFO(refused.err);
    CHECK(refused.code == 3);
    CHECK(refused.out.empty());
    CHECK(mentions(refused.err, "disk"));
    CHECK(mentions(story.process("a").err(), "full"));
    CHECK(mentions(story.mesh({"status"}).err, "full"));

    SUBCASE("it runs on") {
      disk.make_room();
    }
    SUBCASE("it is killed first") {
      story.kill("a");
      disk.make_room();
      story.resume("a");
    }
    eventually("a submit is taken", [&] { return story.mesh(Words{"submit"} + job).code == 0; });
    story.output(Words{"wait"} + acknowledged);
    for (const std::string& id : acknowledged) CHECK(story.output({"logs", id}) == "kept\n");
    CHECK(story.stop("a") == 0);
  }

  TEST_CASE("strangers that have the process ids of a fleet from before a reboot are left alone") {
    if (!has_namespaces()) return;
    Story story;
    const Ended before = one_boot(story, R"(
      mesh up -n 1 >&2
      mkfifo running
      mesh submit --shell '[ ! -p running ] || { echo $$ > running; sleep 600; }' >&2
      cat running; rm running)");
    REQUIRE_MESSAGE(before.code == 0, before.err);

    // The item was the last to start, so the member and its worker had lower ids.
    const Ended after = one_boot(story, "last=" + before.out + R"(
      for _ in $(seq $((last + 2))); do sleep 600 & strangers="$strangers $!"; done
      mesh down || true
      mesh up -n 1; mesh wait 1; mesh down
      for pid in $strangers; do grep -q '^State:.[SR]' /proc/$pid/status; done)");
    CHECK_MESSAGE(after.code == 0, after.err);
  }
}

}  // namespace
}  // namespace mesh::test
