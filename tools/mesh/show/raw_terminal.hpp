// The user's terminal, while it belongs to an item.
#pragma once

#include <csignal>
#include <cstdint>

#include "base/descriptor.hpp"

namespace mesh::cli {

struct TerminalSize {
  std::uint16_t rows = 24;
  std::uint16_t columns = 80;

  bool operator==(const TerminalSize&) const = default;
};

/// Of the first standard descriptor that is a terminal and knows its size.
TerminalSize terminal_size();

/// While one lives, stdin is raw if it is a terminal, and signals wait to be taken. Its modes come
/// back at the end, and also at a crash. Threads must be started after it, to have its signal mask.
class RawTerminal {
 public:
  RawTerminal();
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal();

  bool is_terminal() const { return is_terminal_; }
  /// The key that erases a character; 0 with no terminal.
  std::uint8_t erase_key() const;
  /// For after a stop, during which the shell has set its own modes.
  void make_raw() const;

  /// Readable when a signal has come.
  int signals() const { return signals_.get(); }
  /// 0 if there is none.
  int take_signal() const;

 private:
  bool is_terminal_;
  sigset_t mask_before_{};
  Descriptor signals_;
};

}  // namespace mesh::cli
