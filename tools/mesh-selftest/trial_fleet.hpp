// A fleet on loopback that lasts as this process does, driven through `mesh` as a user would.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"

namespace mesh::selftest {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

/// A process that has been started. Its stdout and stderr are the files `files`.out and .err.
struct Started {
  pid_t id = 0;
  std::string files;
  std::string name;
};

bool has_ended(const Started& started);

class TrialFleet {
 public:
  /// Commands run in the folder. Members offer only the card with this UUID.
  TrialFleet(std::string folder, std::string card);

  std::string path(std::string_view name) const { return fmt::format("{}/{}", folder_, name); }

  /// Founds the fleet or joins it, and waits until the member is up.
  Result<> add(const std::string& name);

  /// The stdout of a command, which must end with `code`. An error quotes its last line.
  Result<std::string> mesh(const Words& arguments, int code = 0);
  /// The two halves of that. `input` is a descriptor for its stdin, or -1 for none.
  Result<Started> begin(const Words& arguments, int input = -1);
  Result<std::string> finish(const Started& started, int code = 0);

  /// Does the work in a child process.
  Result<std::string> aside(std::string name, const std::function<Result<std::string>()>& work);

  /// Adds what `mesh explain` says of a job or a service.
  Error explained(const Error& error, const std::string& subject);
  /// The same, and cancels the job, which would keep the card from those that follow.
  Error give_up(const Error& error, const std::string& job);

 private:
  /// Returns in the child too, with id 0.
  Result<Started> fork_as(std::string name, int input);
  Result<Started> start(Words words, Words variables, int input);

  std::string folder_;
  std::string card_;
  std::string first_member_;
  unsigned started_ = 0;
};

/// Asks until the answer is true or an error. `what` completes "gave up waiting until ...".
Result<> await(std::string_view what, const std::function<Result<bool>()>& holds);

/// Without their line ends.
Words lines_of(std::string_view text);

}  // namespace mesh::selftest
