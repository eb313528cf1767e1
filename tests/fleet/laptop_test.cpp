// Using a fleet with a client's certificate, from a folder that holds no member.
#include <sys/stat.h>

#include <csignal>

#include "base/user_name.hpp"
#include "story.hpp"

namespace mesh::test::laptop_test {

/// Commands go through the folder `laptop` as they would through a member's.
struct Laptop : Story {
  std::string invite_client() {
    const Words lines = lines_of(output({"invite", "--client", own_user_name()}));
    REQUIRE(lines.size() == 1);
    return lines.front();
  }
  void log_in(const std::string& name = "laptop") { output({"login", invite_client()}, name); }
  std::string serving_member() { return json({"status"}, "laptop")["self"].text(); }
  bool has(const std::string& path) const { return ::access(path.c_str(), F_OK) == 0; }
};

void refused(const Ended& ended, int code, std::string_view words) {
  INFO(ended.err);
  CHECK(ended.code == code);
  CHECK(mentions(ended.err, words));
}

TEST_CASE_FIXTURE(Laptop, "a laptop logs in, runs jobs and services, and logs out") {
  add("a", {"--cpus", "2"});
  Launch login = client({"login"}, "laptop");
  login.input = invite_client() + "\n";
  REQUIRE(run(login).code == 0);
  struct stat status {};
  REQUIRE(::stat((folder("laptop") + "/client").c_str(), &status) == 0);
  CHECK((status.st_mode & 0777U) == 0600U);
  const Json listed = json({"clients"}).elements().at(0);
  CHECK(listed["user"].text() == own_user_name());
  CHECK(listed["invited_by"].text() == own_user_name());
  CHECK_FALSE(listed["revoked"].flag());
  CHECK(json({"members"}, "laptop").elements().size() == 1);

  CHECK(output({"run", "-a", "1-3", "-k", "echo", "{}"}, "laptop") == "1\n2\n3\n");
  const std::string large(3'000'000, 'x');
  write("in", large);
  output({"run", "--send", "in", "--fetch", "copy", "--out", "back", "cp", "in", "copy"}, "laptop");
  CHECK(read("back/copy") == large);
  const std::string id = complete({"--program", example("collatz"), "-a", "27"}, "laptop");
  CHECK(Json::parse(output({"results", id, "--json"}, "laptop"))["result"].number() == 111);
  output({"deploy", "counter", "--program", example("counter")}, "laptop");
  CHECK(output({"call", "counter", "add", "5"}, "laptop") == "5\n");

  output({"logout"}, "laptop");
  CHECK_FALSE(has(folder("laptop") + "/client"));
  refused(mesh({"logout"}, "laptop"), 2, "not logged in");
}

TEST_CASE_FIXTURE(Laptop, "tokens, folders and commands that are not for a laptop are refused") {
  add("a", {"--cpus", "1"});
  refused(mesh({"login", invite()}, "laptop"), 2, "admits no client");
  refused(mesh({"login", "nonsense"}, "laptop"), 2, "mesh invite");
  refused(mesh({"login", invite_client()}, "a"), 2, "holds a member");
  refused(run(member_launch("b", {"--join", invite_client()})), 2, "admits no member");
  refused(mesh({"invite", "--client", ""}), 2, "cannot name a user");
  refused(mesh({"invite", "--client", "ada", "--worker"}), 2, "--worker");
  refused(mesh({"revoke"}), 2, "--user");
  refused(mesh({"revoke", "7"}), 2, "no certificate 7");

  log_in();
  refused(mesh({"login", invite_client()}, "laptop"), 2, "logged in already");
  refused(run(member_launch("laptop")), 2, "client's certificate");
  for (const char* command : {"up", "down", "invite"}) {
    refused(mesh({command}, "laptop"), 2, "client's certificate");
  }
  write("1", "");
  refused(mesh({"run", "--send", "{}", "true"}, "laptop"), 2, "send the folder");
  refused(mesh({"run", "--cwd", "/no/such", "true"}, "laptop"), 2, "on a, no such folder");
  CHECK(json({"jobs"}).elements().empty());
}

TEST_CASE_FIXTURE(Laptop, "a laptop is its certificate's user, whoever runs mesh there") {
  add("a", {"--cpus", "1"});
  const std::string user = own_user_name() == "daemon" ? "bin" : "daemon";
  output({"login", lines_of(output({"invite", "--client", user})).at(0)}, "laptop");
  CHECK(json({"status"}, "laptop")["user"].text() == user);
  const std::string others = complete({"echo", "secret"});
  refused(mesh({"logs", others}, "laptop"), 1, "you are " + user);
  refused(mesh({"revoke", "1"}, "laptop"), 1, "administrator");
  if (::geteuid() == 0) CHECK(output({"run", "--cwd", "/", "id", "-un"}, "laptop") == user + "\n");
}

TEST_CASE_FIXTURE(Laptop, "a laptop writes its picture itself, and the member never does") {
  add("a", {"--cpus", "1"});
  log_in();
  const auto render = [](const std::string& name) {
    return Words{"--program", test_program("tiler"), "-a", "0-15", "--image", name};
  };
  complete(render("later.png"), "laptop");
  output(Words{"run"} + render("now.png"), "laptop");
  CHECK(read("now.png").starts_with("\x89PNG"));
  CHECK_FALSE(job("2")["picture_due"].flag());
  CHECK_FALSE(has(scratch() / "later.png"));
  output({"fetch", "1"}, "laptop");
  CHECK(read("later.png") == read("now.png"));
}

TEST_CASE_FIXTURE(Laptop, "Ctrl-C on a laptop cancels the job") {
  add("a", {"--cpus", "1"});
  log_in();
  Process running(client({"run", "--shell", held}, "laptop"));
  await_starts(1);
  running.signal(SIGINT);
  CHECK(running.wait().code == 130);
  await_job("1", "cancelled");
}

TEST_CASE_FIXTURE(Laptop, "a laptop learns of new members, and a run outlives those it talks to") {
  add("a", {"--cpus", "0"});
  log_in();
  add("b", {"--cpus", "0"});
  add("c", {"--cpus", "0"});
  await_voters(3);
  Launch worker = member_launch("w", {"--cpus", "1"});
  worker.env.push_back("MESH_JOIN=" + lines_of(output({"invite", "--worker"})).at(0));
  start("w", worker);
  await_member("w", "up");
  REQUIRE(serving_member() == "a");
  CHECK(lines_of(content_of(folder("laptop") + "/addresses")).size() == 3);

  Process running(client({"run", "--shell", held + "echo through"}, "laptop"));
  await_starts(1);
  SUBCASE("one that dies") {
    kill("a");
    open_gate();
    CHECK(running.wait().out == "through\n");
    CHECK(serving_member() != "a");
  }
  SUBCASE("one that falls silent") {
    process("a").signal(SIGSTOP);
    open_gate();
    CHECK(running.wait().out == "through\n");
    process("a").signal(SIGCONT);
  }
  CHECK(running.wait().code == 0);
}

TEST_CASE_FIXTURE(Laptop, "a revocation ends a follower, and holds on every member for good") {
  add_three();
  const std::string token = invite_client();
  output({"login", token}, "laptop");
  log_in("other");
  const std::string id = submit({"--shell", "echo first\n" + held}, "laptop");
  Process following(client({"logs", "-f", id}, "laptop"));
  eventually("the follower has output", [&] { return following.out() == "first\n"; });

  output({"revoke", "1"}, "b");
  refused(following.wait(), 1, "certificate 1 of " + own_user_name() + " was revoked");
  refused(mesh({"login", token}, "again"), 1, "void");
  CHECK(json({"job", id}, "other")["state"].text() == "running");
  open_gate();
  await_job(id, "done");

  for (const char* name : {"a", "b", "c"}) kill(name);
  for (const char* name : {"b", "c"}) resume(name);
  await_leader();
  refused(mesh({"jobs"}, "laptop"), 1, "was revoked");
  output({"jobs"}, "other");
  CHECK(json({"clients"}).elements().at(0)["revoked"].flag());

  output({"revoke", "--user", own_user_name()});
  refused(mesh({"jobs"}, "other"), 1, "was revoked");
  log_in("again");
  output({"jobs"}, "again");
}

TEST_CASE_FIXTURE(Laptop, "with no quorum a laptop is refused, and starts no member of its own") {
  add_three();
  log_in();
  kill("b");
  kill("c");
  Launch jobs = client({"jobs"}, "laptop");
  jobs.env.emplace_back("MESH_AUTOSTART=1");
  refused(run(jobs), 3, "whether the certificate still holds");
  CHECK_FALSE(has(folder("laptop") + "/identity"));
}

}  // namespace mesh::test::laptop_test
