// A member on which items fail quickly is set aside.
#include "story.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(Story,
                  "a black hole eats only a few items, and `uncordon` gives it a new start") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  write("broken", "");
  const std::string id =
      submit({"--array", "1-400", "--shell",
              "if [ $MESH_MEMBER = b -a -e broken ]; then exit 1; fi\n" + wait_at_gate +
                  "if [ $MESH_ITEM -gt 100 ]; then until [ -e go ]; do sleep 0.1; done; fi"});
  await_explanation(id, "held back");
  open_gate();
  await_explanation(id, "set aside");
  CHECK(job(id)["failed"].number() < 40);
  const Json entry = member("b")["set_aside"].elements().at(0);
  CHECK(std::to_string(entry["job"].number()) == id);
  CHECK(member("a")["set_aside"].elements().empty());
  CHECK(mentions(output({"members"}), "job " + id));
  CHECK(output({"run", "--on", "b", "--", "echo", "other"}) == "other\n");

  output({"cordon", "b"});
  shell("rm broken");
  CHECK_FALSE(member("b")["set_aside"].elements().empty());
  output({"uncordon", "b"});
  eventually("b is in good standing", [&] { return member("b")["set_aside"].elements().empty(); });
  write("go", "");
  mesh({"wait", id});
  CHECK(job(id)["done"].number() > 350);
}

TEST_CASE_FIXTURE(Story, "a job that fails everywhere runs to its end and sets nobody aside") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  const std::string id = submit({"--array", "1-200", "--", "false"});
  mesh({"wait", id});
  CHECK(job(id)["failed"].number() == 200);
  CHECK_FALSE(mentions(output({"members"}), "set aside"));
}

}  // namespace
}  // namespace mesh::test
