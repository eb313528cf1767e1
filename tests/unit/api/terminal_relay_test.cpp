// Requests on their way to a terminal, and waiting jobs whose clients fall silent.
#include "api/terminal_relay.hpp"

#include "base/error.hpp"
#include "exec/terminal_settings.hpp"
#include "schema/api.hpp"
#include "schema/jobs.hpp"
#include "support/stage.hpp"

namespace mesh::test {
namespace {

constexpr MemberId runner{2};
constexpr Address gateway = remote(MemberId{1}, Role::gateway);

struct Relaying {
  void ask(msg::TerminalStep step, std::uint64_t start = 0, const std::string& user = "ada") {
    stage.give(
        msg::TerminalRequest{
            .job = JobId{7}, .user = user, .member = runner, .step = step, .start = start},
        gateway, 40);
  }

  void answer_cancel(std::uint64_t tag, const Payload& body) {
    stage.give(msg::Answer{.kind = body.kind(), .body = body.copy()}, local(Role::desk), tag);
  }

  TerminalRelay relay;
  Stage stage{relay, remote(MemberId{1}, Role::terminal)};
};

TEST_CASE_FIXTURE(Relaying, "a terminal's answer counts once, and only from its own member") {
  ask(msg::TerminalStep::read, 1);
  const auto sent = stage.take<msg::TerminalRequest>();
  CHECK(sent.to == remote(runner, Role::executor));
  stage.give(msg::TerminalReply{}, remote(MemberId{3}, Role::worker), sent.tag);
  CHECK(stage.none<msg::Answer>());
  stage.give(msg::TerminalReply{}, remote(runner, Role::worker), sent.tag);
  stage.give(msg::TerminalReply{}, remote(runner, Role::worker), sent.tag);
  CHECK(stage.take<msg::Answer>().tag == 40);
  stage.pass(1min);
  CHECK(stage.outbox.empty());
}

TEST_CASE_FIXTURE(Relaying, "a request that is lost is answered, so that its client asks again") {
  ask(msg::TerminalStep::write, 1);
  stage.pass(terminal_settings.silence + 1s);
  CHECK(decode<msg::Failure>(stage.take<msg::Answer>()->body)->fault == Fault::unavailable);
}

TEST_CASE_FIXTURE(Relaying,
                  "a waiting job is cancelled in its user's name when its client is lost") {
  for (int beat = 0; beat < 60; ++beat) {
    ask(msg::TerminalStep::wait);
    stage.pass(1s);
  }
  CHECK(stage.none<msg::Ask>());
  ask(msg::TerminalStep::write, 1, "eve");
  stage.pass(terminal_settings.patience);
  const auto first = stage.take<msg::Ask>();
  CHECK(first->user == "ada");
  CHECK(decode<msg::CancelJob>(first->body)->job == JobId{7});

  answer_cancel(first.tag, unavailable("no leader"));
  stage.pass(terminal_settings.patience + 1s);
  answer_cancel(stage.take<msg::Ask>().tag, msg::JobChanged{});
  stage.pass(1min);
  CHECK(stage.none<msg::Ask>());
}

TEST_CASE_FIXTURE(Relaying, "a job whose session has begun is left to its worker") {
  ask(msg::TerminalStep::wait);
  ask(msg::TerminalStep::wait, 1);
  stage.pass(1min);
  CHECK(stage.none<msg::Ask>());
}

}  // namespace
}  // namespace mesh::test
