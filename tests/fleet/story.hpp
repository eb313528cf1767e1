// The fixture of every test with real processes: a fleet, and ways to hold items and watch them.
#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <map>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "harness/fleet.hpp"

namespace mesh::test {

using Numbers = std::vector<std::int64_t>;

/// Lines of shell for items. An item that waits at the gate stays running until the test opens it,
/// so no test depends on how long anything takes.
inline const std::string note_start = "echo $MESH_ITEM $MESH_MEMBER $$ >> started\n";
inline const std::string wait_at_gate = "flock -s gate true\n";
inline const std::string held = note_start + wait_at_gate;

/// What `note_start` wrote.
struct Start {
  std::int64_t item = 0;
  std::string member;
  pid_t pid = 0;
};

/// Whatever the letter case.
bool mentions(std::string_view text, std::string_view words);
std::size_t occurrences(std::string_view text, std::string_view words);

Numbers numbers_of(const std::vector<Json>& rows, const std::string& field);
Numbers from_to(std::int64_t first, std::int64_t last);

/// The path of one of the programs in tests/fleet/programs.
std::string test_program(std::string_view name);

/// Ends by checking that the members stop cleanly and leave nothing running. After any failure it
/// prints the last commands and the members' logs.
class Story : public Fleet {
 public:
  Story();
  Story(const Story&) = delete;
  Story& operator=(const Story&) = delete;
  ~Story();

  void open_gate() { gate_.reset(); }

  void write(std::string_view name, std::string_view content) { scratch().write(name, content); }
  std::string read(std::string_view name) const { return content_of(scratch() / name); }
  Words await_lines(std::string_view name, std::size_t count) const;
  std::vector<Start> starts() const;
  std::vector<Start> await_starts(std::size_t count) const;

  /// Runs a script in which `mesh` is this fleet's command line.
  Ended shell(const std::string& script);
  /// Submits a job, and waits until it is done.
  std::string complete(const Words& arguments, const std::string& via = {});
  /// Checks for exit code 2, a message with each of `words`, and no new job.
  void check_refused(const Words& arguments, const Words& words);
  /// How many of a job's items a member has done.
  std::int64_t share(const std::string& id, const std::string& name);
  void await_explanation(const std::string& id, const std::string& words);

 private:
  Descriptor gate_;
  int failures_before_;
};

}  // namespace mesh::test

template <class T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    String text = "[";
    for (const T& value : values) text += String{" "} + toString(value);
    return text + " ]";
  }
};
