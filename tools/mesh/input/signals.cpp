// Looks a signal up among those that the C library names.
#include "input/signals.hpp"

#include <cctype>
#include <csignal>
#include <cstring>

namespace mesh::cli {

Result<int> parse_signal(const std::string& text) {
  std::string name;
  for (const char letter : text) {
    name += static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  if (name.starts_with("SIG")) name.erase(0, 3);
  for (int number = 1; number < NSIG; ++number) {
    const char* known = ::sigabbrev_np(number);
    if (known != nullptr && (name == known || name == std::to_string(number))) return number;
  }
  return bad_input("'{}' is not a signal; write it like TERM, INT or USR1", text);
}

}  // namespace mesh::cli
