// Arrays, lines, tables and options, read with no member.
#include <filesystem>
#include <set>

#include "fake_member.hpp"
#include "input/array.hpp"

namespace mesh::test {
namespace {

using namespace std::string_literals;
using Segments = std::vector<msg::Segment>;

Segments segments_of(const std::string& text) {
  const auto array = cli::parse_array(text);
  REQUIRE_MESSAGE(static_cast<bool>(array), text);
  REQUIRE(Numbering::sound(array->segments));
  return array->segments;
}

std::string utf16(std::string_view ascii, bool big_endian) {
  std::string wide = big_endian ? "\xfe\xff" : "\xff\xfe";
  for (const char letter : ascii) wide += big_endian ? "\0"s + letter : letter + "\0"s;
  return wide;
}

struct DryRun : CommandLine {
  Ended over(const std::string& option, const std::string& content, const Words& command) {
    Words words{"run", "--dry-run", option, scratch.write("items", content)};
    words.insert(words.end(), command.begin(), command.end());
    return mesh(words);
  }

  Ended lines(const std::string& content) { return over("--each-line", content, {"e", "{}"}); }
  Ended table(const std::string& content) {
    return over("--csv", content, {"e", "{name}", "{size}"});
  }

  static void check_refused(const Ended& ended, const std::string& words) {
    CHECK(ended.code == 2);
    CHECK(ended.out.empty());
    CHECK_MESSAGE(has(ended.err, words), ended.err);
  }
};

TEST_CASE_FIXTURE(DryRun, "an array that makes no sense is refused, and quoted") {
  for (const std::string& array : Words{"5-1", "1-9:0", "1-", "1-99999999999999999999", "-3", "x",
                                        "9223372036854775808", "1:2", "1.5"}) {
    check_refused(mesh({"run", "--array", array, "true"}), "--array: '" + array + "'");
  }
  for (const std::string& array : Words{"", "1,,2", "1-9%0", "1%2,3"}) {
    check_refused(mesh({"run", "--array", array, "true"}), "--array");
  }
}

TEST_CASE("an array becomes ascending segments, whatever its size") {
  CHECK(segments_of("4294967293-4294967295:2") == Segments{{4294967293, 2, 2}});
  CHECK(segments_of("1-3,2-4") == Segments{{1, 1, 4}});
  CHECK(segments_of("1, 3") == Segments{{1, 2, 2}});
  CHECK(segments_of("[200,1-100:2]") == Segments{{1, 2, 50}, {200, 1, 1}});
  CHECK(segments_of("1-1000000000000:7") == Segments{{1, 7, 142857142858}});
  CHECK(segments_of("1-1000000000000:2,1-1000000000000:4") == Segments{{1, 2, 500000000000}});
  CHECK(segments_of("1-99:2,2-100:2") == Segments{{1, 1, 100}});
  CHECK(segments_of("0-9223372036854775807") == Segments{{0, 1, item_limit}});
  CHECK(Numbering{segments_of("1-1000000000000:7,100")}.count() == 142857142859);
  CHECK(cli::parse_array("1-100%8")->max_running == 8);
}

TEST_CASE("an array holds exactly the numbers that its parts name") {
  std::uint64_t state = 1;
  const auto below = [&](std::uint64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33U) % bound;
  };
  for (int round = 0; round < 500; ++round) {
    std::string text;
    std::set<std::uint64_t> named;
    for (std::uint64_t parts = 1 + below(5); parts > 0; --parts) {
      const std::uint64_t first = below(60);
      const std::uint64_t last = first + below(60);
      const std::uint64_t step = 1 + below(6);
      text += fmt::format("{}-{}:{}{}", first, last, step, parts > 1 ? "," : "");
      for (std::uint64_t number = first; number <= last; number += step) named.insert(number);
    }
    const Numbering numbering(segments_of(text));
    std::set<std::uint64_t> held;
    for (std::uint64_t at = 0; at < numbering.count(); ++at) held.insert(numbering.number_at(at));
    REQUIRE_MESSAGE((held == named), text);
  }
}

TEST_CASE("an array past a limit is refused with that limit") {
  CHECK(has(cli::parse_array("1-1000000000000:2,1-1000000000000:3").error().message, "1000000"));
  CHECK(has(cli::parse_array("1-1000000:3,2-1000000:3").error().message, "65536"));
}

TEST_CASE("--item turns numbers into positions") {
  const Numbering numbering(segments_of("10-100:10"));
  CHECK((*cli::select_items("15-40,100", numbering) == RangeSet{{1, 4}, {9, 10}}));
  CHECK((*cli::select_items("10-100:40", numbering) == RangeSet{{0, 1}, {4, 5}, {8, 9}}));
  CHECK(cli::select_items("11", numbering).error().fault == Fault::bad_input);
}

TEST_CASE_FIXTURE(DryRun, "line ends, empty lines and byte-order marks are no part of an item") {
  const std::string text = "a\r\nb\r\n\r\nc";
  for (const std::string& content : Words{text, "\xef\xbb\xbf" + text, utf16(text, false),
                                          utf16(text, true), "a\rb\rc\r", "a\nb\r\nc\n\n"}) {
    const Ended ended = lines(content);
    CHECK(ended.out == "e a\ne b\ne c\n");
    CHECK(ended.err.empty());
  }
  CHECK(over("--each-line", "\na\n\nb\n", {"e", "{#}"}).out == "e 1\ne 2\n");
}

TEST_CASE_FIXTURE(DryRun, "a line is one argument, byte for byte") {
  CHECK(lines("\xff\xfe\na b\n$(echo x)\n{#}\nit's\n-n\n").out ==
        "e $'\\xff\\xfe'\ne 'a b'\ne '$(echo x)'\ne '{#}'\ne 'it'\\''s'\ne -n\n");
  CHECK(has(over("--each-line", "$(x)\n", {"--shell", "e {}"}).out, "' sh '$(x)'\n"));
  CHECK(over("--each-line", "a\nb\0c\r\0"s, {"-0", "e", "{}"}).out == "e $'a\\nb'\ne $'c\\r'\n");
  const Ended spaced = lines("a\nb \n");
  CHECK(spaced.out == "e a\ne 'b '\n");
  CHECK(has(spaced.err, "items:2: the unseen white space"));
}

TEST_CASE_FIXTURE(DryRun, "a line that cannot be an argument is refused with its place") {
  check_refused(lines("a\nb\0c\n"s), "items:2: a NUL byte");
  check_refused(lines("a\n\n" + std::string(65537, 'x')), "items:3: an item of 65537 bytes");
  check_refused(lines(utf16("a\nb", false) + "c"), "items:2: the UTF-16 text is broken");
  check_refused(mesh({"run", "--each-line", scratch / "absent", "e"}), "absent");
  CHECK(lines(std::string(65536, 'x')).code == 0);
}

TEST_CASE_FIXTURE(DryRun, "only a value inside a shell's script draws the warning") {
  const auto warns = [&](const Words& command) {
    return has(over("--each-line", "a\n", command).err, "--shell");
  };
  CHECK(warns({"sh", "-c", "gzip {}"}));
  CHECK(warns({"nice", "/bin/bash", "-o", "pipefail", "-ec", "gzip {.}"}));
  CHECK(!warns({"sh", "-c", "gzip \"$1\"", "sh", "{}"}));
  CHECK(!warns({"sh", "-c", "echo {#}"}));
  CHECK(!warns({"sh", "script.sh", "{}"}));
  CHECK(!warns({"--shell", "gzip {}"}));
}

TEST_CASE_FIXTURE(DryRun, "a --shell script that hands a value on as script draws the warning") {
  const auto warns = [&](const std::string& script) {
    return has(over("--each-line", "a\n", {"--shell", script}).err, "each value as script");
  };
  for (const std::string& script :
       Words{"ls | sh -c 'gzip {}'", "eval {}", "if true; then A=1 eval \"x {/}\"; fi",
             "x=\"$(bash -ec \"gzip {}\")\"", "echo `sh -c 'wc {}'`", "trap 'rm {}' EXIT",
             "sh -c \"gzip $(basename {})\"", "echo gzip {} | sh", "sh <<END\ngzip {}\nEND",
             "cat <<END\nit's\nEND\n# it's\nsh 2>&1 -c \\\n {}"}) {
    CHECK_MESSAGE(warns(script), script);
  }
  for (const std::string& script :
       Words{"sh -c 'gzip \"$1\"' sh {}", "./train eval {}", "eval \"$(opam env)\"; gzip {}",
             "eval x > {}.out", "sh -c true && gzip {}", "true # eval {}", "echo 'eval {}'",
             "eval {#}", "eval \\{}", "v={}; trap 'rm \"$v\"' EXIT", "cat {} | sh",
             "echo {} | grep sh", "cat <<END\neval {}\nEND", "eval '", std::string(9000, '`')}) {
    CHECK_MESSAGE(!warns(script), script);
  }
  const std::string rows = "name,size\nx,1\n";
  CHECK(has(over("--csv", rows, {"--shell", "eval {name}"}).err, "as script"));
  CHECK(over("--csv", rows, {"--shell", "eval ${name}"}).err.empty());
}

TEST_CASE_FIXTURE(DryRun, "a header of two rows, or under a title as wide, is named") {
  const std::string titled = "Files,March\nname,size\nx,1\ny,2\n";
  check_refused(table(titled), "items:2: this row has the command's column names, but line 1");
  check_refused(table("name,Totals\nname,size\nx,1\n"), "items:2: this row has the command's");
  const auto said = [&](const std::string& content) { return over("--csv", content, {"e"}).err; };
  CHECK(has(said(titled), "items:2: this row looks like a header"));
  CHECK(has(table("name,size\n,bytes\nx,1\ny,\nz,2.5\n").err, "items:2: this row looks like a"));
  CHECK(has(said("By,me\nOn,Monday\na,b\n1,2\n1,2\n1,2\n1,2\n"), "items:3: this row looks like a"));
  for (const std::string& ordinary :
       Words{"a,b\nx,y\nz,w\nu,v\n", "a,b\nx,NA\ny,1\nz,2\n", "a,b\nx,\ny,1\nz,2\n",
             "a,b\nX,5\n1,6\n2,7\n", "a,b\nx,big\ny,1\nz,2\nw,small\n", "a,b\nx,1k\ny,1\nz,2\n",
             "a,b\nx,cover.png\ny,1.png\nz,2.png\n", "a\nX\n1\n2\n"}) {
    CHECK_MESSAGE(said(ordinary).empty(), ordinary);
  }
}

TEST_CASE_FIXTURE(DryRun, "an untidy table gives the items of the clean one") {
  for (const std::string& content : Words{
           "name,size\nx,007\ny,1.50\n",
           "name;size\nx;007\ny;1.50\n",
           "name\tsize\r\nx\t007\r\ny\t1.50",
           "name|size\rx|007\ry|1.50\r",
           "sep=:\nname:size\nx:007\ny:1.50\n",
           "\nname,size\n\nx,007\n,\n  \ny,1.50\n,\n",
           " Name , SIZE\xc2\xa0\nx, 007\n\"y\",\"1.50\"\n",
           "size,name,\n007,x,\n1.50,y\n",
           ",name,size\n0,x,007\n1,y,1.50\n",
           ",name,size\n,x,007\n,y,1.50\n",
           "Sizes,\nname,size\nx,007\ny,1.50\n",
           "Sizes, March\nname;size\nx;007\ny;1.50\n",
           "By,me\nOn,Monday\n\nname,size\nx,007\ny,1.50\n",
           utf16("name\tsize\r\nx\t007\r\ny\t1.50\r\n", false),
       }) {
    CHECK_MESSAGE(table(content).out == "e x 007\ne y 1.50\n", content);
  }
}

TEST_CASE_FIXTURE(DryRun, "cells keep their quoted separators, line breaks and spaces") {
  CHECK(table("name,size\n\"a,\"\"b\"\"\r\n\n c\",\" 1 \"\n5\" disk,\n").out ==
        "e $'a,\"b\"\\r\\n\\n c' ' 1 '\ne '5\" disk' ''\n");
  CHECK(table("name;size\nx;1,5\n").out == "e x 1,5\n");
  CHECK(over("--csv", "path\na;b\nc;d\n", {"e", "{path}"}).out == "e 'a;b'\ne 'c;d'\n");
}

TEST_CASE_FIXTURE(DryRun, "a row that may be no item draws a warning with its line") {
  const Ended titled = over("--csv", "Sizes\n\nname,size\nx,1\n", {"e", "{}"});
  CHECK(titled.out == "e x,1\n");
  CHECK(has(titled.err, "items:3: this is taken as the header"));
  CHECK(has(table("name,size\nx,1\nTotal,1\n").err, "items:3: this row looks like a total"));
  CHECK(has(table("name,size\n-,(kg)\nx,1\n").err, "items:2: this row looks like units"));
}

TEST_CASE_FIXTURE(DryRun, "an ambiguous table is refused with the cause and the line") {
  check_refused(table("name,size\n\"a\nb\",1\nx,1,2\n"), "items:4: this row has 3 cells");
  check_refused(table("name,size\nx,1\ny\n"), "items:3: this row has 1 cell");
  check_refused(over("--csv", "a,b\n1,2,3\n4,5,6\n", {"e"}), "items:2: this row has 3 cells");
  check_refused(table("name,size,name\nx,1,y\n"), "items:1: two columns are named 'name'");
  check_refused(table("name,,size\nx,2,1\n"), "items:2: column 2 has a value but no name");
  check_refused(table("name,size\nx,1\n\"y,2\nz,3\n"), "items:3: a quote opens");
  check_refused(table("name,size\n\"x\"y,1\n"), "items:2: text follows the closing quote");
  check_refused(table("name,size\nx,1\nname,size\n"), "items:3: the header appears again");
  check_refused(over("--csv", "a,b;c\n1,2;3\n", {"e"}), "items:1: both ',' and ';'");
  check_refused(table("PK\x03\x04"), "workbook");
}

TEST_CASE_FIXTURE(DryRun, "a mistyped column draws a warning that lists the columns") {
  const Ended ended = over("--csv", "column,other\n1,2\n", {"e", "{colum}"});
  CHECK(ended.out == "e '{colum}'\n");
  CHECK(has(ended.err, "{colum} is no column"));
  CHECK(has(ended.err, "column, other"));
}

TEST_CASE_FIXTURE(DryRun, "options end at the command's first word") {
  CHECK(mesh({"run", "--dry-run", "-kj", "2", "--priority", "-5", "--name=", "-a3", "e", "-k", "{}",
              "[a,b]", "--help", "--"})
            .out == "e -k 3 '[a,b]' --help --\n");
  CHECK(mesh({"submit", "--dry-run", "--", "--odd"}).out == "--odd\n");
}

TEST_CASE_FIXTURE(DryRun, "submit takes the options of run") {
  CHECK(mesh({"submit", "-k", "--tag", "--dry-run", "e"}).out == "e\n");
}

TEST_CASE_FIXTURE(DryRun, "bad usage is refused with the option and the fix") {
  const std::vector<std::pair<Words, std::string>> cases{
      {{"run", "--mem", "4", "true"}, "--mem: '4' is missing its unit"},
      {{"run", "--deadline", "10", "true"}, "--deadline: '10' is missing its unit"},
      {{"run", "--item-timeout", "0s", "true"}, "longer than 0"},
      {{"run", "--attempts", "0", "true"}, "--attempts: '0'"},
      {{"run", "--signal", "SOON", "true"}, "not a signal"},
      {{"run", "--mode", "most", "true"}, "collect, nonzero or count"},
      {{"run", "--env", "A", "true"}, "NAME=VALUE"},
      {{"run", "-a", "1", "--endless", "true"}, "--array and --endless"},
      {{"run", "-a", "1", "-a", "2", "true"}, "more than once"},
      {{"run", "-a", "1-9%2", "-j", "3", "true"}, "disagree"},
      {{"run", "--shell", "a", "b"}, "'b' follows"},
      {{"run", "--op", "1", "true"}, "--program"},
      {{"run", "--program", scratch.write("notes.so", "some text\n")}, "notes.so"},
      {{"run", "--arary", "1-9", "true"}, "no option --arary"},
      {{"run"}, "nothing to run"},
      {{"job"}, "ID is missing"},
      {{"job", "0"}, "not a job id"},
      {{"job", "1", "2"}, "one word too many"},
      {{"jbos"}, "not a command"}};
  for (const auto& [words, message] : cases) check_refused(mesh(words), message);
}

TEST_CASE_FIXTURE(DryRun, "a file that is too large is refused by the limit of its own kind") {
  const std::string huge = scratch.write("huge", "");
  std::filesystem::resize_file(huge, std::uintmax_t{2} << 30U);
  check_refused(mesh({"run", "--each-line", huge, "true"}), "limit of 1GiB; split it");
  check_refused(mesh({"run", "--script", huge}), "limit of 2MiB; ship its data");
  check_refused(mesh({"run", "--script", "/dev/zero"}), "limit of 2MiB; ship its data");
  check_refused(mesh({"run", "--env", "@" + huge, "true"}), "limit of 1MiB");
  check_refused(mesh({"up", "--hosts", huge}), "limit of 16MiB; name a file that lists hosts");
}

TEST_CASE_FIXTURE(DryRun, "a header is sought in the first 20 rows, and a refusal says so") {
  std::string titles;
  for (int row = 1; row <= 19; ++row) titles += fmt::format("title {},\n", row);
  CHECK(table(titles + "name,size\na,1\n").out == "e a 1\n");
  check_refused(table(titles + "notes,\nname,size\na,1\n"), "in the first 20 rows");
}

TEST_CASE_FIXTURE(DryRun, "every command has help with an example") {
  for (const std::string& name :
       Words{"up",      "down",   "invite", "status", "members", "cordon",   "uncordon", "drain",
             "run",     "submit", "wait",   "jobs",   "job",     "results",  "logs",     "explain",
             "cancel",  "retry",  "forget", "deploy", "apply",   "undeploy", "services", "call",
             "forward", "move",   "pin",    "unpin",  "group",   "sched"}) {
    CHECK(has(mesh({"--help"}).out, "  " + name + " "));
    const std::string help = mesh({name, "--help"}).out;
    CHECK_MESSAGE(has(help.substr(help.find("Example")), "mesh " + name), name);
    CHECK(mesh({"help", name}).out == help);
  }
}

}  // namespace
}  // namespace mesh::test
