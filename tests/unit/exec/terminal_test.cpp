// A real worker's terminal, with the test as a client whose mail is lost and repeated.
#include "schema/terminal.hpp"

#include <csignal>

#include "base/user_name.hpp"
#include "bench.hpp"
#include "exec/terminal_settings.hpp"

namespace mesh::test {
namespace {

using msg::TerminalState;
using msg::TerminalStep;

struct TerminalBench : WorkerBench {
  void begin(const std::string& script) {
    spec.shell = script;
    spec.user = client.user;
    spec.terminal = client.terminal;
    spawn_ready();
    assign(1, {0, 1});
    eventually([&] {
      client.start = ask(TerminalStep::greet).start;
      return client.start != 0;
    });
  }

  msg::TerminalReply ask(TerminalStep step, std::uint64_t offset = 0, std::string_view text = {}) {
    msg::TerminalRequest request = client;
    request.step = step;
    request.offset = offset;
    request.bytes = to_bytes(as_bytes(text));
    tell(request);
    return await<msg::TerminalReply>();
  }

  /// Takes every answer for lost the first time.
  TerminalState read_twice() {
    const auto lost = ask(TerminalStep::read, screen.size());
    if (lost.state != TerminalState::open) return lost.state;
    const auto reply = ask(TerminalStep::read, screen.size());
    screen += as_text(reply.bytes);
    return reply.state;
  }

  TerminalState read_to_end() {
    TerminalState state = TerminalState::open;
    while (state == TerminalState::open) state = read_twice();
    return state;
  }

  msg::TerminalRequest client{.terminal = 99, .user = own_user_name(), .piped = true};
  std::string screen;
};

TEST_CASE_FIXTURE(TerminalBench, "input and signals that come twice count once") {
  begin("trap 'echo $$ >>pids' USR1; echo $$ >pids; while [ ! -e gate ]; do :; done; cat; exit 3");
  CHECK(ask(TerminalStep::write, 0, "one\n").offset == 4);
  await_pids(1);
  client.signal = SIGUSR1;
  client.signal_serial = 1;
  CHECK(ask(TerminalStep::write, 0, "one\ntwo\n").offset == 8);
  await_pids(2);
  CHECK(ask(TerminalStep::write, 0, "one\n").offset == 8);
  CHECK(ask(TerminalStep::write, 20, "early\n").offset == 8);
  client.input_ends = true;
  CHECK(ask(TerminalStep::write, 8, "three").offset == 13);
  folder.write("gate", "");
  CHECK(read_to_end() == TerminalState::ended);
  CHECK(screen == "one\ntwo\nthree");
  CHECK(await_end(1).values == std::vector<std::int64_t>{3});
  CHECK(await_pids(2).size() == 2);
}

TEST_CASE_FIXTURE(TerminalBench, "output waits for its client, and none is lost or doubled") {
  begin("seq 100000; echo >all");
  ask(TerminalStep::write);
  eventually(
      [&] { return ask(TerminalStep::read).bytes.size() == terminal_settings.max_message_bytes; });
  CHECK(read("all").empty());
  CHECK(read_to_end() == TerminalState::ended);
  std::string expected;
  for (int number = 1; number <= 100'000; ++number) expected += std::to_string(number) + "\n";
  CHECK(screen == expected);
}

TEST_CASE_FIXTURE(TerminalBench, "input that the item does not read is refused beyond a bound") {
  begin("exec sleep 600");
  std::string lines;
  while (lines.size() < terminal_settings.max_message_bytes) lines += "1234567\n";
  std::uint64_t taken = 0;
  for (int round = 0; round < 20; ++round) taken = ask(TerminalStep::write, taken, lines).offset;
  CHECK(taken < 4 * terminal_settings.input_bytes);
}

TEST_CASE_FIXTURE(TerminalBench, "only the job's own client starts its command") {
  begin("echo >ran");
  msg::TerminalRequest other = client;
  other.step = TerminalStep::write;
  SUBCASE("another user") {
    other.user = "eve";
  }
  SUBCASE("another number") {
    ++other.terminal;
  }
  tell(other);
  CHECK(mentions(await<msg::Failure>().message, "only the `mesh run --pty` that submitted"));
  // As the client of an earlier start of the item would ask.
  --client.start;
  CHECK(ask(TerminalStep::write).state == TerminalState::absent);
  tell(msg::WorkerAbort{.batch = 1});
  CHECK(await_end(1).done.empty());
  CHECK(read("ran").empty());
}

TEST_CASE_FIXTURE(TerminalBench,
                  "an item on a terminal is stopped like any other, and has no result") {
  spec.grace_ms = 600'000;
  begin("echo $$ >pids; exec sleep 600");
  ask(TerminalStep::write);
  await_pids(1);
  tell(msg::WorkerAbort{.batch = 1});
  CHECK(await_end(1).done.empty());
}

}  // namespace
}  // namespace mesh::test
