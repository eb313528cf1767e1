// The screens of `mesh top`, from made-up records.
#include <doctest/doctest.h>

#include <algorithm>

#include "top/fields.hpp"
#include "top/layout.hpp"
#include "top/painter.hpp"
#include "top/steering.hpp"

namespace mesh::cli::top {
namespace {

const std::string hostile = "\x1b]0;x\x07\x1b[2J\xc2\x9b\xff\r\n日本語";

Record job(std::uint64_t id, const std::string& state, const std::string& name) {
  return {{"id", id},
          {"name", name},
          {"command", name},
          {"state", state},
          {"user", std::string{"ada"}},
          {"progress", 0.25, "25%"},
          {"items", std::uint64_t{40}},
          {"done", std::uint64_t{9}},
          {"failed", std::uint64_t{1}},
          {"rate", 2.5, "2.5/s"},
          {"eta_s", 12.0}};
}

/// A fleet of any size that gives only what is wanted, and a user before the screen.
struct Watching {
  Watching() { read(); }

  Scene scene() const { return {view, snapshot, canvas, age, trouble}; }

  void read() {
    // The first answer decides how the rows are shared, and so what is wanted next.
    for (int round = 0; round < 2; ++round) answer(wanted_for(scene()));
  }

  void answer(const Wanted& wanted) {
    snapshot = {.job_id = wanted.job, .service_name = wanted.service};
    snapshot.overview = {{"leader", std::string{"m0"}}, {"self", name},   {"members_up", members},
                         {"jobs_running", jobs},        {"stale", stale}, {"warnings", warnings}};
    snapshot.member_offset = wanted.member_offset;
    snapshot.member_total = members;
    const std::uint64_t end = std::min(members, wanted.member_offset + wanted.member_limit);
    for (std::uint64_t at = wanted.member_offset; at < end; ++at) {
      snapshot.members.push_back({{"name", fmt::format("m{}", at)},
                                  {"role", std::string{at == 0 ? "leader" : "voter"}},
                                  {"state", std::string{"up"}},
                                  {"cpu_use", 0.5, "50%"},
                                  {"cpus", std::uint64_t{8}},
                                  {"cpus_lent", std::uint64_t{3}},
                                  {"services", std::vector{name}}});
    }
    for (std::uint64_t id = std::min(jobs, wanted.jobs_below - running_tier - 1);
         id > 0 && snapshot.jobs.size() < wanted.job_limit; --id) {
      snapshot.jobs.push_back(job(id, "running", name));
    }
    snapshot.services = {{{"name", name},
                          {"state", std::string{"moving"}},
                          {"member", std::string{"m1"}},
                          {"target", std::string{"m2"}},
                          {"moves", std::uint64_t{4}},
                          {"gap_ms", 9.3, "9.3"}}};
    snapshot.events = {{{"text", name + " moved"}}};
    snapshot.event_total = 1;
    snapshot.service.record = snapshot.services.front();
    Record detail = job(wanted.job, "running", name);
    detail.push_back({"waiting", "no room for " + name});
    detail.push_back({"scores", Records{{{"member", name}, {"eligible", false}, {"why", name}}}});
    snapshot.job.record = detail;
    snapshot.failures.record =
        Record{{"failures", Records{{{"item", std::int64_t{7}}, {"stderr", output + name}}}}};
    most_read = std::max(most_read, snapshot.jobs.size() + snapshot.members.size());
  }

  void press(Key key, int times = 1) {
    for (; times > 0; --times) {
      view = after_key(scene(), key);
      read();
    }
  }

  void type(std::string bytes) {
    for (const Key key : take_keys(bytes, true)) press(key);
  }

  /// The first line that has these words, or nothing.
  std::string line_with(std::string_view words) const {
    for (const Line& line : layout(scene())) {
      if (text_of(line).find(words) != std::string::npos) return text_of(line);
    }
    return {};
  }

  bool shows(std::string_view words) const { return !line_with(words).empty(); }

  std::uint64_t chosen() const {
    for (const Line& line : layout(scene())) {
      if (text_of(line).starts_with('>')) return std::stoull(text_of(line).substr(1));
    }
    return 0;
  }

  std::uint64_t members = 3;
  std::uint64_t jobs = 2;
  std::string name = "sweep";
  std::string output = "first\n\tsecond\n";
  std::vector<std::string> warnings;
  bool stale = false;
  std::size_t most_read = 0;
  View view;
  Snapshot snapshot;
  Canvas canvas;
  Duration age{};
  std::string trouble;
};

TEST_CASE_FIXTURE(Watching,
                  "top shows load, role, progress, rate, ETA, moves and events at 80x24") {
  CHECK(line_with("m0    ") == " m0    leader  up     ■■■■····  50%   3/8  sweep");
  CHECK(line_with("running  ")
            .starts_with("> 2  sweep  ada   running  ■■······  25%  9/40       1   2.5/s    12s"));
  CHECK(line_with("moving") == " sweep  moving  m1 → m2      4     9.3ms");
  CHECK(shows("sweep moved"));
  CHECK(!shows("STALE"));
}

TEST_CASE_FIXTURE(Watching, "no screen of top overflows or passes on a control, at any size") {
  name = hostile + std::string(200, 'w');
  trouble = name;
  warnings = {name};
  members = jobs = 50;
  const auto is_safe = [&](const Line& line) {
    const std::string text = text_of(line);
    const auto is_foreign = [&](unsigned char byte) {
      return byte < ' ' || byte == 0x7f || byte == 0xff || (byte > 0x7f && !canvas.utf8);
    };
    return std::none_of(text.begin(), text.end(), is_foreign) &&
           text.find("\xc2\x9b") == std::string::npos && width_of(line, true) <= canvas.columns;
  };
  for (const char* keys : {"", "1z", "\r", "f", "r", "3\r", "?", "/12", "jjj "}) {
    for (const std::size_t rows : {1U, 5U, 6U, 11U, 12U, 19U, 20U, 24U, 60U}) {
      for (const std::size_t columns : {1U, 23U, 24U, 41U, 80U, 200U}) {
        canvas = {rows, columns, (rows + columns) % 2 == 0};
        view = {};
        read();
        type(keys);
        const Lines lines = layout(scene());
        INFO(std::string{keys}, " at ", columns, "x", rows);
        CHECK(lines.size() == rows);
        CHECK(std::all_of(lines.begin(), lines.end(), is_safe));
      }
    }
  }
}

TEST_CASE("top measures text in columns, and never cuts a character") {
  CHECK(width_of({{"日本e\u0301"}}, true) == 5);
  CHECK(text_of(fitted({{"日本語"}}, 6, true)) == "日本語");
  CHECK(text_of(fitted({{"日本語"}}, 4, true)) == "日…");
  CHECK(text_of(fitted({{"abc"}, {"def"}}, 5, false)) == "abcd~");
  CHECK(legible("é\x1b", false) == "\\u00e9\\x1b");
  const Lines lines = wrapped({"> "}, {"one two three\n日本語日本"}, {.columns = 9});
  REQUIRE(lines.size() == 4);
  CHECK(text_of(lines[0]) == "> one two");
  CHECK(text_of(lines[1]) == "  three");
  CHECK(text_of(lines[2]) == "  日本語");
}

TEST_CASE_FIXTURE(Watching, "a small screen keeps the pane in focus and its main columns") {
  canvas = {8, 44};
  read();
  CHECK(shows("25%"));
  CHECK(shows("ETA"));
  CHECK(!shows("USER"));
  CHECK(!shows("Members"));
  type("1");
  CHECK(shows("m2"));
  canvas = {3, 20};
  CHECK(shows("Too small"));
}

TEST_CASE_FIXTURE(Watching, "top scrolls through a large fleet, and reads only some pages") {
  members = 1000;
  jobs = 100'000;
  read();
  CHECK(chosen() == 100'000);
  press(Key::down, 300);
  CHECK(chosen() == 99'700);
  CHECK(shows("-301 of 100000"));
  press(Key::up, 100);
  CHECK(chosen() == 99'800);
  jobs += 500;
  read();
  CHECK(chosen() == 99'800);
  press(Key::page_down, 3);
  press(Key::page_up, 3);
  CHECK(chosen() == 99'800);
  press(Key::home);
  CHECK(chosen() == 100'500);
  type("1G");
  CHECK(shows("m999"));
  CHECK(shows("-1000 of 1000"));
  CHECK(most_read <= 2 * canvas.rows);
}

TEST_CASE_FIXTURE(Watching,
                  "the cursor stays on its job when new ones come, and stops at the end") {
  press(Key::down, 5);
  CHECK(chosen() == 1);
  jobs = 4;
  read();
  CHECK(chosen() == 1);
  press(Key::enter);
  CHECK(shows("Job 1 sweep"));
}

TEST_CASE_FIXTURE(Watching, "keys open a job, its failures, its reasons and the help") {
  type("\r");
  CHECK(shows("9/40 done, 1 failed"));
  CHECK(wanted_for(scene()) == Wanted{.job = 2});
  type("f");
  CHECK(shows("Item 7"));
  CHECK(line_with("second") == std::string(16, ' ') + "second");
  output = std::string(100, '\n') + "the end of ";
  read();
  CHECK(!shows("the end of sweep"));
  type("G");
  CHECK(shows("the end of sweep"));
  type("\t");
  CHECK(shows("no room for sweep"));
  CHECK(shows("ruled out: sweep"));
  type("?");
  CHECK(shows("Ctrl-Z"));
  type("\x1b");
  CHECK(shows("[Reasons]"));
  type("\x1b/7x78\x7f\r");
  CHECK(shows("Job 77 "));
  type(
      "\x1b"
      "1/gpu\r");
  CHECK(wanted_for(scene()).member_match == "gpu");
}

TEST_CASE_FIXTURE(Watching, "a page never shows the record of another job") {
  type("\r\x1b");
  snapshot.job_id = 1;
  view = after_key(scene(), Key::enter);
  CHECK(shows("Reading..."));
  CHECK(!shows("9/40"));
}

TEST_CASE_FIXTURE(Watching, "top says why it is stale, and keeps what it has") {
  stale = true;
  read();
  CHECK(shows("STALE: no leader answers"));
  age = 5500ms;
  CHECK(shows("STALE for 5s: waiting for an answer"));
  trouble = "no member answers";
  CHECK(shows("STALE for 5s: no member answers"));
  CHECK(shows("2.5/s"));
}

TEST_CASE("the painter sends only the lines that changed, and no colour if told so") {
  Painter painter(false);
  Lines lines{{{"one"}}, {{"two", Style::good}}};
  CHECK(painter.changes(lines) == "\x1b[m\x1b[2J\x1b[1;1H\x1b[Kone\x1b[2;1H\x1b[Ktwo");
  CHECK(painter.changes(lines).empty());
  lines[1] = {{"2"}};
  CHECK(painter.changes(lines) == "\x1b[2;1H\x1b[K2");
  painter.forget();
  CHECK(painter.changes(lines).find("one") != std::string::npos);
  CHECK(Painter(true).changes({{{"x", Style::good}}}).ends_with("\x1b[32mx\x1b[m"));
}

TEST_CASE("a key's sequence may come in parts, and an unknown one is dropped") {
  std::string bytes = "j\x1b[6";
  CHECK(take_keys(bytes, false) == std::vector{letter('j')});
  bytes += "~\x1b[1;5q\x1bOA\x1b";
  CHECK(take_keys(bytes, false) == std::vector{Key::page_down, Key::up});
  CHECK(take_keys(bytes, true) == std::vector{Key::escape});
  CHECK(bytes.empty());
}

}  // namespace
}  // namespace mesh::cli::top
