// Gangs of programs that could only hang or go wrong, and are stopped with the reason.
#include <csignal>

#include "story.hpp"

namespace mesh::test {
namespace {

struct Mistakes : Story {
  Mistakes() { add_three(); }

  static Words pair(const std::string& deed) {
    return {"-n", "2", "--program", test_program("wayward"), "--setup", deed};
  }

  void check_fails(const Words& arguments, const std::string& reason) {
    const Ended ended = mesh(Words{"run"} + arguments);
    CAPTURE(ended.err);
    CHECK(ended.code == 1);
    CHECK(mentions(ended.err, reason));
  }
};

TEST_CASE_FIXTURE(Mistakes, "ranks that wait for what cannot come fail, and say what it is") {
  check_fails(pair("listen"), "and every other rank waits too or has finished");
  check_fails(pair("skip a barrier"), "waits in a barrier or an all-reduce for rank 1");
  check_fails(pair("never receive") + Words{"--message-log", "1M"}, "receive sooner");
}

TEST_CASE_FIXTURE(Mistakes, "a full log is trimmed by safe points, and fails the gang without") {
  const Words flood = pair("flood") + Words{"--message-log", "8M", "--checkpoint-every", "1h"};
  CHECK(job(complete(flood + Words{"--op", "1"}))["checkpoints"].number() > 0);
  check_fails(flood, "since rank 1 has made no checkpoint");
  complete(pair("flood") + Words{"--no-replay"});
}

TEST_CASE_FIXTURE(Mistakes, "a replay that sends other messages starts the gang again") {
  const std::string id = submit(pair("tell pid"));
  ::kill(std::stoi(await_lines("waiting", 1).front()), SIGKILL);
  write("go", "");
  await_job(id, "done");
  CHECK(output({"logs", id}) == "same\n");
  const std::string events = job(id)["events"].dump();
  CHECK(mentions(events, "the program is not deterministic"));
  CHECK(mentions(events, "all ranks start again from the beginning"));
}

}  // namespace
}  // namespace mesh::test
