// What the fleet keeps of a job: copies of its blobs, and the job itself until its time is up.
#include <algorithm>
#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

/// The running members that have a blob of that size.
Words holders_of(Story& story, std::uintmax_t bytes) {
  Words holders;
  for (const std::string& name : story.running_members()) {
    std::error_code gone;
    for (const auto& file : std::filesystem::directory_iterator(story.folder(name) + "/blobs")) {
      if (file.path().filename().string().size() == 64 && file.file_size(gone) == bytes) {
        holders.push_back(name);
      }
    }
  }
  return holders;
}

TEST_CASE_FIXTURE(Story, "an output outlives both its holders when they go one after the other") {
  add_three();
  add("d", {"--cpus", "1"});
  add("e", {"--cpus", "1"});
  await_voters(5);
  const std::string expected = shell("seq 100000").out;
  const std::string id = complete({"--on", "e", "--", "seq", "100000"});
  const Words first = holders_of(*this, expected.size());
  REQUIRE(first.size() == 2);

  kill(first[0]);
  eventually("a lost holder is replaced",
             [&] { return holders_of(*this, expected.size()).size() == 2; });
  eventually("the book knows", [&] { return job(id)["degraded_blobs"].number() == 0; });
  kill(first[1]);
  await_leader();
  CHECK((output({"logs", id}) == expected));
}

TEST_CASE_FIXTURE(Story, "an output on a fleet of one is degraded until a second member joins") {
  add("a", {"--cpus", "1"});
  const std::string id = complete({"--", "seq", "100000"});
  CHECK(job(id)["degraded_blobs"].number() == 1);
  add("b", {"--cpus", "1"});
  eventually("it is copied", [&] { return job(id)["degraded_blobs"].number() == 0; });
  CHECK(holders_of(*this, shell("seq 100000").out.size()) == Words{"a", "b"});
}

TEST_CASE_FIXTURE(Story, "a finished job is forgotten after its time, which modify changes") {
  add("a", {"--cpus", "1"});
  const std::string kept = complete({"--", "true"});
  const std::string brief = submit({"--forget-after", "1s", "--", "true"});
  const auto is_forgotten = [&](const std::string& id) {
    return mentions(mesh({"job", id}).err, "was forgotten");
  };
  eventually("the brief job is forgotten", [&] { return is_forgotten(brief); });
  CHECK(job(kept)["forget_after_s"].real() == 30 * 86400);

  output({"modify", kept, "--forget-after", "never"});
  CHECK(job(kept)["forget_after_s"].is_null());
  CHECK(mesh({"modify", kept}).code == 2);
  CHECK(mentions(mesh({"modify", kept, "--exposure", "1"}).err, "no --image"));
  check_refused({"submit", "--forget-after", "10", "--", "true"}, {"--forget-after", "unit"});
  output({"modify", kept, "--forget-after", "1s"});
  eventually("it is forgotten too", [&] { return is_forgotten(kept); });
}

}  // namespace
}  // namespace mesh::test
