// `mesh shell`: each command on real members, in scripts and on a terminal.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "story.hpp"

namespace mesh::test {
namespace {

struct Shelling : Story {
  /// What a command prints on `name`, asked through `via`.
  std::string on(const std::string& name, const std::string& command, const std::string& via = {}) {
    return output({"shell", name, "-c", command}, via);
  }

  std::vector<Json> rows(const std::string& name, const std::string& command) {
    return Json::parse(on(name, command + " --json")).elements();
  }

  /// Returns once the member keeps the actor's mail.
  std::unique_ptr<Process> tail(const std::string& name, const std::string& actor) {
    auto process = std::make_unique<Process>(client({"shell", name, "-c", "tail " + actor}));
    eventually("the tail has begun", [&] { return mentions(process->err(), "following"); });
    return process;
  }

  void check_fails(const Words& arguments, int code, const std::string& words) {
    const Ended ended = mesh(Words{"shell"} + arguments);
    INFO(ended.err);
    CHECK(ended.code == code);
    CHECK(mentions(ended.err, words));
  }
};

/// A command on a pseudo-terminal of its own, which sends it the signal for Ctrl-C.
class Keyboard {
 public:
  explicit Keyboard(Launch launch)
      : master_(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
    REQUIRE(::unlockpt(master_.get()) == 0);
    const winsize size{.ws_row = 24, .ws_col = 200};
    REQUIRE(::ioctl(master_.get(), TIOCSWINSZ, &size) == 0);
    launch.argv = Words{"setsid",
                        "--wait",
                        "sh",
                        "-c",
                        R"(exec "$@" <>"$0" >&0 2>&0)",
                        ::ptsname(master_.get())} +
                  launch.argv;
    launch.env = launch.env + Words{"TERM=dumb", "EDITRC=/dev/null"};
    process_ = std::make_unique<Process>(launch);
  }

  void type(std::string_view keys) {
    REQUIRE(::write(master_.get(), keys.data(), keys.size()) == static_cast<ssize_t>(keys.size()));
  }

  /// Waits for the text, after whatever was awaited before.
  void await(const std::string& text) {
    eventually("the terminal shows " + text, [&] {
      std::array<char, 4096> block{};
      for (ssize_t got = 0; (got = ::read(master_.get(), block.data(), block.size())) > 0;) {
        shown_.append(block.data(), static_cast<std::size_t>(got));
      }
      return shown_.find(text) != std::string::npos;
    });
    shown_.erase(0, shown_.find(text) + text.size());
  }

  /// Also waits until keys are no longer the terminal's own to interpret.
  void await_prompt(const std::string& member) {
    await(member + "> ");
    eventually("the editor reads keys", [&] {
      termios modes{};
      return ::tcgetattr(master_.get(), &modes) == 0 && (modes.c_lflag & ICANON) == 0;
    });
  }

  int exit_code() { return process_->wait().code; }

 private:
  Descriptor master_;
  std::unique_ptr<Process> process_;
  std::string shown_;
};

TEST_CASE_FIXTURE(Shelling, "the shell shows the actors, links and log of any member") {
  add_three();
  const std::string leader = await_leader();
  const std::string other = leader == "b" ? "c" : "b";

  CHECK(on(other, "tree").starts_with("node\n├─ link\n"));
  CHECK_FALSE(mentions(on(other, "tree"), "dispatcher"));
  const std::string tree = on(leader, "tree", other);
  CHECK(mentions(tree, "  ├─ dispatcher\n"));
  CHECK(mentions(tree, "  ├─ scheduler\n"));
  CHECK(mentions(tree, "  ├─ curator\n"));
  CHECK(mentions(tree, "  ├─ archivist\n"));
  CHECK(mentions(tree, "  └─ advisor\n"));
  CHECK(rows(other, "tree").at(0)["children"].elements().size() >= 12);
  CHECK(lines_of(on(other, "actors")).at(0).ends_with("MAILBOX  HANDLED  BUSY"));
  CHECK(rows(other, "actors").at(1)["handled"].number() > 0);
  CHECK(mentions(on(other, "inspect roster"), "name: \"" + other + "\""));
  CHECK(mentions(mesh({"shell", other, "-c", "inspect store"}).err, "no state"));

  const std::vector<Json> links = rows(other, "links");
  const auto to_leader = std::find_if(links.begin(), links.end(), [&](const Json& link) {
    return link["state"].text() == "open" && link["peer"].text() == leader;
  });
  REQUIRE(to_leader != links.end());
  CHECK((*to_leader)["address"].text() == member(leader)["address"].text());
  CHECK((*to_leader)["lane"].text() == "control");
  CHECK((*to_leader)["sent_bytes"].number() > 0);
  CHECK((*to_leader)["received_bytes"].number() > 0);

  const std::vector<Json> rafts = Json::parse_lines(
      output({"shell", other, "--json", "-c", "raft", "-c", "connect " + leader, "-c", "raft"}));
  CHECK(rafts.at(0)["leader"].text() == leader);
  CHECK(rafts.at(0)["followers"].elements().empty());
  CHECK(rafts.at(1)["role"].text() == "leader");
  CHECK(rafts.at(1)["voters"].elements().size() == 3);
  CHECK(rafts.at(1)["followers"].elements().size() == 2);

  const std::string heard = on(other, "tail replica --count 4");
  CHECK(lines_of(heard).size() == 4);
  CHECK(mentions(on(other, "tail replica --count 20"), "replica@" + leader + " -> replica  Raft"));
  CHECK(mesh({"shell", other, "-c", "tail shell --for 200ms"}).code == 0);

  const std::string trace = folder(other) + "/trace";
  CHECK(::access(trace.c_str(), F_OK) != 0);
  CHECK(mentions(on(other, "trace on"), "members/" + other + "/trace"));
  CHECK(mentions(on(other, "trace off"), "is off"));
  CHECK_FALSE(run({.argv = {"ls", trace}}).out.empty());
}

TEST_CASE_FIXTURE(Shelling, "leases shows all that the leader has lent, and what another holds") {
  add_three();
  const std::string leader = await_leader();
  const std::string other = leader == "b" ? "c" : "b";
  const std::string id = submit({"--array", "1-30", "--shell", held});
  await_starts(3);
  const auto running = [&](const std::string& name) {
    const Numbers counts = numbers_of(rows(name, "leases"), "running");
    return std::count(counts.begin(), counts.end(), 1);
  };
  eventually("the leader knows that three items run", [&] { return running(leader) == 3; });
  CHECK(running(other) == 1);
  for (const Json& lease : rows(other, "leases")) {
    CHECK(lease["holder"].text() == other);
    CHECK(lease["job"].number() == std::stoll(id));
  }
  open_gate();
  await_job(id, "done");
  eventually("no lease is left", [&] { return rows(leader, "leases").empty(); });
}

TEST_CASE_FIXTURE(Shelling, "the shell works with no leader, and says when a member is lost") {
  add("a", {"--cpus", "1"});
  for (const char* name : {"b", "c", "d", "e"}) add(name, {"--cpus", "1"});
  await_voters(5);
  for (const char* name : {"a", "b", "c"}) kill(name);
  eventually("e has no leader",
             [&] { return Json::parse(on("e", "raft --json", "d"))["leader"].is_null(); });
  CHECK(mentions(on("e", "tree", "d"), "replica"));
  CHECK(lines_of(on("e", "leases", "d")).size() == 1);
  check_fails({"a", "-c", "tree"}, 3, "mesh members");
}

TEST_CASE_FIXTURE(Shelling, "a tail shows no token, no environment and no escape sequence") {
  add("a", {"--cpus", "1"});
  std::vector<std::unique_ptr<Process>> tails;
  for (const char* actor : {"link", "gateway", "desk"}) tails.push_back(tail("a", actor));
  complete({"--env", "PASSWORD=hunter2", "--", "true", "\x1b[2J"});
  const std::string token = invite();
  for (const auto& process : tails) {
    // The answer goes from the link to the gateway, and the desk sees only the request.
    const std::string last = process == tails.back() ? "InviteQuery {" : "token: (left out)";
    eventually("the invitation is shown", [&] { return mentions(process->out(), last); });
    process->signal(SIGINT);
    const Ended ended = process->wait();
    CHECK(ended.code == 130);
    for (const std::string& hidden : Words{token.substr(0, 40), "hunter2", "\x1b", "ShellTail"}) {
      CHECK_FALSE(mentions(ended.out, hidden));
    }
  }
  CHECK(mentions(tails.back()->out(), R"(\x1b[2J)"));
}

TEST_CASE_FIXTURE(Shelling, "a script stops at its first error, or at exit") {
  add("a", {"--cpus", "1"});
  Launch piped = client({"shell"});
  piped.input = "# a comment\n\nhelp\r\nraft\nexit\nfrobnicate\n";
  const Ended ended = run(piped);
  CHECK(ended.code == 0);
  CHECK(mentions(ended.out, "connect MEMBER"));
  CHECK(mentions(ended.out, "applied"));
  piped.input = "frobnicate\nraft";
  CHECK(run(piped).code == 2);
  CHECK(mesh({"shell", "-c", "frobnicate", "-c", "raft"}).out.empty());
  check_fails({"nobody"}, 2, "the members are a");
  check_fails({"-c", "connect nobody"}, 2, "the members are a");
  check_fails({"-c", "inspect"}, 2, "ACTOR is missing");
  check_fails({"-c", "inspect worker/9"}, 2, "`actors` lists");
  check_fails({"-c", "tail \x1b[2J"}, 2, R"(\x1b[2J)");
  check_fails({"-c", "tail desk --count 0"}, 2, "--count");
  check_fails({"-c", "tail desk --for"}, 2, "needs a value");
  check_fails({"-c", "raft --count 1"}, 2, "no option");
  check_fails({"-c", "trace maybe"}, 2, "on or off");
  write("members/a/trace", "a file in the folder's place");
  check_fails({"-c", "trace on"}, 1, "trace");
}

TEST_CASE_FIXTURE(Shelling, "on a terminal the shell completes words and remembers lines") {
  add("a", {"--cpus", "1"});
  add("berlin", {"--cpus", "1"});
  Keyboard first(client({"shell"}, "a"));
  first.await_prompt("a");
  first.type("tr\t");
  first.await("tree  trace");
  first.type("x\n");
  first.await("not a command");
  first.await_prompt("a");
  first.type("con\tb\t\n");
  first.await_prompt("berlin");
  first.type("ta\tros\t\n");
  first.await("following roster");
  first.type("\x03");
  first.await_prompt("berlin");
  first.type("raft\n");
  first.await("applied");
  first.await_prompt("berlin");
  first.type("\x04");
  CHECK(first.exit_code() == 0);

  Keyboard second(client({"shell"}, "a"));
  second.await_prompt("a");
  second.type("\x10\n");
  second.await("applied");
  second.await_prompt("a");
  second.type("exit\n");
  CHECK(second.exit_code() == 0);
}

}  // namespace
}  // namespace mesh::test
