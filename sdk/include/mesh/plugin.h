/* The C ABI between mesh and a scheduling plugin. Valid C99 and C++, for GCC and Clang.
 *
 * A plugin is a shared object that defines mesh_plugin_entry. A process beside the leader sets it
 * up once and then asks it, on one thread, about one request and one member after another. That
 * process is killed without notice, and another may take its place, so it must keep nothing that
 * matters.
 *
 * Structs grow as those of program.h do, and MESH_HAS tells whether an earlier mesh has a field.
 * Strings end with a NUL and are never null. All pointers are valid during the call only.
 */
#ifndef MESH_PLUGIN_H
#define MESH_PLUGIN_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include <mesh/program.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when an existing field changes its meaning. */
#define MESH_PLUGIN_ABI_VERSION 1

/* What `judge` returns. Anything else is a fault. */
#define MESH_ACCEPT 1
#define MESH_REJECT 2

/* Some of a named resource. It never grows, since it comes in arrays. */
typedef struct mesh_amount {
  const char* name;
  double amount;
} mesh_amount;

typedef struct mesh_plugin_setup {
  size_t size;
  /* The plugin's name and `setup` in the policy. */
  const char* name;
  const char* text;
  /* Where a failing setup writes its reason, as a C string. */
  char* error;
  size_t error_size;
} mesh_plugin_setup;

/* Who asks, and what one item needs. Jobs that are alike in all this share their verdicts. */
typedef struct mesh_request {
  size_t size;
  const char* user;
  /* Empty for none. */
  const char* project;
  const char* queue;
  uint32_t cpus;
  uint64_t mem_bytes;
  /* Whole cards, or a share of one. */
  double gpus;
  uint64_t gpu_mem_bytes;
  const mesh_amount* resources;
  size_t resource_count;
} mesh_request;

typedef struct mesh_member {
  size_t size;
  const char* name;
  const char* hostname;
  /* As `uname -m` prints it. */
  const char* arch;
  const char* const* labels;
  size_t label_count;

  /* All that it offers, whether or not that is in use. */
  uint32_t cpus;
  uint64_t mem_bytes;
  uint32_t gpus;
  const mesh_amount* resources;
  size_t resource_count;

  /* Its load, some seconds ago. Shares are from 0 to 1, and a negative value is unknown.
   * `cpu_foreign` is the part of `cpu_use` that is not mesh's work. */
  double cpu_use;
  double cpu_foreign;
  double cpu_pressure;
  double mem_pressure;
  double gpu_use;
  int64_t mem_free_bytes;
  int64_t disk_free_bytes;
  /* Not 0 while its owner wants the host. */
  int owner_busy;
} mesh_member;

typedef struct mesh_verdict {
  size_t size;
  /* From -1 to 1, and 0 at first. It is added to the member's own score, which is from 0 to 2. */
  double score;
  /* Where a rejection writes its reason for `mesh explain`, as a C string. */
  char* reason;
  size_t reason_size;
} mesh_verdict;

typedef struct mesh_plugin {
  size_t size;
  uint32_t abi_version;
  /* Returns 0, or else the plugin is not used. It may leave anything in *state. May be null. */
  int (*setup)(const mesh_plugin_setup* setup, void** state);
  /* Returns MESH_ACCEPT or MESH_REJECT. */
  int (*judge)(void* state, const mesh_request* request, const mesh_member* member,
               mesh_verdict* verdict);
} mesh_plugin;

__attribute__((visibility("default"))) const mesh_plugin* mesh_plugin_entry(void);

static inline int mesh_has_label(const mesh_member* member, const char* label) {
  for (size_t i = 0; i < member->label_count; ++i) {
    if (strcmp(member->labels[i], label) == 0) return 1;
  }
  return 0;
}

/* Of a request's resources, or a member's. 0 if the name is not among them. */
static inline double mesh_amount_of(const mesh_amount* resources, size_t count, const char* name) {
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(resources[i].name, name) == 0) return resources[i].amount;
  }
  return 0;
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
