// The reasons why a job cannot run on a host.
#include "exec/runnable.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/files.hpp"
#include "bench.hpp"

namespace mesh::test {
namespace {

struct Folder {
  Scratch folder;
  msg::JobSpec spec{.cwd = folder.path(), .env = {"PATH=/usr/bin:/bin"}};

  void script(std::string_view name, std::string_view content) const {
    ::chmod(folder.write(name, content).c_str(), 0755);
  }

  std::string why_not(const std::string& command) {
    spec.command = {command};
    const auto runnable = check_runnable(spec);
    return runnable ? "" : runnable.error().message;
  }
};

TEST_CASE_FIXTURE(Folder, "a command is found by the job's own PATH and folder") {
  script("tool", "#!/bin/sh\n");
  CHECK(why_not("./tool").empty());
  CHECK(why_not("{}").empty());
  CHECK(mentions(why_not("tool"), "write ./tool"));
  CHECK(mentions(why_not("gzpi"), "command not found: 'gzpi'"));
  CHECK(mentions(why_not("echo hi"), "--shell"));
  spec.env.emplace_back("PATH=/nowhere:.");
  CHECK(why_not("tool").empty());
  CHECK(mentions(why_not("true"), "not found"));
  spec.env.clear();
  CHECK(why_not("true").empty());
}

TEST_CASE_FIXTURE(Folder, "a file that cannot run says why") {
  folder.write("plain", "#!/bin/sh\n");
  script("windows", "#!/bin/sh\r\necho\r\n");
  script("orphan", "#!/no/such/python\n");
  script("by_env", "#!/usr/bin/env no-such-python\n");
  CHECK(mentions(why_not("./plain"), "run bit"));
  CHECK(mentions(why_not("./windows"), "CRLF"));
  CHECK(mentions(why_not("./orphan"), "interpreter /no/such/python"));
  CHECK(mentions(why_not("./by_env"), "interpreter no-such-python"));
  CHECK(mentions(why_not(folder.path()), "is a directory"));
}

TEST_CASE_FIXTURE(Folder, "a missing folder or required path is named") {
  spec.require = {"data"};
  CHECK(mentions(why_not("true"), folder / "data"));
  folder.write("data", "");
  CHECK(why_not("true").empty());
  spec.cwd = folder / "gone";
  CHECK(mentions(why_not("true"), "no such folder: " + spec.cwd));
}

TEST_CASE_FIXTURE(Folder, "a program's file gives its architecture, or what is wrong with it") {
  utsname host{};
  ::uname(&host);
  const std::string program = MESH_EXAMPLES "/noop.so";
  CHECK(inspect_program(program)->arch == std::string{host.machine});
  const auto why = [](const std::string& path) { return inspect_program(path).error().message; };
  CHECK(mentions(why(folder.write("a.so", "#!/bin/sh\n")), "is a text file"));
  CHECK(mentions(why(folder.write("b.so", std::string(100, '\0'))), "not a shared object"));
  CHECK(mentions(why(folder.write("c.so", read_file(program, SIZE_MAX)->substr(0, 999))), "short"));
  CHECK(mentions(why("/bin/sh"), "not a shared object"));
  CHECK(mentions(why(MESH_TEST_PROGRAMS "/no_entry.so"), "lacks the entry point"));
}

}  // namespace
}  // namespace mesh::test
