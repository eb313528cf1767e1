// Native programs: results, the three modes, crashes, and ten million primes.
#include <algorithm>

#include "story.hpp"

namespace mesh::test {
namespace {

struct Programs : Story {
  Programs() { add("a", {"--cpus", "2"}); }

  Ended obey(const std::string& lines, const Words& options = {}) {
    write("orders.txt", lines);
    return mesh(Words{"run", "--program", test_program("obedient"), "--each-line", "orders.txt"} +
                options);
  }
};

struct Primes : Story {
  static constexpr std::int64_t limit = 10'000'000;

  Primes() { add_three(); }

  std::string search(const Words& program) {
    return submit(Words{"--array", "1-" + std::to_string(limit), "--mode", "nonzero"} + program);
  }

  /// Against the sieve of Eratosthenes.
  void check_every_prime(const std::string& id) {
    std::vector<bool> composite(limit + 1);
    Numbers expected;
    for (std::int64_t number = 2; number <= limit; ++number) {
      if (composite[number]) continue;
      expected.push_back(number);
      for (auto multiple = number * number; multiple <= limit; multiple += number) {
        composite[multiple] = true;
      }
    }
    const Words lines = lines_of(output({"results", id, "--csv"}));
    REQUIRE(lines.size() == 1 + 664579);
    CHECK(std::equal(
        expected.begin(), expected.end(), lines.begin() + 1, lines.end(),
        [](std::int64_t prime, const std::string& line) { return std::stoll(line) == prime; }));
    CHECK(job(id)["done"].number() == limit);
  }
};

TEST_CASE_FIXTURE(Primes, "there are 664,579 primes up to ten million") {
  const std::string id = search({"--program", example("primes")});
  output({"wait", id});
  check_every_prime(id);
}

TEST_CASE_FIXTURE(Primes, "the primes are the same when the leader is killed half way") {
  // primes.so takes about a second in all, so it is held at the half-way mark for the kill.
  const std::string id = search({"--program", test_program("gated"), "--setup", example("primes"),
                                 "--op", std::to_string(limit / 2)});
  await_lines("waiting", 3);
  eventually("results stand", [&] { return job(id)["done"].number() > 0; });
  CHECK(job(id)["done"].number() <= limit / 2);
  kill(await_leader());
  open_gate();
  output({"wait", id});
  check_every_prime(id);
}

TEST_CASE_FIXTURE(Programs, "the examples give their results") {
  const auto values = [&](const Words& arguments) {
    return numbers_of(results(complete(arguments)), "result");
  };
  CHECK(values({"--program", example("collatz"), "--array", "1-3,27,97"}) ==
        Numbers{0, 1, 7, 111, 118});
  CHECK(values({"--program", example("noop"), "--array", "1-3"}) == Numbers{0, 0, 0});
  CHECK(values({"--program", example("spin"), "--setup", "10us"}) == Numbers{0});
}

TEST_CASE_FIXTURE(Programs, "the mode says which results are kept, and every item counts as done") {
  const auto kept = [&](const std::string& mode) {
    const std::string id =
        complete({"--program", example("primes"), "--array", "1-20", "--mode", mode});
    CHECK(job(id)["done"].number() == 20);
    return numbers_of(results(id), "item");
  };
  CHECK(kept("collect") == from_to(1, 20));
  CHECK(kept("nonzero") == Numbers{2, 3, 5, 7, 11, 13, 17, 19});
  CHECK(kept("count").empty());
}

TEST_CASE_FIXTURE(Programs, "a failure is kept in every mode") {
  for (const char* mode : {"collect", "nonzero", "count"}) {
    CHECK(mesh({"run", "--array", "1-5", "--mode", mode, "--", "test", "{}", "!=", "4"}).code == 1);
    CHECK(numbers_of(results(newest_job(), {"--failed"}), "item") == Numbers{4});
    CHECK(job(newest_job())["done"].number() == 4);
  }
}

TEST_CASE_FIXTURE(Programs, "an item takes its line, and returns an integer and up to 4 KiB") {
  const std::string longest(4096, 'y');
  CHECK(obey("one\n\xff\xfe\xfd!\noverflow\n" + longest + "\n").code == 1);
  const std::vector<Json> rows = results("1");
  REQUIRE(rows.size() == 4);
  CHECK(rows[0]["result"].number() == 3);
  CHECK(rows[2]["status"].text() == "failed");
  CHECK(rows[3]["result"].number() == 4096);
  CHECK(output({"logs", "1", "--item", "1-2,4"}) == "one\xff\xfe\xfd!" + longest);
}

TEST_CASE_FIXTURE(Programs, "a crash fails that item alone, with the signal as its reason") {
  Words orders(1000, "fine");
  orders[0] = orders[499] = "segv";
  orders[500] = "abort";
  orders[700] = "exit";
  orders[999] = "throw";
  std::string lines;
  for (const std::string& order : orders) lines += order + "\n";
  CHECK(obey(lines).code == 1);

  const std::vector<Json> failed = results("1", {"--failed"});
  REQUIRE(numbers_of(failed, "item") == Numbers{1, 500, 501, 701, 1000});
  const Words reasons = {"SEGV", "SEGV", "ABRT", "exit", "thrown on request"};
  for (std::size_t index = 0; index < reasons.size(); ++index) {
    const std::string why = failed[index]["why"].text();
    CHECK_MESSAGE(mentions(why, reasons[index]), why);
  }
  CHECK(job("1")["done"].number() == 995);
  CHECK(occurrences(output({"logs", "1"}), "fine") == 995);
}

TEST_CASE_FIXTURE(Programs, "an item that hangs is stopped at its timeout, and the rest run") {
  CHECK(obey("a\nhang\nb\nc\n", {"-j", "1", "--item-timeout", "2s", "--grace", "100ms"}).code == 1);
  const std::vector<Json> failed = results("1", {"--failed"});
  REQUIRE(numbers_of(failed, "item") == Numbers{2});
  CHECK(mentions(failed.front()["why"].text(), "time"));
  CHECK(job("1")["done"].number() == 3);
}

TEST_CASE_FIXTURE(Programs, "a setup that fails ends the job, with one message") {
  const Ended ended =
      mesh({"run", "--program", example("spin"), "--setup", "soon", "--array", "1-10000"});
  CHECK(ended.code == 1);
  CHECK(mentions(ended.err, "'soon' is not a duration"));
  CHECK(lines_of(ended.err).size() < 10);
}

TEST_CASE_FIXTURE(Programs, "a program reaches a member that joins after its file has gone") {
  write("copy.so", content_of(example("collatz")));
  write("items.txt", "x\ny\nz\n");
  output({"cordon", "a"});
  const std::string id = submit({"--program", "copy.so", "--each-line", "items.txt"});
  REQUIRE(shell("rm copy.so items.txt").code == 0);
  add("b", {"--cpus", "1"});
  output({"wait", id});
  CHECK(numbers_of(results(id), "result") == Numbers{0, 1, 7});
  CHECK(share(id, "b") == 3);
}

}  // namespace
}  // namespace mesh::test
