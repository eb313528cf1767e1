// Hands the process over to a command's own program.
#include "commands/own_programs.hpp"

#include <unistd.h>

#include <cerrno>

#include "client/local_member.hpp"

namespace mesh::cli {

Error become_program(const std::string& command, Words words) {
  std::string program = beside_this_executable("mesh-" + command);
  std::vector<char*> pointers{program.data()};
  for (std::size_t at = 0; at < words.size(); ++at) {
    // Every command takes --dir, but a trace is read with no member.
    if (command == "trace" && words[at] == "--dir") {
      ++at;
    } else if (command != "trace" || !words[at].starts_with("--dir=")) {
      pointers.push_back(words[at].data());
    }
  }
  pointers.push_back(nullptr);
  ::execv(program.c_str(), pointers.data());
  return failure("cannot run {}: {}; install it beside `mesh`", program, errno_text(errno));
}

}  // namespace mesh::cli
