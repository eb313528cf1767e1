// Showing, calling and steering services.
#include <sys/socket.h>

#include <array>
#include <future>

#include "base/files.hpp"
#include "client/relay.hpp"
#include "fake_member.hpp"

namespace mesh::test {
namespace {

using msg::InstanceId;
using msg::ServiceState;

struct Serving : CommandLine {
  Serving() {
    fleet.members[1].record[0].address = "[::1]:7421";
    services = {{.name = "cache",
                 .state = ServiceState::running,
                 .member = MemberId{2},
                 .port = 6380,
                 .moves = 2,
                 .gap_us = 1500},
                {.name = "counter", .native = true, .why = "no member has room"},
                {.name = "old", .state = ServiceState::stopped}};
    member.on<msg::CallService>([](const auto& call) -> Payload {
      if (as_text(call.bytes) == "hang up") return FakeMember::hang_up();
      if (as_text(call.bytes) == "refuse") return failure("counter refused the call");
      return msg::CallAnswer{.bytes = call.bytes};
    });
  }

  Ended mesh_with_input(const Words& words, const std::string& input) {
    const Descriptor own(::dup(STDIN_FILENO));
    const auto file = open_file(scratch.write("input", input), 0);
    REQUIRE(::dup2(file->get(), STDIN_FILENO) == STDIN_FILENO);
    Ended ended = mesh(words);
    ::dup2(own.get(), STDIN_FILENO);
    return ended;
  }
};

TEST_CASE_FIXTURE(Serving, "services shows what is unknown as null, and hides the undeployed") {
  member.listen(folder);
  const std::string json = mesh({"services", "--json"}).out;
  CHECK(has(json, R"("member":"m2","target":null,"address":"[::1]:6380")"));
  CHECK(has(json, R"("moves":2,"gap_ms":1.5,)"));
  CHECK(has(json, R"("state":"pending","why":"no member has room","member":null)"));
  CHECK(has(json, R"("moves":0,"gap_ms":null,"view_bytes":null)"));
  CHECK(mesh({"services"}).out ==
        "NAME     STATE    MEMBER  ADDRESS     MOVES  GAP MS  WHY\n"
        "cache    running  m2      [::1]:6380  2      1.5     -\n"
        "counter  pending  -       -           0      -       no member has room\n");
  CHECK(has(mesh({"services", "--all"}).out, "old      stopped"));
}

TEST_CASE_FIXTURE(Serving, "lost state is said in the table, in JSON and in a warning") {
  services[0].lost_state = "m1 was lost";
  member.listen(folder);
  const Ended table = mesh({"services"});
  CHECK(has(table.out, "1.5     LOST STATE"));
  CHECK(table.err == "mesh: warning: cache has lost state: m1 was lost\n");
  CHECK(has(mesh({"services", "--json"}).out, R"("lost_state":"m1 was lost")"));
}

TEST_CASE_FIXTURE(Serving, "explain gives each member's verdict and what was measured there") {
  services[0].verdicts = {{.member = MemberId{1}, .why = "cordoned"},
                          {.member = MemberId{2},
                           .eligible = true,
                           .score = 0.5,
                           .terms = {{.name = "headroom", .value = 0.5}}}};
  services[0].performance = {{.member = MemberId{2}, .call_rate = 20}};
  member.listen(folder);
  const std::string sheet = mesh({"explain", "cache"}).out;
  CHECK(has(sheet, "cordoned"));
  CHECK(has(sheet, "headroom 0.5"));
  CHECK(has(mesh({"explain", "cache", "--json"}).out, R"("step_us":null,"call_rate":20.0)"));
  CHECK(member.heard<msg::ServicesQuery>().at(0).detail);
  CHECK(mesh({"explain", "nobody"}).code == 2);
}

TEST_CASE_FIXTURE(Serving, "a call is its words as one message, and is never sent twice") {
  member.listen(folder);
  CHECK(mesh({"call", "counter", "add", "-5", "--timeout", "2s"}).out == "add -5\n");
  CHECK(member.heard<msg::CallService>().at(0).patience_ms == 2000);
  CHECK(mesh({"call", "counter", "refuse"}).code == 1);
  const Ended broken = mesh({"call", "counter", "hang up"});
  CHECK(broken.code == 3);
  CHECK(has(broken.err, "the outcome is unknown"));
  CHECK(mesh({"call", "counter"}).code == 2);
  CHECK(mesh({"call", "counter", std::string(70'000, 'x')}).code == 2);
  CHECK(member.heard<msg::CallService>().size() == 3);
}

TEST_CASE_FIXTURE(Serving, "each line of stdin is a call, up to the first that fails") {
  member.listen(folder);
  const Words call{"call", "counter", "-"};
  CHECK(mesh_with_input(call, "\xef\xbb\xbfone\r\n\ntwo words\nlast").out ==
        "one\ntwo words\nlast\n");
  const Ended refused = mesh_with_input(call, "one\nrefuse\nthree\n");
  CHECK((refused.code == 1 && refused.out == "one\n"));
  CHECK(has(refused.err, "stdin:2: counter refused"));
  CHECK(has(mesh_with_input(call, "one\n" + std::string(200'000, 'x')).err, "stdin:2: a call is"));
}

TEST_CASE_FIXTURE(Serving, "move prints the gap, and fails when the move is put back") {
  member.on<msg::MoveService>([&](const auto& move) {
    msg::ServiceView& cache = services[0];
    if (move.member == "m3") {
      cache.member = MemberId{3};
      cache.gap_us = 3000;
      ++cache.moves;
    } else {
      cache.outcome_failure = "it was put back";
    }
    return msg::ServiceTickets{.services = {{.name = "cache", .ticket = ++cache.outcome_ticket}}};
  });
  member.listen(folder);
  CHECK(mesh({"move", "cache", "--to", "m3"}).out == "cache moved to m3; the gap was 3ms\n");
  const Ended back = mesh({"move", "cache", "--to", "m1"});
  CHECK(back.code == 1);
  CHECK(has(back.err, "cache did not move to m1: it was put back"));
  for (const Words& words :
       {Words{"move", "cache"}, Words{"move", "cache", "--to", "m9"}, Words{"pin", "cache"},
        Words{"sched", "autoreform"}, Words{"group", "none"}, Words{"forward", "counter", "0"},
        Words{"forward", "cache", "http"}}) {
    CHECK_MESSAGE(mesh(words).code == 2, words.back());
  }
}

TEST_CASE_FIXTURE(Serving, "logs reads each copy in turn, and says what it cannot show") {
  fleet.members[2].presence = msg::Presence::lost;
  services[0].homes = {
      {InstanceId{4}, MemberId{1}}, {InstanceId{5}, MemberId{3}}, {InstanceId{6}, MemberId{2}}};
  member.on<msg::ServiceOutputQuery>([](const auto& query) {
    if (query.offset > 0) return msg::ServiceOutput{.offset = query.offset};
    return msg::ServiceOutput{.offset = query.instance == InstanceId{4} ? 2048U : 0U,
                              .bytes = to_bytes(as_bytes(std::to_string(raw(query.instance))))};
  });
  member.listen(folder);
  const Ended ended = mesh({"logs", "cache"});
  CHECK((ended.code == 0 && ended.out == "46"));
  CHECK(has(ended.err, "2KiB of older output on m1 has been dropped"));
  CHECK(has(ended.err, "cannot read what cache wrote on m3: the member is lost"));
}

TEST_CASE_FIXTURE(Serving, "drain waits for a pinned service, and names it once") {
  services[0].pinned_to = MemberId{2};
  fleet.members[1].record[0].mode = msg::Mode::draining;
  member.answer<msg::SetMode>(msg::Done{});
  int looks = 0;
  member.on<msg::ActivityQuery>([&](const auto& /*query*/) {
    if (++looks == 3) services[0].member = MemberId{1};
    return msg::Activity{};
  });
  member.listen(folder);
  const Ended ended = mesh({"drain", "m2"});
  CHECK(ended.code == 0);
  CHECK(member.heard<msg::ActivityQuery>().size() == 3);
  CHECK(has(ended.err, "waiting for service cache on m2: it is pinned there"));
  CHECK(ended.err.find("waiting") == ended.err.rfind("waiting"));
}

std::array<Descriptor, 2> socket_pair() {
  std::array<int, 2> ends{};
  REQUIRE(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0);
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

std::string read_to_end(const Descriptor& socket) {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t got = 0; (got = ::read(socket.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(got));
  }
  return text;
}

TEST_CASE("a relay carries more than its buffers hold, and an answer after a half-close") {
  const auto near = socket_pair();
  const auto far = socket_pair();
  std::string request;
  for (int number = 0; number < 500'000; ++number) request += std::to_string(number);
  auto relaying = std::async(std::launch::async, cli::relay, near[1].get(), far[0].get());
  auto sending = std::async(std::launch::async, [&] {
    return write_all(near[0].get(), as_bytes(request)) && ::shutdown(near[0].get(), SHUT_WR) == 0;
  });
  CHECK((read_to_end(far[1]) == request));
  CHECK(sending.get());
  CHECK(static_cast<bool>(write_all(far[1].get(), as_bytes("done"))));
  ::shutdown(far[1].get(), SHUT_WR);
  CHECK(read_to_end(near[0]) == "done");
  relaying.get();
}

}  // namespace
}  // namespace mesh::test
