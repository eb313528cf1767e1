// Hands the process over to `mesh-trace`.
#include "commands/trace.hpp"

#include <unistd.h>

#include <cerrno>

#include "client/local_member.hpp"

namespace mesh::cli {

Error become_trace_tool(Words words) {
  std::string program = beside_this_executable("mesh-trace");
  std::vector<char*> pointers{program.data()};
  for (std::size_t at = 0; at < words.size(); ++at) {
    // Every command takes --dir, but this one talks to no member.
    if (words[at] == "--dir") {
      ++at;
    } else if (!words[at].starts_with("--dir=")) {
      pointers.push_back(words[at].data());
    }
  }
  pointers.push_back(nullptr);
  ::execv(program.c_str(), pointers.data());
  return failure("cannot run {}: {}; install it beside `mesh`", program, errno_text(errno));
}

}  // namespace mesh::cli
