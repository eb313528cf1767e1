// What --json prints for outputs, for a dry run and for the commands that change something.
#include "fake_member.hpp"

namespace mesh::test {
namespace {

using namespace std::string_literals;
using msg::JobState;

struct Scripted : CommandLine {
  Scripted() { member.listen(folder); }
};

TEST_CASE_FIXTURE(Scripted, "every command takes --json") {
  const std::string overview = mesh({"--help"}).out;
  std::size_t commands = 0;
  for (std::size_t at = overview.find("\n  "); at < overview.find("\n  trace ");
       at = overview.find("\n  ", at + 1), ++commands) {
    const std::string name = overview.substr(at + 3, overview.find(' ', at + 3) - at - 3);
    // Its stdout is a binary protocol.
    if (name == "stream") continue;
    CHECK_MESSAGE(has(mesh({name, "--help"}).out, "  --json "), name);
  }
  CHECK(commands > 30);
}

TEST_CASE_FIXTURE(Scripted, "run prints a line for each item, with both of its streams") {
  results = {result_of(0, "\xff\0"s), result_of(1, "oops\n", "exit code 1")};
  results[1].notes[0].outputs[0].stream = msg::Stream::err;
  const Ended ended =
      mesh({"run", "--json", "--tag", "--each-line", scratch.write("list", "x\ny\n"), "true"});
  CHECK(ended.out ==
        R"({"item":1,"value":"x","status":"ok","result":0,"member":"m1","attempts":1,"why":"",)"
        "\"stdout\":\"\xef\xbf\xbd\\u0000\","
        R"("stdout_hex":"ff00","stderr":""})"
        "\n"
        R"({"item":2,"value":"y","status":"failed","result":1,"member":"m1","attempts":1,)"
        R"("why":"exit code 1","stdout":"","stderr":"oops\n"})"
        "\n");
  CHECK(ended.err == "job 7\n");
}

TEST_CASE_FIXTURE(Scripted,
                  "a large output keeps its characters, and a cut or lost one is marked") {
  std::string euros;
  for (int count = 0; count < 100'000; ++count) euros += "\xe2\x82\xac";
  blobs["big"] = to_bytes(as_bytes(euros));
  set_items(2);
  results = {result_of(0, "-"), result_of(1, "-")};
  results[0].notes[0].outputs = {{.size = euros.size(), .cut = true, .hash = "big"}};
  results[1].notes[0].outputs = {{.size = 9, .hash = "gone"}};
  const Ended ended = mesh({"logs", "7", "--json"});
  CHECK(has(ended.out, R"("stdout":")" + euros + R"(","stdout_cut":true})"));
  CHECK(ended.out.ends_with("\"stdout\":\"\",\"stdout_incomplete\":true}\n"));
  CHECK(ended.code == 1);
}

TEST_CASE_FIXTURE(Scripted, "results with no note print as those with an empty note do") {
  constexpr std::uint64_t highest = (std::uint64_t{1} << 63U) - 1;
  spec.segments = {{9, 1, 5}, {highest, 1, 1}};
  view.items = 6;
  results = {{.range = {0, 2}, .member = MemberId{1}, .attempt = 1, .values = {0, -7}},
             {.range = {2, 3}, .member = MemberId{1}, .attempt = 12, .values = {INT64_MAX}},
             {.range = {3, 4}, .member = MemberId{2}, .attempt = 12, .values = {1}},
             {.range = {4, 6}, .attempt = 1, .values = {2, INT64_MIN}}};
  const std::vector<msg::Run> bare = results;
  std::vector<msg::Run> noted = results;
  for (msg::Run& run : noted) {
    for (auto at = run.range.first(); at < run.range.end(); ++at) {
      run.notes.push_back({.position = at});
    }
  }
  CHECK(mesh({"results", "7", "--json"})
            .out.ends_with(R"({"item":9223372036854775807,"status":"ok",)"
                           R"("result":-9223372036854775808,"member":null,"attempts":1,"why":""})"
                           "\n"));
  CHECK(has(mesh({"results", "7", "--csv"}).out, "\n9,,ok,0,m1,1,\n10,,ok,-7,m1,1,\n"));
  for (const char* format : {"--json", "--csv"}) {
    results = bare;
    const std::string printed = mesh({"results", "7", format}).out;
    results = noted;
    CHECK(mesh({"results", "7", format}).out == printed);
  }
}

TEST_CASE_FIXTURE(Scripted, "logs has a line for a running item, with what it has written") {
  set_items(2);
  results = {result_of(1, "")};
  view.running = {{0, MemberId{2}, 1}};
  member.answer<msg::Peek>(msg::Peeked{.running = true, .attempt = 1, .bytes = {'a'}});
  CHECK(mesh({"logs", "7", "--json", "--stderr"}).out ==
        R"({"item":1,"status":"running","result":null,"member":"m2","attempts":1,"why":"",)"
        R"("stderr":"a"})"
        "\n"
        R"({"item":2,"status":"ok","result":0,"member":"m1","attempts":1,"why":"","stderr":""})"
        "\n");
}

TEST_CASE_FIXTURE(Scripted, "a service's output comes in pieces that split no character") {
  services = {{.name = "cache", .homes = {{msg::InstanceId{4}, MemberId{2}}}}};
  member.on<msg::ServiceOutputQuery>([](const auto& query) {
    const std::string page = "ab\xc3\xa9z\xff"s.substr(query.offset, 3);
    return msg::ServiceOutput{.offset = query.offset, .bytes = to_bytes(as_bytes(page))};
  });
  const std::string head = R"({"service":"cache","member":"m2","copy":4,"offset":)";
  CHECK(mesh({"logs", "cache", "--json"}).out ==
        head + "0,\"stdout\":\"ab\"}\n" + head + "2,\"stdout\":\"\xc3\xa9z\"}\n" + head +
            "5,\"stdout\":\"\xef\xbf\xbd\",\"stdout_hex\":\"ff\"}\n");
}

TEST_CASE_FIXTURE(Scripted, "a dry run prints each item's words") {
  CHECK(mesh({"submit", "--dry-run", "--json", "-a", "3", "e", "a {}"}).out ==
        "{\"item\":3,\"command\":[\"e\",\"a 3\"]}\n");
  const std::string table = scratch.write("table", "a,b\n\xff,1\n");
  const std::string line = mesh({"run", "--dry-run", "--json", "--csv", table, "e", "{a}"}).out;
  CHECK(has(line, R"("value_hex":{"a":"ff","b":"31"})"));
  CHECK(has(line, R"("command_hex":["65","ff"])"));
}

TEST_CASE_FIXTURE(Scripted, "wait prints a line for each job, also when the time is up") {
  CHECK(has(mesh({"wait", "7", "--json"}).out, R"("state":"done")"));
  view.state = JobState::running;
  const Ended ended = mesh({"wait", "7", "7", "--json", "--timeout", "1ms"});
  CHECK(ended.code == 4);
  CHECK(std::count(ended.out.begin(), ended.out.end(), '\n') == 2);
}

TEST_CASE_FIXTURE(Scripted, "a command that changes something prints a record only on request") {
  member.on<msg::SetMode>([&](const auto& set) {
    fleet.members[1].record[0].mode = set.mode;
    return msg::Done{};
  });
  member.answer<msg::ActivityQuery>(msg::Activity{});
  member.answer<msg::RetryJob>(msg::JobChanged{.items = 2});
  member.answer<msg::SteerScheduler>(msg::Done{});
  const std::vector<std::pair<Words, std::string>> cases{
      {{"drain", "m2"}, R"({"name":"m2","state":"cordoned","needed_for_quorum":false,)"},
      {{"uncordon", "m2"}, R"({"name":"m2","cordoned":false,)"},
      {{"retry", "7"}, R"({"id":7,"items":2,)"},
      {{"sched", "resume"}, R"({"paused":false,)"}};
  for (auto [words, head] : cases) {
    CHECK(mesh(words).out.empty());
    words.emplace_back("--json");
    const std::string line = mesh(words).out;
    CHECK(line.starts_with(head));
  }
}

}  // namespace
}  // namespace mesh::test
