// Jobs that wait for their turn: after others, until a release, or until they are changed.
#include "story.hpp"

namespace mesh::test {
namespace {

TEST_CASE_FIXTURE(Story, "a chain keeps its order through a change of leader") {
  add_three();
  const std::string first = submit({"--hold", "--shell", "echo first >> order"});
  const std::string second = submit({"--after", first, "--shell", "echo second >> order"});
  const std::string rescue = submit({"--after-failure", second, "--shell", "echo rescue >> order"});
  const std::string last = submit({"--after-any", rescue, "--shell", "echo last >> order"});
  kill(await_leader());
  await_leader();
  complete({"--", "true"});
  CHECK(job(first)["state"].text() == "held");
  CHECK(job(second)["state"].text() == "pending");
  await_explanation(second, "job 1 to succeed");

  output({"release", first});
  output({"wait", last});
  CHECK(read("order") == "first\nsecond\nlast\n");
  CHECK(job(rescue)["state"].text() == "cancelled");
}

TEST_CASE_FIXTURE(Story, "a retry of a failed step and its follower mends the chain") {
  add("a", {"--cpus", "2"});
  const std::string first = submit({"--shell", "test -e mended && flock -s gate touch made"});
  const std::string second = submit({"--after", first, "--", "test", "-e", "made"});
  await_job(second, "cancelled");
  CHECK(mentions(mesh({"retry", second}).err, "retry that job first"));
  write("mended", "");
  output({"retry", first, second});
  await_explanation(second, "job 1 to succeed");
  open_gate();
  output({"wait", second});
}

TEST_CASE_FIXTURE(Story, "a held job lets its running item finish, and starts no other") {
  add("a", {"--cpus", "1"});
  const std::string id = submit({"-a", "1-5", "--shell", held});
  await_starts(1);
  output({"hold", id});
  eventually("the rest is taken back", [&] { return job(id)["leased"].number() == 1; });
  open_gate();
  complete({"--", "true"});
  CHECK(starts().size() == 1);
  CHECK(job(id)["state"].text() == "held");
  output({"release", id});
  output({"wait", id});
  CHECK(starts().size() == 5);
}

TEST_CASE_FIXTURE(Story, "a deadline does not run while the job is held") {
  add("a", {"--cpus", "2"});
  const std::string id = submit({"--hold", "--deadline", "100ms", "--shell", held});
  await_job(submit({"--deadline", "300ms", "--shell", held}), "deadline");
  CHECK(job(id)["state"].text() == "held");
  output({"release", id});
  await_job(id, "deadline");
}

TEST_CASE_FIXTURE(Story, "a request that no member could meet is warned of, and modify mends it") {
  add("a", {"--cpus", "1"});
  complete({"--", "true"});
  const Ended warned = mesh({"submit", "--resource", "seat=1", "--", "true"});
  CHECK(warned.out == "2\n");
  CHECK(mentions(warned.err, "no seat"));
  output({"modify", "2", "--unset", "resource"});
  output({"wait", "2"});
  CHECK(newest_job() == "2");
  check_refused({"submit", "-q", "long", "--", "true"}, {"long", "default"});
  check_refused({"submit", "--after", "9", "--", "true"}, {"no job 9"});
}

TEST_CASE_FIXTURE(Story, "a raised priority puts a waiting job first") {
  add("a", {"--cpus", "1"});
  const std::string blocker = submit({"--shell", held});
  await_starts(1);
  const std::string older = submit({"--shell", "echo older >> order"});
  const std::string newer = submit({"--project", "moon", "--shell", "echo newer >> order"});
  output({"modify", newer, "--priority", "5"});
  eventually("the older job has given way", [&] { return job(older)["leased"].number() == 0; });
  open_gate();
  output({"wait", blocker, older, newer});
  CHECK(read("order") == "newer\nolder\n");
  CHECK(job(newer)["project"].text() == "moon");
  CHECK(job(newer)["queue"].text() == "default");
}

}  // namespace
}  // namespace mesh::test
