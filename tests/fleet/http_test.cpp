// The HTTP server, from `mesh web` and from `mesh-node --http`: its routes, guards and life.
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <list>

#include "base/user_name.hpp"
#include "harness/kept_ports.hpp"
#include "harness/web.hpp"
#include "shared_host.hpp"

namespace mesh::test::http_test {

const Words with_http{"--cpus", "1", "--http", "127.0.0.1:0"};

void refused(const Response& response, int status, std::string_view words) {
  INFO(response.body);
  CHECK(response.status == status);
  CHECK(mentions(response.json()["error"].text(), words));
}

void refused(const Ended& ended, int code, std::string_view words) {
  INFO(ended.err);
  CHECK(ended.code == code);
  CHECK(mentions(ended.err, words));
}

bool is_closed(const Descriptor& socket) {
  pollfd state{.fd = socket.get(), .events = POLLRDHUP};
  return ::poll(&state, 1, 0) > 0;
}

std::size_t entries_in(pid_t process, const std::string& folder) {
  const std::filesystem::directory_iterator all("/proc/" + std::to_string(process) + "/" + folder);
  return static_cast<std::size_t>(std::distance(begin(all), end(all)));
}

struct Browsing : ServiceStory {
  /// 0 if there is none.
  pid_t server_of(const std::string& name) {
    for (const pid_t one : descendants(process(name).pid())) {
      if (mentions(command_line(one), "mesh-web")) return one;
    }
    return 0;
  }

  void make_certificate() {
    const Ended made = shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=fleet "
        "-addext subjectAltName=DNS:fleet.test,IP:127.0.0.1 -out cert.pem -keyout key.pem");
    REQUIRE_MESSAGE(made.code == 0, made.err);
  }

  /// The body, and then the status. curl checks the certificate.
  std::string get_by_tls(const Site& site, const std::string& host) {
    return shell("curl -sS --noproxy '*' --cacert cert.pem -w '%{http_code}' -H 'Host: " + host +
                 "' -H 'Authorization: Bearer " + site.token + "' " + site.origin +
                 "/api/v1/overview")
        .out;
  }
};

TEST_CASE_FIXTURE(Browsing, "each route gives its reading, and the page needs no token") {
  add_member("a", "2");
  const std::string first = complete({"--name", "first", "-a", "1-3", "true"});
  const std::string failing = submit({"-a", "7", "sh", "-c", "echo broken >&2; exit 3"});
  await_job(failing, "failed");
  deploy_counter();
  const Web web(*this);
  const auto api = [&](const std::string& route) { return web.json("/api/v1/" + route); };

  CHECK(api("overview")["user"].text() == own_user_name());
  CHECK(api("members")["members"].elements().at(0)["name"].text() == "a");
  CHECK(api("members?match=no+such")["members"].elements().empty());
  CHECK(api("jobs?limit=1&state=")["more"].flag());
  CHECK(api("jobs?before=" + failing)["jobs"].elements().at(0)["name"].text() == "first");
  CHECK(api("jobs/" + first)["state"].text() == "done");
  CHECK(api("jobs/" + failing + "/failures")["failures"].elements().at(0)["stderr"].text() ==
        "broken\n");
  CHECK_FALSE(api("jobs/" + first + "/leases")["leases"].elements().empty());
  CHECK(api("services")["services"].elements().size() == 1);
  CHECK(mentions(api("services/counter").dump(), "\"counter\""));
  CHECK_FALSE(api("decisions")["decisions"].elements().empty());
  CHECK(api("queues").has("queues"));
  CHECK(api("events?limit=1")["events"].elements().size() == 1);
  CHECK(api("tree?member=a")["member"].text() == "a");
  CHECK(web.get("/metrics").header("Content-Type").starts_with("text/plain; version=0.0.4"));
  CHECK(web.request("GET", "/healthz").json()["healthy"].flag());

  const Response page = web.request("GET", "/", {"Range: bytes=0-1", "Accept-Encoding: br"});
  CHECK(page.status == 200);
  CHECK(mentions(page.body, "</html>"));
  CHECK(page.header("Content-Security-Policy").starts_with("default-src 'self'"));
  CHECK(page.header("X-Content-Type-Options") == "nosniff");
  CHECK(web.request("GET", "/main.js").header("Content-Type").starts_with("text/javascript"));
  CHECK(web.request("HEAD", "/").body.empty());
}

TEST_CASE_FIXTURE(Browsing, "a wrong token, host, method, route or parameter is refused") {
  add_member("a");
  const Web web(*this);
  for (const char* path : {"/api/v1/overview", "/metrics", "/api/v1/stream?watch=overview"}) {
    refused(web.request("GET", path), 401, "Bearer");
    refused(web.request("GET", path, {"Authorization: Bearer x" + web.token.substr(1)}), 401,
            "not this server's");
  }
  for (const std::string host : {"other.test", "127.0.0.1.other.test", "localhost.test:80", ""}) {
    refused(web.request("GET", "/", {"Host: " + host}), 403, "Host");
  }
  for (const std::string host : {"localhost:9", "LOCALHOST", "[::1]:9", "[::1]"}) {
    CHECK(web.request("GET", "/", {"Host: " + host}).status == 200);
  }
  for (const char* method : {"POST", "PUT", "DELETE", "OPTIONS"}) {
    refused(web.request(method, "/api/v1/jobs", {"Content-Length: 99999999"}), 405, "only reads");
  }
  for (const char* path :
       {"/api/v1/nothing", "/api/v1/jobs/9", "/api/v1/jobs/x", "/nothing", "/api/v1/jobs/9/image",
        "/api/v1/services/s", "/../identity", "/api/v1/stream?watch=nothing"}) {
    refused(web.get(path), 404, "there is no");
  }
  refused(web.get("/api/v1/tree?member=z"), 404, "no member");
  refused(web.get("/api/v1/jobs?limit=1001"), 400, "from 1 to 1000");
  refused(web.get("/api/v1/jobs?colour=red"), 400, "colour");
  refused(web.get("/api/v1/jobs?user=%z"), 400, "hex");
  refused(web.get("/api/v1/stream"), 400, "1 to 8");
  refused(web.get("/api/v1/stream?watch=jobs/1/image"), 400, "JSON");
  refused(web.request("GET", "/", Words(400, "X-Filler: " + std::string(50, 'x'))), 400, "16KiB");
  refused(mesh({"web", "--token"}), 2, "mesh-node --http");
  CHECK(web.get("/api/v1/overview").status == 200);
}

TEST_CASE_FIXTURE(Browsing, "idle connections make room, and streams are bounded and shared") {
  add_member("a");
  Web web(*this);
  const pid_t server = web.process().pid();
  const std::size_t idle_threads = entries_in(server, "task");
  const std::size_t idle_descriptors = entries_in(server, "fd");
  std::list<Stream> streams;
  for (int count = 0; count < 32; ++count) {
    streams.emplace_back(web, Words{"jobs", "jobs"}).await(1);
  }
  CHECK(entries_in(server, "task") == idle_threads + 32 + 1);
  refused(web.get("/api/v1/stream?watch=jobs"), 429, "32 of one user");

  std::vector<Descriptor> idle(300);
  for (Descriptor& one : idle) one = web.connect("GET / HT");
  CHECK(web.get("/api/v1/overview").status == 200);
  CHECK(is_closed(idle.front()));
  submit({"true"});
  streams.front().await(0, [](const Json& page) { return !page["jobs"].elements().empty(); });
  eventually("an unfinished request is dropped", [&] { return is_closed(idle.back()); });

  streams.clear();
  eventually("nothing runs, and nothing is connected to the member", [&] {
    return entries_in(server, "task") == idle_threads &&
           entries_in(server, "fd") == idle_descriptors;
  });
}

TEST_CASE_FIXTURE(Browsing, "a stream goes on through the death of the leader") {
  add_three();
  const std::string leader = await_leader();
  const std::string other = leader == "a" ? "b" : "a";
  const Web web(*this, other);
  const std::string id = submit({"--on", other, "sh", "-c", held});
  Stream stream(web, {"overview", "jobs/" + id});
  CHECK(stream.await(0)["leader"].text() == leader);
  stream.await(1, [](const Json& job) { return job["state"].text() == "running"; });

  kill(leader);
  stream.await(0, [&](const Json& fleet) {
    return fleet.has("leader") && !fleet["leader"].is_null() && fleet["leader"].text() != leader;
  });
  open_gate();
  stream.await(1,
               [](const Json& job) { return job.has("state") && job["state"].text() == "done"; });
}

TEST_CASE_FIXTURE(Browsing, "a laptop's server outlasts its member's absence") {
  add_member("a");
  output({"login", lines_of(output({"invite", "--client", own_user_name()})).at(0)}, "laptop");
  Web web(*this, "laptop");
  {
    Stream stream(web, {"overview"});
    CHECK(stream.await(0)["self"].text() == "a");
    stop("a");
    CHECK(stream.await(0, [](const Json& one) { return one.has("error"); })["status"].number() ==
          503);
    eventually("it is unhealthy", [&] { return web.request("GET", "/healthz").status == 503; });
    resume("a");
    stream.await(0, [](const Json& one) { return one.has("self"); });
  }
  eventually("its tunnels end", [&] { return descendants(web.process().pid()).empty(); });
}

TEST_CASE_FIXTURE(Browsing, "another address needs TLS, which serves the certificate's names") {
  make_certificate();
  refused(run(member_launch("a", {"--http", "192.0.2.1:0"})), 2, "--http-cert");
  refused(run(member_launch("a", with_http + Words{"--http-key", "key.pem"})), 2, "together");
  refused(run(member_launch("a", with_http + Words{"--http-cert", "no", "--http-key", "no"})), 1,
          "no such file");
  write("node.toml", "http = '127.0.0.1:0'\nhttp_cert = 'cert.pem'\nhttp_key = 'key.pem'\n");
  add("a", {"--cpus", "1", "--config", "node.toml"});
  refused(mesh({"web", "--listen", "192.0.2.1:0"}), 2, "--cert and --key");
  refused(mesh({"web", "--cert", "cert.pem", "--key", "cert.pem"}), 2, "PEM key");

  const Web own(*this, "a", {"--cert", "cert.pem", "--key", "key.pem"});
  for (const Site& site : {Site(own.address), Site(output({"web"}))}) {
    CHECK(site.origin.starts_with("https://127.0.0.1:"));
    CHECK(get_by_tls(site, "fleet.test").ends_with("200"));
    CHECK(get_by_tls(site, "other.test").ends_with("403"));
    CHECK_THROWS(site.request("GET", "/"));
  }
}

TEST_CASE_FIXTURE(Browsing, "a member's server is started again, and never outlives the member") {
  add("a", with_http);
  const Site site(output({"web"}));
  const std::string listening = site.origin.substr(site.origin.rfind('/') + 1);
  note_address("a's server", listening);
  struct stat status {};
  REQUIRE(::stat((folder("a") + "/web").c_str(), &status) == 0);
  CHECK((status.st_mode & 0777U) == 0600U);
  const pid_t first = server_of("a");
  REQUIRE(first != 0);
  ::kill(first, SIGKILL);
  eventually("the server has died", [&] { return !alive(first); });
  CHECK(site.json("/api/v1/overview")["user"].text() == own_user_name());
  const pid_t second = server_of("a");
  complete({"true"});
  CHECK(server_of("a") == second);

  kill("a");
  eventually("the server ends with its member", [&] { return !alive(second); });
  keep_port("a's server");
  resume("a");
  await_leader();
  CHECK(site.get("/api/v1/overview").status == 200);
  const pid_t third = server_of("a");
  CHECK(stop("a") == 0);
  CHECK_FALSE(alive(third));

  resume("a", {"--http", "off"});
  CHECK(server_of("a") == 0);
  stop("a");
  resume("a", {"--http", listening});
  refused(site.get("/api/v1/overview"), 401, "not this member's");
}

TEST_CASE_FIXTURE(Browsing, "a token expires, and ends its stream") {
  add("a", with_http);
  Site site(output({"web"}));
  site.token = lines_of(output({"web", "--token", "--ttl", "90d"})).at(0);
  CHECK(site.get("/metrics").status == 200);
  refused(mesh({"web", "--token", "--ttl", "367d"}), 2, "366");

  std::optional<Stream> stream;
  // On a slow machine a short one may expire before it is shown.
  for (int seconds = 1; !stream; seconds *= 2) {
    site = Site(output({"web", "--ttl", std::to_string(seconds) + "s"}));
    try {
      stream.emplace(site, Words{"overview"});
    } catch (const std::runtime_error& refusal) {
      REQUIRE(mentions(refusal.what(), " 401 "));
    }
  }
  stream->await_end();
  refused(site.get("/metrics"), 401, "expired");
}

TEST_CASE_FIXTURE(SharedHost,
                  "a token carries the rights of its user" * doctest::test_suite("needs-root")) {
  if (!can_act_as_users()) return;
  add("a", with_http);
  // A job's command is public, but not its output or its folder.
  const std::string id = submit_as("daemon", {"sh", "-c", "printf private-%s words; exit 1"});
  await_job(id, "failed");
  const Site owner(output_as("daemon", {"web"}));
  Site other(output_as("bin", {"web"}));
  const Site root(output({"web"}));
  const std::string failures = "jobs/" + id + "/failures";

  CHECK(other.json("/api/v1/overview")["user"].text() == "bin");
  CHECK(mentions(owner.get("/api/v1/jobs/" + id).body, scratch() / "daemon"));
  CHECK_FALSE(mentions(other.json("/api/v1/jobs/" + id).dump(), scratch() / "daemon"));
  CHECK(mentions(owner.get("/api/v1/" + failures).body, "private-words"));
  CHECK(mentions(root.get("/api/v1/" + failures).body, "private-words"));
  refused(other.get("/api/v1/" + failures), 403, "belongs to daemon");
  refused(other.get("/api/v1/tree"), 403, "administrator");
  CHECK(root.get("/api/v1/tree").status == 200);
  CHECK(other.get("/metrics").status == 200);

  Stream owners(owner, {failures});
  CHECK(mentions(owners.await(0).dump(), "private-words"));
  CHECK(Stream(other, {failures}).await(0)["status"].number() == 403);

  CHECK(shell_as("bin", "cat " + folder("a") + "/web").code != 0);
  other.token = "0" + other.token.substr(other.token.find('.'));
  refused(other.get("/api/v1/tree"), 401, "not this member's");
}

}  // namespace mesh::test::http_test
