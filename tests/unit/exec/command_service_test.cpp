// A command under its runner: how it is started, stopped and fenced.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>

#include "base/boot_time.hpp"
#include "base/files.hpp"
#include "base/frame.hpp"
#include "exec/worker_process.hpp"
#include "runner_bench.hpp"
#include "schema/runner_process.hpp"

namespace mesh::test {
namespace {

/// Three processes, of which one has left its session and one ignores SIGTERM.
constexpr const char* stubborn_family =
    "setsid sh -c 'echo $$ >> pids; exec sleep 999' &"
    "sh -c 'trap \"\" TERM; echo $$ >> pids; exec sleep 999' &"
    "echo $PPID > worker; echo $$ >> pids; wait";

struct Command : RunnerBench {
  Command() { work.grace_ms = 50; }

  std::string read(const std::string& path) const {
    const auto content = read_file(path, SIZE_MAX);
    return content ? *content : "";
  }

  /// Runs a command that ends at once, and returns what it printed.
  std::string run_briefly() {
    load();
    permit();
    tell(msg::RunnerRun{});
    CHECK(await<msg::RunnerDown>().why.starts_with("exit code 0"));
    return printed();
  }
};

TEST_CASE_FIXTURE(Command, "a command gets its folder and its port, and other braces stay") {
  spec.port = 1;
  work.command = {"echo", "{state}/x", "-p{port}", "{}", "{#}", "${port}", "{other}"};
  CHECK(run_briefly() == folder_of(1) + "/x -p1 {} {#} ${port} {other}\n");
  CHECK(exists(folder_of(1)));
}

TEST_CASE_FIXTURE(Command, "a script gets its folder as data, and its own variables") {
  settings.services = state / "it's $(here) *";
  spec.port = 1;
  work.env.insert(work.env.end(), {"MESH_ITEM=3", "MESH_PORT=9", "state=mine"});
  work.shell =
      "printf '%s|' {state} '{port}' ${state} {} \"$MESH_STATE\" $MESH_PORT $MESH_SERVICE "
      "$MESH_MEMBER ${MESH_ITEM-none} $# $(cat) > seen";
  run_briefly();
  CHECK(read(folder / "seen") ==
        fmt::format("{0}|1|mine|{{}}|{0}|1|tally|alpha|none|0|", settings.services + "/folders/1"));
}

TEST_CASE_FIXTURE(Command, "a command that could not run fails at once, and leaves no folder") {
  std::string words;
  SUBCASE("mistyped") {
    work.command = {"redis-sevrer"};
    words = "command not found: 'redis-sevrer'";
  }
  SUBCASE("no port") {
    work.command = {"echo", "{port}"};
    words = "--port";
  }
  SUBCASE("no folder") {
    work.command = {"true"};
    work.cwd = folder / "gone";
    words = "no such folder";
  }
  spawn();
  const msg::RunnerFailed failed = failure();
  CHECK(failed.trouble == msg::Trouble::failed);
  CHECK(mentions(failed.why, words));
  CHECK(!exists(folder_of(key)));
}

TEST_CASE_FIXTURE(Command, "a command that ends is down, with its last words, and can run again") {
  spec.port = 1;
  work.shell =
      "echo run >> {state}/runs; setsid sleep 999 & echo $! >> pids; echo no room >&2; exit 3";
  load();
  permit();
  for (std::size_t runs = 1; runs <= 2; ++runs) {
    const auto down = expect<msg::RunnerDown>(msg::RunnerRun{});
    CHECK(down.why == "exit code 3; it last printed: no room");
    CHECK(!down.fenced);
    CHECK(none_alive(await_pids(runs)));
  }
  CHECK(read(folder_of(key) + "/runs") == "run\nrun\n");
  CHECK(printed(msg::Stream::err) == "no room\nno room\n");
}

TEST_CASE_FIXTURE(Command, "a command with a port is running once that listens") {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  REQUIRE(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  spec.port = ntohs(address.sin_port);
  work.shell = "head -c 5000 /dev/zero > {state}/data; exec sleep 999";
  load();
  permit();
  tell(msg::RunnerRun{});
  eventually([&] { return await<msg::RunnerMeasured>().view_bytes == 5000; });
  CHECK(!has_heard(kind_of<msg::RunnerRunning>));
  REQUIRE(::listen(socket.get(), 1) == 0);
  await<msg::RunnerRunning>();
}

TEST_CASE_FIXTURE(Command, "a freeze sends the signal, and waits for what the command then does") {
  work.grace_ms = 60000;
  work.signal = SIGUSR1;
  work.shell = "trap 'echo saved > {state}/last; exit' USR1; echo $$ >> pids; sleep 999 & wait";
  load();
  freeze();
  run();
  const std::vector<pid_t> ids = await_pids(1);
  CHECK(mentions(expect<msg::Failure>(msg::RunnerSave{}).message, "is running"));
  freeze();
  CHECK(none_alive(ids));
  CHECK(read(folder_of(key) + "/last") == "saved\n");
  CHECK(!has_heard(kind_of<msg::RunnerDown>));
  run();
  await_pids(2);
}

TEST_CASE_FIXTURE(Command, "a command starts only with a permit, and is killed without one") {
  work.grace_ms = 600000;
  work.shell = stubborn_family;
  load();
  tell(msg::RunnerRun{});
  expect<msg::RunnerRoundBegun>(msg::RunnerRound{.first = true});
  CHECK(!exists(folder / "pids"));
  permit();
  await<msg::RunnerRunning>();
  const std::vector<pid_t> ids = await_pids(3);
  permit(10ms);
  CHECK(await<msg::RunnerDown>().fenced);
  CHECK(none_alive(ids));
}

TEST_CASE_FIXTURE(Command,
                  "no process of a command outlives it, and its folder stays unless asked") {
  work.shell = stubborn_family;
  launch();
  const std::vector<pid_t> ids = await_pids(3);
  bool stays = true;
  SUBCASE("frozen") {
    freeze();
  }
  SUBCASE("ended") {
    end();
  }
  SUBCASE("ended at once") {
    end({.at_once = true});
  }
  SUBCASE("ended at once, with its folder") {
    end({.at_once = true, .remove_folder = true});
    stays = false;
  }
  SUBCASE("its worker is killed") {
    eventually([&] { return read(folder / "worker").ends_with('\n'); });
    ::kill(std::stoi(read(folder / "worker")), SIGKILL);
    CHECK(failure().trouble == msg::Trouble::crashed);
  }
  SUBCASE("its runner is destroyed") {
    halt();
  }
  CHECK(none_alive(ids));
  CHECK(exists(folder_of(key)) == stays);
}

TEST_CASE_FIXTURE(Command, "a command ends when its member stops reading, or dies") {
  work.shell = stubborn_family;
  spec.work = {work};
  start.spec = {spec};
  start.instance = start.folder = msg::InstanceId{1};
  auto launched = WorkerProcess::launch(settings, work, WorkerProcess::Service{});
  WorkerProcess& process = *std::get<0>(launched);
  Descriptor socket = process.take_socket();
  const auto send = [&](const Payload& payload, int times = 1) {
    Bytes frames;
    for (int count = 0; count < times; ++count)
      append_frame(frames, {.tag = 1, .payload = payload});
    REQUIRE(write_all(socket.get(), frames));
  };
  process.memory().permit_ns = INT64_MAX / 2;
  send(msg::ServiceSetup{
      .services = services(), .spool = settings.spool, .output_segment_bytes = 4096});
  send(start);
  send(msg::RunnerRun{});
  const std::vector<pid_t> ids = await_pids(3);
  SUBCASE("frozen, with a socket full of answers") {
    send(msg::RunnerSave{}, 10000);
    process.memory().permit_ns = (boot_time() + 100ms).time_since_epoch().count();
    send(msg::RunnerPermit{});
  }
  SUBCASE("dead") {
    socket.reset();
  }
  eventually([&] { return none_alive(ids); });
}

}  // namespace
}  // namespace mesh::test
