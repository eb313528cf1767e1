// Turns lines into the bytes that bring a screen up to date.
#pragma once

#include "top/line.hpp"

namespace mesh::cli::top {

class Painter {
 public:
  explicit Painter(bool colour) : colour_(colour) {}

  /// Only for the lines that differ from the last call's. They must have been fitted.
  std::string changes(const Lines& lines);
  /// For when the screen may hold anything.
  void forget() { painted_.clear(); }

 private:
  bool colour_;
  std::vector<std::string> painted_;
};

}  // namespace mesh::cli::top
