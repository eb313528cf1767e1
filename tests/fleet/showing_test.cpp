// What the command line shows: output, results, progress, reasons and help.
#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "story.hpp"

namespace mesh::test::showing_test {

struct Showing : Story {
  Showing() { add("a", {"--cpus", "2"}); }
};

/// A pseudo-terminal that keeps all that was written to it.
class Terminal {
 public:
  Terminal() : master_(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
    REQUIRE(::unlockpt(master_.get()) == 0);
    screen_.reset(::open(::ptsname(master_.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    const winsize size{.ws_row = 24, .ws_col = 100};
    REQUIRE(::ioctl(screen_.get(), TIOCSWINSZ, &size) == 0);
  }

  int screen() const { return screen_.get(); }

  const std::string& shown() {
    std::array<char, 4096> block{};
    for (ssize_t got = 0; (got = ::read(master_.get(), block.data(), block.size())) > 0;) {
      shown_.append(block.data(), static_cast<std::size_t>(got));
    }
    return shown_;
  }

 private:
  Descriptor master_;
  Descriptor screen_;
  std::string shown_;
};

TEST_CASE_FIXTURE(Showing, "run keeps stdout and stderr apart, and names the job first") {
  const Ended ended = mesh({"run", "--shell", "echo to-out; echo to-err >&2"});
  CHECK(ended.out == "to-out\n");
  CHECK(mentions(lines_of(ended.err).at(0), "1"));
  CHECK(mentions(ended.err, "to-err\n"));
  CHECK(ended.err.find_first_of("\r\x1b") == std::string::npos);
  CHECK(output({"logs", "1"}) == "to-out\n");
  CHECK(output({"logs", "1", "--stderr"}) == "to-err\n");
}

TEST_CASE_FIXTURE(Showing, "run prints items as they end, or in order with -k, and never mixed") {
  const Words job_words = {"--array", "1-2", "--shell",
                           "echo {} begins; [ {} = 2 ] || " + wait_at_gate + "echo {} ends"};
  Process as_they_end(client(Words{"run"} + job_words));
  eventually("item 2 is shown", [&] { return mentions(as_they_end.out(), "2 ends"); });
  Process in_order(client(Words{"run", "-k", "--priority", "1"} + job_words));
  eventually("the second job is there", [&] { return newest_job() == "2"; });
  add("b", {"--cpus", "2"});
  eventually("its item 2 is done", [&] { return job("2")["done"].number() == 1; });
  open_gate();
  CHECK(as_they_end.wait().out == "2 begins\n2 ends\n1 begins\n1 ends\n");
  CHECK(in_order.wait().out == "1 begins\n1 ends\n2 begins\n2 ends\n");
}

TEST_CASE_FIXTURE(Showing, "--tag puts the value before each line, and --dry-run runs nothing") {
  write("items.txt", "x\ny\n");
  const Words each = {"run", "-k", "--each-line", "items.txt"};
  CHECK(output(each + Words{"--dry-run", "--", "touch", "{}.made"}) ==
        "touch x.made\ntouch y.made\n");
  CHECK(json({"jobs"}).elements().empty());
  CHECK(output(each + Words{"--tag", "--", "seq", "2"}) == "x\t1\nx\t2\ny\t1\ny\t2\n");
}

TEST_CASE_FIXTURE(Showing, "run ends with the failures and the command that retries them") {
  const Ended ended = mesh({"run", "--array", "1-500", "--shell", "[ {} -lt 317 ] || exit 42"});
  CHECK(ended.code == 1);
  for (const char* words : {"184", "42", "mesh retry 1"}) {
    CHECK_MESSAGE(mentions(ended.err, words), std::string{words});
  }
  CHECK(lines_of(ended.err).size() < 30);
}

TEST_CASE_FIXTURE(Showing, "run draws a progress bar on a terminal, and keeps it out of stdout") {
  Terminal terminal;
  Launch launch = client(
      {"run", "-k", "--array", "1-4", "--shell", "[ {} != 4 ] || " + wait_at_gate + "echo {}"});
  launch.env.emplace_back("TERM=xterm");
  launch.err = terminal.screen();
  Process running(launch);
  eventually("the bar shows three of four", [&] { return mentions(terminal.shown(), "3/4"); });
  CHECK(mentions(terminal.shown(), "75%"));
  open_gate();
  eventually("run has ended", [&] { return !terminal.shown().empty() && !running.running(); });
  CHECK(running.wait().code == 0);
  CHECK(running.out() == "1\n2\n3\n4\n");
}

TEST_CASE_FIXTURE(Showing, "results come in item order, as JSON, as CSV and as a table") {
  write("items.txt", "plain\nwith, \"comma\"\n");
  mesh({"run", "--each-line", "items.txt", "--shell", "exit $((MESH_ITEM - 1))"});
  const std::vector<Json> rows = results("1");
  REQUIRE(numbers_of(rows, "item") == Numbers{1, 2});
  CHECK(rows[0]["value"].text() == "plain");
  CHECK(rows[0]["status"].text() == "ok");
  CHECK(rows[0]["member"].text() == "a");
  CHECK(rows[1]["status"].text() == "failed");
  CHECK(rows[1]["result"].number() == 1);
  CHECK(!rows[1]["why"].text().empty());

  const Words table = lines_of(output({"results", "1", "--csv"}));
  REQUIRE(table.size() == 3);
  CHECK(table[0].starts_with("item,"));
  CHECK(mentions(table[2], R"("with, ""comma""")"));
  CHECK(mentions(output({"results", "1"}), "plain"));
}

TEST_CASE_FIXTURE(Showing, "job shows the progress, the shares and the first failures") {
  const std::string id = submit({"--name", "survey", "--array", "1-6", "--shell",
                                 "case {} in 2) exit 42;; 6) " + wait_at_gate + ";; esac"});
  eventually("one item is left", [&] {
    const Json view = job(id);
    return view["done"].number() == 4 && view["failed"].number() == 1 &&
           view["leased"].number() == 1;
  });
  const Json view = job(id);
  CHECK(view["id"].number() == 1);
  CHECK(view["state"].text() == "running");
  CHECK(view["items"].number() == 6);
  CHECK(view["queued"].number() == 0);
  CHECK(view["dupes"].number() == 0);
  CHECK(view["retried"].number() == 0);
  CHECK(view["rate"].real() >= 0);
  CHECK(view.has("eta_s"));
  const Json own_share = view["shares"].elements().at(0);
  CHECK(own_share["member"].text() == "a");
  CHECK(own_share["done"].number() == 4);
  CHECK(own_share["leased"].number() == 1);
  CHECK(own_share["rate"].real() >= 0);
  eventually("item 6 is listed as running",
             [&] { return numbers_of(results(id, {"--running"}), "item") == Numbers{6}; });

  const std::string shown = output({"job", id});
  for (const char* words : {"survey", "running", "elapsed", "score", "42"}) {
    CHECK_MESSAGE(mentions(shown, words), std::string{words});
  }
  CHECK(mentions(output({"jobs"}), "survey"));
  output({"cancel", id});
  CHECK(mentions(output({"job", id}), "cancelled"));
}

TEST_CASE_FIXTURE(Showing, "logs show what an item on another member has written so far") {
  add("b", {"--cpus", "1"});
  const std::string id = submit({"--on", "b", "--shell", "echo first\n" + held + "echo second"});
  await_starts(1);
  eventually("logs show the first line", [&] { return output({"logs", id}) == "first\n"; });
  Process following(client({"logs", id, "-f"}));
  eventually("logs -f show the first line", [&] { return following.out() == "first\n"; });
  open_gate();
  const Ended ended = following.wait();
  CHECK(ended.code == 0);
  CHECK(ended.out == "first\nsecond\n");
}

TEST_CASE_FIXTURE(Showing, "live output starts over when the item's worker is killed") {
  Process running(client({"run", "--shell", "echo $PPID > parent; echo pid $$\n" + held}));
  const std::string first = "pid " + std::to_string(await_starts(1).at(0).pid) + "\n";
  Process following(client({"logs", "1", "-f"}));
  eventually("both show it", [&] { return running.out() == first && following.out() == first; });
  REQUIRE(::kill(std::stoi(read("parent")), SIGKILL) == 0);
  const std::string second = "pid " + std::to_string(await_starts(2).at(1).pid) + "\n";
  open_gate();
  for (Process* one : {&running, &following}) {
    const Ended ended = one->wait();
    CHECK(ended.out == first + second);
    CHECK(occurrences(ended.err, "ran again") == 1);
  }
}

TEST_CASE_FIXTURE(Showing, "run, logs and wait print JSON, whatever the bytes") {
  const Json line = Json::parse(output({"run", "--json", "printf", R"(\377\0\300)"}));
  CHECK(line["stdout_hex"].text() == "ff00c0");
  CHECK(line["member"].text() == "a");
  CHECK(json({"logs", "1"})["stdout_hex"].text() == "ff00c0");
  CHECK(json({"wait", "1"})["state"].text() == "done");
}

TEST_CASE_FIXTURE(Showing, "large outputs and long item lists travel between members") {
  add("b", {"--cpus", "2"});
  const std::string expected = shell("for i in 1 2 3; do seq $i 900000; done").out;
  CHECK((output({"run", "-k", "--on", "b", "--array", "1-3", "--", "seq", "{}", "900000"}) ==
         expected));
  CHECK((output({"logs", "1"}, "b") == expected));
  CHECK(lines_of(output({"logs", "1", "--item", "3"})).size() == 899998);

  std::string lines;
  for (const std::int64_t item : from_to(1, 200)) {
    lines += std::string(10000, 'x') + std::to_string(item) + "\n";
  }
  Launch launch = client({"run", "-k", "--on", "b", "--each-line", "-", "--", "echo", "{}"});
  launch.input = lines;
  CHECK((run(launch).out == lines));
}

TEST_CASE_FIXTURE(Showing, "explain says why a job waits") {
  await_explanation(submit({"--cpus", "64", "--", "true"}), "64");
  await_explanation(submit({"--mem", "900T", "--", "true"}), "900T");
  const std::string busy = submit({"--array", "1-9", "-j", "1", "--shell", held});
  await_starts(1);
  await_explanation(busy, "at once");
  CHECK(job("1")["state"].text() == "pending");
  CHECK(json({"explain", "1"}).has("id"));
}

TEST_CASE_FIXTURE(Showing, "a member that lacks a required path is not eligible until it appears") {
  const std::string path = scratch() / "data-set";
  Process running(client({"run", "--require", path, "--shell", note_start}));
  eventually("run says so", [&] { return mentions(running.err(), path); });
  eventually("the job is there", [&] { return newest_job() == "1"; });
  await_explanation("1", path);
  CHECK(starts().empty());
  write("data-set", "");
  CHECK(running.wait().code == 0);
  CHECK(numbers_of(results("1"), "attempts") == Numbers{1});
}

TEST_CASE_FIXTURE(Story, "each command has help with an example, which needs no member") {
  const std::string overview = output({"--help"});
  for (const std::string& command :
       Words{"up", "down", "invite", "status", "members", "cordon", "uncordon", "drain", "run",
             "submit", "wait", "jobs", "job", "results", "logs", "explain", "cancel", "retry",
             "forget"}) {
    INFO(command);
    CHECK(mentions(overview, " " + command + " "));
    const std::string help = output({command, "--help"});
    const std::size_t example_at = help.find("Example");
    REQUIRE(example_at != std::string::npos);
    CHECK(mentions(help.substr(example_at), "mesh " + command));
  }
  CHECK(mentions(run(member_launch("a", {"--help"})).out, "Example"));
}

TEST_CASE_FIXTURE(Showing, "bad usage exits with 2") {
  check_refused({"frobnicate"}, {"frobnicate"});
  check_refused({"run"}, {"command"});
  check_refused({"run", "--array", "1-3", "--endless", "--", "true"}, {"--array", "--endless"});
  check_refused({"run", "--mode", "most", "--", "true"}, {"--mode", "nonzero"});
  check_refused({"job", "first"}, {"first"});
}

}  // namespace mesh::test::showing_test
