// Users' names, values and reasons stay text in every form that a command prints.
#include <fcntl.h>

#include <array>
#include <cstdlib>

#include "fake_member.hpp"
#include "schema/policy_book.hpp"
#include "show/record.hpp"
#include "show/text.hpp"

namespace mesh::test {
namespace {

/// ESC, DEL, the C1 form of CSI, and an override, an isolate and two marks of direction.
// NOLINTBEGIN(misc-misleading-bidirectional): they are what is tested.
const Words controls{"\x1b", "\x7f", "\u009b", "\u202e", "\u2066", "\u200f", "\u061c"};
// NOLINTEND(misc-misleading-bidirectional)
const std::string hostile = "=begin" + cli::joined(controls, "") + "end";

void check_plain(const std::string& shown) {
  CAPTURE(cli::printable(shown));
  CHECK(has(shown, "=begin"));
  for (const std::string& control : controls) CHECK_FALSE(has(shown, control));
}

struct PlainText : CommandLine {
  PlainText() {
    member.answer<msg::DecisionsQuery>(msg::Decisions{.decisions = {{.text = hostile}}});
    const msg::Policy policy{.version = 1,
                             .source = "# " + hostile + "\r\n\t# more\n",
                             .queues = {{.name = "batch", .description = hostile}}};
    member.answer<msg::PolicyQuery>(msg::PolicyNews{.policy = {policy}});
    member.listen(folder);
  }

  std::string printed(const Words& words) {
    const Ended ended = mesh(words);
    return ended.out + ended.err;
  }

  /// What the command writes to stdout when that is a terminal. It must fit the terminal's buffer.
  std::string on_terminal(const Words& words) {
    const Descriptor master(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    REQUIRE(::unlockpt(master.get()) == 0);
    Descriptor screen(::open(::ptsname(master.get()), O_RDWR | O_NOCTTY | O_CLOEXEC));
    REQUIRE(mesh(words, screen.get()).code == 0);
    screen.reset();
    std::string shown;
    std::array<char, 4096> block{};
    for (ssize_t got = 0; (got = ::read(master.get(), block.data(), block.size())) > 0;) {
      shown.append(block.data(), static_cast<std::size_t>(got));
    }
    return shown;
  }
};

TEST_CASE_FIXTURE(PlainText, "no table, sheet, message or JSON passes a control character on") {
  const std::string list = scratch.write("list", hostile + "\n");
  REQUIRE(mesh({"submit", "--each-line", list, "--key", hostile, "true"}).code == 0);
  view.name = view.summary = view.reason = view.waiting = hostile;
  view.first_failures = {{.failed = true, .why = hostile}};
  results = {result_of(0, "", hostile)};
  services = {{.name = "cache", .state = msg::ServiceState::failed}};
  services.front().why = hostile;
  for (Words words : std::vector<Words>{{"job", "7"},
                                        {"explain", "7"},
                                        {"results", "7"},
                                        {"services"},
                                        {"explain", "cache"},
                                        {"sched", "log"},
                                        {"policy", "show"},
                                        {"run", "--dry-run", "--each-line", list, "echo", "{}"},
                                        {"job", hostile}}) {
    CAPTURE(words.front());
    check_plain(printed(words));
    words.insert(words.begin() + 1, "--json");
    check_plain(printed(words));
  }
  check_plain(on_terminal({"results", "7", "--csv"}));
  CHECK(has(mesh({"results", "7", "--csv"}).out, "1,'" + hostile + ",failed,1,m1,1,'" + hostile));
}

TEST_CASE_FIXTURE(PlainText, "a policy's source is escaped for a terminal, and exact for a file") {
  const std::string shown = on_terminal({"policy", "show", "--source"});
  check_plain(shown);
  CHECK(has(shown, "end\r\n\t# more\r\n"));
  CHECK(mesh({"policy", "show", "--source"}).out == "# " + hostile + "\r\n\t# more\n");
}

TEST_CASE("JSON spells control characters out, and leaves other letters alone") {
  CHECK(cli::to_json(cli::Record{{"name", hostile + "\u00e9\u05d0\u2014"}}) ==
        R"({"name":"=begin\u001b\u007f\u009b\u202e\u2066\u200f\u061cend)"
        "\u00e9\u05d0\u2014\"}\n");
}

TEST_CASE("a CSV cell that begins with a tab or a full-width sign is no formula either") {
  for (const std::string& text : Words{"\t1", "\r1", "\uff1d1", "\uff0b1", "\uff0d1", "\uff20a"}) {
    std::string cell;
    cli::append_csv_cell(cell, text);
    CHECK(has(cell, "'" + text));
  }
}

}  // namespace
}  // namespace mesh::test
