/* A scheduling plugin for a fleet whose hosts were bought by different people.
 *
 * A member started with `--label owner=NAME` belongs to that user or project. Its owner's work goes
 * there first. Others are guests: they go there last, take none of its GPUs, and their items have
 * at most as many CPUs as `setup` says (by default 1), so that the owner never waits for a wide
 * one.
 */
#include <mesh/plugin.h>
#include <stdio.h>
#include <stdlib.h>

static const char owner_key[] = "owner=";
static unsigned long guest_cpus = 1;

static int set_up(const mesh_plugin_setup* setup, void** state) {
  (void)state;
  if (setup->text[0] == '\0') return 0;
  if (setup->text[strspn(setup->text, "0123456789")] != '\0') {
    snprintf(setup->error, setup->error_size, "'%s' is not a number of CPUs for a guest's item",
             setup->text);
    return 1;
  }
  guest_cpus = strtoul(setup->text, NULL, 10);
  return 0;
}

static const char* owner_of(const mesh_member* member) {
  const size_t key_size = strlen(owner_key);
  for (size_t i = 0; i < member->label_count; ++i) {
    const char* label = member->labels[i];
    if (strncmp(label, owner_key, key_size) == 0 && label[key_size] != '\0') {
      return label + key_size;
    }
  }
  return NULL;
}

static int judge(void* state, const mesh_request* request, const mesh_member* member,
                 mesh_verdict* verdict) {
  (void)state;
  const char* owner = owner_of(member);
  if (owner == NULL) return MESH_ACCEPT;
  if (strcmp(owner, request->user) == 0 || strcmp(owner, request->project) == 0) {
    verdict->score = 1;
    return MESH_ACCEPT;
  }
  if (request->gpus > 0 || request->gpu_mem_bytes > 0) {
    snprintf(verdict->reason, verdict->reason_size, "its GPUs are kept for %s", owner);
    return MESH_REJECT;
  }
  if (request->cpus > guest_cpus) {
    snprintf(verdict->reason, verdict->reason_size,
             "it belongs to %s, and a guest's item may have %lu of its CPUs", owner, guest_cpus);
    return MESH_REJECT;
  }
  /* Among others' hosts, the one that its owner is using least. */
  verdict->score = -0.5 - (member->cpu_foreign > 0 ? member->cpu_foreign / 2 : 0);
  return MESH_ACCEPT;
}

const mesh_plugin* mesh_plugin_entry(void) {
  static const mesh_plugin plugin = {sizeof(mesh_plugin), MESH_PLUGIN_ABI_VERSION, set_up, judge};
  return &plugin;
}
