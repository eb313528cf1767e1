// A Python interpreter in a child process, and the frames that pass to and from it.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace mesh::python {

/// This host has no interpreter of the wanted version. Another may.
struct NoInterpreter : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// On the wire it is a byte, a little-endian 64-bit size, and the body.
struct Frame {
  char kind = 0;
  /// Valid until the next `receive`.
  std::string_view body;
};

class Interpreter {
 public:
  /// `setup` is a line with the version, a line with the programs to try between tabs, and then
  /// Python source. The first program of that version runs the source, as mesh/_bridge.py
  /// describes. Throws NoInterpreter if there is none, and std::runtime_error for another text.
  static std::unique_ptr<Interpreter> start(std::string_view setup);

  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  /// Kills it.
  ~Interpreter();

  /// False if it has ended.
  bool send(char kind, std::string_view body);
  /// Nothing if it has ended.
  std::optional<Frame> receive();

  /// Ends its input, waits for it to exit, and gives its wait status.
  int finish();
  /// As `finish`, in words: "exited with code 3".
  std::string ending();

 private:
  Interpreter() = default;

  /// Gives why it did not start, or nothing.
  std::string spawn(const std::string& program);
  bool has_exited();
  bool fill(std::size_t size);

  pid_t process_ = -1;
  std::optional<int> status_;
  /// One socket for each way, since a reader is also woken when its own writes are taken.
  int requests_ = -1;
  int replies_ = -1;
  /// What has been read and not given out is from `begin_` to `end_`.
  std::vector<char> buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace mesh::python
