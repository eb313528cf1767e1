// Files go to the items and come back, with no folder in common.
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "story.hpp"

namespace mesh::test {
namespace {

namespace fs = std::filesystem;

struct FileStory : Story {
  void write_script(const std::string& name, const std::string& lines) {
    ::chmod(scratch().write(name, "#!/bin/sh\n" + lines).c_str(), 0755);
  }

  /// Items do not run in the story's folder, so their lines name it.
  std::string in_story(const std::string& lines) const {
    return "(cd " + scratch().path() + "\n" + lines + ")\n";
  }

  std::string listing(const std::string& folder) {
    return shell("cd " + folder + " && find . ! -type d | LC_ALL=C sort | cut -c3- | xargs").out;
  }

  void await_empty_spools() {
    for (const std::string& name : running_members()) {
      eventually("the spool of " + name + " is empty",
                 [&] { return fs::is_empty(folder(name) + "/spool"); });
    }
  }
};

/// No two stretches of it are alike.
std::string numbers(std::int64_t first, std::int64_t count) {
  std::string text;
  for (const std::int64_t number : from_to(first, first + count)) {
    text += std::to_string(number) + "\n";
  }
  return text;
}

TEST_CASE_FIXTURE(FileStory, "sent files outlast their folder, and no item spoils another's") {
  add_three();
  write("home/data/big", numbers(1, 400'000));
  write("home/data/small", "small\n");
  write_script("home/run.sh",
               "cat data/big data/small | cksum; ls\n"
               "(echo spoilt >> data/big; echo spoilt >> data/small) 2> /dev/null; touch left\n");
  const std::string expected = shell("cat home/data/big home/data/small | cksum").out;
  for (const char* name : {"a", "b", "c"}) output({"cordon", name});
  const std::string id = submit(
      {"--cwd", "home", "-a", "1-30", "--send", "./run.sh", "--send", "data", "--", "./run.sh"});
  fs::remove_all(scratch() / "home");
  for (const char* name : {"a", "b", "c"}) output({"uncordon", name});
  output({"wait", id});
  CHECK(occurrences(output({"logs", id}), expected + "data\nrun.sh\n") == 30);
  await_empty_spools();
}

TEST_SUITE("needs-namespaces") {
  TEST_CASE_FIXTURE(FileStory, "members that cannot see a host's videos transcode them all") {
    if (shell("unshare -Urm mount -t tmpfs none .").code != 0) {
      MESSAGE("skipped: this user cannot make a mount namespace");
      return;
    }
    for (const std::int64_t number : from_to(1, 20)) {
      write("videos/" + std::to_string(number) + " it's.raw", numbers(number, number * 5000));
    }
    const Words blind{
        "unshare",           "-Urm", "sh", "-c", R"(mount -t tmpfs none "$0" && exec "$@")",
        scratch() / "videos"};
    add("ann", {"--cpus", "0"});
    add("bob", {"--cpus", "2"}, blind);
    add("cy", {"--cpus", "2"}, blind);
    CHECK(output({"run", "--", "ls", "videos"}).empty());
    const Ended ended = shell(
        R"(find "$PWD/videos" -type f | mesh run --each-line - --send {} --fetch {.}.gz --out / \
             --shell 'gzip < {} > {.}.gz' &&
           for file in videos/*.raw; do gunzip < "${file%.raw}.gz" | cmp - "$file" || exit; done)");
    CHECK_MESSAGE(ended.code == 0, ended.err);
    await_empty_spools();
  }
}

TEST_CASE_FIXTURE(FileStory, "each item gets its own input, and its files are fetched later") {
  add_three();
  write("in/1", "one");
  write("in/2", numbers(1, 300'000));
  const Ended submitted =
      mesh({"submit", "-a", "1-3", "--mode", "count", "--on", "b", "--send", "in/{}", "--fetch",
            "*.out", "--shell", "[ $(ls in) = {} ] && cp in/{} {}.out"});
  CHECK(mentions(submitted.err, "mesh fetch 1"));
  CHECK(mesh({"wait", "1"}).code == 1);
  const std::vector<Json> failed = results("1", {"--failed"});
  REQUIRE(failed.size() == 1);
  CHECK(mentions(failed[0]["why"].text(), "in/3: No such file"));

  write("in/3", "three");
  output({"retry", "1"});
  output({"wait", "1"});
  CHECK(json({"fetch", "1", "--item", "3", "--out", "got"}, "c")["status"].text() == "written");
  CHECK(listing("got") == "3.out\n");
  for (int round = 0; round < 2; ++round) output({"fetch", "1", "--out", "got"}, "c");
  CHECK(listing("got") == "1.out 2.out 3.out\n");
  CHECK((read("got/2.out") == read("in/2")));
  await_empty_spools();
}

TEST_CASE_FIXTURE(FileStory, "items wait for a lost origin, say so, and are charged nothing") {
  add("a", {"--cpus", "1"});
  add("b", {"--cpus", "0"});
  add("ann", {"--cpus", "0"});
  await_voters(3);
  for (const char* name : {"in/1", "in/2", "in/3"}) write(name, name);
  const std::string id =
      submit({"-a", "1-3", "--send", "in/{}", "--shell", in_story(held) + "cat in/{}"}, "ann");
  await_starts(1);
  kill("ann");
  open_gate();
  await_explanation(id, "inputs are on ann");
  resume("ann");
  output({"wait", id});
  CHECK(output({"logs", id}) == "in/1in/2in/3");
  CHECK(numbers_of(results(id), "attempts") == Numbers{1, 1, 1});
}

TEST_CASE_FIXTURE(FileStory, "an item is cancelled, or times out, while its input is on its way") {
  add("a", {"--cpus", "1"});
  add("ann", {"--cpus", "0"});
  // Far more than can be sent while the test lasts, and it takes no room.
  fs::resize_file(scratch().write("in/1", ""), std::uint64_t{1} << 40U);
  const std::string id = submit({"--send", "in/{}", "--", "true"}, "ann");
  eventually("the input is arriving",
             [&] { return shell("test -s members/a/spool/files*/work/item/in/1").code == 0; });
  output({"cancel", id});
  await_empty_spools();

  const Ended late = mesh({"run", "--item-timeout", "200ms", "--send", "in/{}", "true"}, "ann");
  CHECK(late.code == 1);
  CHECK(mentions(late.err, "while its input was on its way"));
}

TEST_CASE_FIXTURE(FileStory, "scratch folders go when their worker or their member is killed") {
  add("a", {"--cpus", "1"});
  write("data", "");
  const std::string id = submit(
      {"--send", "data", "--shell",
       "[ ! -e old ] && mkdir old && touch old/f && chmod 500 old || exit\n" + in_story(held)});
  await_starts(1);
  ::kill(descendants(process("a").pid()).front(), SIGKILL);
  await_starts(2);
  kill("a");
  resume("a");
  await_starts(3);
  open_gate();
  output({"wait", id});
  await_empty_spools();
}

TEST_CASE_FIXTURE(FileStory, "whatever an item does to its folder, the next has a new one") {
  add("a", {"--cpus", "1"});
  write("home/precious", "mine");
  write("deeds",
        "touch left ../above; chmod 0 .. .\n"
        "cd ..; rm -r item; ln -s " +
            scratch() / "home" +
            " item\n"
            "cd ../..; rm -r work; ln -s " +
            scratch() / "home" +
            " work\n"
            "true\n");
  CHECK(output({"run", "--each-line", "deeds", "--send", "gate", "--shell",
                "ls -A; ls -A ..; eval {}"}) == "gate\nitem\ngate\nitem\ngate\nitem\ngate\nitem\n");
  await_empty_spools();
  CHECK(listing("home") == "precious\n");
}

TEST_CASE_FIXTURE(FileStory, "an output named ../x, or a link to outside, writes nothing there") {
  add("a", {"--cpus", "1"});
  write("home/secret", "mine");
  write("names", "../x\n");
  const Ended named = mesh({"run", "--each-line", "names", "--fetch", "{}", "--out", "home/out",
                            "--shell", "echo bad > {}"});
  CHECK(named.code == 1);
  CHECK(mentions(named.err, "outside the item's folder"));

  const Ended linked =
      mesh({"run", "-a", "1-2", "-k", "--fetch", "up", "--out", "home/out", "--shell",
            "if [ {} = 1 ]; then ln -s .. up; else mkdir up; echo > up/secret; fi"});
  CHECK(mentions(linked.err, "points outside"));
  output({"run", "--each-line", "names", "--fetch", "f", "--out", "home/out/{}", "touch", "f"});
  CHECK(listing("home") == "out/up/secret out/x/f secret\n");
  CHECK(read("home/secret") == "mine");
  await_empty_spools();
}

TEST_CASE_FIXTURE(FileStory, "two items return one name, and neither is overwritten") {
  add("a", {"--cpus", "2"});
  const Words job{"-a", "1-2", "--fetch", "r.txt", "--shell", "echo {} > r.txt"};
  const Ended ended = mesh(Words{"run", "-k", "--out", "out"} + job);
  CHECK(ended.code == 0);
  CHECK(mentions(ended.err, "r.job1-item2.txt"));
  output({"fetch", "1"});
  CHECK(listing("out") == "r.job1-item2.txt r.txt\n");
  CHECK(read("out/r.txt") + read("out/r.job1-item2.txt") == "1\n2\n");

  output(Words{"run", "--out", "apart/{#}"} + job);
  CHECK(listing("apart") == "1/r.txt 2/r.txt\n");

  write("input", "precious");
  output({"run", "--send", "input", "--fetch", "input", "--shell", "echo edited > input"});
  CHECK(read("input") + read("input.job3-item1") == "preciousedited\n");
}

TEST_CASE_FIXTURE(FileStory, "a failed item returns nothing, and run says when nothing matched") {
  add("a", {"--cpus", "1"});
  const Ended ended = mesh({"run", "-a", "1-3", "--fetch", "*.txt", "--out", "out", "--shell",
                            "[ {} = 3 ] || touch {}.txt; [ {} != 2 ]"});
  CHECK(ended.code == 1);
  CHECK(mentions(ended.err, "matched nothing in 1 item"));
  CHECK(listing("out") == "1.txt\n");
}

TEST_CASE_FIXTURE(FileStory, "retry warns of a changed script, and --resend picks it up") {
  add("a", {"--cpus", "2"});
  write_script("run.sh", "[ $1 != 1 ] || " + in_story(held) + "[ $1 != 2 ] && echo old\n");
  const std::string id = submit({"-a", "1-2", "--send", "run.sh", "--", "./run.sh", "{}"});
  const auto await_failure = [&] {
    eventually("item 2 has failed", [&] { return job(id)["failed"].number() == 1; });
  };
  await_starts(1);
  await_failure();
  CHECK(!mentions(mesh({"retry", id}).err, "changed"));
  await_failure();

  write_script("run.sh", "echo fixed\n");
  CHECK(mentions(mesh({"retry", id}).err, "--resend"));
  await_failure();
  output({"retry", id, "--resend"});
  eventually("item 2 is done", [&] { return job(id)["done"].number() == 1; });
  open_gate();
  output({"wait", id});
  CHECK(output({"logs", id}) == "old\nfixed\n");
  await_empty_spools();
}

TEST_CASE_FIXTURE(FileStory, "a member that was invited as a worker sends and receives inputs") {
  add("a", {"--cpus", "1"});
  const std::string token = lines_of(output({"invite", "--worker"})).at(0);
  start("w", member_launch("w", {"--cpus", "1", "--join", token}));
  await_member("w", "up");
  write("in/1", numbers(1, 100'000));
  for (const auto& [origin, holder] : {std::pair{"a", "w"}, std::pair{"w", "a"}}) {
    output({"run", "--on", holder, "--send", "in/{}", "--fetch", "in/{}", "--out", origin, "true"},
           origin);
    CHECK((read(std::string{origin} + "/in/1") == read("in/1")));
  }
}

TEST_CASE_FIXTURE(FileStory, "a program finds sent files in its folder") {
  add("a", {"--cpus", "1"});
  // Its own copy of the gate is open.
  const Words job{"run", "--program", test_program("gated"), "--setup", example("collatz"),
                  "-a",  "6"};
  CHECK(output(job + Words{"--send", "gate"}) == "6\t8\n");
  write("other", "");
  CHECK(mentions(mesh(job + Words{"--send", "other"}).err, "there is no gate"));
  CHECK(!fs::exists(scratch() / "waiting"));
  await_empty_spools();
}

TEST_CASE_FIXTURE(FileStory, "each payload of a program becomes a file, during the run or later") {
  add("a", {"--cpus", "1"});
  const Words job{"--program", example("render"), "--setup", "width=32 height=8 tile=8 samples=1"};
  output(Words{"run", "-a", "0-3", "--mode", "count", "--out", "all"} + job);
  CHECK(listing("all") == "0.payload 1.payload 2.payload 3.payload\n");
  output({"fetch", complete(Words{"-a", "2"} + job), "--out", "alone"});
  CHECK((read("alone/2.payload") == read("all/2.payload")));
  CHECK((read("all/2.payload") != read("all/1.payload")));
}

TEST_CASE_FIXTURE(FileStory, "a job is not forgotten until its files have been fetched") {
  add("a", {"--cpus", "1"});
  const Words job{"--forget-after", "2s", "--fetch", "f", "--out", "out", "touch", "f"};
  const std::string kept = complete(job);
  mesh(Words{"run"} + job);
  eventually("the job that was followed is forgotten", [&] {
    return mesh({"job", "2"}).code != 0;
  });
  output({"fetch", kept});
  eventually("the other is too", [&] { return mesh({"job", kept}).code != 0; });
}

TEST_CASE_FIXTURE(FileStory, "files that cannot be sent or fetched are refused, with no job") {
  add("a", {"--cpus", "1"});
  write_script("run.sh", "");
  write("plain.sh", "true\n");
  check_refused({"run", "--send", "absent", "true"}, {"absent", "no such file"});
  check_refused({"run", "--send", "/", "true"}, {"root folder"});
  check_refused({"run", "--send", "/dev/null", "true"}, {"neither a file nor a folder"});
  check_refused({"run", "--fetch", "x", "./run.sh"}, {"--send ./run.sh"});
  check_refused({"run", "--send", "plain.sh", "./plain.sh"}, {"run bit"});
  check_refused({"run", "--fetch", "../x", "true"}, {"outside"});
  check_refused({"run", "--out", "out", "true"}, {"--fetch"});
  check_refused({"run", "--fetch", "x", "--out", "run.sh", "true"}, {"run.sh", "--out"});
  check_refused({"run", "--program", example("noop"), "--fetch", "x"}, {"payloads"});
  check_refused({"run", "--program", example("noop"), "--send", "{}"}, {"placeholder"});
  check_refused({"fetch", complete({"true"})}, {"no --fetch"});
}

}  // namespace
}  // namespace mesh::test
