// The commands that read and steer, and the forms in which they show users' text.
#include <fcntl.h>

#include "base/files.hpp"
#include "fake_member.hpp"
#include "show/record.hpp"
#include "show/text.hpp"

namespace mesh::test {
namespace {

using namespace std::string_literals;
using msg::JobState;

struct Showing : CommandLine {
  Showing() { member.listen(folder); }

  void submit_list(const std::string& option, const std::string& content) {
    REQUIRE(mesh({"submit", option, scratch.write("list", content), "true"}).code == 0);
  }
};

std::string csv_cell(std::string_view text) {
  std::string cell;
  cli::append_csv_cell(cell, text);
  return cell;
}

TEST_CASE("nothing that steers a terminal is printable") {
  CHECK(cli::printable("caf\xc3\xa9 \x1b[2J\n\x7f") == "caf\xc3\xa9 \\x1b[2J\\n\\x7f");
  CHECK(cli::printable("\xc2\x9b\xff\xc0\x80\xed\xa0\x80") ==
        R"(\xc2\x9b\xff\xc0\x80\xed\xa0\x80)");
}

TEST_CASE("a CSV cell is never a formula, and a negative number stays one") {
  for (const std::string& text : Words{"=1+1", "+1", "@SUM(A1)", "-1+1", "-n", "-"}) {
    CHECK(csv_cell(text) == "'" + text);
  }
  CHECK(csv_cell(" =1") == "\"' =1\"");
  CHECK(csv_cell("a;=1") == "\"a;=1\"");
  CHECK(csv_cell("-1.5e3") == "-1.5e3");
  CHECK(csv_cell("a,\"b\"") == R"("a,""b""")");
}

TEST_CASE("one record is rendered as a table, a sheet and JSON") {
  const cli::Record record{{"name", "\xe7\xbf\xa0\xff"s},
                           {"mem_bytes", std::uint64_t{2048}},
                           {"eta_s", {}},
                           {"secret", true, ""}};
  CHECK(cli::to_table({record}, {"name", "mem_bytes", "eta_s"}) ==
        "NAME    MEM   ETA\n\xe7\xbf\xa0\\xff  2KiB  -\n");
  CHECK(cli::to_sheet(record) == "name  \xe7\xbf\xa0\\xff\nmem   2KiB\n");
  CHECK(cli::to_json(record) ==
        "{\"name\":\"\xe7\xbf\xa0\xef\xbf\xbd\",\"mem_bytes\":2048,\"eta_s\":null,\"secret\":true}"
        "\n");
}

TEST_CASE_FIXTURE(Showing, "results come page by page, with each item's line") {
  submit_list("--each-line", "=a\n\xff\nnot yet\nd,e\n");
  results = {result_of(0, ""), result_of(1, "", "exit code 1"), result_of(3, "")};
  results[2].notes[0].wall_us = 5;
  view.state = JobState::running;
  page_runs = 1;
  const std::string failed =
      R"({"item":2,"value":")"
      "\xef\xbf\xbd"
      R"(","value_hex":"ff","status":"failed","result":1,"member":"m1","attempts":1,)"
      R"("why":"exit code 1"})"
      "\n";
  CHECK(
      mesh({"results", "7", "--json"}).out ==
      R"({"item":1,"value":"=a","status":"ok","result":0,"member":"m1","attempts":1,"why":""})"
      "\n" +
          failed +
          R"({"item":4,"value":"d,e","status":"ok","result":0,"member":"m1","attempts":1,"why":"",)"
          R"("wall_us":5,"cpu_us":0,"peak_rss_bytes":0})"
          "\n");
  CHECK(mesh({"results", "7", "--json", "--failed"}).out == failed);
  CHECK(mesh({"results", "7", "--csv", "--item", "1,4"}).out ==
        "item,value,status,result,member,attempts,why\n1,'=a,ok,0,m1,1,\n4,\"d,e\",ok,0,m1,1,\n");
  CHECK(has(mesh({"results", "7"}).out, "2     failed   1       m1      1         \\xff  "));
  view.running = {{2, MemberId{2}, 1}};
  CHECK(has(mesh({"results", "7", "--running", "--csv"}).out, "\n3,not yet,running,,m2,1,\n"));
}

TEST_CASE_FIXTURE(Showing, "a row's value is an object of its cells") {
  submit_list("--csv", "name,size\n\"a\nb\",007\n");
  results = {result_of(0, "")};
  CHECK(has(mesh({"results", "7", "--json"}).out, R"("value":{"name":"a\nb","size":"007"})"));
}

TEST_CASE_FIXTURE(Showing, "a long list is read in a few pages") {
  constexpr std::size_t count = 20'000;
  std::string lines;
  for (std::size_t line = 1; line <= count; ++line) lines += fmt::format("{:040}\n", line);
  submit_list("--each-line", lines);
  results = {{.range = {0, count}, .values = std::vector<std::int64_t>(count, -3)}};
  const std::string out = mesh({"results", "7", "--csv"}).out;
  CHECK(std::count(out.begin(), out.end(), '\n') == count + 1);
  CHECK(out.ends_with(fmt::format("{0},{0:040},ok,-3,,0,\n", count)));
  CHECK(member.heard<msg::BlobRead>().size() < 10);
}

TEST_CASE_FIXTURE(Showing, "in mode count only failures are listed, and stderr says why") {
  set_items(1'000'000'000'000);
  spec.keep = msg::Keep::count;
  results = {result_of(41, "", "SIGSEGV")};
  results[0].range = {0, 1'000'000'000'000};
  results[0].sparse = true;
  const Ended ended = mesh({"results", "7", "--csv"});
  CHECK(ended.out.ends_with("why\n42,,failed,,m1,1,SIGSEGV\n"));
  CHECK(has(ended.err, "keeps only failures"));
}

TEST_CASE_FIXTURE(Showing, "logs are exact and in item order, with running items in their place") {
  set_items(3);
  results = {result_of(0, "\xff\0\xc0"s), result_of(2, "third")};
  results[1].notes[0].outputs.push_back({.stream = msg::Stream::err, .size = 1, .bytes = {'!'}});
  view.running = {{1, MemberId{2}, 1}};
  member.on<msg::Peek>([](const auto& peek) {
    const std::string text = peek.stream == msg::Stream::out ? "so far" : "";
    return msg::Peeked{.running = true, .attempt = 1, .bytes = to_bytes(as_bytes(text))};
  });
  CHECK(mesh({"logs", "7"}).out == "\xff\0\xc0so farthird"s);
  CHECK(mesh({"logs", "7", "--item", "3"}).out == "third");
  CHECK(mesh({"logs", "7", "--stderr"}).out == "!");
  CHECK(mesh({"logs", "7", "--item", "4"}).code == 2);
  const auto full = open_file("/dev/full", O_WRONLY);
  CHECK(mesh({"logs", "7"}, full->get()).code == 1);
}

TEST_CASE_FIXTURE(Showing, "job and explain name members and items, not ids and positions") {
  spec.segments = {{100, 10, 4}};
  view = {
      .id = JobId{7},
      .name = "a\x1b",
      .state = JobState::running,
      .items = 4,
      .done = 1,
      .shares = {{.member = MemberId{2}, .done = 1, .rate = 0.5}},
      .waiting = "no room",
      .verdicts = {{.member = MemberId{1},
                    .eligible = true,
                    .score = 2,
                    .terms = {{.name = "speed", .value = 2}}},
                   {.member = MemberId{3}, .why = "cordoned"}},
      .first_failures = {{.position = 2, .member = MemberId{1}, .failed = true, .why = "boom"}}};
  const std::string sheet = mesh({"job", "7"}).out;
  for (const char* part :
       {"a\\x1b\n", "25%", "m2      1     0       0.5/s", "speed 2", "cordoned", "120   failed"}) {
    CHECK_MESSAGE(has(sheet, part), sheet);
  }
  const std::string json = mesh({"job", "7", "--json"}).out;
  CHECK(has(json, R"("shares":[{"member":"m2","done":1,"leased":0,"rate":0.5}])"));
  CHECK(has(json, R"("eta_s":null)"));
  CHECK(has(mesh({"explain", "7"}).out, "it waits: no room"));
  view.endless = true;
  CHECK(has(mesh({"jobs", "--json"}).out, R"("items":null)"));
}

TEST_CASE_FIXTURE(Showing, "jobs follows the pages") {
  member.on<msg::JobsQuery>([](const auto& query) {
    return msg::JobViews{.jobs = {{.id = next(query.after)}}, .more = raw(query.after) < 2};
  });
  const std::string table = mesh({"jobs"}).out;
  CHECK(std::count(table.begin(), table.end(), '\n') == 4);
}

TEST_CASE_FIXTURE(Showing, "wait exits with 0 only for jobs that are done") {
  CHECK(mesh({"wait", "7", "7"}).code == 0);
  view.state = JobState::deadline;
  CHECK(mesh({"wait", "7"}).code == 1);
  view.state = JobState::running;
  CHECK(mesh({"wait", "7", "--timeout", "10ms"}).code == 4);
}

TEST_CASE_FIXTURE(Showing, "cancel and retry take item numbers, and never widen to the whole job") {
  spec.segments = {{100, 10, 4}};
  member.answer<msg::CancelJob>(msg::JobChanged{.items = 2});
  member.answer<msg::RetryJob>(msg::JobChanged{.items = 1});
  CHECK(mesh({"cancel", "7", "--item", "105-120"}).code == 0);
  CHECK(mesh({"cancel", "7", "--item", "1"}).code == 2);
  REQUIRE(member.heard<msg::CancelJob>().size() == 1);
  CHECK((member.heard<msg::CancelJob>()[0].positions == std::vector{Range{1, 3}}));
  CHECK(mesh({"retry", "7"}).code == 0);
  CHECK(member.heard<msg::RetryJob>().at(0).positions.empty());
}

TEST_CASE_FIXTURE(Showing, "one job's refusal does not spare the others") {
  member.on<msg::ForgetJob>([](const auto& forget) {
    return forget.job == JobId{1} ? Payload{failure("job 1 still runs")} : msg::JobChanged{};
  });
  const Ended ended = mesh({"forget", "1", "2"});
  CHECK(ended.code == 1);
  CHECK(ended.err == "mesh: forgot job 2\nmesh: job 1 still runs\n");
}

TEST_CASE_FIXTURE(Showing, "a member's state follows its presence, its record and its mode") {
  fleet.members[0].record[0].mode = msg::Mode::draining;
  fleet.members[1].record[0].mode = msg::Mode::cordoned;
  fleet.members[1].presence = msg::Presence::lost;
  fleet.members[2].record[0].incarnation = 0;
  const std::string json = mesh({"members", "--json"}).out;
  CHECK(has(json, R"("m1","id":1,"state":"draining")"));
  CHECK(has(json, R"("m2","id":2,"state":"lost")"));
  CHECK(has(json, R"("m3","id":3,"state":"joining")"));
}

TEST_CASE_FIXTURE(Showing, "unknown load is null, and without a leader nobody is asked for it") {
  member.answer<msg::LoadsQuery>(msg::Loads{
      .members = {{.member = MemberId{1}, .cpu_use = 0.25, .mem_free_bytes = 0, .busy = true}}});
  const std::string json = mesh({"members", "--json"}).out;
  CHECK(has(json, R"("cpu_use":0.25,"cpu_foreign":null)"));
  CHECK(has(json, R"("mem_free_bytes":0,"disk_free_bytes":null,"busy":true)"));
  CHECK(has(json, R"("busy":null)"));
  CHECK(has(mesh({"members"}).out, "25%"));
  fleet.leader = MemberId::none;
  CHECK(!has(mesh({"members"}).out, "25%"));
  CHECK(member.heard<msg::LoadsQuery>().size() == 2);
}

TEST_CASE_FIXTURE(Showing, "status shows no leader as null, and invite prints only the token") {
  member.answer<msg::StatusQuery>(msg::Status{.warnings = {"one voter"}});
  member.answer<msg::InviteQuery>(msg::Invitation{.token = "T", .loopback = true});
  const Ended status = mesh({"status", "--json"});
  CHECK(has(status.out, R"("leader":null)"));
  CHECK(status.err == "mesh: warning: one voter\n");
  const Ended invited = mesh({"invite", "--ttl", "2s"});
  CHECK(invited.out == "T\n");
  CHECK(has(invited.err, "loopback"));
  CHECK(member.heard<msg::InviteQuery>().at(0).ttl_ms == 2000);
}

TEST_CASE_FIXTURE(Showing, "drain names what it waits for, warns of the quorum and then cordons") {
  fleet.members[2].presence = msg::Presence::lost;
  member.on<msg::SetMode>([&](const auto& set) {
    fleet.members[1].record[0].mode = set.mode;
    return msg::Done{};
  });
  int polls = 0;
  member.on<msg::ActivityQuery>([&](const auto& /*query*/) {
    return ++polls > 2 ? msg::Activity{} : msg::Activity{.jobs = {{.job = JobId{7}, .running = 2}}};
  });
  const Ended ended = mesh({"drain", "m2", "--evict-after", "1m"});
  CHECK(ended.code == 0);
  CHECK(has(ended.err, "would lose the quorum"));
  CHECK(has(ended.err, "waiting for job 7 on m2: 2 items running"));
  const auto modes = member.heard<msg::SetMode>();
  REQUIRE(modes.size() == 2);
  CHECK((modes[0].mode == msg::Mode::draining && modes[0].evict_after_ms == 60'000));
  CHECK((modes[1].mode == msg::Mode::cordoned));
}

}  // namespace
}  // namespace mesh::test
