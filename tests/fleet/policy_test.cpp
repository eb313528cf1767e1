// The policy with real members: applying it, its limits and amounts, and what it survives.
#include <filesystem>

#include "base/user_name.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

Json row_named(const Json& rows, const std::string& name) {
  for (const Json& row : rows.elements()) {
    if (row["name"].text() == name) return row;
  }
  FAIL("there is no row named ", name);
  return rows;
}

TEST_CASE_FIXTURE(Story, "the lab's policy applies as its page shows it, and again as it prints") {
  const std::string page = content_of(MESH_SOURCE "/docs/admin.md");
  const std::size_t start = page.find("```toml\n") + 8;
  const std::string shown = page.substr(start, page.find("```", start) - start);
  CHECK(shown == content_of(MESH_SOURCE "/examples/lab-policy.toml"));
  write("lab.toml", shown);
  add("big", {"--cpus", "1"});

  const Ended dry = mesh({"policy", "apply", "lab.toml", "--dry-run"});
  CHECK(mentions(dry.out, "+ [queues.batch]"));
  CHECK(mentions(dry.err, "lab.toml:11: 'gpu-*' matches no member"));
  CHECK(json({"policy", "show"})["version"].number() == 0);
  CHECK(json({"policy", "apply", "lab.toml"})["version"].number() == 1);
  CHECK_FALSE(json({"policy", "apply", "lab.toml"})["changed"].flag());
  CHECK(output({"policy", "show", "--source"}) == shown);
  CHECK(json({"policy", "show"})["applied_by"].text() == own_user_name());

  output({"resource", "matlab=2.5"});
  output({"resource", "scratch=1", "--on", "big"});
  write("shown.toml", output({"policy", "show"}));
  CHECK(mentions(read("shown.toml"), "matlab = 2.5"));
  CHECK(output({"policy", "apply", "shown.toml"}).empty());
  CHECK(mentions(output({"policy", "apply", "lab.toml", "--dry-run"}), "matlab: 2.5 -> 4"));

  write("bad.toml", "[queues.a]\nmax_run_time = 5\nhots = 'x'\n");
  check_refused({"policy", "apply", "bad.toml"}, {"bad.toml:2:", "bad.toml:3:", "2 mistakes"});
  write("empty.toml", "");
  check_refused({"policy", "apply", "empty.toml"}, {"is empty"});
  CHECK(json({"policy", "show"})["version"].number() == 3);
}

TEST_CASE_FIXTURE(Story, "a limit holds across members, and more run once it is raised") {
  add("a", {"--cpus", "3"});
  add("b", {"--cpus", "3"});
  write("p.toml", "[limits.few]\neach = 'user'\nitems = 2\n");
  output({"policy", "apply", "p.toml"});
  const std::string id = submit({"-a", "1-8", "--shell", held});
  await_starts(2);
  await_explanation(id, "limit few: 2 of 2 in use");
  CHECK(row_named(json({"queues"})["limits"], "few")["used"].number() == 2);
  CHECK(starts().size() == 2);

  write("p.toml", "[queues.other]\n[limits.few]\neach = 'user'\nitems = 5\n");
  CHECK(mentions(mesh({"policy", "apply", "p.toml"}).err, "the queue default goes, but has 1 job"));
  await_starts(5);
  await_explanation(id, "limit few: 5 of 5 in use");
  CHECK(starts().size() == 5);
  open_gate();
  await_job(id, "done");
}

TEST_CASE_FIXTURE(Story, "a licence's amount changes while its job runs") {
  add("a", {"--cpus", "8"});
  output({"resource", "solver=1"});
  const std::string id = submit({"-a", "1-8", "--resource", "solver=0.5", "--shell", held});
  await_starts(2);
  await_explanation(id, "resource solver: 1 of 1 in use");
  output({"resource", "solver=2.5"});
  await_starts(5);
  await_explanation(id, "resource solver: 2.5 of 2.5 in use");
  CHECK(starts().size() == 5);

  output({"resource", "solver=0.5"});
  CHECK(row_named(json({"resource"}), "solver")["used"].real() == 2.5);
  open_gate();
  await_job(id, "done");
}

TEST_CASE_FIXTURE(Story,
                  "a member remembers the resources that it offers, and the policy overrides") {
  add("a", {"--cpus", "1", "--resource", "scratch=1.5"});
  CHECK(stop("a") == 0);
  resume("a");
  await_member("a", "up");
  CHECK(row_named(member("a")["resources"], "scratch")["amount"].real() == 1.5);
  check_refused({"resource", "scratch=4"}, {"--on MEMBER"});
  check_refused({"resource", "scratch=4", "--on", "z"}, {"z"});
  output({"resource", "scratch=4", "--on", "a"});
  CHECK(row_named(json({"resource"}), "scratch")["amount"].number() == 4);
}

TEST_CASE_FIXTURE(Story, "the policy and its plugin outlive the leader, and a restart of all") {
  add_three();
  std::filesystem::create_directory(scratch() / "etc");
  std::filesystem::copy_file(example("owners"), scratch() / "etc/site.so");
  write("etc/p.toml",
        "[queues.default]\n[queues.judged]\n[limits.one]\nitems = 1\n"
        "[plugins.site]\nfile = 'site.so'\nqueues = 'judged'\n");
  write("q.toml", "[plugins.site]\nfile = '" + example("noop") + "'\n");
  check_refused({"policy", "apply", "q.toml"}, {"q.toml:2:", "is no plugin"});
  output({"policy", "apply", "etc/p.toml"});
  const std::string before = output({"policy", "show"});
  const std::string hash = row_named(json({"policy", "show"})["plugins"], "site")["sha256"].text();

  const std::string leader = await_leader();
  kill(leader);
  await_leader();
  CHECK(output({"policy", "show"}) == before);
  const std::string id = submit({"-a", "1-3", "--shell", held});
  await_starts(1);
  await_explanation(id, "limit one: 1 of 1 in use");
  open_gate();
  await_job(id, "done");

  bool kept = false;
  for (const std::string& name : running_members()) {
    kept = kept || std::filesystem::exists(folder(name) + "/blobs/" + hash);
    kill(name);
  }
  CHECK(kept);
  for (const char* name : {"a", "b", "c"}) resume(name);
  await_leader();
  write("shown.toml", output({"policy", "show"}));
  CHECK(read("shown.toml") == before);
  CHECK_FALSE(json({"policy", "apply", "shown.toml"})["changed"].flag());
}

}  // namespace
}  // namespace mesh::test
