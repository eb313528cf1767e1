// Real members on loopback in a scratch folder, driven through the command line.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "harness/json.hpp"
#include "harness/process.hpp"
#include "support/scratch.hpp"

namespace mesh::test {

/// The path of something in the build folder that this program is in, such as "bin/mesh".
std::string built(std::string_view name);
std::string example(std::string_view name);

/// Commands and items run in the scratch folder. A process has one fleet at a time, since the
/// fleet takes every process below this one for its own, and leaves none running.
class Fleet {
 public:
  Fleet();
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  ~Fleet();

  const Scratch& scratch() const { return scratch_; }
  std::string folder(const std::string& name) const { return scratch_ / ("members/" + name); }

  // Members.

  /// How to start a member in the folder of that name. Nothing is started.
  Launch member_launch(const std::string& name, const Words& flags = {}) const;
  /// Starts a member and waits until it answers.
  void start(const std::string& name, const Launch& launch);
  /// Founds the fleet or joins it, and waits until the member is up. `wrapper` is a command such
  /// as taskset, which becomes the member.
  void add(const std::string& name, const Words& flags, const Words& wrapper = {});
  /// Adds a, b and c with one CPU each, and waits until all three vote.
  void add_three();
  /// Starts a member again, with no flags but its folder and the given ones.
  void resume(const std::string& name, const Words& flags = {});
  /// By SIGTERM. Returns its exit code.
  int stop(const std::string& name);
  void kill(const std::string& name);
  /// As a power cut does: none of the members sees another die.
  void kill_all();
  Process& process(const std::string& name);
  Words running_members();

  // The command line. It goes through the member `via`, or else the first that is running.

  Launch client(const Words& arguments, const std::string& via = {});
  Ended run(const Launch& launch);
  Ended mesh(const Words& arguments, const std::string& via = {});
  /// The output of a command that must succeed.
  std::string output(const Words& arguments, const std::string& via = {});
  Json json(const Words& arguments, const std::string& via = {});

  std::string invite();
  /// Returns the job's id.
  std::string submit(const Words& arguments, const std::string& via = {});
  std::string newest_job();
  Json job(const std::string& id) { return json({"job", id}); }
  std::vector<Json> results(const std::string& id, const Words& flags = {});
  /// Its row in `mesh members`.
  Json member(const std::string& name);
  std::size_t voters();

  /// Waits until every running member names the same running leader.
  std::string await_leader();
  void await_voters(std::size_t count);
  /// Waits until all that is committed now would outlast a kill of that voter or standby.
  void await_stored(const std::string& name);
  void await_member(const std::string& name, const std::string& state);
  void await_job(const std::string& id, const std::string& state);

  // The end.

  /// Stops the members. Returns what went wrong: an unasked or unclean exit, a process left over.
  Words shut_down();
  /// The last commands and the ends of the members' logs, for someone looking into a failure.
  std::string report() const;

 private:
  /// One start of a member.
  struct Incarnation {
    std::string name;
    std::unique_ptr<Process> process;
    bool told_to_end = false;
  };

  Incarnation& latest(const std::string& name);
  Launch launch_of(std::string_view program, const Words& arguments) const;

  Scratch scratch_;
  std::vector<Incarnation> incarnations_;
  std::deque<std::string> transcript_;
};

}  // namespace mesh::test
