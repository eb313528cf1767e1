// Whose work a member takes, and what it believes of the files in users' folders.
#include "exec/member_users.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "exec/service_files.hpp"
#include "exec/worker_process.hpp"
#include "support/scratch.hpp"

namespace mesh::test {
namespace {

bool says(const Result<>& result, std::string_view words) {
  return !result && result.error().message.find(words) != std::string::npos;
}

TEST_CASE("a root member starts no process for work without a user, or with a path for one") {
  const WorkerSettings settings{.executable = "/nonexistent",
                                .users = {.own = "root", .folder = "/nonexistent/users"}};
  for (const char* name : {"", "..", "ada/../../blobs"}) {
    msg::JobSpec spec;
    spec.user = name;
    const auto refused = std::get<msg::WorkerRefused>(WorkerProcess::launch(settings, spec));
    CHECK(refused.refusal == msg::Refusal::missing);
    CHECK(refused.why.find(" user") != std::string::npos);
  }
}

TEST_CASE("--no-root-work holds for root's workers and for root's files") {
  const MemberUsers users{.own = "root", .folder = "/state/users", .no_root_work = true};
  CHECK(says(users.may_run("root"), "--no-root-work"));
  CHECK(says(users.may_touch_files("root"), "--no-root-work"));
  CHECK(users.may_run("ada"));
  CHECK(users.may_touch_files("ada"));
}

TEST_CASE(
    "a member that is not root runs its guests' work, and touches only its own user's files") {
  const MemberUsers users{.own = "ada"};
  CHECK(users.may_run("bob"));
  CHECK(!users.is_other("bob"));
  CHECK(users.may_touch_files("ada"));
  CHECK(says(users.may_touch_files("bob"), "runs as ada"));
}

TEST_CASE("only a name that is directly in a user's spool counts as one of its files") {
  const StateFolder folder{"/state"};
  CHECK(is_in_users_spool(folder, "/state/users/ada/spool/worker1-1-0.out"));
  for (const char* path :
       {"/state/users/ada/spool/link/shadow", "/state/users/ada/spool/..", "/state/users/ada",
        "/state/users/../spool/x", "/state/users/ada/kernels/x", "/state/identity"}) {
    CHECK_MESSAGE(!is_in_users_spool(folder, path), path);
  }
}

TEST_CASE("a file that a worker left is opened only if it is a plain one of the folder's owner") {
  const Scratch scratch;
  const std::string plain = scratch.write("plain", "text");
  REQUIRE(::symlink(plain.c_str(), (scratch / "link").c_str()) == 0);
  REQUIRE(::mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK(open_left_file(plain, O_RDONLY));
  CHECK(!open_left_file(scratch / "link", O_RDONLY));
  CHECK(!open_left_file(scratch / "pipe", O_RDONLY));
  if (::geteuid() != 0) return;
  REQUIRE(::chown(scratch.path().c_str(), 1, 1) == 0);
  CHECK(!open_left_file(plain, O_RDONLY));

  const std::string others = scratch.write("tree/others/file", "text");
  REQUIRE(::chown((scratch / "tree").c_str(), 1, 1) == 0);
  CHECK(!remove_users_tree(scratch / "tree"));
  CHECK(::access(others.c_str(), F_OK) == 0);
}

}  // namespace
}  // namespace mesh::test
