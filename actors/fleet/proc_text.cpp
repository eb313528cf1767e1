// The layouts of proc(5).
#include "fleet/proc_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/scanning.hpp"

namespace mesh {
namespace {

/// Keeps sums over the CPUs of a host from overflowing. Only a memory limit is ever larger.
constexpr std::int64_t max_ticks = std::int64_t{1} << 46U;
/// PF_KTHREAD, among a process's flags.
constexpr std::uint64_t kernel_thread_flag = 0x00200000;

std::string_view take_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return take_until(text, ' ');
}

std::int64_t ticks_of(std::string_view word) {
  return std::min(parse_count(word).value_or(0), max_ticks);
}

}  // namespace

std::optional<CpuTimes> parse_cpu_times(std::string_view text, const CpuSet& allowed) {
  enum Column : std::size_t { user, nice, system, idle, iowait, irq, softirq, steal, columns };
  CpuTimes times;
  for (std::string_view rest = text; rest.starts_with("cpu");) {
    std::string_view line = take_until(rest, '\n');
    const auto cpu = parse_count(take_word(line).substr(3));
    if (!cpu) continue;
    std::array<std::int64_t, columns> ticks{};
    for (std::int64_t& column : ticks) column = ticks_of(take_word(line));
    const std::int64_t work = ticks[user] + ticks[nice] + ticks[system];
    times.work_everywhere += work;
    if (!allowed.empty() && !allowed.contains(*cpu)) continue;
    times.cpus.insert(*cpu);
    times.work += work;
    times.idle += ticks[idle] + ticks[iowait];
    for (const std::int64_t column : ticks) times.total += column;
  }
  if (!times.cpus.empty()) return times;
  return allowed.empty() ? std::nullopt : parse_cpu_times(text, {});
}

std::optional<ProcessTimes> parse_process_times(std::string_view text) {
  // Numbered as in the manual.
  enum Place : std::size_t {
    state = 3,
    ppid = 4,
    flags = 9,
    utime = 14,
    stime = 15,
    cutime = 16,
    cstime = 17,
    starttime = 22,
    processor = 39
  };
  // The name may itself hold spaces and parentheses.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  const auto pid = parse_count(text);
  if (!pid || close == std::string_view::npos || open > close) return std::nullopt;
  std::string_view rest = text.substr(close + 1);
  std::array<std::string_view, processor + 1> words;
  for (std::size_t place = state; place < words.size(); ++place) words.at(place) = take_word(rest);
  const auto last_cpu = parse_count(words[processor]);
  if (!last_cpu) return std::nullopt;
  const auto bits = static_cast<std::uint64_t>(parse_count(words[flags]).value_or(0));
  return ProcessTimes{.pid = *pid,
                      .parent = parse_count(words[ppid]).value_or(0),
                      .name = std::string{text.substr(open + 1, close - open - 1)},
                      .kernel_thread = (bits & kernel_thread_flag) != 0,
                      .started = ticks_of(words[starttime]),
                      .ticks = ticks_of(words[utime]) + ticks_of(words[stime]),
                      .reaped_ticks = ticks_of(words[cutime]) + ticks_of(words[cstime]),
                      .last_cpu = *last_cpu};
}

std::optional<double> parse_pressure(std::string_view text) {
  constexpr std::string_view start = "some avg10=";
  if (!text.starts_with(start)) return std::nullopt;
  text.remove_prefix(start.size());
  double percent = -1;
  std::from_chars(text.begin(), text.end(), percent);
  return percent >= 0 ? std::optional{std::min(percent / 100, 1.0)} : std::nullopt;
}

std::optional<std::int64_t> parse_count(std::string_view text) {
  std::int64_t count = -1;
  std::from_chars(text.begin(), text.end(), count);
  return count >= 0 ? std::optional{count} : std::nullopt;
}

std::optional<std::int64_t> parse_keyed_count(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_until(text, '\n');
    if (take_word(line) == key) return parse_count(take_word(line));
  }
  return std::nullopt;
}

}  // namespace mesh
