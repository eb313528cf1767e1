// Has the host's hwloc write the topology as XML, once.
#include "mpich_topology.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <hwloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>

#include "base/files.hpp"
#include "exec/elf_file.hpp"

namespace mesh::worker {
namespace {

constexpr std::string_view survey_name = "/mpich-topology.xml";

/// hwloc's plugins talk to drivers and displays, which may never answer.
constexpr unsigned survey_patience_s = 5;

bool links_mpich(const std::string& program) {
  const auto file = open_file(program, O_RDONLY);
  const auto elf = file ? ElfFile::open(file->get()) : std::nullopt;
  return elf && std::ranges::count(elf->libraries(), "libmpich.so.12") > 0;
}

/// The library is loaded only here, so that no other worker pays for it.
bool write_survey(const std::string& path) {
  void* library = ::dlopen("libhwloc.so.15", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) return false;
  const auto call = [&]<class Function>(const char* name, auto... arguments) {
    auto* function = reinterpret_cast<Function*>(::dlsym(library, name));
    return function != nullptr && function(arguments...) == 0;
  };
#define MESH_HWLOC(name, ...) call.operator()<decltype(name)>(#name, __VA_ARGS__)
  hwloc_topology_t topology = nullptr;
  return MESH_HWLOC(hwloc_topology_init, &topology) &&
         MESH_HWLOC(hwloc_topology_set_flags, topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) &&
         MESH_HWLOC(hwloc_topology_set_all_types_filter, topology, HWLOC_TYPE_FILTER_KEEP_ALL) &&
         MESH_HWLOC(hwloc_topology_load, topology) &&
         MESH_HWLOC(hwloc_topology_export_xml, topology, path.c_str(), 0UL);
#undef MESH_HWLOC
}

/// A draft that is left behind keeps a survey that has failed from being tried again.
void survey_once(const std::string& path) {
  const std::string draft = path + ".draft";
  if (!open_file(draft, O_WRONLY | O_CREAT | O_EXCL)) return;
  const pid_t child = ::fork();
  if (child == 0) {
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::alarm(survey_patience_s);
    ::_exit(write_survey(draft) && std::rename(draft.c_str(), path.c_str()) == 0 ? 0 : 1);
  }
  while (child > 0 && ::waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace

void add_mpich_topology(std::vector<std::string>& environment, const std::string& program,
                        const std::string& spool) {
  const auto steers_hwloc = [](const std::string& one) { return one.starts_with("HWLOC_"); };
  if (std::ranges::any_of(environment, steers_hwloc) || !links_mpich(program)) return;
  const std::string path = spool + std::string{survey_name};
  if (::access(path.c_str(), R_OK) != 0) survey_once(path);
  if (::access(path.c_str(), R_OK) != 0) return;
  // With these, binding works and each process still learns its own cgroup's CPUs.
  environment.insert(environment.end(), {"HWLOC_XMLFILE=" + path, "HWLOC_THISSYSTEM=1",
                                         "HWLOC_THISSYSTEM_ALLOWED_RESOURCES=1"});
}

void drop_mpich_topology(std::vector<std::string>& environment) {
  const auto names_survey = [](const std::string& one) {
    return one.starts_with("HWLOC_XMLFILE=") && one.ends_with(survey_name);
  };
  if (std::erase_if(environment, names_survey) == 0) return;
  std::erase_if(environment, [](const auto& one) { return one.starts_with("HWLOC_THISSYSTEM"); });
}

}  // namespace mesh::worker
