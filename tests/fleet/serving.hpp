// The fixtures of the tests of services: ways to deploy them, call them and see where they are.
#pragma once

#include <string>

#include "harness/kept_ports.hpp"
#include "story.hpp"

namespace mesh::test {

/// Its members ignore the load of other programs, unless a test adds them with other flags.
class ServiceStory : public Story {
 public:
  void add_member(const std::string& name, const std::string& cpus = "1");
  void deploy_counter(const Words& options = {}, const std::string& name = "counter");

  /// The answer, without its line end.
  std::string call(const std::string& name, const std::string& text, const std::string& via = {});
  /// Its row in `mesh services --all`.
  Json service(const std::string& name);
  /// Empty unless it runs.
  std::string home_of(const std::string& name);
  void await_home(const std::string& name, const std::string& home);
  void await_state(const std::string& name, const std::string& state);
};

/// The leader, a, runs nothing and is what clients talk to. Services run on b and c.
struct Serving : ServiceStory {
  Serving();
};

}  // namespace mesh::test
