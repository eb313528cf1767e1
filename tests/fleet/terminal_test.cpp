// `mesh run --pty`, typed at in a real pseudo-terminal.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <csignal>
#include <filesystem>

#include "base/files.hpp"
#include "harness/fleet.hpp"

namespace mesh::test {
namespace {

const Words bash{"--env", "PS1=ready> ", "--", "bash", "--norc", "--noprofile"};

/// A client in a window of its own.
class Window {
 public:
  Window(Fleet& fleet, const Words& arguments, const std::string& via = {}) {
    REQUIRE(::unlockpt(master_.get()) == 0);
    device_.reset(::open(::ptsname(master_.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    resize(31, 101);
    Launch launch = fleet.client(Words{"run", "--pty"} + arguments, via);
    launch.argv = Words{"sh", "-c", R"(exec setsid -c "$@" <&1)", "sh"} + launch.argv;
    launch.env.emplace_back("TERM=dumb");
    launch.out = launch.err = device_.get();
    client_.emplace(launch);
  }

  Process& client() { return *client_; }
  void type(std::string_view keys) { REQUIRE(write_all(master_.get(), as_bytes(keys))); }
  void close() { master_.reset(); }

  void resize(unsigned short rows, unsigned short columns) {
    const winsize size{.ws_row = rows, .ws_col = columns};
    REQUIRE(::ioctl(master_.get(), TIOCSWINSZ, &size) == 0);
  }

  /// Waits for the text, and forgets all up to its end.
  void see(const std::string& text) {
    INFO("the screen has: ", screen_);
    eventually("the screen shows " + text, [&] {
      std::array<char, 4096> block{};
      const ssize_t got = ::read(master_.get(), block.data(), block.size());
      if (got > 0) screen_.append(block.data(), static_cast<std::size_t>(got));
      return screen_.find(text) != std::string::npos;
    });
    screen_.erase(0, screen_.find(text) + text.size());
  }

  bool is_raw() const {
    termios modes{};
    REQUIRE(::tcgetattr(device_.get(), &modes) == 0);
    return (modes.c_lflag & ICANON) == 0;
  }

  /// Its exit code, once it has left the terminal as it found it.
  int end() {
    const int code = client_->wait().code;
    CHECK(!is_raw());
    return code;
  }

 private:
  Descriptor master_{::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK)};
  Descriptor device_;
  std::optional<Process> client_;
  std::string screen_;
};

pid_t await_pid(const Fleet& fleet, const std::string& name) {
  const std::string path = fleet.scratch() / name;
  eventually("the item has started", [&] { return content_of(path).ends_with('\n'); });
  return std::stoi(content_of(path));
}

TEST_CASE_FIXTURE(Fleet,
                  "a shell on another member has a terminal, job control and its exit code") {
  add("a", {"--cpus", "0", "--trace"});
  add("b", {"--cpus", "1", "--trace"});
  Window window(*this, bash, "a");
  window.see("ready> ");
  CHECK(window.is_raw());
  window.type("echo on-$MESH_MEMBER $(stty size)\r");
  window.see("on-b 31 101");
  window.resize(40, 120);
  window.type("until [ $(stty size | tr -d ' ') = 40120 ]; do :; done; echo re''sized\r");
  window.see("resized");

  window.type("sh -c 'echo slee\"\"ping; exec sleep 600'\r");
  window.see("sleeping");
  window.type("\x1a");
  window.see("Stopped");
  window.type("kill -9 %1; sh -c 'echo slee\"\"ping; exec sleep 600'\r");
  window.see("sleeping");
  window.type("\x03");
  window.see("ready> ");
  window.type("echo code-$? swordfish; (exit 7)\r");
  window.see("code-130 swordfish");
  window.see("ready> ");
  window.type("\x04");
  CHECK(window.end() == 7);

  for (const std::string name : {"a", "b"}) {
    stop(name);
    for (const auto& file : std::filesystem::directory_iterator(folder(name) + "/trace")) {
      CHECK(content_of(file.path()).find("swordfish") == std::string::npos);
    }
    CHECK(mesh({"trace", "replay", folder(name) + "/trace"}).code == 0);
  }
}

TEST_CASE_FIXTURE(Fleet,
                  "a session goes on through the loss of the leader, and not of its member") {
  add_three();
  add("d", {"--cpus", "1"});
  const std::string leader = await_leader();
  const std::string via = leader == "a" ? "b" : "a";
  Window window(*this, Words{"--on", "d", "--on", leader == "c" ? "b" : "c"} + bash, via);
  window.see("ready> ");
  window.type("kept=42; echo $MESH_MEMBER >where; echo $$ >pid\r");
  await_pid(*this, "pid");
  kill(leader);
  window.type("echo during-$kept\r");
  window.see("during-42");
  resume(leader);
  await_leader();
  window.type("echo after-$kept\r");
  window.see("after-42");

  kill(lines_of(content_of(scratch() / "where")).at(0));
  window.see("was lost");
  CHECK(window.end() == 1);
  CHECK(job("1")["done"].number() == 0);
}

TEST_CASE_FIXTURE(Fleet, "signals to the client reach the item, and a hang-up ends the job") {
  add("a", {"--cpus", "1"});
  const std::string script =
      "trap 'echo got-int' INT; trap 'echo got-term; exit 9' TERM; trap 'echo $$ >hup; exit' HUP; "
      "echo armed; while :; do sleep 1 & wait; done";
  Window window(*this, {"--shell", script});
  window.see("armed");
  SUBCASE("signals") {
    window.client().signal(SIGINT);
    window.see("got-int");
    window.client().signal(SIGTERM);
    window.see("got-term");
    CHECK(window.end() == 9);
  }
  SUBCASE("the window is closed") {
    window.close();
    await_pid(*this, "hup");
    window.client().wait();
    await_job("1", "cancelled");
  }
  SUBCASE("the job is cancelled") {
    output({"cancel", "1"});
    window.see("job 1 cancelled");
    CHECK(window.end() == 1);
  }
  SUBCASE("the client crashes") {
    window.client().signal(SIGABRT);
    window.end();
  }
}

TEST_CASE_FIXTURE(Fleet, "an item that is evicted ends its session, and does not start again") {
  add("a", {"--cpus", "1"});
  Window window(*this, {"--shell", "echo >>starts; echo armed; exec sleep 600"});
  window.see("armed");
  add("b", {"--cpus", "1"});
  output({"drain", "a", "--evict-after", "1ms"});
  window.see("cancelled job 1: its item was");
  CHECK(window.end() == 1);
  CHECK(content_of(scratch() / "starts") == "\n");
}

TEST_CASE_FIXTURE(Fleet, "a session that waits says why, and Ctrl-C cancels it") {
  add("a", {"--cpus", "0"});
  Window window(*this, bash);
  window.see("job 1 waits: ");
  window.type("\x03");
  CHECK(window.end() == 130);
  CHECK(job("1")["state"].text() == "cancelled");
}

TEST_CASE_FIXTURE(Fleet, "the job of a client that is killed ends, whether it runs or waits") {
  add("a", {"--cpus", "1"});
  Window running(*this, {"--shell", "echo $$ >pid; exec sleep 600"});
  const pid_t item = await_pid(*this, "pid");
  Window waiting(*this, {"--hold", "--", "true"});
  waiting.see("job 2 waits");
  running.client().signal(SIGKILL);
  waiting.client().signal(SIGKILL);
  await_job("1", "failed");
  CHECK(!alive(item));
  CHECK(results("1").at(0)["why"].text() == "its client was lost");
  await_job("2", "cancelled");
}

TEST_CASE_FIXTURE(Fleet, "input that is no terminal arrives whole, and ends") {
  add("a", {"--cpus", "1"});
  Launch launch = client({"run", "--pty", "--", "cat"});
  for (int line = 0; line < 50'000; ++line) launch.input += fmt::format("line {}\n", line);
  launch.input += "the last has no end";
  const Ended copied = run(launch);
  CHECK(copied.code == 0);
  CHECK((copied.out == launch.input));

  launch = client(Words{"run", "--pty"} + bash);
  launch.input = "test -t 0 && (exit 5)\n";
  CHECK(run(launch).code == 5);
}

TEST_CASE_FIXTURE(Fleet, "--pty is refused where there is no one item with a client") {
  for (const Words& words : {Words{"submit", "--pty", "true"},
                             {"run", "--pty", "-a", "1-2", "true"},
                             {"run", "--pty", "--attempts", "2", "true"},
                             {"run", "--pty", "--program", example("noop.so")}}) {
    const Ended refused = mesh(words);
    CHECK(refused.code == 2);
    CHECK(refused.err.find("--pty") != std::string::npos);
  }
}

}  // namespace
}  // namespace mesh::test
