// Times trials, and checks that the jobs in them did their work.
#include "trial.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>
#include <string_view>

namespace mesh::bench {
namespace {

/// Large, so that reading results costs the reader few system calls.
constexpr int pipe_bytes = 1 << 20;

/// Calls `take` with each line, to the end of the stream.
template <class Take>
void each_line(int descriptor, Take take) {
  std::vector<char> buffer(pipe_bytes);
  std::size_t kept = 0;
  for (ssize_t got = 0; (got = ::read(descriptor, &buffer[kept], buffer.size() - kept)) > 0;) {
    std::string_view text(buffer.data(), kept + static_cast<std::size_t>(got));
    for (auto end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
      take(text.substr(0, end));
      text.remove_prefix(end + 1);
    }
    if (text.size() == buffer.size()) throw std::runtime_error("a line of results has no end");
    std::copy(text.begin(), text.end(), buffer.begin());
    kept = text.size();
  }
}

std::size_t column_of(std::string_view header, std::string_view name) {
  const std::string columns = fmt::format(",{},", header);
  const std::string before = columns.substr(0, columns.find(fmt::format(",{},", name)));
  if (before == columns) throw std::runtime_error(fmt::format("results have no column {}", name));
  return static_cast<std::size_t>(std::count(before.begin(), before.end(), ','));
}

bool cell_is(std::string_view line, std::size_t column, std::int64_t expected) {
  const char* cell = line.data();
  const char* const end = cell + line.size();
  for (; column > 0 && cell != end; ++cell) column -= *cell == ',' ? 1 : 0;
  std::int64_t value = 0;
  return std::from_chars(cell, end, value).ec == std::errc{} && value == expected;
}

}  // namespace

double Samples::median() const {
  std::vector<double> sorted = values_;
  std::sort(sorted.begin(), sorted.end());
  return (sorted.at((sorted.size() - 1) / 2) + sorted.at(sorted.size() / 2)) / 2;
}

std::string Samples::range(double scale) const {
  const auto [lowest, highest] = std::minmax_element(values_.begin(), values_.end());
  return fmt::format("{:.4g} to {:.4g}", *lowest * scale, *highest * scale);
}

std::vector<Samples> interleave(int repeats, const std::vector<std::function<double()>>& trials) {
  std::vector<Samples> samples(trials.size());
  for (const auto& trial : trials) trial();
  for (int round = 0; round < repeats; ++round) {
    for (std::size_t index = 0; index < trials.size(); ++index) samples[index].add(trials[index]());
  }
  return samples;
}

double seconds_of(const std::function<void()>& work) {
  const Instant start = std::chrono::steady_clock::now();
  work();
  return to_seconds(std::chrono::steady_clock::now() - start);
}

test::Ended succeed(const test::Launch& launch) {
  test::Ended ended = test::Process(launch).wait(time_limit);
  if (ended.code == 0) return ended;
  throw std::runtime_error(
      fmt::format("{} ended with {}: {}", launch.argv.front(), ended.code, ended.err));
}

void add_lone_member(Fleet& fleet) {
  fleet.add("a", {"--cpus", std::to_string(cpus)});
}

void add_three_members(Fleet& fleet) {
  add_three_members_with(fleet, {});
}

void add_three_members_with(Fleet& fleet, const Words& flags) {
  fleet.add("a", Words{"--cpus", "0"} + flags);
  fleet.add("b", Words{"--cpus", "1"} + flags);
  fleet.add("c", Words{"--cpus", "1"} + flags);
  fleet.await_voters(3);
}

std::string submit_and_wait(Fleet& fleet, const Words& arguments) {
  std::string id = fleet.submit(arguments);
  succeed(fleet.client({"wait", id}));
  return id;
}

void verify_counts(Fleet& fleet, const std::string& id, std::uint64_t items) {
  const test::Json job = fleet.job(id);
  const auto count = static_cast<std::int64_t>(items);
  if (job["state"].text() != "done" || job["items"].number() != count ||
      job["done"].number() != count || job["failed"].number() != 0 || job["dupes"].number() != 0) {
    throw std::runtime_error(fmt::format("expected {} items done once: {}", items, job.dump()));
  }
}

void read_lines(test::Launch launch, const std::function<void(std::string_view, pid_t)>& take) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  const Descriptor from_mesh(ends[0]);
  Descriptor to_here(ends[1]);
  ::fcntl(from_mesh.get(), F_SETPIPE_SZ, pipe_bytes);
  launch.out = to_here.get();
  test::Process writer(launch);
  to_here.reset();
  each_line(from_mesh.get(), [&](std::string_view line) { take(line, writer.pid()); });
  if (const test::Ended ended = writer.wait(); ended.code != 0) {
    throw std::runtime_error(
        fmt::format("{} ended with {}: {}", launch.argv.front(), ended.code, ended.err));
  }
}

void read_back(Fleet& fleet, const std::string& id, std::uint64_t items,
               const std::function<std::int64_t(std::uint64_t item)>& expected) {
  std::uint64_t item = 0;
  std::size_t item_column = 0;
  std::size_t result_column = 0;
  read_lines(fleet.client({"results", id, "--csv"}), [&](std::string_view line, pid_t /*writer*/) {
    if (item == 0) {
      item_column = column_of(line, "item");
      result_column = column_of(line, "result");
    } else if (!cell_is(line, item_column, static_cast<std::int64_t>(item)) ||
               !cell_is(line, result_column, expected(item))) {
      throw std::runtime_error(
          fmt::format("item {} should have the result {}: {}", item, expected(item), line));
    }
    ++item;
  });
  if (item != items + 1) {
    throw std::runtime_error(fmt::format("read {} lines for {} results", item, items));
  }
}

}  // namespace mesh::bench
