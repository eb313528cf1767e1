// A host's owner wants it back. This test needs the machine to itself.
#include <sched.h>

#include "serving.hpp"

namespace mesh::test::services_busy_test {

Words usable_cpus() {
  cpu_set_t usable{};
  ::sched_getaffinity(0, sizeof usable, &usable);
  Words cpus;
  for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &usable)) cpus.push_back(std::to_string(cpu));
  }
  return cpus;
}

TEST_CASE_FIXTURE(ServiceStory, "a CPU hog beside a service moves it away") {
  const Words cpus = usable_cpus();
  if (cpus.size() < 2) {
    MESSAGE("skipped: two members need a CPU each, and there is one");
    return;
  }
  add("a", {"--when-busy", "finish"}, {"taskset", "-c", cpus[0]});
  add("b", {"--when-busy", "finish"}, {"taskset", "-c", cpus[1]});
  deploy_counter({"--on", "a"});
  call("counter", "add 5");
  REQUIRE(home_of("counter") == "a");

  const Process hog({.argv = {"taskset", "-c", cpus[0], "sh", "-c", "while :; do :; done"}});
  bool moved = false;
  eventually("the counter runs on b", [&] {
    moved = home_of("counter") == "b";
    return moved || member("b")["busy"].flag();
  });
  if (!moved) {
    MESSAGE("skipped: other programs are using the second CPU, so there is nowhere to go");
    return;
  }
  CHECK(mentions(output({"sched", "log"}), "wanted by its owner"));
  CHECK(call("counter", "get") == "5");
  CHECK(service("counter")["lost_state"].is_null());
}

}  // namespace mesh::test::services_busy_test
