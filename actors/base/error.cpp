// The texts of system errors, and the stop on a broken invariant.
#include "base/error.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

namespace mesh {

std::string errno_text(int number) {
  return std::generic_category().message(number);
}

Error system_failure(std::string_view what) {
  const int number = errno;
  return failure("{}: {}", what, errno_text(number));
}

void broken(std::string_view expected) {
  fmt::print(stderr, "mesh: this is a bug; it should always hold that {}\n", expected);
  std::abort();
}

}  // namespace mesh
