// What watchers read from real members: a picture as it converges, and the end of long outputs.
#include "harness/web.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

struct Watched : Story {
  Watched() {
    add_three();
    leader = await_leader();
    followers = running_members();
    std::erase(followers, leader);
  }

  std::string leader;
  Words followers;
};

TEST_CASE_FIXTURE(Watched, "a watched picture ends as the job's file, though the leader is lost") {
  Web web(*this, followers[0]);
  Process running(client({"run", "-a", "0-159", "--op", "79", "--program", test_program("tiler"),
                          "--image", "out.png"},
                         followers[0]));
  await_lines("waiting", 3);
  const auto picture = [&] { return web.get("/api/v1/jobs/1/image").body; };
  std::string half;
  eventually("half a picture is shown", [&] { return (half = picture()).starts_with("\x89PNG"); });
  CHECK(web.json("/api/v1/jobs/1")["state"].text() == "running");
  kill(leader);
  open_gate();
  REQUIRE(running.wait().code == 0);
  CHECK((read("out.png") != half));
  eventually("the whole picture is shown", [&] { return picture() == read("out.png"); });
}

TEST_CASE_FIXTURE(Watched, "a failure shows its value, and the end of another member's output") {
  write("items.txt", "fine\n<b>\n");
  CHECK(mesh({"run", "--on", followers[1], "--each-line", "items.txt", "--shell",
              "[ {} = fine ] && exit; seq 100000 >&2; echo short; exit 3"})
            .code == 1);
  Web web(*this, followers[0]);
  const auto first = [&] {
    return web.json("/api/v1/jobs/1/failures")["failures"].elements().at(0);
  };
  eventually("the output is fetched", [&] { return !first()["stderr"].text().empty(); });
  const Json failure = first();
  CHECK(failure["value"].text() == "<b>");
  CHECK(failure["result"].number() == 3);
  CHECK(failure["member"].text() == followers[1]);
  CHECK(failure["stdout"].text() == "short\n");
  CHECK(failure["stderr"].text().size() == 4096);
  CHECK(failure["stderr"].text().ends_with("\n99999\n100000\n"));
}

}  // namespace
}  // namespace mesh::test
