// `--cores` on real members, with the kernel's own account of each item's CPUs.
#include <doctest/doctest.h>
#include <sched.h>

#include <set>

#include "harness/fleet.hpp"

namespace mesh::test::cores_test {

int usable_cpus() {
  cpu_set_t mask{};
  REQUIRE(::sched_getaffinity(0, sizeof mask, &mask) == 0);
  return CPU_COUNT(&mask);
}

TEST_CASE_FIXTURE(Fleet, "pinned items that run together have different CPUs") {
  if (usable_cpus() < 2) {
    MESSAGE("skipped: it needs two CPUs");
    return;
  }
  SUBCASE("on one member") {
    add("a", {"--cpus", "2"});
  }
  SUBCASE("on two members of one host") {
    add("a", {"--cpus", "1"});
    add("b", {"--cpus", "1"});
  }
  const std::string script =
      "touch here-{}; until [ -e here-1 ] && [ -e here-2 ]; do sleep 0.01; done; "
      "[ $(taskset -cp $$ | cut -d: -f2) = $MESH_CPUS ] && echo $MESH_CPUS";
  const Words cpus = lines_of(output({"run", "-a", "1-2", "--cores", "1", "--shell", script}));
  CHECK(std::set(cpus.begin(), cpus.end()).size() == 2);
}

TEST_CASE_FIXTURE(Fleet,
                  "a member that offers more CPUs than it has says that it cannot pin them") {
  const std::string too_many = std::to_string(usable_cpus() + 1);
  add("a", {"--cpus", too_many});
  const std::string id = submit({"--cores", too_many, "--", "true"});
  eventually("the reason is shown", [&] {
    return output({"explain", id}).find("can pin") != std::string::npos;
  });
}

TEST_CASE_FIXTURE(Fleet, "a host with 384 CPUs takes work") {
  add("a", {}, {"env", "HWLOC_SYNTHETIC=pack:2 core:96 pu:2"});
  CHECK(output({"run", "--", "echo", "ran"}) == "ran\n");
}

}  // namespace mesh::test::cores_test
