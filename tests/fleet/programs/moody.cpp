// A plugin that does what the request's project says, and otherwise rejects every member with a
// description of what it was shown.
#include <mesh/plugin.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

int set_up(const mesh_plugin_setup* setup, void** /*state*/) {
  std::snprintf(setup->error, setup->error_size, "%s", setup->text);
  return setup->text[0] == '\0' ? 0 : 1;
}

int judge(void* /*state*/, const mesh_request* request, const mesh_member* member,
          mesh_verdict* verdict) {
  const std::string_view mood = request->project;
  if (mood == "crash") {
    std::puts("farewell");
    std::abort();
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
