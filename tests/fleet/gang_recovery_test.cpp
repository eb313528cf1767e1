// Gangs of commands with real processes: what a rank sees, checkpoints, and starting again.
#include <algorithm>
#include <csignal>

#include "shared_host.hpp"

namespace mesh::test {
namespace {

/// Each life first notes what it was given. `save NAME [OPTION]` takes a checkpoint that tells
/// whose it is.
const std::string saving = R"sh(
echo $MESH_LAUNCH $MESH_RANK ${MESH_CHECKPOINT-fresh} $(cat "$MESH_CHECKPOINT_DIR"/* 2>&-) >> lives
save() { echo $1-of-$MESH_RANK > "$MESH_CHECKPOINT_DIR/state"; mesh checkpoint "$@" || exit; }
)sh";

struct GangStory : Story {
  std::string submit_pair(const std::string& script, const Words& flags = {}) {
    return submit(Words{"-n", "2"} + flags + Words{"--shell", saving + script});
  }

  /// What the ranks of one launch were given, by rank.
  Words lives(int launch) const {
    Words found;
    for (const std::string& line : lines_of(read("lives"))) {
      if (line.starts_with(std::to_string(launch) + " ")) found.push_back(line.substr(2));
    }
    std::sort(found.begin(), found.end());
    return found;
  }

  /// The latest start of a rank, once there have been so many of all ranks.
  Start start_of(std::int64_t rank, std::size_t count) const {
    const std::vector<Start> all = await_starts(count);
    return *std::find_if(all.rbegin(), all.rend(),
                         [&](const Start& one) { return one.item == rank; });
  }

  void await_empty_spool(const std::string& name) {
    eventually("the spool of " + name + " is empty",
               [&] { return shell("ls -A " + folder(name) + "/spool").out.empty(); });
  }
};

TEST_CASE_FIXTURE(GangStory, "ranks know their places, and a job that one submits is no rank") {
  add("a", {"--cpus", "3"});
  add("b", {"--cpus", "2"});
  const std::string script =
      "echo $MESH_RANK/$MESH_RANKS $PMI_RANK/$PMI_SIZE $MESH_LOCAL_RANK/$MESH_LOCAL_RANKS "
      "$MESH_MASTER_ADDR $(stat -c %a $MESH_CHECKPOINT_DIR/..) $(ls -A $MESH_CHECKPOINT_DIR)";
  Words lines = lines_of(output({"run", "-n", "4", "--ranks-per-member", "2", "--shell", script}));
  std::sort(lines.begin(), lines.end());
  CHECK(lines == Words{"0/4 0/4 0/2 127.0.0.1 700", "1/4 1/4 1/2 127.0.0.1 700",
                       "2/4 2/4 0/2 127.0.0.1 700", "3/4 3/4 1/2 127.0.0.1 700"});

  const Ended inner = mesh({"run", "-n", "1", "--env", "PATH=/usr/bin:/bin", "--", "mesh", "run",
                            "--", "mesh", "checkpoint"});
  CHECK(inner.code != 0);
  CHECK(mentions(inner.err, "no rank of a gang"));
}

TEST_CASE_FIXTURE(GangStory, "two ranks meet at the master's address and port") {
  add_three();
  write("meet.pl", R"(use IO::Socket::INET;
    my $place = "$ENV{MESH_MASTER_ADDR}:$ENV{MESH_MASTER_PORT}";
    if ($ENV{MESH_RANK} == 0) {
      my $door = IO::Socket::INET->new(LocalAddr => $place, Listen => 1) or die "$!";
      print scalar readline($door->accept);
    } else {
      my $peer;
      select(undef, undef, undef, 0.01) until $peer = IO::Socket::INET->new($place);
      print $peer "hello from rank $ENV{MESH_RANK}\n";
    })");
  CHECK(output({"run", "-n", "2", "--", "perl", "meet.pl"}) == "hello from rank 1\n");
}

TEST_CASE_FIXTURE(GangStory, "a gang outlives a member from its last whole checkpoint") {
  add_three();
  const std::string id = submit_pair(
      "[ $MESH_LAUNCH = 1 ] && { save one; save two; [ $MESH_RANK = 0 ] && save partial; }\n" +
      held);
  const Start victim = start_of(1, 2);
  const Start survivor = start_of(0, 2);
  kill(victim.member);

  CHECK(start_of(1, 4).member != victim.member);
  CHECK(start_of(0, 4).member == survivor.member);
  CHECK(!alive(survivor.pid));
  eventually("the lost member's rank has gone", [&] { return !alive(victim.pid); });
  CHECK(lives(1) == Words{"0 fresh", "1 fresh"});
  CHECK(lives(2) == Words{"0 two two-of-0", "1 two two-of-1"});
  open_gate();
  await_job(id, "done");
  CHECK(numbers_of(results(id), "attempts") == Numbers{1, 1});
  CHECK(job(id)["checkpoints"].number() == 2);

  resume(victim.member);
  for (const char* name : {"a", "b", "c"}) await_empty_spool(name);
}

TEST_CASE_FIXTURE(GangStory, "a shared checkpoint outlives the member of rank 0, and serves all") {
  add_three();
  const std::string id =
      submit_pair("[ $MESH_LAUNCH$MESH_RANK = 10 ] && save all --shared\n" + held);
  kill(start_of(0, 2).member);
  await_starts(4);
  CHECK(lives(2) == Words{"0 all all-of-0", "1 all all-of-0"});
  open_gate();
  await_job(id, "done");
}

TEST_CASE_FIXTURE(GangStory, "a checkpoint that finds no room for its copy leaves the last one") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "0", "--blob-quota", "1M"});
  const Ended run = mesh({"run", "-n", "1", "--attempts", "2", "--shell", saving + R"sh(
    [ $MESH_ATTEMPT = 2 ] && exit
    save small
    head -c 2000000 /dev/zero > "$MESH_CHECKPOINT_DIR/more"
    save large)sh"});
  CHECK(run.code == 0);
  CHECK(mentions(run.err, "no second member took a copy"));
  CHECK(lives(2) == Words{"0 small small-of-0"});
}

TEST_CASE_FIXTURE(GangStory, "a gang whose rank is lost again and again ends at the crash limit") {
  add("a", {"--cpus", "2"});
  const std::string id = submit_pair(
      "echo $MESH_RANK $MESH_MEMBER $PPID >> started\n" + wait_at_gate, {"--crash-limit", "2"});
  ::kill(start_of(1, 2).pid, SIGKILL);
  ::kill(start_of(1, 4).pid, SIGKILL);
  await_job(id, "failed");
  CHECK(starts().size() == 4);
  CHECK(mentions(results(id).at(1)["why"].text(), "--crash-limit 2"));
  await_empty_spool("a");
}

TEST_CASE_FIXTURE(GangStory, "a rank that fails ends the gang, and the next attempt resumes") {
  add("a", {"--cpus", "2"});
  const std::string id = submit_pair(R"sh(
    save attempt-$MESH_ATTEMPT
    if [ $MESH_RANK = 0 ]; then
      echo $MESH_RANK $MESH_MEMBER $$ >> started; echo > saved; exec sleep 600
    fi
    read line < saved; exit 9)sh",
                                     {"--attempts", "2", "--hold"});
  REQUIRE(shell("mkfifo saved").code == 0);
  output({"release", id});
  await_job(id, "failed");
  CHECK(lives(2) == Words{"0 attempt-1 attempt-1-of-0", "1 attempt-1 attempt-1-of-1"});
  CHECK(lives(3).empty());
  const Json failed = results(id).at(1);
  CHECK(failed["result"].number() == 9);
  CHECK(failed["attempts"].number() == 2);
  for (const Start& start : starts()) CHECK(!alive(start.pid));
}

TEST_CASE_FIXTURE(GangStory, "an eviction warns every rank, and what they then save is used") {
  add_three();
  const std::string id = submit_pair("trap 'save warned; exit' TERM\n" + held,
                                     {"--grace", "50s", "--crash-limit", "1"});
  output({"drain", start_of(1, 2).member, "--evict-after", "0s"});
  await_starts(4);
  CHECK(lives(2) == Words{"0 warned warned-of-0", "1 warned warned-of-1"});
  open_gate();
  await_job(id, "done");
  CHECK(numbers_of(results(id), "attempts") == Numbers{1, 1});
}

TEST_CASE_FIXTURE(GangStory, "a preemption warns every rank, and what they then save is used") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  write("p.toml",
        "default_queue = 'low'\n[queues.low]\nwarning_signal = 'USR1'\nwarning_grace = '50s'\n"
        "[queues.urgent]\npriority = 1\npreempts = ['low']\n");
  output({"policy", "apply", "p.toml"});
  const std::string id = submit_pair("trap 'save warned; exit' USR1\n" + held);
  await_starts(2);
  output({"run", "-q", "urgent", "--", "true"});
  await_starts(4);
  CHECK(lives(2) == Words{"0 warned warned-of-0", "1 warned warned-of-1"});
  open_gate();
  await_job(id, "done");
  CHECK(numbers_of(results(id), "attempts") == Numbers{1, 1});
}

TEST_CASE_FIXTURE(GangStory, "a change of leader disturbs no rank, nor a half-marked checkpoint") {
  add_three();
  const std::string leader = await_leader();
  output({"cordon", leader});
  const std::string id = submit_pair("[ $MESH_RANK = 0 ] && save across\n" + held +
                                     "[ $MESH_RANK = 0 ] || save across");
  await_starts(2);
  kill(leader);
  open_gate();
  await_job(id, "done");
  CHECK(starts().size() == 2);
  CHECK(job(id)["last_checkpoint"].text() == "across");
}

TEST_CASE_FIXTURE(GangStory, "a cancelled gang leaves no process and no file") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  const std::string id = submit_pair(
      "save one; trap '' TERM; setsid sleep 600 & echo 9 $MESH_MEMBER $! >> started\n" + held,
      {"--grace", "100ms"});
  const std::vector<Start> all = await_starts(4);
  output({"cancel", id});
  for (const Start& one : all) eventually("its processes go", [&] { return !alive(one.pid); });
  for (const char* name : {"a", "b"}) await_empty_spool(name);
}

TEST_CASE_FIXTURE(GangStory, "each life gets the sent files anew, and the last one's come back") {
  add("a", {"--cpus", "2"});
  write("input", "sent\n");
  output({"run", "-n", "2", "--attempts", "2", "--send", "input", "--fetch", "out.{}", "--shell",
          "cat input >> out.$MESH_RANK; echo spoilt >> input; [ $MESH_ATTEMPT = 2 ]"});
  CHECK(read("out.0") == "sent\n");
  CHECK(read("out.1") == "sent\n");
}

TEST_CASE("another user's gang checkpoints as that user" * doctest::test_suite("needs-root")) {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1"});
  host.add_closed("closed1", {"--cpus", "1"});
  // The member's own `mesh` may be out of the user's reach.
  const std::string script = "PATH=" + host.scratch().path() + ":$PATH" + saving + R"sh(
    echo $(id -un) $(stat -c %U "$MESH_CHECKPOINT_DIR") >> users
    [ $MESH_ATTEMPT = 2 ] && exit
    save mine
    if [ $MESH_RANK = 0 ]; then echo > saved; else read line < saved; exit 1; fi)sh";
  REQUIRE(host.shell_as("daemon", "mkfifo saved").code == 0);
  host.complete_as("daemon", {"-n", "2", "--attempts", "2", "--shell", script});
  CHECK(lines_of(host.read("daemon/users")) == Words(4, "daemon daemon"));
  CHECK(mentions(host.read("daemon/lives"), "2 0 mine mine-of-0\n"));
  CHECK(mentions(host.read("daemon/lives"), "2 1 mine mine-of-1\n"));
}

}  // namespace
}  // namespace mesh::test
