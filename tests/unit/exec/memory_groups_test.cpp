// The member's use of a cgroup, against a plain folder in its place. Items play the kernel.
#include "exec/memory_groups.hpp"

#include <sys/xattr.h>

#include <cerrno>
#include <filesystem>

#include "base/files.hpp"
#include "bench.hpp"

namespace mesh::test {
namespace {

namespace fs = std::filesystem;

/// A container whose one process is this one.
struct Tree {
  Tree() {
    fs::create_directories(root / "proc/self");
    root.write("proc/self/mountinfo", "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n");
    make(root / "cg");
    enter("");
  }

  bool make(const std::string& path) const {
    errno = EEXIST;
    if (!fs::create_directory(path)) return false;
    const std::string group = path.substr(root.path().size() + 1) + "/";
    for (const std::string& name : files) root.write(group + name, "");
    root.write(group + "cgroup.controllers", "cpu memory pids\n");
    return true;
  }

  void enter(const std::string& group) const {
    root.write("proc/self/cgroup", "0::/" + group + "\n");
    root.write("cg/" + group + "/cgroup.procs", own_line);
  }

  Result<std::shared_ptr<MemoryGroups>> take() const {
    return MemoryGroups::take(
        {.root = root.path(),
         .make = [this](const std::string& path) { return make(path); },
         .remove = [](const std::string& path) { return fs::remove_all(path) > 0; }});
  }

  std::string why_not() const {
    const auto taken = take();
    return taken ? "" : taken.error().message;
  }

  std::string text(const std::string& name) const { return *read_file(root / ("cg/" + name), 100); }
  bool has(const std::string& name) const { return fs::exists(root / ("cg/" + name)); }

  Scratch root;
  std::string own_line = fmt::format("{}\n", ::getpid());
  std::vector<std::string> files{"cgroup.procs", "cgroup.subtree_control", "cgroup.type",
                                 "memory.max",   "memory.swap.max",        "memory.events"};
};

TEST_CASE_FIXTURE(Tree, "a member steps into a leaf, hands memory down, and undoes both") {
  {
    const auto groups = take();
    REQUIRE(groups);
    CHECK(text("mesh-member/cgroup.procs") == own_line);
    CHECK(text("cgroup.subtree_control") == "+memory");
  }
  CHECK(text("cgroup.subtree_control") == "-memory");
  CHECK(!has("mesh-member"));
}

TEST_CASE_FIXTURE(Tree, "a cgroup that is not the member's to manage is left alone") {
  SUBCASE("with no memory controller") {
    root.write("cg/cgroup.controllers", "cpu pids\n");
    CHECK(mentions(why_not(), "no memory controller"));
  }
  SUBCASE("with another process") {
    root.write("cg/cgroup.procs", "1\n" + own_line);
    CHECK(mentions(why_not(), "other processes"));
  }
  SUBCASE("the top of the host's tree") {
    fs::remove(root / "cg/cgroup.type");
    CHECK(mentions(why_not(), "not delegated"));
  }
  SUBCASE("one that it could write to, but was not given") {
    make(root / "cg/unit");
    enter("unit");
    CHECK(mentions(why_not(), "not delegated"));
    CHECK(!has("unit/mesh-member"));
  }
  SUBCASE("version 1") {
    root.write("proc/self/cgroup", "4:memory:/\n");
    CHECK(mentions(why_not(), "no cgroup v2"));
  }
  CHECK(!has("mesh-member"));
  CHECK(text("cgroup.subtree_control").empty());
}

TEST_CASE_FIXTURE(Tree, "a cgroup with systemd's mark is delegated") {
  make(root / "cg/unit");
  enter("unit");
  if (::setxattr((root / "cg/unit").c_str(), "user.delegate", "1", 1, 0) != 0) {
    MESSAGE("skipped: this filesystem has no extended attributes");
    return;
  }
  CHECK(why_not().empty());
}

TEST_CASE_FIXTURE(Tree, "after a crash the old workers' groups go, and nobody else's") {
  for (const char* name : {"mesh-member", "mesh-worker-4", "neighbour"}) make(root / "cg/" + name);
  enter("mesh-member");
  const auto groups = take();
  REQUIRE(groups);
  CHECK((*groups)->path() == root / "cg");
  CHECK(!has("mesh-worker-4"));
  CHECK(has("neighbour"));
}

struct Confined : Tree, WorkerBench {
  Confined() {
    settings.memory_groups = *Tree::take();
    spec.mem_bytes = 8 << 20;
    spec.env.push_back("GROUP=" + root / "cg/mesh-worker-1");
  }
};

const std::string running_out = "printf 'max 9\\noom 1\\noom_kill 1\\n' > $GROUP/memory.events; ";

TEST_CASE_FIXTURE(Confined, "a worker is in its group before its first item, and gets no swap") {
  spec.shell = "cd $GROUP; [ $(cat cgroup.procs) = $PPID ] && head memory.max memory.swap.max -q";
  CHECK(run(1).output(0) == "83886080");
  retire();
  CHECK(!has("mesh-worker-1"));
}

TEST_CASE_FIXTURE(Confined, "a job without --mem gets no group") {
  spec.mem_bytes = 0;
  spec.command = {"true"};
  run(1);
  CHECK(!has("mesh-worker-1"));
}

TEST_CASE_FIXTURE(Confined,
                  "when the kernel kills for the limit, only that item is out of memory") {
  std::string then;
  SUBCASE("it kills the command") {
    then = "kill -9 $$";
  }
  SUBCASE("it kills a child, and the command makes nothing of it") {
    then = "true";
  }
  SUBCASE("it kills a child, and the command stays") {
    then = "sleep 999";
  }
  SUBCASE("it kills the worker") {
    then = "kill -9 $PPID";
  }
  spec.shell = "[ {} = 2 ] || exit 0; " + running_out + then;
  const Heard& heard = run(3);
  CHECK(heard.notes.at(1).out_of_memory);
  CHECK(mentions(heard.notes.at(1).why, "--mem of 8MiB"));
  CHECK(!heard.notes.at(2).failed);
  CHECK(!has("mesh-worker-1"));
}

TEST_CASE_FIXTURE(Confined, "what items leave in a tmpfs is not charged to those after them") {
  files.emplace_back("memory.stat");
  // Only the second leaves more than a sixteenth of the limit.
  spec.shell =
      "echo $PPID; case {} in 1) n=100000;; 2) n=1000000;; *) exit 0;; esac; "
      "printf 'anon 9\\nshmem %s\\n' $n > $GROUP/memory.stat";
  const Heard& heard = run(4);
  CHECK(heard.output(0) == heard.output(1));
  CHECK(heard.output(1) != heard.output(2));
  CHECK(heard.output(2) == heard.output(3));
  CHECK(!heard.notes.at(1).failed);
  CHECK(!has("mesh-worker-1"));
}

TEST_CASE_FIXTURE(Confined, "a kill for the host's lack of memory is not put down to --mem") {
  spec.shell = "printf 'oom 0\\noom_kill 1\\n' > $GROUP/memory.events; kill -9 $$";
  CHECK(mentions(run(1).notes.at(0).why, "SIGKILL"));
}

TEST_CASE_FIXTURE(Confined, "where the kernel cannot bound swap, the worker watches too") {
  std::erase(files, "memory.swap.max");
  spec.shell = "dd if=/dev/zero bs=16M count=1 | sleep 999";
  CHECK(run(1).notes.at(0).out_of_memory);
}

}  // namespace
}  // namespace mesh::test
