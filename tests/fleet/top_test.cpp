// `mesh top` in a real terminal: a shell with job control, inside tmux.
#include <algorithm>
#include <csignal>

#include "story.hpp"

namespace mesh::test::top_test {

const std::string hostile = "<b>\x1b]2;owned\x07\x1b[2J日本";

/// The server is a child of the test, has a socket of its own, and reads no configuration.
class Terminal {
 public:
  Terminal(Story& story, const std::string& via) : story_(story), via_(via) {
    server_.emplace(tmux({"-f", "/dev/null", "-D"}));
    eventually("tmux answers", [&] { return run(tmux({"-N", "start-server"})).code == 0; });
    ask({"-N", "new-session", "-d", "-x", "80", "-y", "24", "bash", "--norc", "+o", "history"});
    enter("stty -g > modes_before; echo before-$((6 * 7))");
    await("before-42");
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  ~Terminal() {
    if (std::uncaught_exceptions() > 0) MESSAGE(run(tmux({"capture-pane", "-p"})).out);
    const std::vector<pid_t> inside = descendants(server_->pid());
    server_->signal(SIGTERM);
    server_->wait();
    eventually("all in the terminal has ended",
               [&] { return std::none_of(inside.begin(), inside.end(), alive); });
  }

  std::string ask(const Words& words) {
    const Ended ended = run(tmux(words));
    REQUIRE_MESSAGE(ended.code == 0, ended.err);
    return ended.out;
  }

  void press(const Words& keys) { ask(Words{"send-keys"} + keys); }
  void enter(const std::string& line) { press({line, "Enter"}); }
  std::string screen() { return ask({"capture-pane", "-p"}); }
  std::string state(const std::string& format) { return ask({"display-message", "-p", format}); }

  /// Returns the screen that showed them.
  std::string await(const std::string& words) {
    std::string seen;
    eventually("the screen shows " + words, [&] {
      seen = screen();
      return seen.find(words) != std::string::npos;
    });
    return seen;
  }

  void await_gone(const std::string& words) {
    eventually("the screen is without " + words, [&] { return !mentions(screen(), words); });
  }

  void start_top(const std::string& settings = {}) {
    enter(settings + " '" + built("bin/mesh") + "' top");
    await("[Jobs]");
  }

  pid_t top() const {
    const std::vector<pid_t> inside = descendants(server_->pid());
    const auto found = std::find_if(inside.begin(), inside.end(), [](pid_t pid) {
      return command_line(pid).starts_with(built("bin/mesh"));
    });
    REQUIRE(found != inside.end());
    return *found;
  }

  /// The shell has its screen, its cursor and its modes back, and `top` has left this status.
  void check_restored(int status) {
    await_gone("[Jobs]");
    const std::string name = "after" + std::to_string(++checks_);
    enter("(echo $?; stty -g) > " + name);
    const Words after = story_.await_lines(name, 2);
    CHECK(after[0] == std::to_string(status));
    CHECK(after[1] + "\n" == story_.read("modes_before"));
    CHECK(state("#{alternate_on} #{cursor_flag} #{wrap_flag}") == "0 1 1\n");
    CHECK(mentions(ask({"capture-pane", "-p", "-S", "-"}), "before-42"));
  }

 private:
  Launch tmux(const Words& words) {
    Launch launch = story_.client({}, via_);
    launch.argv = Words{"tmux", "-u", "-S", "tmux.socket"} + words;
    launch.env = launch.env +
                 Words{"LC_ALL=C.UTF-8", "NO_COLOR=", "TMUX=", "MESH_DIR=" + story_.folder(via_)};
    return launch;
  }

  Story& story_;
  std::string via_;
  std::optional<Process> server_;
  int checks_ = 0;
};

TEST_CASE_FIXTURE(Story, "top follows a fleet through keys, a resize and the loss of leaders") {
  add_three();
  const std::string leader = await_leader();
  Words others = running_members();
  std::erase(others, leader);
  const std::string id =
      submit({"--name", hostile, "--array", "1-4", "--on", others[0], "--shell",
              "case $MESH_ITEM in 1) printf 'no \\033[2Jluck\\n' >&2; exit 3;; 2) exit 0;; esac\n" +
                  held});
  await_starts(1);
  Terminal terminal(*this, others[0]);
  terminal.start_top();
  const std::string first = terminal.await("50%   1/4");
  CHECK(mentions(first, "leader " + leader));
  CHECK(mentions(first, "members 3 up"));
  CHECK(mentions(first, "<b>\\x1b]2;"));
  CHECK(mentions(first, "ETA"));
  CHECK(mentions(lines_of(first).at(23), "q quit"));
  CHECK(mentions(terminal.ask({"capture-pane", "-p", "-e"}), "[32m"));

  terminal.press({"Enter"});
  CHECK(mentions(terminal.await("1/4 done, 1 failed"), "\\x1b[2J日本"));
  terminal.press({"f"});
  CHECK(mentions(terminal.await("no \\x1b[2Jluck"), "exit code 3"));
  terminal.press({"r"});
  terminal.await("ruled out");
  terminal.press({"?"});
  terminal.await("draw the screen again");
  terminal.press({"?", "Escape"});
  terminal.await("[Jobs]");
  terminal.press({"/", "9", "9", "Enter"});
  terminal.await("job 99");
  terminal.press({"Escape"});
  terminal.await("[Jobs]");
  CHECK(!mentions(terminal.state("#{pane_title}"), "owned"));

  terminal.ask({"resize-window", "-x", "140", "-y", "40"});
  CHECK(mentions(lines_of(terminal.await("\\x1b[2J日本")).at(0), "mesh top"));
  eventually("the keys are on the last row",
             [&] { return mentions(lines_of(terminal.screen()).at(39), "q quit"); });
  terminal.ask({"resize-window", "-x", "20", "-y", "4"});
  terminal.await("Too small");
  terminal.ask({"resize-window", "-x", "80", "-y", "24"});

  kill(leader);
  terminal.await("leader " + await_leader());
  terminal.await("2 up, 1 lost");
  kill(others[1]);
  CHECK(!mentions(terminal.await("STALE: no leader answers"), "RATE"));
  terminal.press({"Tab"});
  terminal.await("[Services]");
  resume(others[1]);
  open_gate();
  terminal.await("100%   3/4");
  terminal.await_gone("STALE");
  terminal.press({"2"});
  terminal.await("[Jobs]");
  terminal.press({"q"});
  terminal.check_restored(0);
  CHECK(job(id)["done"].number() == 3);
}

TEST_CASE_FIXTURE(Story, "top gives the terminal back however it ends, and while it is stopped") {
  add("a", {"--cpus", "1"});
  Terminal terminal(*this, "a");
  terminal.start_top();
  terminal.press({"C-z"});
  terminal.check_restored(128 + SIGTSTP);
  terminal.enter("fg");
  terminal.await("[Jobs]");
  terminal.press({"C-c"});
  terminal.check_restored(130);
  for (const int signal : {SIGTERM, SIGHUP}) {
    terminal.start_top();
    ::kill(terminal.top(), signal);
    terminal.check_restored(130);
  }
}

TEST_CASE_FIXTURE(Story, "top answers keys while its member hangs or is gone") {
  add("a", {"--cpus", "1"});
  complete({"--name", "é", "--", "true"});
  Terminal terminal(*this, "a");
  terminal.start_top("LC_ALL=C NO_COLOR=1");
  terminal.await("\\u00e9");
  const std::string plain = terminal.ask({"capture-pane", "-p", "-e"});
  CHECK(std::all_of(plain.begin(), plain.end(), [](unsigned char byte) { return byte < 0x80; }));
  CHECK(!mentions(plain, "[32m"));

  stop("a");
  terminal.await("no member answers");
  resume("a");
  terminal.await_gone("STALE");
  process("a").signal(SIGSTOP);
  terminal.await("STALE for");
  terminal.press({"1"});
  terminal.await("[Members]");
  terminal.press({"2"});
  terminal.await("[Jobs]");
  terminal.press({"q"});
  terminal.check_restored(0);
  process("a").signal(SIGCONT);
}

TEST_CASE_FIXTURE(Story, "without a terminal top prints one snapshot, with running jobs first") {
  add("a", {"--cpus", "2"});
  submit({"--name", hostile, "--shell", held});
  await_starts(1);
  await_job(submit({"--", "false"}), "failed");
  complete({"--", "true"});
  submit({"--after", "1", "--", "true"});
  const std::string text = output({"top"});
  CHECK(mentions(text, "1 running, 1 pending, 1 done, 1 failed"));
  CHECK(text.find('\x1b') == std::string::npos);
  CHECK(numbers_of(json({"top"})["jobs"].elements(), "id") == Numbers{1, 4, 3, 2});
  CHECK(numbers_of(json({"top", "--limit", "3"})["jobs"].elements(), "id") == Numbers{1, 4, 3});
  CHECK(mesh({"top", "--limit", "0"}).code == 2);
  open_gate();
}

}  // namespace mesh::test::top_test
