// The fixture of the tests in which root members run the work of other users.
#pragma once

#include <pwd.h>

#include <filesystem>

#include "serving.hpp"

namespace mesh::test {

/// False, with the message by which CTest knows a skip, unless this is root.
inline bool can_act_as_users() {
  const bool can =
      ::geteuid() == 0 && ::getpwnam("daemon") != nullptr && ::getpwnam("bin") != nullptr;
  if (!can) MESSAGE("skipped: only root can act as the users daemon and bin");
  return can;
}

/// Each of daemon and bin has a private folder of that name, in which its commands run. Clients go
/// through the member a. The folder of any member named `closed...` is out of the users' reach.
struct SharedHost : ServiceStory {
  SharedHost() {
    std::filesystem::copy_file(built("bin/mesh"), scratch() / "mesh");
    as_root(
        "chmod 755 . mesh members && mkdir -m 700 daemon bin closed && "
        "chown daemon daemon && chown bin bin && mkdir -m 711 members/a");
  }

  static std::string uid_of(const std::string& user) {
    return std::to_string(::getpwnam(user.c_str())->pw_uid);
  }

  void as_root(const std::string& script) {
    const Ended ended = shell(script);
    REQUIRE_MESSAGE(ended.code == 0, script, ": ", ended.err);
  }

  void add_closed(const std::string& name, const Words& flags) {
    as_root("mkdir closed/" + name + " && ln -s ../closed/" + name + " members/" + name);
    add(name, flags);
  }

  /// A wrapper for a member that has these files of the scratch folder in /etc.
  static Words with_own(const std::string& file) {
    return {"unshare", "--mount", "sh", "-c", "mount --bind $0 /etc/$0 && exec \"$@\"", file};
  }
  bool can_mount() {
    const bool can = shell("unshare --mount mount --bind mesh mesh").code == 0;
    if (!can) MESSAGE("skipped: mount namespaces are not permitted here");
    return can;
  }

  /// A copy that any user can read, wherever the build folder is.
  std::string published(const std::string& path) {
    std::string copy = scratch() / path.substr(path.rfind('/') + 1);
    as_root("install -m 644 " + path + " " + copy);
    return copy;
  }

  Launch launch_as(const std::string& user, const Words& argv) {
    Launch launch = client({}, "a");
    const std::string group = std::to_string(::getpwnam(user.c_str())->pw_gid);
    launch.argv = Words{"setpriv", "--reuid", user, "--regid", group, "--clear-groups"} + argv;
    launch.cwd = scratch() / user;
    launch.env.push_back("HOME=" + launch.cwd);
    return launch;
  }
  Ended shell_as(const std::string& user, const std::string& script) {
    return run(launch_as(user, {"sh", "-c", script}));
  }
  Ended mesh_as(const std::string& user, const Words& arguments) {
    return run(launch_as(user, Words{scratch() / "mesh"} + arguments));
  }
  std::string output_as(const std::string& user, const Words& arguments) {
    const Ended ended = mesh_as(user, arguments);
    REQUIRE_MESSAGE(ended.code == 0, arguments, " said: ", ended.err);
    return ended.out;
  }
  std::string submit_as(const std::string& user, const Words& arguments) {
    return lines_of(output_as(user, Words{"submit"} + arguments)).at(0);
  }
  std::string complete_as(const std::string& user, const Words& arguments) {
    std::string id = submit_as(user, arguments);
    output_as(user, {"wait", id});
    return id;
  }
  std::string owner_of(const std::string& name) {
    return lines_of(shell("stat -c %U " + name).out + "\n").at(0);
  }
};

}  // namespace mesh::test
