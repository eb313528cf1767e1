// Work spreads over members by their speed, and the outcome is that of running it in one place.
#include <algorithm>

#include "story.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(Story, "a command over a folder of files gives the same bytes as a shell loop") {
  add_three();
  std::string names;
  for (const std::int64_t number : from_to(1, 120)) {
    const std::string name =
        "files/" + std::to_string(number) + (number % 3 == 0 ? " it's a $file" : ".txt");
    std::string content;
    for (const std::int64_t line : from_to(1, number * number)) {
      content += std::to_string(line * line * number) + "\n";
    }
    write(name, content);
    names += name + "\n";
  }
  write("files.txt", names);
  const Ended loop = shell(R"(while IFS= read -r file; do gzip -c "$file"; done < files.txt)");
  REQUIRE(loop.code == 0);
  REQUIRE(loop.out.size() > 1000000);

  CHECK((output({"run", "-k", "--each-line", "files.txt", "--", "gzip", "-c", "{}"}) == loop.out));
  CHECK((output({"logs", "1"}, "c") == loop.out));
  output({"run", "--each-line", "files.txt", "--", "gzip", "-k", "{}"});
  CHECK((shell(R"(while IFS= read -r file; do cat "$file.gz"; done < files.txt)").out == loop.out));
}

TEST_CASE_FIXTURE(Story, "a member ten times slower does not hold up the end of a job") {
  add_three();
  const std::string id =
      complete({"--array", "1-300", "--shell",
                note_start + "if [ $MESH_MEMBER = c ]; then sleep 0.3; else sleep 0.03; fi"});

  // By speed its share is 14 items, and by an even split 100.
  CHECK(share(id, "c") >= 1);
  CHECK(share(id, "c") <= 50);
  CHECK(share(id, "a") + share(id, "b") + share(id, "c") == 300);

  const std::vector<Start> order = starts();
  CHECK(order.size() == 300);
  const auto last_fast = std::find_if(order.rbegin(), order.rend(),
                                      [](const Start& start) { return start.member != "c"; });
  const auto begun_while_the_others_were_idle = last_fast - order.rbegin();
  CHECK(begun_while_the_others_were_idle <= 4);
}

TEST_CASE_FIXTURE(Story, "idle members take all that waits behind a long item, which runs once") {
  add_three();
  output({"cordon", "a"});
  output({"cordon", "b"});
  const std::string id = submit(
      {"--array", "1-100", "--shell", note_start + "[ $MESH_MEMBER != c ] || " + wait_at_gate});
  await_starts(1);
  eventually("c holds more than it runs", [&] { return job(id)["leased"].number() > 1; });
  output({"uncordon", "a"});
  output({"uncordon", "b"});

  eventually("all else is done", [&] { return job(id)["done"].number() == 99; });
  open_gate();
  output({"wait", id});
  CHECK(share(id, "c") == 1);
  CHECK(starts().size() == 100);
  CHECK(job(id)["dupes"].number() == 0);
}

TEST_CASE_FIXTURE(Story,
                  "a member that joins takes part in a running job; one with no CPUs, none") {
  add("a", {"--cpus", "1"});
  add("desk", {"--cpus", "0"});
  const std::string id = submit({"--array", "1-40", "--shell", held}, "desk");
  await_starts(1);
  add("late", {"--cpus", "2"});
  await_starts(3);
  open_gate();
  output({"wait", id});
  CHECK(share(id, "late") >= 2);
  CHECK(share(id, "desk") == 0);
  CHECK(starts().size() == 40);
}

}  // namespace
}  // namespace mesh::test
