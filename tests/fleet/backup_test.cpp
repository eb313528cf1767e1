// `mesh backup` on a running fleet, and `mesh-node --restore`.
#include <algorithm>
#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

namespace fs = std::filesystem;

class Backups : public Story {
 public:
  void restore(const std::string& name) {
    start(name, member_launch(name, {"--restore", "fleet.backup", "--cpus", "2"}));
    await_leader();
    await_member(name, "up");
  }

  static void check_ends(const Ended& ended, int code, const std::string& words) {
    INFO(ended.err);
    CHECK(ended.code == code);
    CHECK(mentions(ended.err, words));
  }

  /// Finished files and drafts.
  std::size_t backup_files() const {
    return static_cast<std::size_t>(std::count_if(
        fs::directory_iterator(scratch().path()), fs::directory_iterator(), [](const auto& entry) {
          return entry.path().filename().string().starts_with("fleet.backup");
        }));
  }
};

TEST_CASE_FIXTURE(Backups, "a fleet is restored with its jobs, outputs, services and policy") {
  add_three();
  write("policy.toml", "default_queue = \"everyday\"\n[queues.everyday]\n");
  output({"policy", "apply", "policy.toml"});
  const std::string large = complete({"-a", "1-3", "--shell", "seq {} 400000"});
  const std::string printed = output({"logs", large});
  const std::string steps = complete({"-a", "1-1000", "--program", example("collatz")});
  const Numbers results_before = numbers_of(results(steps), "result");
  REQUIRE(results_before.size() == 1000);
  write("lines", "red\ngreen\n");
  const std::string waiting = submit({"--hold", "--each-line", "lines", "--", "echo", "{}"});
  const std::string running =
      submit({"-a", "1-2", "-j", "1", "--shell", note_start + "[ {} = 1 ] || " + wait_at_gate});
  await_starts(2);
  eventually("its first item is done", [&] { return job(running)["done"].number() == 1; });
  output({"deploy", "tally", "--program", example("counter"), "--checkpoint-every", "1s"});
  output({"call", "tally", "add", "42"});
  // The first that is begun after the call has it.
  for (int seen = 0; seen < 2; ++seen) {
    const auto stored = [&] { return json({"services"}).elements().at(0)["checkpoint_ms"].dump(); };
    const std::string last = stored();
    eventually("there is another checkpoint", [&] { return stored() != last; });
  }

  const std::string old_fleet = json({"status"})["fleet"].text();
  const Json made = json({"backup", "fleet.backup"}, await_leader() == "b" ? "c" : "b");
  CHECK(made["fleet"].text() == old_fleet);
  CHECK(made["missing_blobs"].number() == 0);
  CHECK(made["services_without_checkpoint"].elements().empty());
  CHECK(made["size_bytes"].number() == static_cast<std::int64_t>(read("fleet.backup").size()));
  CHECK(fs::status(scratch() / "fleet.backup").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(backup_files() == 1);
  const std::string later = submit({"--hold", "--", "true"});
  kill_all();
  open_gate();

  restore("d");
  CHECK(json({"status"})["fleet"].text() != old_fleet);
  CHECK_FALSE(mentions(process("d").err(), "is lost"));
  CHECK(json({"members"}).elements().size() == 1);
  CHECK((output({"logs", large}) == printed));
  CHECK((numbers_of(results(steps), "result") == results_before));
  CHECK(mentions(output({"policy", "show"}), "everyday"));
  CHECK(mentions(output({"usage", "--json"}), "everyday"));
  CHECK(mesh({"job", later}).code != 0);
  CHECK(job(waiting)["state"].text() == "held");
  output({"release", waiting});
  output({"wait", waiting, running});
  CHECK(output({"logs", waiting}) == "red\ngreen\n");
  Numbers started;
  for (const Start& one : starts()) started.push_back(one.item);
  CHECK(started == Numbers{1, 2, 2});
  eventually("the service runs", [&] {
    const Json service = json({"services"}).elements().at(0);
    return service["state"].text() == "running" && service["member"].text() == "d";
  });
  CHECK(output({"call", "tally", "get"}) == "42\n");

  // It grows like any fleet, also by an old name, but takes no folder of the old one.
  check_ends(run(member_launch("a", {"--join", invite()})), 2, "the token is for another fleet");
  fs::remove_all(folder("a"));
  add("a", {"--cpus", "1"});
  complete({"--on", "a", "--program", example("collatz")});
  CHECK((output({"logs", large}, "a") == printed));
  CHECK(stop("d") == 0);
  resume("d");
  complete({"--", "true"});
}

TEST_CASE_FIXTURE(Backups, "a blob that is out of reach fails a backup, unless it may be partial") {
  add("a", {"--cpus", "1"});
  output({"deploy", "tally", "--program", example("counter")});
  const Ended first = mesh({"backup", "fleet.backup"});
  check_ends(first, 0, "would start empty: tally");
  output({"undeploy", "tally", "--purge"});
  const std::string earlier = read("fleet.backup");
  const std::string id = complete({"--", "seq", "100000"});
  const std::string printed = output({"logs", id});
  for (const auto& entry : fs::directory_iterator(folder("a") + "/blobs")) {
    if (entry.is_regular_file() && content_of(entry.path()) == printed) fs::remove(entry.path());
  }

  check_ends(mesh({"backup", "fleet.backup"}), 1, "--partial");
  CHECK((read("fleet.backup") == earlier));
  CHECK(backup_files() == 1);
  check_ends(mesh({"backup", "--partial", "fleet.backup"}), 0, "lacks 1 blob");
  CHECK(stop("a") == 0);
  restore("b");
  CHECK(mentions(process("b").err(), "lacks 1 of the blobs"));
  CHECK(job(id)["state"].text() == "done");
}

TEST_CASE_FIXTURE(Backups, "a backup takes a blob from a worker, and needs no quorum") {
  add("a", {"--cpus", "0"});
  start("w", member_launch(
                 "w", {"--cpus", "1", "--join", lines_of(output({"invite", "--worker"})).at(0)}));
  await_member("w", "up");
  const std::string id = complete({"--", "seq", "500000"});
  const std::string printed = output({"logs", id});
  check_ends(mesh({"backup", "fleet.backup"}, "w"), 1, "joined as a worker");
  add("b", {"--cpus", "0"});
  await_stored("b");
  kill("a");
  eventually("b has no leader", [&] { return json({"status"}, "b")["leader"].is_null(); });
  fs::remove_all(folder("b") + "/blobs");
  check_ends(mesh({"backup", "fleet.backup"}, "b"), 0, "there is no leader");
  kill("b");
  kill("w");
  restore("d");
  CHECK((output({"logs", id}) == printed));
}

TEST_CASE_FIXTURE(Backups, "a member that is behind does not replace a later backup") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "1"});
  await_stored("b");
  kill("b");
  complete({"--", "true"});
  output({"backup", "fleet.backup"});
  const auto written = fs::last_write_time(scratch().path() + "/fleet.backup");
  kill("a");
  resume("b");
  check_ends(mesh({"backup", "fleet.backup"}, "b"), 1, "it is left as it is");
  CHECK(fs::last_write_time(scratch().path() + "/fleet.backup") == written);
  CHECK(backup_files() == 1);
}

TEST_CASE_FIXTURE(Backups, "a bad file or a used folder is refused, and nothing is changed") {
  add("a", {"--cpus", "1"});
  complete({"--", "seq", "100000"});
  write("thesis.tex", "years of work");
  check_ends(mesh({"backup", "thesis.tex"}), 2, "is no backup");
  CHECK(read("thesis.tex") == "years of work");
  check_ends(mesh({"backup", "members"}), 2, "name a plain file");
  check_ends(mesh({"backup", "no/such/folder"}), 2, "cannot write no/such/folder");
  output({"backup", "fleet.backup"});

  const std::string whole = read("fleet.backup");
  const auto with_byte = [&](std::size_t at, char byte) {
    return whole.substr(0, at) + byte + whole.substr(at + 1);
  };
  const std::size_t middle = whole.size() / 2;
  for (const auto& [content, words] : std::vector<std::pair<std::string, std::string>>{
           {"", "is not a backup"},
           {whole.substr(0, middle), "is cut short"},
           {whole.substr(0, whole.size() - 1), "is cut short"},
           {whole + "x", "bytes follow its end"},
           {with_byte(middle, static_cast<char>(~whole[middle])), "is damaged near byte"},
           {with_byte(8, 2), "has format 2, and this mesh reads 1"}}) {
    write("bad", content);
    check_ends(run(member_launch("new", {"--restore", "bad"})), 2, words);
    CHECK_FALSE(fs::exists(folder("new")));
  }
  check_ends(run(member_launch("new", {"--restore", "fleet.backup", "--join", invite()})), 2,
             "does not go with --join");

  CHECK(stop("a") == 0);
  const std::string before = read("members/a/identity") + read("members/a/state.db");
  check_ends(run(member_launch("a", {"--restore", "fleet.backup"})), 2, "has been used");
  CHECK((read("members/a/identity") + read("members/a/state.db") == before));
}

}  // namespace
}  // namespace mesh::test
