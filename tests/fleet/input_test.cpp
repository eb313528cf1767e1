// What people feed to a job: arrays, lines, tables, units, commands and programs, good and bad.
#include <sys/stat.h>

#include "story.hpp"

namespace mesh::test {
namespace {

using namespace std::string_literals;

struct Input : Story {
  Input() { add("a", {"--cpus", "2"}); }

  Numbers items_of(const std::string& array) {
    return numbers_of(results(complete({"--array", array, "--", "true"})), "item");
  }

  /// Each argument that an item gets, in brackets.
  std::string bracketed(const std::string& lines) {
    write("items.txt", lines);
    return output({"run", "-k", "--each-line", "items.txt", "--", "printf", "[%s]", "{}"});
  }

  Ended run_over_table(const std::string& table) {
    write("table.csv", table);
    return mesh({"run", "-k", "--csv", "table.csv", "--", "printf", "[%s|%s]", "{name}", "{size}"});
  }
};

TEST_CASE_FIXTURE(Input, "an array that makes no sense is refused") {
  for (const char* array : {"5-1", "1-9:0", "1-", "1-99999999999999999999"}) {
    check_refused({"submit", "--array", array, "--", "true"}, {array});
  }
}

TEST_CASE_FIXTURE(Input, "an array may pass 32 bits, overlap itself and hold spaces") {
  CHECK(items_of("4294967293-4294967295:2") == Numbers{4294967293, 4294967295});
  CHECK(items_of("1-3,2-4") == Numbers{1, 2, 3, 4});
  CHECK(items_of("1, 3") == Numbers{1, 3});
  CHECK(items_of("1-7:3,200%2") == Numbers{1, 4, 7, 200});
}

TEST_CASE_FIXTURE(Input, "a huge array takes no memory per item") {
  complete({"--array", "1-10", "--", "true"});
  const std::uint64_t before = peak_rss_bytes(process("a").pid());

  const std::string id = submit({"--array", "1-1000000000000:7", "--shell", held});
  for (const Start& start : await_starts(2)) CHECK(start.item % 7 == 1);
  CHECK(job(id)["items"].number() == 142857142858);
  CHECK(peak_rss_bytes(process("a").pid()) < before + (32U << 20U));
  output({"cancel", id});
  await_job(id, "cancelled");
}

TEST_CASE_FIXTURE(Input, "line ends, empty lines and byte-order marks are no part of an item") {
  const std::string lines = "a\r\nb\r\n\r\nc";
  std::string little_endian = "\xff\xfe";
  std::string big_endian = "\xfe\xff";
  for (const char letter : lines) {
    little_endian += {letter, '\0'};
    big_endian += {'\0', letter};
  }
  CHECK(bracketed(lines) == "[a][b][c]");
  CHECK(numbers_of(results(newest_job()), "item") == Numbers{1, 2, 3});
  CHECK(bracketed("\xef\xbb\xbf" + lines) == "[a][b][c]");
  CHECK(bracketed(little_endian) == "[a][b][c]");
  CHECK(bracketed(big_endian) == "[a][b][c]");
}

TEST_CASE_FIXTURE(Input, "a line arrives as one argument, byte for byte, also under --shell") {
  std::string lines;
  std::string expected;
  for (const char* value :
       {"a b", "$(echo x)", "{#}", "it's", "-n", "\xc0\xff", "*", "\"; touch made; \"", "a\\"}) {
    lines += value + "\n"s;
    expected += "["s + value + "]";
  }
  CHECK(bracketed(lines) == expected);
  CHECK(results(newest_job()).size() == 9);
  for (const char* script : {"printf '[%s]' {}", "printf '[%s]' \"{}\"", "printf '[%s]' '{}'"}) {
    INFO(std::string{script});
    CHECK(output({"run", "-k", "--each-line", "items.txt", "--shell", script}) == expected);
  }
  CHECK(shell("test -e made").code == 1);
}

TEST_CASE_FIXTURE(Input, "items come from stdin, split at NUL when asked") {
  Launch launch = client({"run", "-k", "-0", "--each-line", "-", "--", "printf", "[%s]", "{}"});
  launch.input = "two\nlines\0b\0"s;
  CHECK(run(launch).out == "[two\nlines][b]");
}

TEST_CASE_FIXTURE(Input, "placeholders cut paths as GNU parallel's do, and other braces stay") {
  write("items.txt", "in/deep/photo.v2.jpg\n");
  const Words each = {"run", "--each-line", "items.txt", "--", "echo"};
  CHECK(output(each + Words{"{#}", "{.}", "{/}", "{//}", "x{/.}.png", "{a,b}"}) ==
        "1 in/deep/photo.v2 photo.v2.jpg in/deep xphoto.v2.png {a,b}\n");
  CHECK(output(each + Words{"nothing is appended"}) == "nothing is appended\n");
}

TEST_CASE_FIXTURE(Input, "a placeholder inside sh -c draws a warning that names --shell") {
  write("items.txt", "data\n");
  write("data", "some bytes");
  const Ended ended = mesh({"run", "--each-line", "items.txt", "--", "sh", "-c", "gzip {}"});
  CHECK(ended.code == 0);
  CHECK(mentions(ended.err, "warning"));
  CHECK(mentions(ended.err, "--shell"));
}

TEST_CASE_FIXTURE(Input, "an empty item file makes a finished job of no items, and a warning") {
  write("empty.txt", "");
  const Ended ended = mesh({"run", "--each-line", "empty.txt", "--", "false"});
  CHECK(ended.code == 0);
  CHECK(mentions(ended.err, "warning"));
  CHECK(mentions(ended.err, "empty.txt"));
  CHECK(job("1")["state"].text() == "done");
  CHECK(job("1")["items"].number() == 0);
}

TEST_CASE_FIXTURE(Input, "an item file that is not there is refused by name") {
  check_refused({"submit", "--each-line", "absent.txt", "--", "true"}, {"absent.txt"});
  check_refused({"submit", "--csv", "absent.csv", "--", "true"}, {"absent.csv"});
}

TEST_CASE_FIXTURE(Input, "cells stay text, with their quoted commas and line breaks") {
  CHECK(run_over_table("name,size\n007,1e3\n\"two\nlines\",\"a,\"\"b\"\"\"\n").out ==
        "[007|1e3][two\nlines|a,\"b\"]");
  const std::vector<Json> rows = results("1");
  CHECK(numbers_of(rows, "item") == Numbers{1, 2});
  CHECK(mentions(rows.at(0)["value"].dump(), "\"007\""));
}

TEST_CASE_FIXTURE(Input, "an untidy table gives the clean one's items, or says what is unclear") {
  for (const char* table : {
           "name;size\nx;007\ny;1.50\n",
           "name\tsize\nx\t007\ny\t1.50\n",
           "name,size\r\n\r\nx,007\r\n\r\n\r\ny,1.50\r\n\r\n",
           "name,size\nx,007\n,\ny,1.50\n",
           " name , size \nx,007\ny,1.50\n",
           "Name,SIZE\nx,007\ny,1.50\n",
           "Sizes in March\n\nname,size\nx,007\ny,1.50\n",
           "Sizes in March,\nname,size\nx,007\ny,1.50\n",
           "\xef\xbb\xbfname,size\nx,007\ny,1.50",
       }) {
    const std::string newest = newest_job();
    const Ended ended = run_over_table(table);
    INFO(std::string{table}, ended.err);
    if (ended.code == 0) {
      CHECK(ended.out == "[x|007][y|1.50]");
    } else {
      CHECK(ended.code == 2);
      CHECK(mentions(ended.err, "table.csv"));
      CHECK(newest_job() == newest);
    }
  }
}

TEST_CASE_FIXTURE(Input, "a mistyped column draws a warning that lists the columns") {
  write("table.csv", "column,other\n1,2\n");
  const Ended ended = mesh({"run", "--csv", "table.csv", "--", "echo", "{colum}"});
  CHECK(ended.out == "{colum}\n");
  for (const char* word : {"warning", "{colum}", "column", "other"}) {
    CHECK_MESSAGE(mentions(ended.err, word), std::string{word});
  }
}

TEST_CASE_FIXTURE(Input, "a size or a duration without its unit is refused") {
  check_refused({"submit", "--mem", "4", "--", "true"}, {"--mem", "unit"});
  check_refused({"submit", "--deadline", "10", "--", "true"}, {"--deadline", "unit"});
  complete({"--mem", "4M", "--deadline", "1:00:00", "--item-timeout", "1h30m", "--", "true"});
}

TEST_CASE_FIXTURE(Input, "a mistyped command is reported once, not once for each item") {
  const Words arguments = {"run", "--array", "1-10000", "--", "gzpi-is-no-command", "{}"};
  check_refused(arguments, {"gzpi-is-no-command"});
  CHECK(lines_of(mesh(arguments).err).size() <= 4);
}

TEST_CASE_FIXTURE(Input, "a mistyped command in a script is reported once too") {
  for (const char* mode : {"collect", "count"}) {
    const Ended ended =
        mesh({"run", "--mode", mode, "--array", "1-300", "--shell", "gzpi-is-no-command {}"});
    CHECK(ended.code == 1);
    CHECK(occurrences(ended.err, "gzpi-is-no-command") == 1);
    CHECK(mentions(ended.err, "299 more items"));
  }
  CHECK(lines_of(output({"logs", "1", "--stderr"})).size() == 300);
}

TEST_CASE_FIXTURE(Input, "a script that cannot run is told why") {
  REQUIRE(::chmod(scratch().write("dos.sh", "#!/bin/sh\r\necho hello\r\n").c_str(), 0755) == 0);
  check_refused({"run", "--", "./dos.sh"}, {"dos.sh", "CRLF"});
  write("plain.sh", "#!/bin/sh\necho hello\n");
  check_refused({"run", "--", "./plain.sh"}, {"plain.sh", "chmod"});
}

TEST_CASE_FIXTURE(Input, "a file that is no program is refused, and the member lives") {
  write("notes.so", "only some text\n");
  check_refused({"run", "--program", "notes.so"}, {"notes.so", "shared object"});
  check_refused({"run", "--program", test_program("no_entry")}, {"no_entry.so", "entry point"});
  complete({"--program", example("noop")});
}

}  // namespace
}  // namespace mesh::test
