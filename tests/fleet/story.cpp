// The fixture, and the listener by which it learns of failures.
#include "story.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <numeric>
#include <sstream>

#include "base/files.hpp"

namespace mesh::test {
namespace {

int failures = 0;

struct FailureCounter : doctest::IReporter {
  explicit FailureCounter(const doctest::ContextOptions& /*options*/) {}

  void log_assert(const doctest::AssertData& data) override { failures += data.m_failed ? 1 : 0; }
  void log_message(const doctest::MessageData& data) override {
    failures += (data.m_severity & doctest::assertType::is_warn) == 0 ? 1 : 0;
  }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
};

REGISTER_LISTENER("failures", 1, FailureCounter);

}  // namespace

bool mentions(std::string_view text, std::string_view words) {
  const auto alike = [](unsigned char one, unsigned char other) {
    return std::tolower(one) == std::tolower(other);
  };
  return std::search(text.begin(), text.end(), words.begin(), words.end(), alike) != text.end();
}

std::size_t occurrences(std::string_view text, std::string_view words) {
  std::size_t count = 0;
  for (auto at = text.find(words); at != std::string_view::npos; at = text.find(words, at + 1)) {
    ++count;
  }
  return count;
}

Numbers numbers_of(const std::vector<Json>& rows, const std::string& field) {
  Numbers numbers;
  numbers.reserve(rows.size());
  for (const Json& row : rows) numbers.push_back(row[field].number());
  return numbers;
}

Numbers from_to(std::int64_t first, std::int64_t last) {
  Numbers numbers(static_cast<std::size_t>(last - first + 1));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

std::string test_program(std::string_view name) {
  return built(fmt::format("tests/programs/{}.so", name));
}

Story::Story()
    : gate_(::open((scratch() / "gate").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)),
      failures_before_(failures) {
  REQUIRE(::flock(gate_.get(), LOCK_EX) == 0);
}

Story::~Story() {
  for (const std::string& fault : shut_down()) FAIL_CHECK(fault);
  if (failures > failures_before_ || std::uncaught_exceptions() > 0) {
    const std::string text = report();
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
}

Words Story::await_lines(std::string_view name, std::size_t count) const {
  eventually(fmt::format("{} has {} lines", name, count),
             [&] { return occurrences(read(name), "\n") >= count; });
  return lines_of(read(name));
}

std::vector<Start> Story::starts() const {
  std::vector<Start> noted;
  std::istringstream lines(read("started"));
  for (Start one; lines >> one.item >> one.member >> one.pid;) noted.push_back(one);
  return noted;
}

std::vector<Start> Story::await_starts(std::size_t count) const {
  await_lines("started", count);
  return starts();
}

Ended Story::shell(const std::string& script) {
  Launch launch = client({});
  launch.argv = {"sh", "-c", "PATH=$0:$PATH\n" + script, built("bin")};
  return run(launch);
}

std::string Story::complete(const Words& arguments, const std::string& via) {
  std::string id = submit(arguments, via);
  output({"wait", id}, via);
  return id;
}

void Story::check_refused(const Words& arguments, const Words& words) {
  const std::string newest = newest_job();
  const Ended ended = mesh(arguments);
  INFO(arguments, " said: ", ended.err);
  CHECK(ended.code == 2);
  CHECK(ended.out.empty());
  for (const std::string& word : words) CHECK_MESSAGE(mentions(ended.err, word), word);
  CHECK(newest_job() == newest);
}

std::int64_t Story::share(const std::string& id, const std::string& name) {
  for (const Json& row : job(id)["shares"].elements()) {
    if (row["member"].text() == name) return row["done"].number();
  }
  return 0;
}

void Story::await_explanation(const std::string& id, const std::string& words) {
  eventually("mesh explain mentions " + words, [&] {
    return mentions(output({"explain", id}), words);
  });
}

}  // namespace mesh::test
