// Founding, joining and resuming; who is let in; seats; cordons and drains.
#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>

#include "base/files.hpp"
#include "story.hpp"

namespace mesh::test {
namespace {

/// Starts a member that is expected to give up.
Ended try_to_join(Story& story, const std::string& name, const std::string& token) {
  return story.run(story.member_launch(name, {"--join", token}));
}

TEST_CASE_FIXTURE(Story, "a member with a new folder founds a fleet and leads it") {
  add("a", {"--cpus", "3", "--mem", "2G"});
  const Json status = json({"status"});
  CHECK(!status["fleet"].text().empty());
  CHECK(status["self"].text() == "a");
  CHECK(status["leader"].text() == "a");
  CHECK(status["role"].text() == "leader");
  CHECK(status["term"].number() >= 1);
  CHECK(status["commit"].number() >= 1);
  CHECK(status["held"].number() == 0);
  CHECK(status["unconfirmed"].number() == 0);

  REQUIRE(json({"members"}).elements().size() == 1);
  CHECK(member("a")["voter"].flag());
  CHECK(member("a")["cpus"].number() == 3);
  CHECK(member("a")["mem_bytes"].number() == 2LL << 30U);
  CHECK(member("a").has("gpus"));
}

TEST_CASE_FIXTURE(Story, "a member resumes with its identity and flags, which new ones override") {
  add("a", {"--cpus", "3", "--mem", "2G"});
  const std::string fleet = json({"status"})["fleet"].text();
  complete({"--", "echo", "kept"});
  CHECK(stop("a") == 0);

  resume("a", {"--cpus", "5"});
  eventually("a offers five CPUs", [&] { return member("a")["cpus"].number() == 5; });
  CHECK(member("a")["mem_bytes"].number() == 2LL << 30U);
  CHECK(json({"status"})["fleet"].text() == fleet);
  CHECK(json({"members"}).elements().size() == 1);
  CHECK(output({"logs", "1"}) == "kept\n");
  CHECK(submit({"--", "true"}) == "2");
}

TEST_CASE_FIXTURE(Story, "a member takes its flags from a file") {
  write("node.toml", "cpus = 3\nmem = \"1G\"\n");
  add("a", {"--config", "node.toml"});
  CHECK(member("a")["cpus"].number() == 3);
  CHECK(member("a")["mem_bytes"].number() == 1LL << 30U);
}

TEST_CASE_FIXTURE(Story, "a second member on one folder is refused") {
  add("a", {"--cpus", "1"});
  const Ended second = run(member_launch("a"));
  CHECK(second.code != 0);
  CHECK(mentions(second.err, folder("a")));
  complete({"--", "true"});
}

TEST_CASE_FIXTURE(Story, "one token serves many joins, and any member serves any request") {
  add("a", {"--cpus", "1"});
  const Ended invited = mesh({"invite"});
  CHECK(mentions(invited.err, "loopback"));
  REQUIRE(lines_of(invited.out).size() == 1);
  for (const char* name : {"b", "c"}) {
    start(name, member_launch(name, {"--cpus", "1", "--join", lines_of(invited.out).front()}));
    await_member(name, "up");
  }
  const std::string fleet = json({"status"})["fleet"].text();
  for (const char* name : {"a", "b", "c"}) {
    CHECK(json({"status"}, name)["fleet"].text() == fleet);
    CHECK(output({"run", "--on", "b", "--shell", "echo $MESH_MEMBER"}, name) == "b\n");
  }
}

TEST_CASE_FIXTURE(Story, "a token that has expired, or is damaged, admits nobody") {
  add("a", {"--cpus", "1"});
  const std::string token = lines_of(output({"invite", "--ttl", "1s"})).at(0);
  const auto expired = std::chrono::system_clock::now() + 2s;
  eventually("the token has expired", [&] { return std::chrono::system_clock::now() > expired; });
  const Ended late = try_to_join(*this, "b", token);
  CHECK(late.code != 0);
  CHECK(mentions(late.err, "expired"));

  const Ended damaged = try_to_join(*this, "c", "not-a-token");
  CHECK(damaged.code == 2);
  CHECK(mentions(damaged.err, "token"));
  CHECK(json({"members"}).elements().size() == 1);
}

TEST_CASE_FIXTURE(Story, "a token does not trust another fleet at the same address") {
  add("a", {"--cpus", "1"});
  const std::string address = json({"status"})["address"].text();
  const std::string token = invite();
  stop("a");
  Launch other = member_launch("other", {"--cpus", "1"});
  std::replace(other.argv.begin(), other.argv.end(), std::string{"127.0.0.1:0"}, address);
  start("other", other);

  const Ended joiner = try_to_join(*this, "b", token);
  CHECK(joiner.code != 0);
  CHECK(mentions(joiner.err, "fleet"));
  CHECK(json({"members"}).elements().size() == 1);
}

TEST_CASE_FIXTURE(Story, "a member whose labels overfill its record is refused before it joins") {
  add("a", {"--cpus", "1"});
  Words flags{"--join", invite()};
  for (int key = 10; key < 42; ++key) {
    flags = flags + Words{"--label", "k" + std::to_string(key) + "=" + std::string(124, 'v')};
  }
  const Ended joiner = run(member_launch("b", flags));
  CHECK(joiner.code == 2);
  CHECK(mentions(joiner.err, "over the limit of 4096"));
  CHECK(json({"members"}).elements().size() == 1);
}

TEST_CASE_FIXTURE(Story, "--join replaces a fleet of one that has no work, and no other") {
  add("idle", {"--cpus", "1"});
  stop("idle");
  add("busy", {"--cpus", "0"});
  submit({"--", "true"});
  stop("busy");
  add("a", {"--cpus", "1"});

  CHECK(try_to_join(*this, "busy", invite()).code != 0);
  add("idle", {"--cpus", "1"});
  CHECK(json({"status"}, "idle")["fleet"].text() == json({"status"}, "a")["fleet"].text());
  CHECK(json({"members"}).elements().size() == 2);

  stop("idle");
  stop("a");
  resume("busy");
  CHECK(job("1")["items"].number() == 1);
  const Ended taken = try_to_join(*this, "idle", invite());
  CHECK(taken.code != 0);
  CHECK(mentions(taken.err, "fleet"));
}

TEST_CASE_FIXTURE(Story, "a client that speaks plain text is shut out") {
  add("a", {"--cpus", "1"});
  const std::string listening = json({"status"})["address"].text();
  REQUIRE(listening.starts_with("127.0.0.1:"));
  const auto port = static_cast<std::uint16_t>(std::stoi(listening.substr(10)));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const Descriptor link(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  REQUIRE(::connect(link.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  REQUIRE(static_cast<bool>(write_all(link.get(), as_bytes("GET /status HTTP/1.1\r\n\r\n"))));

  std::size_t heard_bytes = 0;
  eventually("the member closes the connection", [&] {
    std::array<char, 4096> block{};
    const ssize_t got = ::recv(link.get(), block.data(), block.size(), MSG_DONTWAIT);
    if (got > 0) heard_bytes += static_cast<std::size_t>(got);
    return got == 0 || (got < 0 && errno == ECONNRESET);
  });
  constexpr std::size_t tls_alert_bytes = 7;
  CHECK(heard_bytes <= tls_alert_bytes);
  add("b", {"--cpus", "1"});
}

TEST_CASE_FIXTURE(Story, "a fleet keeps 1, 3 or 5 voters, and a member with no seat works too") {
  const std::array<std::size_t, 8> seats{1, 1, 3, 3, 5, 5, 5, 5};
  for (std::size_t count = 1; count <= seats.size(); ++count) {
    add("m" + std::to_string(count), {"--cpus", "1"});
    await_voters(seats.at(count - 1));
    if (count == 2) {
      const Ended status = mesh({"status"});
      CHECK(mentions(status.out + status.err, "warning"));
    }
  }
  CHECK(!member("m8")["voter"].flag());
  CHECK(json({"members"}, "m8").elements().size() == 8);

  write("items.txt", "x\ny\n");
  const std::string id =
      complete({"--on", "m8", "--each-line", "items.txt", "--shell", "echo {} $MESH_MEMBER"}, "m8");
  CHECK(output({"logs", id}, "m8") == "x m8\ny m8\n");
  CHECK(output({"logs", id}, "m2") == "x m8\ny m8\n");
  CHECK(voters() == 5);
}

TEST_CASE_FIXTURE(Story, "a cordoned member takes no work, also after a restart") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  output({"cordon", "b"});
  await_member("b", "cordoned");
  stop("b");
  resume("b");
  await_member("b", "cordoned");

  const std::string pinned = submit({"--on", "b", "--shell", note_start});
  await_explanation(pinned, "cordoned");
  CHECK(share(complete({"--array", "1-50", "--", "true"}), "a") == 50);
  CHECK(starts().empty());

  output({"uncordon", "b"});
  output({"wait", pinned});
  await_member("b", "up");

  const Ended unknown = mesh({"cordon", "nobody"});
  CHECK(unknown.code != 0);
  CHECK(mentions(unknown.err, "nobody"));
}

TEST_CASE_FIXTURE(Story, "drain waits for the running item and names it; the rest runs elsewhere") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  output({"cordon", "a"});
  const std::string id = submit({"--array", "1-20", "--shell", held});
  await_starts(1);

  Process drain(client({"drain", "b"}));
  await_member("b", "draining");
  eventually("drain names the job", [&] { return mentions(drain.err(), "job " + id); });
  output({"uncordon", "a"});
  await_starts(2);
  CHECK(drain.running());

  open_gate();
  CHECK(drain.wait().code == 0);
  output({"wait", id});
  CHECK(starts().size() == 20);
  CHECK(share(complete({"--array", "1-20", "--", "true"}), "a") == 20);
}

TEST_CASE_FIXTURE(Story, "drain warns when stopping the member would lose the quorum") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  CHECK(!mentions(mesh({"drain", "b"}).err, "quorum"));
  const Ended voter = mesh({"drain", "a"});
  CHECK(voter.code == 0);
  CHECK(mentions(voter.err, "quorum"));
}

}  // namespace
}  // namespace mesh::test
