// `deploy`, `apply` and `undeploy`: what they send, what they refuse, and how they wait.
#include <sys/stat.h>

#include <algorithm>

#include "fake_member.hpp"

namespace mesh::test {
namespace {

using msg::ServiceState;

/// A member on which whatever is deployed runs at once, unless the test says otherwise.
struct Deploying : CommandLine {
  Deploying() {
    member.on<msg::DeployServices>([this](const auto& deploy) {
      msg::ServiceTickets tickets;
      services.clear();
      for (const msg::ServiceSpec& one : deploy.services) {
        services.push_back(outcome);
        services.back().name = one.name;
        tickets.services.push_back({.name = one.name, .ticket = 5});
      }
      return tickets;
    });
    member.answer<msg::CheckJob>(bad_input("not here either"));
    member.on<msg::UndeployService>([this](const auto& undeploy) {
      services = {{.name = undeploy.name, .state = ServiceState::stopped, .outcome_ticket = 6}};
      if (undeploy.purge) services.clear();
      return msg::ServiceTickets{.services = {{.name = undeploy.name, .ticket = 6}}};
    });
    member.listen(folder);
  }

  msg::DeployServices sent(const Words& words) {
    const Ended ended = mesh(words);
    REQUIRE_MESSAGE(ended.code == 0, ended.err);
    CHECK(ended.out.empty());
    return member.heard<msg::DeployServices>().back();
  }

  void check_refused(const Words& words, const std::string& message) {
    const Ended ended = mesh(words);
    CHECK_MESSAGE(ended.code == 2, ended.err);
    CHECK_MESSAGE(has(ended.err, message), ended.err, " lacks ", message);
    CHECK(member.heard<msg::DeployServices>().empty());
  }

  void check_mistake(const std::string& text, const std::string& message) {
    check_refused({"apply", scratch.write("fleet.toml", text)}, "fleet.toml:" + message);
  }

  /// Four lines that define the programs a and b.
  const std::string two_programs =
      "[service.a]\nprogram = '" MESH_COUNTER "'\n[service.b]\nprogram = '" MESH_COUNTER "'\n";
  msg::ServiceView outcome{
      .state = ServiceState::running, .member = MemberId{2}, .outcome_ticket = 5};
};

TEST_CASE_FIXTURE(Deploying, "a command reserves nothing and waits for its member, by default") {
  const msg::DeployServices deploy =
      sent({"deploy", "web", "--port", "80", "echo", "-n", "{port}"});
  CHECK(!deploy.whole);
  const msg::ServiceSpec& service = deploy.services.at(0);
  CHECK(service.name == "web");
  CHECK(service.port == 80);
  CHECK((service.on_loss == msg::OnLoss::wait));
  CHECK(service.work.at(0).cpus == 0);
  CHECK(service.work.at(0).command == Words{"echo", "-n", "{port}"});
}

TEST_CASE_FIXTURE(Deploying, "a program is uploaded, and brings its own layout and view limit") {
  const msg::DeployServices deploy =
      sent({"deploy", "n", "--program", MESH_COUNTER, "-c", "2", "--mem", "1G", "--on", "m2",
            "--pin", "--checkpoint-every", "30s", "--group", "g", "--fresh"});
  const msg::ServiceSpec& service = deploy.services.at(0);
  const msg::JobSpec& work = service.work.at(0);
  CHECK(blobs.contains(work.programs.at(0).hash));
  CHECK(member.heard<msg::BlobSecure>().size() == 1);
  CHECK(service.view_limit_bytes > 0);
  CHECK((service.on_loss == msg::OnLoss::restart));
  CHECK((deploy.fresh && service.pin && service.group == "g"));
  CHECK(service.checkpoint_every_ms == 30'000);
  CHECK((work.cpus == 2 && work.mem_bytes == 1U << 30U && work.on == Words{"m2"}));
}

TEST_CASE_FIXTURE(Deploying, "a deploy that cannot be meant is refused before it is sent") {
  check_refused({"deploy"}, "NAME is missing");
  check_refused({"deploy", "web"}, "nothing to run");
  check_refused({"deploy", "12", "true"}, "cannot name a service");
  check_refused({"deploy", "a b", "true"}, "cannot name a service");
  check_refused({"deploy", "web", "--on", "m9", "true"}, "--on: no member is named 'm9'");
  check_refused({"deploy", "web", "--port", "65536", "true"}, "from 1 to 65535");
  check_refused({"deploy", "web", "echo", "{port}"}, "add --port");
  check_refused({"deploy", "web", "--on-loss", "retry", "true"}, "wait or restart");
  check_refused({"deploy", "web", "--checkpoint-every", "10", "true"}, "unit");
  check_refused({"deploy", "web", "--checkpoint-every", "10ms", "true"}, "at least 1s");
  check_refused({"deploy", "web", "--timeout", "3", "true"}, "unit");
  check_refused({"deploy", "web", "redis-servre"}, "command not found");
  check_refused({"deploy", "web", "--program", scratch.write("text", "hello\n")}, "text file");
  check_refused({"deploy", "web", "--env", "A=" + std::string(70'000, 'a'), "true"}, "--clean-env");
}

TEST_CASE_FIXTURE(Deploying, "a deploy that fails gives its reason and exit code 1") {
  outcome.outcome_failure = "it keeps exiting";
  const Ended ended = mesh({"deploy", "web", "true"});
  CHECK(ended.code == 1);
  CHECK(has(ended.err, "the deploy of web failed: it keeps exiting"));
}

TEST_CASE_FIXTURE(Deploying, "a deploy that stays pending says why once, and ends at its timeout") {
  outcome = {.why = "no member has room", .outcome_ticket = 4};
  const Ended ended = mesh({"deploy", "web", "--timeout", "1s", "true"});
  CHECK(ended.code == 4);
  CHECK(has(ended.err, "after 1s, web is pending: no member has room"));
  CHECK(std::count(ended.err.begin(), ended.err.end(), '\n') <= 2);
}

TEST_CASE_FIXTURE(Deploying, "undeploy waits until the service is stopped, or gone") {
  CHECK(has(mesh({"undeploy", "web"}).err, "web is stopped"));
  const Ended purged = mesh({"undeploy", "web", "--purge"});
  CHECK(purged.code == 0);
  CHECK(has(purged.err, "web is gone"));
}

TEST_CASE_FIXTURE(Deploying, "a file becomes one request, with paths taken from its own folder") {
  REQUIRE(::symlink(MESH_COUNTER, (scratch / "near.so").c_str()) == 0);
  const std::string path = scratch.write("fleet.toml", two_programs + R"(
    [service.c]
    program = ["near.so"]
    checkpoint_every = "1m"
    pin = false
    [service.web]
    command = ["echo", "{state}"]
    env = { MODE = "007" }
    clean-env = true
    require = ["data"]
    port = 8080
    [channel.numbers]
    from = "a"
    to = "b"
    capacity = 16
    [group.pair]
    services = ["a", "b"]
  )");
  CHECK(has(mesh({"apply", path, "--dry-run"}).out, "numbers  a     b   16"));
  CHECK(member.asks().empty());

  const msg::DeployServices deploy = sent({"apply", path});
  CHECK(deploy.whole);
  CHECK(member.heard<msg::BlobSecure>().size() == 2);
  REQUIRE(deploy.services.size() == 4);
  CHECK((deploy.services[0].group == "pair" && deploy.services[1].group == "pair"));
  CHECK((deploy.services[2].checkpoint_every_ms == 60'000 && !deploy.services[2].pin));
  const msg::JobSpec& web = deploy.services[3].work.at(0);
  CHECK(web.cwd == scratch.path());
  CHECK(web.require == Words{scratch / "data"});
  CHECK((web.env.size() == 2 && web.env.front() == "MODE=007"));
  CHECK((deploy.channels == std::vector<msg::ChannelSpec>{
                                {.name = "numbers", .from = "a", .to = "b", .capacity = 16}}));
  CHECK((sent({"apply", scratch / "state/.././fleet.toml"}) == deploy));
}

TEST_CASE_FIXTURE(Deploying, "a file means the same with a byte-order mark, CRLF or UTF-16") {
  const std::string text = "[service.web]\r\nshell = '''\r\ntrue\r\ntrue'''\r\n";
  std::string wide = "\xff\xfe";
  for (const char letter : text) wide += {letter, '\0'};
  for (const std::string& content : {text, "\xef\xbb\xbf" + text, wide}) {
    const msg::DeployServices deploy = sent({"apply", scratch.write("fleet.toml", content)});
    CHECK(deploy.services.at(0).work.at(0).shell == "true\ntrue");
  }
}

TEST_CASE_FIXTURE(Deploying, "a mistake in a service names its line, and changes nothing") {
  const std::string web = "[service.web]\nshell = 'true'\n";
  check_mistake(web + "prot = 80", "3: there is no key 'prot'; did you mean 'port'?");
  check_mistake(web + "memory = '1G'", "3: there is no key 'memory'; did you mean 'mem'?");
  check_mistake(web + "port = '80'", "3: port: the value must be a whole number");
  check_mistake(web + "pin = 'yes'", "3: pin: the value must be true or false");
  check_mistake(web + "mem = 4", "3: mem: ");
  check_mistake(web + "checkpoint-every = '1ms'", "3: checkpoint-every must be at least 1s");
  check_mistake(web + "env = ['A=1']", "3: env: the value must be a table");
  check_mistake(web + "on_loss = 'wait'\non-loss = 'wait'", "4: on-loss is given twice");
  check_mistake(web + "command = ['ls']", "3: a service has one of");
  check_mistake(web + "on = 'm9'", "1: on: no member is named 'm9'");
  check_mistake(web + web, "3: ");
  check_mistake("[service.web]\ncommand = 'ls -l'", "2: command: write it as a list");
  check_mistake("[service.web]\nprogram = 'none.so'", "2: program: ");
  check_mistake("\n[service.web]\nport = 80", "2: there is nothing to run");
  check_mistake("[services.web]\nshell = 'true'", "1: there is no table 'services'; did you mean");
  check_mistake("[[service]]\nshell = 'true'", "1: each service is a table of its own");
  check_mistake("[service.7]\nshell = 'true'", "1: '7' cannot name a service");
  check_refused({"apply", scratch.write("empty.toml", "# nothing\n")}, "defines no service");
}

TEST_CASE_FIXTURE(Deploying, "a mistake in a channel or a group names its line too") {
  const std::string channel = two_programs + "[channel.x]\nfrom = 'a'\n";
  check_mistake(channel, "5: channel x lacks an end; add to");
  check_mistake(channel + "to = 'z'", "7: to: there is no service 'z'");
  check_mistake(channel + "to = 'b'\ncapacity = 0", "8: capacity: ");
  check_mistake(channel + "to = 'c'\n[service.c]\nshell = 'true'", "7: to: c is a command");
  check_mistake(channel + "to = 'a'", "5: channel x closes the cycle a -> a");
  check_mistake(channel + "to = 'b'\n[channel.y]\nfrom = 'b'\nto = 'a'",
                "8: channel y closes the cycle b -> a -> b");
  const std::string group = two_programs + "[group.g]\nservices = ";
  check_mistake(group + "['a', 'z']", "6: services: there is no service 'z'");
  check_mistake(group + "['a', 'a']", "6: services: a is listed twice");
  check_mistake(group + "['a']\n[group.h]\nservices = ['a']", "8: services: a is in group g");
}

}  // namespace
}  // namespace mesh::test
