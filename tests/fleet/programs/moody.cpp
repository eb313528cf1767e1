// A plugin that does what the request's project says, and otherwise rejects every member with a
// description of what it was shown.
#include <linux/keyctl.h>
#include <mesh/plugin.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

int set_up(const mesh_plugin_setup* setup, void** /*state*/) {
  std::snprintf(setup->error, setup->error_size, "%s", setup->text);
  return setup->text[0] == '\0' ? 0 : 1;
}

/// The kernel puts the first environment between the arguments and the executable's name.
bool began_with(std::string_view variable) {
  const auto first = reinterpret_cast<unsigned long>(program_invocation_name);
  const std::string_view strings{program_invocation_name, ::getauxval(AT_EXECFN) - first};
  return strings.find(variable) != std::string_view::npos;
}

int judge(void* /*state*/, const mesh_request* request, const mesh_member* member,
          mesh_verdict* verdict) {
  const std::string_view mood = request->project;
  if (mood == "crash") {
    std::puts("farewell");
    std::abort();
  }
  if (mood == "nosy") {
    std::snprintf(verdict->reason, verdict->reason_size, "sees %s secret, in keyring %ld.",
                  began_with("MESH_TEST_SECRET=") ? "the" : "no",
                  ::syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_SESSION_KEYRING, 0));
    return MESH_REJECT;
  }
  while (mood == "hang") ::pause();
  if (mood == "nonsense") verdict->score = 7;
  std::snprintf(verdict->reason, verdict->reason_size,
                "as %s, %u of %u CPUs and %g of %g scratch on %s in %s",
                ::geteuid() == 0 ? "root" : "a user", request->cpus, member->cpus,
                mesh_amount_of(request->resources, request->resource_count, "scratch"),
                mesh_amount_of(member->resources, member->resource_count, "scratch"), member->name,
                request->queue);
  return MESH_REJECT;
}

}  // namespace

const mesh_plugin* mesh_plugin_entry() {
  static const mesh_plugin plugin{sizeof(mesh_plugin), MESH_PLUGIN_ABI_VERSION, set_up, judge};
  return &plugin;
}
