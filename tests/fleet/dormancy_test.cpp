// Jobs that ended long ago are out of the members' memory, and all that a user does still works.
#include "story.hpp"

namespace mesh::test::dormancy_test {

/// So many that all jobs before them are dormant.
constexpr int later_jobs = 70;

void bury_and_restart(Story& story) {
  Words cancel{"cancel"};
  for (int made = 0; made < later_jobs; ++made) {
    cancel.push_back(story.submit({"--hold", "--", "true"}));
  }
  story.output(cancel);
  for (const std::string& name : story.running_members()) {
    story.kill(name);
    story.resume(name);
    story.await_leader();
  }
}

TEST_CASE_FIXTURE(Story, "old jobs are read, retried, awaited and forgotten after a restart") {
  add_three();
  const Words keyed{"--key", "once", "--array", "1-3", "--", "echo", "{}"};
  const std::string done = complete(keyed);
  const std::string gang = complete({"--ranks", "2", "--", "echo", "rank"});
  const std::string failed = submit({"--", "test", "-e", "mended"});
  await_job(failed, "failed");
  const std::string gang_output = output({"logs", gang});
  bury_and_restart(*this);

  CHECK(output({"logs", done}) == "1\n2\n3\n");
  CHECK(output({"logs", gang}) == gang_output);
  CHECK(submit(keyed) == done);
  CHECK(json({"jobs"}).elements().size() == 3 + later_jobs);
  await_job(submit({"--after", done, "--after-failure", failed, "--", "true"}), "done");

  shell("touch mended");
  output({"retry", failed});
  await_job(failed, "done");

  output({"forget", done, gang});
  CHECK(mesh({"job", gang}).err.find("was forgotten") != std::string::npos);
  CHECK(submit(keyed) != done);
}

}  // namespace mesh::test::dormancy_test
