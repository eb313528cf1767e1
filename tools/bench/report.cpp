// Lays out the table, and describes the machine.
#include "report.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/units.hpp"
#include "trial.hpp"

namespace mesh::bench {
namespace {

std::string processor() {
  for (const std::string& line : test::lines_of(test::content_of("/proc/cpuinfo"))) {
    if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
  }
  return "an unnamed processor";
}

std::string file_system() {
  const test::Scratch scratch;
  const std::string type =
      test::lines_of(succeed({.argv = {"findmnt", "-no", "FSTYPE", "-T", scratch.path()}}).out)
          .at(0);
  return type == "tmpfs" ? "tmpfs, where a sync costs nothing: set TMPDIR to a disk" : type;
}

}  // namespace

std::string table_of(const Rows& rows) {
  std::vector<Words> lines{{"work", "figure", "baseline", "ratio", "target", "holds"}};
  std::string notes;
  for (const Row& row : rows) {
    lines.push_back(
        {row.work, row.figure, row.baseline, row.ratio, row.target, row.holds ? "yes" : "NO"});
    if (!row.note.empty()) notes += fmt::format("- {}: {}\n", row.work, row.note);
  }
  Words rule(lines.front().size());
  for (const Words& cells : lines) {
    for (std::size_t column = 0; column < rule.size(); ++column) {
      rule[column].resize(std::max(rule[column].size(), cells[column].size()), '-');
    }
  }
  lines.insert(lines.begin() + 1, rule);

  std::string text;
  for (const Words& cells : lines) {
    for (std::size_t column = 0; column < rule.size(); ++column) {
      text += fmt::format("| {:{}} ", cells[column], rule[column].size());
    }
    text += "|\n";
  }
  return text + "\n" + notes;
}

std::string hardware() {
  cpu_set_t usable{};
  ::sched_getaffinity(0, sizeof usable, &usable);
  utsname system{};
  ::uname(&system);
  const auto memory_bytes =
      static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  return fmt::format("{} CPUs of {}, {} of memory, Linux {} on {}, state on {}", CPU_COUNT(&usable),
                     processor(), format_size(memory_bytes), std::data(system.release),
                     std::data(system.machine), file_system());
}

}  // namespace mesh::bench
