// Submitting jobs and following them.
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "client/job.hpp"
#include "commands/follow.hpp"
#include "fake_member.hpp"

namespace mesh::test {
namespace {

using msg::JobState;

struct Running : CommandLine {
  Running() { member.listen(folder); }

  /// One more of these stands at each poll, and then the job ends in the state `last`.
  void arrive(const std::vector<msg::Run>& runs, JobState last = JobState::done) {
    view.state = JobState::running;
    member.on<msg::ResultsQuery>([this, runs, last](const auto& query) {
      if (results.size() < runs.size()) {
        results.push_back(runs[results.size()]);
      } else {
        view.state = last;
      }
      return page_for(query);
    });
    member.on<msg::JobsQuery>([this, runs, last](const auto& /*query*/) {
      if (results.size() == runs.size()) view.state = last;
      view.spec = encode(spec).copy();
      return msg::JobViews{.jobs = {view}};
    });
  }
};

TEST_CASE_FIXTURE(Running, "a short job takes two requests") {
  results = {result_of(0, "hello\n")};
  const Ended ended = mesh({"run", "true"});
  CHECK(ended.code == 0);
  CHECK(ended.out == "hello\n");
  CHECK(ended.err == "job 7\n");
  CHECK(member.asks().size() == 2);
}

TEST_CASE_FIXTURE(Running, "each option reaches the job's description") {
  REQUIRE(mesh({"submit",
                "-a",
                "1-9:2%4",
                "--mode",
                "nonzero",
                "--attempts",
                "3",
                "--crash-limit",
                "2",
                "--item-timeout",
                "90s",
                "--deadline",
                "1:00:00",
                "--max-fails",
                "5",
                "--grace",
                "0s",
                "--signal",
                "sigusr1",
                "-c",
                "2",
                "--mem",
                "1K",
                "--on",
                "m1",
                "--on",
                "m2",
                "--require",
                "absent",
                "--name",
                "n",
                "--priority",
                "-1",
                "--key",
                "k",
                "--cwd",
                scratch.path(),
                "--clean-env",
                "--shell",
                "[ a,b ]"})
              .out == "7\n");
  const msg::JobSpec expected{.name = "n",
                              .key = "k",
                              .priority = -1,
                              .segments = {{1, 2, 5}},
                              .shell = "[ a,b ]",
                              .keep = msg::Keep::nonzero,
                              .cwd = scratch.path(),
                              .env = spec.env,
                              .attempts = 3,
                              .crash_limit = 2,
                              .item_timeout_ms = 90'000,
                              .deadline_ms = 3'600'000,
                              .max_fails = 5,
                              .max_running = 4,
                              .grace_ms = 0,
                              .signal = SIGUSR1,
                              .cpus = 2,
                              .mem_bytes = 1024,
                              .on = {"m1", "m2"},
                              .require = {scratch / "absent"},
                              .forget_after_ms = to_ms(30 * 24h)};
  CHECK((spec == expected));
}

TEST_CASE_FIXTURE(Running,
                  "a list is uploaded and secured before the submit, again after a restart") {
  std::string lines;
  for (int line = 0; line < 30; ++line) lines.append(50'000, 'x').push_back('\n');
  std::size_t received = 0;
  bool restarted = false;
  member.on<msg::BlobWrite>([&](const auto& write) -> Payload {
    if (write.last && !std::exchange(restarted, true)) {
      received = 0;
      return FakeMember::hang_up();
    }
    if (write.offset != received) return failure("out of order");
    received += write.bytes.size();
    return write.last ? Payload{msg::BlobHere{}} : Payload{msg::Done{}};
  });
  REQUIRE(mesh({"submit", "--each-line", scratch.write("list", lines), "true"}).code == 0);
  const auto asks = member.asks();
  CHECK(received > lines.size());
  CHECK(asks[asks.size() - 3].kind == kind_of<msg::BlobSecure>);
  CHECK(asks[asks.size() - 2].kind == kind_of<msg::SubmitJob>);
  CHECK(member.heard<msg::BlobSecure>().at(0).hash == spec.item_list);
}

TEST_CASE_FIXTURE(Running, "an empty list is a job of no items, and a warning") {
  const Ended ended = mesh({"run", "--each-line", scratch.write("list", "\n"), "true"});
  CHECK(ended.code == 0);
  CHECK(has(ended.err, "list has no items"));
  CHECK(spec.segments.empty());
  CHECK(spec.item_list.empty());
}

TEST_CASE_FIXTURE(Running, "a command that no member can run is one message and no job") {
  member.answer<msg::CheckJob>(bad_input("not here either"));
  fleet.members[2].presence = msg::Presence::lost;
  const Ended mistyped = mesh({"run", "-a", "1-10000", "gzpi-is-no-command"});
  CHECK(mistyped.code == 2);
  CHECK(has(mistyped.err, "gzpi-is-no-command"));
  CHECK(std::count(mistyped.err.begin(), mistyped.err.end(), '\n') == 1);
  CHECK(member.heard<msg::CheckJob>().size() == 2);

  const std::string script = scratch.write("dos.sh", "#!/bin/sh\r\ntrue\r\n");
  CHECK(has(mesh({"run", script}).err, "chmod"));
  REQUIRE(::chmod(script.c_str(), 0700) == 0);
  CHECK(has(mesh({"run", script}).err, "CRLF"));
  CHECK(has(mesh({"run", "--on", "m9", "true"}).err, "the members are m1, m2, m3"));
  CHECK(member.heard<msg::SubmitJob>().empty());
}

TEST_CASE_FIXTURE(Running, "a command that only another member has is submitted") {
  member.on<msg::CheckJob>([&](const auto& /*check*/) {
    return member.asks().back().member == MemberId{2} ? Payload{msg::Done{}} : bad_input("no");
  });
  CHECK(mesh({"submit", "only-on-the-second"}).out == "7\n");
}

TEST_CASE_FIXTURE(Running, "an item too large for every member draws a warning") {
  CHECK(has(mesh({"submit", "-c", "5", "true"}).err, "no member offers the 5 CPUs"));
  CHECK(has(mesh({"submit", "--mem", "9G", "true"}).err, "9GiB"));
  CHECK(mesh({"submit", "-c", "4", "--mem", "8G", "true"}).err.empty());
}

TEST_CASE_FIXTURE(Running, "outputs come as items end, or in item order with -k") {
  arrive({result_of(2, "c\n"), result_of(0, "a\n"), result_of(1, "b\n")});
  SUBCASE("as they end") {
    CHECK(mesh({"run", "-a", "1-3", "true"}).out == "c\na\nb\n");
  }
  SUBCASE("in order") {
    CHECK(mesh({"run", "-k", "-a", "1-3", "true"}).out == "a\nb\nc\n");
  }
}

TEST_CASE_FIXTURE(Running, "-k prints what lies behind a gap once the job is cancelled") {
  arrive({result_of(2, "c\n"), result_of(1, "b\n")}, JobState::cancelled);
  const Ended ended = mesh({"run", "-k", "-a", "1-3", "true"});
  CHECK(ended.out == "b\nc\n");
  CHECK(ended.code == 1);
}

TEST_CASE_FIXTURE(Running, "with no room to hold results, order is kept by asking for less") {
  std::vector<msg::Run> runs;
  for (const std::uint64_t position : {9U, 7U, 5U, 3U, 1U, 8U, 0U, 2U, 6U, 4U}) {
    runs.push_back(result_of(position, "x"));
  }
  arrive(runs);
  cli::Console console(-1, -1);
  cli::Client client({.folder = {folder}}, console);
  cli::ResultReader reader(client, view.id, {Range{0, 10}}, cli::Order::item, false,
                           {.held_bytes = 1, .asked_ranges = 2});
  std::string order;
  while (!reader.finished()) {
    const auto page = reader.next();
    for (const cli::Stretch& stretch : *page) order += std::to_string(stretch.range.first());
  }
  CHECK(order == "0123456789");
  CHECK((member.heard<msg::ResultsQuery>().at(2).wanted == std::vector{only(0)}));
}

TEST_CASE_FIXTURE(Running, "--tag puts the item's value before each line of both streams") {
  results = {result_of(0, "1\n2"), result_of(1, "oops\n")};
  results[1].notes[0].outputs[0].stream = msg::Stream::err;
  const Ended ended =
      mesh({"run", "--tag", "--each-line", scratch.write("list", "x\ny z\n"), "true"});
  CHECK(ended.out == "x\t1\nx\t2\n");
  CHECK(ended.err == "job 7\ny z\toops\n");
}

TEST_CASE_FIXTURE(Running,
                  "a large output is read from its blob, and a cut or lost one is marked") {
  blobs["big"] = Bytes(std::size_t{3} << 20U, 'x');
  results = {result_of(0, "-"), result_of(1, "-")};
  results[0].notes[0].outputs = {{.size = blobs["big"].size(), .cut = true, .hash = "big"}};
  results[1].notes[0].outputs = {{.size = 9, .hash = "gone"}};
  const Ended ended = mesh({"run", "-a", "1-2", "true"});
  CHECK((ended.out == as_text(blobs["big"])));
  CHECK(has(ended.err, "the stdout of item 1 was cut at the limit of 3MiB"));
  CHECK(has(ended.err, "cannot read the stdout of item 2"));
  CHECK(ended.code == 1);
}

TEST_CASE_FIXTURE(Running, "a single item is shown live, and no byte twice") {
  view.state = JobState::running;
  view.running = {{0, MemberId{1}, 1}};
  msg::Run last = result_of(0, "first\nsecond\n");
  last.notes[0].start = 1;
  std::string expected = "first\nsecond\n";
  SUBCASE("in one attempt") {}
  SUBCASE("unless it ran again") {
    last.attempt = 2;
    expected.insert(0, "first\n");
  }
  SUBCASE("or started again in that attempt") {
    last.notes[0].start = 2;
    expected.insert(0, "first\n");
  }
  SUBCASE("and wrote nothing then") {
    last = result_of(0, "");
    last.notes[0].start = 2;
    expected = "first\n";
  }
  member.on<msg::Peek>([&](const auto& peek) {
    results = {last};
    view.state = JobState::done;
    const std::string text = peek.stream == msg::Stream::out ? "first\n" : "";
    return msg::Peeked{
        .running = true, .attempt = 1, .bytes = to_bytes(as_bytes(text)), .start = 1};
  });
  const Ended ended = mesh({"run", "true"});
  CHECK(ended.out == expected);
  CHECK(has(ended.err, "starts over") == (last.attempt == 2 || last.notes[0].start == 2));
}

TEST_CASE_FIXTURE(Running, "a new start that is seen live is printed from its first byte") {
  view.state = JobState::running;
  view.running = {{0, MemberId{1}, 1}};
  std::uint64_t start = 0;
  member.on<msg::Peek>([&](const auto& peek) {
    if (start < 2) ++start;
    const std::string text = start == 1 ? "one\n" : "second start\n";
    if (start == 2) {
      results = {result_of(0, text)};
      results[0].notes[0].start = start;
      view.state = JobState::done;
    }
    return msg::Peeked{.running = true,
                       .attempt = 1,
                       .bytes = to_bytes(as_bytes(text.substr(peek.offset))),
                       .start = start};
  });
  const Ended ended = mesh({"logs", "7", "-f"});
  CHECK(ended.out == "one\nsecond start\n");
  CHECK(has(ended.err, "item 1 ran again"));
}

TEST_CASE_FIXTURE(Running, "output that its mode may not keep is not followed") {
  view.state = JobState::running;
  view.running = {{0, MemberId{1}, 1}};
  int looks = 0;
  member.on<msg::JobsQuery>([&](const auto& /*query*/) {
    if (++looks == 3) view.state = JobState::done;
    view.spec = encode(spec).copy();
    return msg::JobViews{.jobs = {view}};
  });
  SUBCASE("by run") {
    CHECK(mesh({"run", "--mode", "count", "true"}).code == 0);
  }
  SUBCASE("by logs") {
    spec.keep = msg::Keep::nonzero;
    member.on<msg::ResultsQuery>([&](const auto& query) {
      if (++looks > 2) view.state = JobState::done;
      return page_for(query);
    });
    CHECK(mesh({"logs", "7", "-f"}).code == 0);
  }
  CHECK(member.heard<msg::Peek>().empty());
}

TEST_CASE_FIXTURE(Running, "the same complaint of a missing command is printed once") {
  const auto add = [&](std::int64_t code, std::string_view complaint) {
    msg::Run& run = results.emplace_back(
        result_of(results.size(), complaint, "exit code " + std::to_string(code)));
    run.notes[0].outputs[0].stream = msg::Stream::err;
    run.notes[0].outputs.push_back({.size = 1, .bytes = {'.'}});
  };
  for (int round = 0; round < 3; ++round) {
    add(127, "no gzpi\n");
    add(1, "oops\n");
  }
  add(127, "no tra\n");
  view.state = JobState::failed;
  const Ended ended = mesh({"run", "-a", "1-7", "true"});
  CHECK(ended.out == ".......");
  CHECK(has(ended.err, "job 7\nno gzpi\noops\noops\noops\nno tra\nmesh: 2 more items had exit"));
  CHECK(has(mesh({"logs", "7", "--stderr"}).out, "no gzpi\noops\nno gzpi\n"));
}

TEST_CASE_FIXTURE(Running, "a member that lacks something is named once, a cordoned one never") {
  view.state = JobState::running;
  view.verdicts = {{.member = MemberId{2}, .why = "no folder /data"},
                   {.member = MemberId{3}, .why = "cordoned"}};
  view.waiting = "every slot is taken";
  fleet.members[2].record[0].mode = msg::Mode::cordoned;
  int looks = 0;
  member.on<msg::JobsQuery>([&](const auto& /*query*/) {
    if (++looks == 3) view.state = JobState::done;
    return msg::JobViews{.jobs = {view}};
  });
  CHECK(
      mesh({"run", "-a", "1-2", "true"}).err ==
      "job 7\nmesh: m2 is not eligible: no folder /data\nmesh: job 7 waits: every slot is taken\n");
}

TEST_CASE_FIXTURE(Running, "failures are grouped by reason, in a bounded summary") {
  for (std::uint64_t at = 0; at < 90; ++at) {
    results.push_back(result_of(at, "", at < 70 ? "exit code 1" : "\x1b[2J" + std::to_string(at)));
  }
  view = {.id = JobId{7}, .state = JobState::failed, .items = 90, .failed = 90};
  const Ended ended = mesh({"run", "-a", "1-90", "true"});
  CHECK(ended.code == 1);
  CHECK(has(ended.err, "job 7 failed: 0 of 90 items done, 90 failed"));
  CHECK(has(ended.err, "  70 items (1, 2, 3, 4, 5, ...): exit code 1\n  item 71: \\x1b[2J70\n"));
  CHECK(has(ended.err, "  13 items for other reasons\n"));
  CHECK(ended.err.ends_with("mesh retry 7 --dir " + folder + "\n"));
}

TEST_CASE_FIXTURE(Running, "a key that exists follows the earlier job, here a program") {
  member.answer<msg::SubmitJob>(msg::Submitted{.job = JobId{7}, .existed = true});
  spec = {.segments = {{10, 1, 100}}, .programs = {{.name = "p.so"}}, .keep = msg::Keep::nonzero};
  results = {result_of(3, "bytes")};
  results[0].range = {0, 100};
  results[0].sparse = true;
  results[0].positions = {1, 3};
  results[0].values = {-5, 8};
  const Ended ended = mesh({"run", "--key", "k", "true"});
  CHECK(ended.out == "11\t-5\n13\t8\tbytes\n");
  CHECK(has(ended.err, "has the key 'k' already"));
}

TEST_CASE_FIXTURE(Running, "an interrupt cancels the job, even one that is still being submitted") {
  const pthread_t command = ::pthread_self();
  const auto interrupting = [command](const Payload& reply) {
    return [=](const auto& /*request*/) {
      ::pthread_kill(command, SIGINT);
      return reply;
    };
  };
  view.state = JobState::running;
  member.answer<msg::CancelJob>(msg::JobChanged{.items = 1});
  SUBCASE("while it runs") {
    member.on<msg::ResultsQuery>(interrupting(FakeMember::silence()));
  }
  SUBCASE("during the submit") {
    member.on<msg::SubmitJob>(interrupting(msg::Submitted{.job = JobId{7}}));
  }
  CHECK(mesh({"run", "true"}).code == 130);
  CHECK(member.heard<msg::CancelJob>().at(0).job == JobId{7});
}

TEST_CASE_FIXTURE(Running, "a closed stdout ends run and logs quietly, and cancels nothing") {
  std::array<int, 2> ends{};
  REQUIRE(::pipe2(ends.data(), O_CLOEXEC) == 0);
  const Descriptor closed_pipe(ends[1]);
  ::close(ends[0]);
  view.state = JobState::running;
  results = {result_of(0, "a\n")};
  CHECK(mesh({"run", "-a", "1-2", "true"}, closed_pipe.get()).err == "job 7\n");
  const Ended logs = mesh({"logs", "7", "-f"}, closed_pipe.get());
  CHECK(logs.code == 0);
  CHECK(logs.err.empty());
  CHECK(member.heard<msg::CancelJob>().empty());
}

TEST_CASE("the progress line fits its terminal") {
  const msg::JobView view{.items = 4, .done = 2, .failed = 1, .rate = 1900, .eta_s = 90};
  CHECK(cli::progress_line(view, 54) == "[#########...]  75%  3/4  1 failed  1900/s  ETA 1m30s");
  CHECK(cli::progress_line(view, 40) == " 75%  3/4  1 failed  1900/s  ETA 1m30s");
  CHECK(cli::progress_line({.endless = true, .done = 5, .rate = 2.1e6}, 80) == "5 items  2.1M/s");
}

}  // namespace
}  // namespace mesh::test
