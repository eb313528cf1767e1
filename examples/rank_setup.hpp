// Reads the `--setup NAME=VALUE,...` of the example gangs, and serves the settings that they share,
// which are for trying out recovery:
//
//   pause=STEP:FILE   wait before that step until the file exists; may be given several times
//   diary=FILE        each process adds a line when it starts, after its first step, and at a pause
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mesh/rank.hpp>
#include <thread>
#include <utility>

#include "call_words.hpp"

namespace rank_setup {

class Settings {
 public:
  /// `numbers` has the program's own settings, with their defaults.
  Settings(mesh::sdk::Rank self, std::map<std::string, std::int64_t> numbers)
      : self_(self), numbers_(std::move(numbers)) {
    for (std::string_view rest = self.setup(); !rest.empty();) {
      const std::string_view word = rest.substr(0, rest.find_first_of(", "));
      rest.remove_prefix(std::min(rest.size(), word.size() + 1));
      if (!word.empty()) read(word);
    }
  }

  std::int64_t number(const std::string& name, std::int64_t least, std::int64_t most) const {
    const std::int64_t value = numbers_.at(name);
    if (value < least || value > most) {
      throw std::invalid_argument("--setup needs " + name + "=N, with N from " +
                                  std::to_string(least) + " to " + std::to_string(most));
    }
    return value;
  }

  /// The safe point before a step.
  void begin_step(std::int64_t step) {
    if (steps_begun_ < 2) note(steps_begun_++ == 0 ? "started" : "reached", step);
    self_.safe_point();
  }

  /// The same, with pauses. `announced` lies in the view, so that a rank which was saved while it
  /// waited does not say so again.
  void begin_step(std::int64_t step, std::int64_t& announced) {
    begin_step(step);
    const auto pause = pauses_.find(step);
    if (pause == pauses_.end()) return;
    if (std::exchange(announced, step + 1) != step + 1) {
      std::fprintf(stderr, "rank %d pauses at %" PRId64 "\n", self_.rank(), step);
    }
    note("waits", step);
    while (::access(pause->second.c_str(), F_OK) != 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      self_.safe_point();
    }
  }

 private:
  void read(std::string_view word) {
    const std::size_t equals = word.find('=');
    const std::string name{word.substr(0, equals)};
    const std::string_view value = equals == std::string_view::npos ? "" : word.substr(equals + 1);
    const std::size_t colon = value.find(':');
    const auto setting = numbers_.find(name);
    if (!value.empty() && setting != numbers_.end()) {
      setting->second = call_words::parse_number(value);
    } else if (name == "pause" && colon != std::string_view::npos) {
      pauses_[call_words::parse_number(value.substr(0, colon))] = value.substr(colon + 1);
    } else if (name == "diary" && !value.empty()) {
      diary_ = value;
    } else {
      std::string known;
      for (const auto& number : numbers_) known += number.first + "=N, ";
      call_words::refuse(word, "is no setting; there are " + known + "pause=N:FILE and diary=FILE");
    }
  }

  /// In a file, since what a rank prints may not differ between its processes.
  void note(const char* what, std::int64_t step) const {
    if (diary_.empty()) return;
    const int file = ::open(diary_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0) call_words::refuse(diary_, "cannot be written; give another diary=FILE");
    ::dprintf(file, "rank %d pid %d member %s %s %" PRId64 "\n", self_.rank(), ::getpid(),
              std::getenv("MESH_MEMBER"), what, step);
    ::close(file);
  }

  mesh::sdk::Rank self_;
  std::map<std::string, std::int64_t> numbers_;
  std::map<std::int64_t, std::string> pauses_;
  std::string diary_;
  int steps_begun_ = 0;
};

/// SplitMix64's last step: each bit of the result depends on every bit of `value`.
inline std::uint64_t mix(std::uint64_t value) {
  value = (value ^ (value >> 30U)) * 0xBF58476D1CE4E5B9;
  value = (value ^ (value >> 27U)) * 0x94D049BB133111EB;
  return value ^ (value >> 31U);
}

}  // namespace rank_setup
