// Items that misbehave, and members in tight places.
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "base/files.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

/// An item with one child in a session of its own and one that ignores SIGTERM. All three share
/// the lock on "alone", so it is free only when the last of them has gone.
const std::string stubborn_family = R"(
exec 9>> alone
flock -n 9 || echo $MESH_ITEM >> overlaps
echo $PPID > parent
echo $$ >> family
setsid sh -c 'echo $$ >> family; exec flock -s gate true' &
sh -c 'trap "" TERM; echo $$ >> family; exec flock -s gate true' &
wait
)";

bool any_alive(const Words& pids) {
  return std::any_of(pids.begin(), pids.end(),
                     [](const std::string& pid) { return alive(std::stoi(pid)); });
}

struct Family : Story {
  Family() {
    add("a", {"--cpus", "1"});
    write("family.sh", stubborn_family);
    id = submit({"--grace", "300ms", "--", "sh", "family.sh"});
    pids = await_lines("family", 3);
  }

  void check_that_it_runs_again_alone() {
    await_lines("family", 6);
    CHECK(!any_alive(pids));
    CHECK(read("overlaps").empty());
    open_gate();
    output({"wait", id});
    CHECK(numbers_of(results(id), "attempts") == Numbers{1});
  }

  std::string id;
  Words pids;
};

TEST_CASE_FIXTURE(Family, "cancel leaves no survivor, and frees the slot only after the last") {
  const std::string next = submit({"--", "flock", "-n", "alone", "true"});
  output({"cancel", id});
  CHECK(mesh({"wait", next}).code == 0);
  CHECK(!any_alive(pids));
  CHECK(job(id)["state"].text() == "cancelled");
}

TEST_CASE_FIXTURE(Family, "an item's processes end when its member is killed") {
  kill("a");
  eventually("the item's processes have gone", [&] { return !any_alive(pids); });
  resume("a");
  check_that_it_runs_again_alone();
}

TEST_CASE_FIXTURE(Family, "an item's processes end when its worker is killed") {
  const pid_t worker = std::stoi(read("parent"));
  REQUIRE(mentions(command_line(worker), "mesh-worker"));
  REQUIRE(::kill(worker, SIGKILL) == 0);
  check_that_it_runs_again_alone();
}

TEST_CASE_FIXTURE(Story, "an item's pipeline ends when its member and its worker die together") {
  add("a", {"--cpus", "1"});
  submit({"--shell", R"(echo $PPID > parent; sh -c 'echo $$ > child; exec sleep 600' | cat)"});
  const Words child = await_lines("child", 1);
  const pid_t worker = std::stoi(read("parent"));
  REQUIRE(mentions(command_line(worker), "mesh-worker"));
  // Stopped, it cannot clear up after its member.
  REQUIRE(::kill(worker, SIGSTOP) == 0);
  kill("a");
  ::kill(worker, SIGKILL);
  eventually("the item's processes have gone", [&] { return !any_alive(child); });
}

TEST_CASE_FIXTURE(Family, "an item's processes end when its member is stopped") {
  CHECK(stop("a") == 0);
  eventually("the item's processes have gone", [&] { return !any_alive(pids); });
  resume("a");
  check_that_it_runs_again_alone();
}

TEST_CASE_FIXTURE(Story, "a long item outlives bursts of short ones beside it") {
  add("a", {"--cpus", "4"});
  const std::string id = submit({"--shell", held});
  const pid_t long_one = await_starts(1).front().pid;
  for (int burst = 0; burst < 3; ++burst) complete({"--array", "1-300", "--", "true"});
  CHECK(alive(long_one));
  open_gate();
  output({"wait", id});
  CHECK(starts().size() == 1);
}

TEST_CASE_FIXTURE(Story, "an item ends though a background child holds its stdout") {
  add("a", {"--cpus", "1"});
  CHECK(output({"run", "--shell", "flock -s gate true & echo $! > child; echo early"}) ==
        "early\n");
  eventually("the child has gone", [&] { return !any_alive(lines_of(read("child"))); });
}

TEST_CASE_FIXTURE(Story, "an evicted item that exits 0 is queued again, with no attempt charged") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  output({"cordon", "a"});
  const std::string id = submit({"--shell", "trap 'echo >> trapped; exit 0' TERM\n" + note_start +
                                                "flock -s gate true & wait; echo finished"});
  CHECK(await_starts(1).front().member == "b");

  output({"drain", "b", "--evict-after", "100ms"});
  await_lines("trapped", 1);
  CHECK(job(id)["done"].number() == 0);
  CHECK(job(id)["failed"].number() == 0);

  output({"uncordon", "a"});
  open_gate();
  output({"wait", id});
  const Json result = results(id).at(0);
  CHECK(result["member"].text() == "a");
  CHECK(result["attempts"].number() == 1);
  CHECK(output({"logs", id}) == "finished\n");
}

TEST_CASE_FIXTURE(Story, "bytes that are not text are exact in logs, and valid in JSON") {
  add("a", {"--cpus", "1"});
  const std::string bytes("\xff\x00\xc0", 3);
  const Ended ended =
      mesh({"run", "--shell", R"(printf '\377\000\300'; printf '\377\000\300' >&2; exit 1)"});
  CHECK(ended.out == bytes);
  CHECK(output({"logs", "1"}) == bytes);
  CHECK(output({"logs", "1", "--stderr"}) == bytes);
  CHECK(results("1").at(0)["status"].text() == "failed");
  CHECK(job("1")["failed"].number() == 1);
  CHECK(json({"jobs"}).elements().size() == 1);
}

TEST_CASE_FIXTURE(Story, "output without end is cut at the limit and marked, in bounded memory") {
  // AddressSanitizer would otherwise keep as much freed memory as the limit itself.
  add("a", {"--cpus", "1"}, {"env", "ASAN_OPTIONS=quarantine_size_mb=8"});
  const std::uint64_t at_start = peak_rss_bytes(process("a").pid());
  const std::string id = submit({"--shell", "yes | head -c 400M\n" + held});
  await_starts(1);
  constexpr std::uint64_t bound_bytes = 192U << 20U;
  for (const pid_t pid : descendants(process("a").pid())) CHECK(peak_rss_bytes(pid) < bound_bytes);
  open_gate();
  output({"wait", id});

  const Ended counted = shell("mesh logs " + id + " | wc -c");
  CHECK(counted.out == std::to_string(256U << 20U) + "\n");
  CHECK(mentions(counted.err, "cut"));
  CHECK(mentions(counted.err, "256"));
  CHECK(peak_rss_bytes(process("a").pid()) < at_start + bound_bytes / 2);
}

TEST_CASE_FIXTURE(Story, "an item that reads stdin finds its end") {
  Launch member = member_launch("a", {"--cpus", "1"});
  member.input = "the member's own input\n";
  start("a", member);
  Launch launch = client({"run", "--array", "1-3", "--", "cat"});
  launch.input = "the client's own input\n";
  const Ended ended = run(launch);
  CHECK(ended.code == 0);
  CHECK(ended.out.empty());
}

TEST_CASE_FIXTURE(Story, "a job that an item submits inherits no item, rank or GPU") {
  add("a", {"--cpus", "2"});
  write("outer.sh",
        "export MESH_DIR=members/a MESH_RANK=3 CUDA_VISIBLE_DEVICES=5 KEPT=yes\n"
        "exec \"$1\" run -- env\n");
  const std::string seen =
      "\n" + output({"run", "--array", "7", "--", "sh", "outer.sh", built("bin/mesh")});
  CHECK(occurrences(seen, "\nKEPT=yes\n") == 1);
  CHECK(occurrences(seen, "\nMESH_JOB=2\n") == 1);
  CHECK(occurrences(seen, "\nMESH_ITEM=1\n") == 1);
  CHECK(occurrences(seen, "\nMESH_ITEM=") == 1);
  CHECK(occurrences(seen, "\nMESH_RANK=") == 0);
  CHECK(occurrences(seen, "\nCUDA_VISIBLE_DEVICES=5") == 0);
}

TEST_CASE_FIXTURE(Story, "a member that is short of descriptors slows down and names the limit") {
  add("a", {"--cpus", "200"}, {"prlimit", "--nofile=64:64"});
  const std::string id = submit({"--array", "1-400", "--shell", held});
  await_starts(1);
  await_explanation(id, "ulimit -n");
  open_gate();
  output({"wait", id});
  CHECK(job(id)["done"].number() == 400);
  CHECK(starts().size() == 400);
}

TEST_CASE_FIXTURE(Story, "a member under taskset offers only those CPUs") {
  add("a", {}, {"taskset", "--cpu-list", std::to_string(::sched_getcpu())});
  CHECK(member("a")["cpus"].number() == 1);
  CHECK(output({"run", "--", "env", "-u", "OMP_NUM_THREADS", "nproc"}) == "1\n");
}

/// A new cgroup below this process's own, with a quota of half a CPU.
class HalfCpu {
 public:
  HalfCpu() {
    for (const std::string& line : lines_of(content_of("/proc/self/cgroup"))) {
      const std::size_t first = line.find(':');
      const std::size_t second = line.find(':', first + 1);
      const std::string controllers = "," + line.substr(first + 1, second - first - 1) + ",";
      const std::string own = line.substr(second + 1);
      if (controllers == ",,") attempt("/sys/fs/cgroup" + own, "cpu.max");
      if (mentions(controllers, ",cpu,")) attempt("/sys/fs/cgroup/cpu" + own, "cpu.cfs_quota_us");
    }
  }
  HalfCpu(const HalfCpu&) = delete;
  HalfCpu& operator=(const HalfCpu&) = delete;
  ~HalfCpu() { ::rmdir(path_.c_str()); }

  /// Empty when none could be made.
  const std::string& path() const { return path_; }

 private:
  void attempt(const std::string& parent, const std::string& quota_file) {
    const std::string path = parent + "/mesh-test-" + std::to_string(::getpid());
    if (!path_.empty() || ::access((parent + "/cgroup.procs").c_str(), W_OK) != 0) return;
    if (::mkdir(path.c_str(), 0755) != 0) return;
    const auto quota = open_file(path + "/" + quota_file, O_WRONLY);
    if (quota && write_all(quota->get(), as_bytes("50000"))) {
      path_ = path;
    } else {
      ::rmdir(path.c_str());
    }
  }

  std::string path_;
};

TEST_CASE("a member under a quota of half a CPU offers one" * doctest::test_suite("needs-cgroup")) {
  const HalfCpu cgroup;
  if (cgroup.path().empty()) {
    MESSAGE("skipped: no cgroup with a CPU quota can be made here");
    return;
  }
  Story story;
  story.add("a", {}, {"sh", "-c", R"(echo $$ > "$0/cgroup.procs" && exec "$@")", cgroup.path()});
  CHECK(story.member("a")["cpus"].number() == 1);
  story.complete({"--", "true"});
}

TEST_CASE_FIXTURE(Story, "mesh ends quietly when its reader has had enough") {
  add("a", {"--cpus", "1"});
  complete({"--", "seq", "500000"});
  const Ended logs = shell("mesh logs 1 | head -1");
  CHECK(logs.out == "1\n");
  CHECK(logs.err.empty());

  complete({"--array", "1-100000", "--program", example("noop")});
  const Ended rows = shell("mesh results 2 --json | head -1");
  CHECK(Json::parse(rows.out)["item"].number() == 1);
  CHECK(rows.err.empty());
}

TEST_CASE_FIXTURE(Story, "a state folder works though its path is too long for a socket address") {
  const std::string long_name(200, 'x');
  Launch launch = member_launch(long_name, {"--cpus", "1"});
  std::replace(launch.argv.begin(), launch.argv.end(), long_name, std::string{"a"});
  start(long_name, launch);
  CHECK(output({"run", "--", "echo", "hello"}) == "hello\n");
}

}  // namespace
}  // namespace mesh::test
