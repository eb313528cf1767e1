// A root member reads and writes a job's files with its user's rights, and keeps users' files
// apart.
#include "shared_host.hpp"

namespace mesh::test {
namespace {

TEST_SUITE_BEGIN("needs-root");

TEST_CASE("files come and go for a user, even where the state folder is out of reach") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1"});
  host.add_closed("b", {"--cpus", "1"});
  REQUIRE(host.shell_as("bin",
                        "printf '#!/bin/sh\\ncat $1 $1 > $1.out; seq 100000\\n' > twice; "
                        "chmod +x twice; seq 300000 > x; echo small > y; printf 'x\\ny\\n' > names")
              .code == 0);
  for (const std::string member : {"a", "b"}) {
    const std::string printed =
        host.output_as("bin", {"run", "--on", member, "--each-line", "names", "--send", "twice",
                               "--send", "{}", "--fetch", "{}.out", "--", "./twice", "{}"});
    CHECK(printed == host.shell("seq 100000; seq 100000").out);
    CHECK(host.shell("cd bin; cat x x | cmp - $(find . -name x.out) && rm $(find . -name '*.out')")
              .code == 0);
    eventually("the user's spool is empty",
               [&] { return std::filesystem::is_empty(host.folder(member) + "/users/bin/spool"); });
    CHECK(host.shell("find members/" + member + "/blobs ! -user root").out.empty());
  }
}

TEST_CASE("an item finds nothing of another user's, or of the member's, in the state folder") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "2"});
  host.shell_as("daemon", "echo sesame > secret");
  host.submit_as("daemon", {"--send", "secret", "--shell", "seq 100000; exec sleep 600"});
  eventually("its output is in the spool",
             [&] { return host.owner_of("members/a/users/daemon/spool/*.out") == "daemon"; });
  const std::string listed =
      host.shell(
              "find $PWD/members/a ! -type s ! -path '*/users/bin*' > all; chmod 644 all; cat all")
          .out;
  REQUIRE(mentions(listed, "work/item/secret"));
  CHECK(
      host.output_as("bin", {"run", "--shell",
                             "while read -r f; do [ -r $f -o -w $f ] && echo $f; done < ../all; :"})
          .empty());
}

TEST_CASE("an item's input is read with its user's rights and groups") {
  if (!can_act_as_users()) return;
  SharedHost host;
  if (!host.can_mount()) return;
  host.write("group", "root:x:0:\ncrew:x:4242:daemon\n");
  host.add("a", {"--cpus", "1"}, SharedHost::with_own("group"));
  host.as_root(
      "mkdir -m 755 in; cd in; for n in 1 2 3; do echo sesame$n > $n; done; "
      "chmod 644 1; chgrp 4242 2; chmod 640 2 3");
  const auto read_as = [&](const std::string& user) {
    return host.mesh_as(user, {"run", "-a", "1-3", "--cwd", host.scratch().path(), "--send",
                               "in/{}", "--", "cat", "in/{}"});
  };
  CHECK(read_as("daemon").out == "sesame1\nsesame2\n");
  const Ended outsider = read_as("bin");
  CHECK(outsider.out == "sesame1\n");
  CHECK(mentions(outsider.err, "permission denied"));
}

TEST_CASE("a picture is written with its user's rights") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1"});
  const Words tiles{"-a", "0-15", "--program", host.published(test_program("tiler")), "--image"};
  host.output(Words{"run"} + tiles + Words{"reference.png"});
  host.output_as("bin", Words{"run"} + tiles + Words{"own.png"});
  CHECK(host.read("bin/own.png") == host.read("reference.png"));
  CHECK(host.owner_of("bin/own.png") == "bin");

  // The command line finds the folder open, and the member finds it closed.
  host.shell_as("bin", "mkdir later");
  host.output({"cordon", "a"});
  const std::string id = host.submit_as("bin", tiles + Words{"later/out.png"});
  host.as_root("chown root bin/later");
  host.output({"uncordon", "a"});
  eventually("the job says why it has no picture", [&] {
    const Ended shown = host.mesh_as("bin", {"job", id});
    return mentions(shown.out + shown.err, "permission denied");
  });
  CHECK(std::filesystem::is_empty(host.scratch() / "bin/later"));
}

TEST_CASE("a link in place of a spool file or of a service's output leads the member nowhere") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "2"});
  host.as_root("echo sesame > closed/secret");
  const std::string own = host.folder("a") + "/users/bin";
  const auto swap = [&](const std::string& files) {
    return "until [ -s " + files + " ]; do sleep 0.01; done; ln -sf " +
           host.scratch() / "closed/secret " + files + "; ";
  };
  const Ended item = host.mesh_as(
      "bin", {"run", "--shell",
              "seq 5000; " + swap(own + "/spool/*.out") + "ls -l " + own + "/spool >&2"});
  CHECK(!mentions(item.out, "sesame"));
  CHECK(mentions(item.err, "not a plain file"));

  host.output_as("bin", {"deploy", "linker", "--shell",
                         "echo hello; " + swap(own + "/services/output/*.out") +
                             "echo >> swapped; exec sleep 600"});
  host.await_lines("bin/swapped", 1);
  CHECK(!mentions(host.mesh_as("bin", {"logs", "linker"}).out, "sesame"));
  CHECK(host.read("closed/secret") == "sesame\n");
}

TEST_CASE("a user who keeps a spool file open cannot change the blob that it became") {
  if (!can_act_as_users()) return;
  SharedHost host;
  host.add("a", {"--cpus", "1"});
  const std::string spool = host.folder("a") + "/users/bin/spool";
  const std::string id = host.complete_as(
      "bin", {"--shell", "seq 5000; until [ -s " + spool + "/*.out ]; do sleep 0.01; done; ln " +
                             spool + "/*.out kept"});
  REQUIRE(host.shell_as("bin", "echo spoilt > kept").code == 0);
  CHECK(host.output_as("bin", {"logs", id}) == host.shell("seq 5000").out);
}

TEST_SUITE_END();

}  // namespace
}  // namespace mesh::test
