// A command's two outputs: data on stdout, and messages and a progress line on stderr.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace mesh::cli {

class Console {
 public:
  /// Borrows both descriptors.
  Console(int out, int err);

  bool out_is_terminal() const { return out_is_terminal_; }
  bool err_is_terminal() const { return err_is_terminal_; }
  /// Of the terminal on stderr.
  std::size_t columns() const;

  /// Exact bytes to stdout, buffered.
  void print(std::string_view bytes);
  /// Exact bytes to stderr, after all that was printed before.
  void print_error(std::string_view bytes);
  void flush();

  /// The errno of the write to stdout that failed, after which printing does nothing; or 0.
  int write_error() const { return write_error_; }
  /// Notices, without a write, that nobody reads stdout any more.
  void check_reader();

  /// Each writes one printable line to stderr: as it is, after "mesh: ", and as a warning.
  void say(std::string_view text);
  void note(std::string_view text);
  void warn(std::string_view text);

  /// Keeps those lines back until `release_messages`, which writes `first_line`, if any, first.
  void hold_messages() { holding_ = true; }
  void release_messages(std::string_view first_line = {});

  /// A line that stays below all other output, on a terminal only. Empty removes it.
  void set_progress(std::string line);

 private:
  void erase_progress();
  void draw_progress();

  int out_;
  int err_;
  bool out_is_terminal_;
  bool err_is_terminal_;
  std::string buffer_;
  int write_error_ = 0;
  bool holding_ = false;
  std::string held_;
  std::string progress_;
  bool progress_drawn_ = false;
  /// An item's output has left a line open where messages go.
  bool mid_line_ = false;
};

}  // namespace mesh::cli
