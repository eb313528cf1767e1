// Child processes with captured output, and what /proc says of any process.
//
// Throughout the harness, whatever goes wrong throws std::runtime_error.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/time.hpp"

namespace mesh::test {

/// How long any wait may last. Only a failure waits it out, so it suits a busy, sanitized machine.
constexpr Duration patience = 60s;

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);
Words lines_of(std::string_view text);

/// Waits until `holds` does. `what` completes the sentence "gave up waiting until ...".
void eventually(std::string_view what, const std::function<bool()>& holds);

struct Launch {
  Words argv;
  /// `NAME=VALUE`, over this process's environment less its `MESH_` variables. The last one wins.
  Words env;
  std::string cwd;
  std::string input;
  /// Descriptors for stdout and stderr, in place of capturing them.
  int out = -1;
  int err = -1;
};

struct Ended {
  /// As a shell reports it: 128 plus the signal for a process that was killed.
  int code = 0;
  std::string out;
  std::string err;
  Duration took{};
  std::uint64_t peak_rss_bytes = 0;
};

/// The child is killed with this object, or with this process.
class Process {
 public:
  explicit Process(const Launch& launch);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  bool running() { return !ends_within(0s); }
  bool ends_within(Duration limit);
  Ended wait(Duration limit = patience);
  void signal(int number);

  /// What it has written so far.
  std::string out() const;
  std::string err() const;

 private:
  std::string name_;
  Descriptor out_;
  Descriptor err_;
  Instant started_;
  pid_t pid_ = 0;
  Descriptor handle_;
  std::optional<Ended> ended_;
};

Ended run(const Launch& launch);

/// A zombie is not alive.
bool alive(pid_t pid);

/// The living children of a process, their children, and so on.
std::vector<pid_t> descendants(pid_t ancestor);

std::string command_line(pid_t pid);
std::uint64_t rss_bytes(pid_t pid);
std::uint64_t peak_rss_bytes(pid_t pid);

/// A file's content; empty when there is no such file.
std::string content_of(const std::string& path);

}  // namespace mesh::test
