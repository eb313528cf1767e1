// A native service under its runner: calls, steps, channels, permits and deaths.
#include <csignal>

#include "exec/runnable.hpp"
#include "exec/service_program.hpp"
#include "runner_bench.hpp"

namespace mesh::test {
namespace {

constexpr msg::ChannelId input{1};
constexpr msg::ChannelId output_id{2};

struct Quirks : RunnerBench {
  Quirks() { use_program(MESH_TEST_PROGRAMS "/quirks.so"); }

  void begin_call(std::uint64_t number, std::string_view words) {
    tell(msg::RunnerCall{.call = number, .bytes = to_bytes(as_bytes(words))});
  }

  void allow(std::uint64_t messages, std::uint64_t bytes = UINT64_MAX) {
    tell(msg::RunnerChannels{.channels = {{.id = input, .name = "in"},
                                          {.id = output_id,
                                           .name = "out",
                                           .output = true,
                                           .message_limit = messages,
                                           .byte_limit = bytes}}});
  }

  std::string refusal(std::string_view words) {
    const msg::RunnerAnswer answer = try_call(words);
    CHECK(answer.refused);
    return std::string{as_text(answer.bytes)};
  }
};

struct Relay : Quirks {
  Relay() { use_program(MESH_EXAMPLES "/relay.so"); }

  void deliver(const std::vector<std::string>& texts) {
    msg::RunnerDeliver delivery{.channel = input};
    for (const std::string& text : texts)
      delivery.messages.push_back({.bytes = to_bytes(as_bytes(text))});
    tell(delivery);
  }

  /// The next `count` messages, each followed by a space.
  std::string await_sent(std::size_t count) {
    std::string all;
    while (static_cast<std::size_t>(std::count(all.begin(), all.end(), ' ')) < count) {
      const auto turn = await<msg::RunnerTurn>();
      for (const msg::RunnerConsumed& some : turn.consumed) consumed += some.count();
      for (const msg::RunnerSent& sent : turn.sent) {
        CHECK(sent.channel == output_id);
        for (const auto& message : sent.messages) all.append(as_text(message.bytes)).append(" ");
      }
    }
    return all;
  }

  std::uint64_t consumed = 0;
};

TEST_CASE("a service's file gives its declaration, or what is wrong with it") {
  const auto declared = read_declaration(MESH_TEST_PROGRAMS "/quirks.so");
  CHECK(declared->layout == 7);
  CHECK(declared->view_limit_bytes == 1U << 30U);
  CHECK(declared->arch == inspect_program(MESH_EXAMPLES "/noop.so")->arch);
  const Scratch folder;
  const auto why = [](const std::string& path) { return read_declaration(path).error().message; };
  CHECK(mentions(why(folder.write("a.so", "#!/bin/sh\n")), "is a text file"));
  CHECK(mentions(why(MESH_EXAMPLES "/noop.so"), "mesh run"));
  CHECK(mentions(why(MESH_TEST_PROGRAMS "/no_entry.so"), "lacks the entry point"));
  CHECK(mentions(inspect_program(MESH_EXAMPLES "/counter.so").error().message, "mesh deploy"));
}

TEST_CASE_FIXTURE(Quirks, "the counter adds, and refuses what it does not know") {
  use_program(MESH_EXAMPLES "/counter.so");
  launch();
  CHECK(call("add 40") == "40");
  CHECK(call("add 2\n") == "42");
  CHECK(mentions(refusal("add two"), "'two' is not"));
  CHECK(mentions(refusal("add 9223372036854775807"), "past 64 bits"));
  CHECK(mentions(refusal("fill 256"), "with a unit"));
  CHECK(mentions(refusal("fill 5G"), "over the limit"));
  CHECK(mentions(refusal("get it"), "is none of"));
  CHECK(call("fill 1.5MiB") == "42");
  const std::string digest = call("digest");
  CHECK(call("digest") == digest);
  call("churn 1M");
  const std::string churning = call("digest");
  eventually([&] { return call("digest") != churning; });
  CHECK(call("get") == "42");
}

TEST_CASE_FIXTURE(Quirks, "a service in C answers") {
  use_program(MESH_TEST_PROGRAMS "/plain_service.so");
  launch();
  CHECK(call("a") == "a1");
  CHECK(call("") == "2");
}

TEST_CASE_FIXTURE(Quirks, "an exception or too long an answer refuses the call, and no more") {
  launch();
  CHECK(refusal("dance") == "no such verb: dance");
  CHECK(call("answer 65536").size() == 65536);
  CHECK(mentions(refusal("answer 65537"), "over the limit"));
  CHECK(mentions(refusal("resize 1073741825"), "over its limit"));
  CHECK(call("variables") == "tallyalpha");
}

TEST_CASE_FIXTURE(Quirks, "a program that cannot start says whether it ever could") {
  auto trouble = msg::Trouble::failed;
  std::string words;
  SUBCASE("its setup fails") {
    work.setup = "fail";
    words = "no licence";
  }
  SUBCASE("its setup crashes") {
    work.setup = "crash";
    words = "SIGSEGV (Segmentation fault); it last printed: starting";
  }
  SUBCASE("a path is missing") {
    work.require = {"data"};
    words = "the required path";
  }
  SUBCASE("there is no worker") {
    settings.executable = folder / "gone";
    words = "install mesh-worker";
  }
  SUBCASE("its ABI is another") {
    use_program(MESH_TEST_PROGRAMS "/wrong_abi.so");
    trouble = msg::Trouble::unsupported;
    words = "ABI version 2";
  }
  SUBCASE("it declares something else") {
    spec.layout = 8;
    trouble = msg::Trouble::unsupported;
    words = "mine.so declares layout 7";
  }
  spawn();
  const msg::RunnerFailed failed = failure();
  CHECK(failed.trouble == trouble);
  CHECK(mentions(failed.why, words));
}

TEST_CASE_FIXTURE(Quirks, "a crash names its call and its last words") {
  launch();
  begin_call(77, "crash");
  const msg::RunnerFailed failed = failure();
  CHECK(failed.trouble == msg::Trouble::crashed);
  CHECK(failed.call == 77);
  CHECK(mentions(failed.why, "SIGSEGV"));
  CHECK(printed(msg::Stream::err) == "about to crash\n");
}

TEST_CASE_FIXTURE(Quirks, "nothing runs without a permit, and a call that outlasts one is late") {
  load();
  tell(msg::RunnerRun{});
  begin_call(1, "hang");
  expect<msg::RunnerRoundBegun>(msg::RunnerRound{.first = true});
  CHECK(!has_heard(kind_of<msg::RunnerRunning>));
  CHECK(!exists(folder / "pids"));
  permit();
  await<msg::RunnerRunning>();
  await_pids(1);

  permit(0s);
  begin_call(2, "history");
  // The runner answers this itself, and so has taken the permit.
  expect<msg::Failure>(msg::RunnerRead{.index = 9});
  folder.write("gate", "");
  CHECK(await<msg::RunnerTurn>().answers.at(0).late);
  expect<msg::RunnerRoundBegun>(msg::RunnerRound{.first = true});
  CHECK(!has_heard(kind_of<msg::RunnerTurn>));
  permit();
  const msg::RunnerAnswer answer = await<msg::RunnerTurn>().answers.at(0);
  CHECK(answer.call == 2);
  CHECK(!answer.late);
}

TEST_CASE_FIXTURE(Quirks, "a freeze waits for the running call, and drops those behind it") {
  launch();
  begin_call(1001, "hang");
  await_pids(1);
  begin_call(1002, "crash");
  tell(msg::RunnerFreeze{});
  // A runner takes its mail in order, and another one's answer comes from the same thread.
  const std::uint64_t hanging = key;
  load();
  key = hanging;
  CHECK(!has_heard(kind_of<msg::RunnerFrozen>));
  folder.write("gate", "");
  await<msg::RunnerFrozen>();
  CHECK(await<msg::RunnerTurn>().answers.at(0).call == 1001);
  freeze();
  run();
  CHECK(call("history") == "fresh freeze resume");
}

TEST_CASE_FIXTURE(Quirks, "steps back to back leave room for calls, and are measured") {
  launch();
  call("resize 5000");
  call("pace 0");
  eventually([&] { return std::stoull(call("steps")) > 1000; });
  msg::RunnerMeasured measured;
  while (measured.steps == 0) measured = await<msg::RunnerMeasured>();
  CHECK(measured.step_ns > 0);
  CHECK(measured.calls >= 2);
  CHECK(measured.cpu_ns > 0);
  CHECK(measured.view_bytes == 5000);
}

TEST_CASE_FIXTURE(Quirks, "a send fails on a full channel, and steps wait for room") {
  launch();
  CHECK(call("send 1") == "not sent");
  allow(10, 100);
  CHECK(call("send 65537") == "not sent");
  CHECK(call("send 99") == "sent");
  CHECK(call("send 99") == "sent");
  CHECK(call("send 0") == "not sent");
  call("pace 0");
  CHECK(call("steps") == "0");
  allow(10, 1000);
  eventually([&] { return call("steps") != "0"; });
}

TEST_CASE_FIXTURE(Relay, "a source sends in order, as far as its channel allows") {
  work.setup = "source=5";
  load();
  allow(3);
  run();
  CHECK(await_sent(3) == "1 2 3 ");
  CHECK(call("get") == "received=0 last=0 gaps=0 sent=3");
  allow(100);
  CHECK(await_sent(2) == "4 5 ");
  CHECK(call("get") == "received=0 last=0 gaps=0 sent=5");
}

TEST_CASE_FIXTURE(Relay, "deliveries wait for room, and a freeze drops those that wait") {
  load();
  allow(2);
  run();
  deliver({"1", "2", "3"});
  CHECK(await_sent(2) == "1 2 ");
  CHECK(consumed == 2);
  freeze();
  allow(100);
  run();
  deliver({"4"});
  CHECK(await_sent(1) == "4 ");
  CHECK(call("get") == "received=3 last=4 gaps=1 sent=3");
}

TEST_CASE_FIXTURE(Quirks, "no process of a program outlives it") {
  launch();
  call("fork");
  const std::vector<pid_t> ids = await_pids(2);
  SUBCASE("an end lets it tidy up") {
    end();
    CHECK(printed() == "starting\nstopped\n");
  }
  SUBCASE("an end does not wait for ever") {
    const std::uint64_t first = key;
    work.grace_ms = 20;
    launch();
    begin_call(1, "hang");
    const pid_t hanging = await_pids(3).back();
    end();
    CHECK(none_alive({hanging}));
    key = first;
    end({.at_once = true});
  }
  SUBCASE("its worker is killed") {
    ::kill(parent_of(parent_of(ids[0]) == ids[1] ? ids[1] : ids[0]), SIGKILL);
    CHECK(failure().trouble == msg::Trouble::crashed);
  }
  SUBCASE("its runner is destroyed") {
    halt();
  }
  CHECK(none_alive(ids));
}

}  // namespace
}  // namespace mesh::test
