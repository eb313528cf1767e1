// What a service's caller sees: the gap of a move, how fast a view travels, and calls in sequence.
#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <atomic>
#include <stdexcept>
#include <thread>

#include "benchmark.hpp"
#include "plain_tls.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

struct ServiceTargets {
  static constexpr double small_gap_ms = 10;
  static constexpr double large_gap_ms = 30;
  static constexpr double share_of_stream = 0.6;
  static constexpr double calls_a_second = 5000;
};

constexpr std::uint64_t large_view_bytes = std::uint64_t{256} << 20U;
constexpr int timed_calls = 20'000;

/// counter.so on b or c, called through a, so that every call crosses between members.
class Counter {
 public:
  Counter() {
    add_three_members(fleet);
    fleet.output({"sched", "pause"});
    fleet.output({"deploy", "counter", "--program", test::example("counter"), "--on", home_});
  }

  std::string call(const std::string& text) { return fleet.output({"call", "counter", text}); }

  void move() {
    home_.front() = home_ == "b" ? 'c' : 'b';
    succeed(fleet.client({"move", "counter", "--to", home_}));
  }

  Fleet fleet;

 private:
  std::string home_ = "b";
};

/// One `mesh call counter -` that adds 1 without end. Its answers are timed as they come out.
class Caller {
 public:
  explicit Caller(Fleet& fleet) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
    answers_.reset(ends[0]);
    const Descriptor to_here(ends[1]);
    test::Launch launch = fleet.client({});
    launch.argv = {"sh", "-c", "yes add 1 | \"$0\" call counter -", test::built("bin/mesh")};
    launch.out = to_here.get();
    process_ = std::make_unique<test::Process>(launch);
    reader_ = std::jthread([this](const std::stop_token& stop) { read_answers(stop); });
  }

  /// The longest time from one answer to the next while `work` runs.
  double longest_wait_ms(const std::function<void()>& work) {
    await_answer();
    longest_ = Duration{};
    work();
    await_answer();
    return to_seconds(longest_) * 1e3;
  }

 private:
  void await_answer() {
    const std::uint64_t before = total_;
    test::eventually("a call is answered", [&] { return broken_ || total_ > before; });
    if (!broken_) return;
    throw std::runtime_error(
        fmt::format("the answers did not count on from {}. {}", total_.load(), process_->err()));
  }

  void read_answers(const std::stop_token& stop) {
    std::array<char, 4096> block{};
    std::string line;
    Instant last = std::chrono::steady_clock::now();
    while (!stop.stop_requested() && !broken_) {
      const ssize_t got = ::read(answers_.get(), block.data(), block.size());
      const Instant now = std::chrono::steady_clock::now();
      const Duration waited = now - std::exchange(last, now);
      if (waited > longest_.load()) longest_ = waited;
      broken_ = got <= 0;
      line.append(block.data(), broken_ ? 0 : static_cast<std::size_t>(got));
      for (auto end = line.find('\n'); end != std::string::npos && !broken_;
           end = line.find('\n')) {
        broken_ = line.substr(0, end) != std::to_string(total_ + 1);
        if (!broken_) ++total_;
        line.erase(0, end + 1);
      }
    }
  }

  std::unique_ptr<test::Process> process_;
  Descriptor answers_;
  std::atomic<Duration> longest_{};
  std::atomic<std::uint64_t> total_ = 0;
  std::atomic<bool> broken_ = false;
  std::jthread reader_;
};

Row gap_row(int repeats, const std::string& work, const Words& calls, double target_ms) {
  Counter counter;
  for (const std::string& text : calls) counter.call(text);
  Caller caller(counter.fleet);
  double move_seconds = 0;
  const auto moving = [&] {
    return caller.longest_wait_ms([&] { move_seconds = seconds_of([&] { counter.move(); }); });
  };
  const auto staying = [&] {
    return caller.longest_wait_ms([&] { std::this_thread::sleep_for(from_seconds(move_seconds)); });
  };
  const std::vector<Samples> waits = interleave(repeats, {moving, staying});
  return {.work = work,
          .figure = fmt::format("{:.1f} ms", waits[0].median()),
          .baseline = fmt::format("{:.1f} ms with no move", waits[1].median()),
          .target = fmt::format("at most {} ms", target_ms),
          .holds = waits[0].median() <= target_ms,
          .note = fmt::format("a caller's longest wait; {} ms, and {} ms in as long with no move",
                              waits[0].range(), waits[1].range())};
}

}  // namespace

Rows move_gaps(int repeats) {
  return {gap_row(repeats, "the gap of a move, 1 MiB", {"fill 1M"}, ServiceTargets::small_gap_ms),
          gap_row(repeats, "the gap of a move, 256 MiB changing by 1 MiB/s",
                  {"fill 256M", "churn 1M"}, ServiceTargets::large_gap_ms)};
}

Rows view_rate(int repeats) {
  Counter counter;
  counter.call(fmt::format("fill {}B", large_view_bytes));
  const std::string digest = counter.call("digest");
  constexpr double megabytes = large_view_bytes / 1e6;
  const auto moving = [&] {
    const double seconds = seconds_of([&] { counter.move(); });
    if (counter.call("digest") != digest) throw std::runtime_error("a move changed the view");
    return megabytes / seconds;
  };
  const std::vector<Samples> rates =
      interleave(repeats, {moving, [] { return megabytes / tls_stream_seconds(large_view_bytes); },
                           [] { return megabytes / tls_memory_seconds(large_view_bytes); }});
  const double share = rates[0].median() / rates[1].median();
  return {{.work = "a view of 256 MiB travels",
           .figure = fmt::format("{:.0f} MB/s", rates[0].median()),
           .baseline = fmt::format("TLS stream {:.0f} MB/s", rates[1].median()),
           .ratio = fmt::format("{:.2f}", share),
           .target = fmt::format("at least {}", ServiceTargets::share_of_stream),
           .holds = share >= ServiceTargets::share_of_stream,
           .note = fmt::format("over the whole of `mesh move`; {} MB/s, the stream {} MB/s. "
                               "From memory into new memory the stream makes {:.0f} MB/s ({})",
                               rates[0].range(), rates[1].range(), rates[2].median(),
                               rates[2].range())}};
}

Rows call_rate(int repeats) {
  Counter counter;
  test::Launch launch = counter.fleet.client({"call", "counter", "-"});
  for (int count = 0; count < timed_calls; ++count) launch.input += "add 1\n";
  std::int64_t total = 0;
  const auto calling = [&] {
    const test::Ended ended = succeed(launch);
    std::string expected;
    for (int count = 0; count < timed_calls; ++count) expected += fmt::format("{}\n", ++total);
    if (ended.out != expected) throw std::runtime_error("the answers do not count on by 1");
    return timed_calls / to_seconds(ended.took);
  };
  const std::vector<Samples> rates = interleave(
      repeats, {calling, [] { return timed_calls / tls_round_trips_seconds(timed_calls); }});
  return {
      {.work = "calls in sequence, across members",
       .figure = fmt::format("{:.0f}/s", rates[0].median()),
       .baseline = fmt::format("TLS round trips {:.0f}/s", rates[1].median()),
       .ratio = fmt::format("{:.2f}", rates[0].median() / rates[1].median()),
       .target = fmt::format("at least {}/s", ServiceTargets::calls_a_second),
       .holds = rates[0].median() >= ServiceTargets::calls_a_second,
       .note = fmt::format("{} k/s. A call is three round trips: client, member, member, worker",
                           rates[0].range(1e-3))}};
}

}  // namespace mesh::bench
