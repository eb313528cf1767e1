/* The C ABI between mesh and a native program. Valid C99 and C++, for GCC and Clang.
 *
 * A program is a shared object that defines mesh_program_entry. Each worker process sets it up
 * once and then calls it, on one thread, for one range of items after another.
 *
 * Structs only grow, at their ends, and each begins with its size as its maker knew it. So a
 * program keeps working under a later mesh, and MESH_HAS tells whether an earlier one has a field.
 */
#ifndef MESH_PROGRAM_H
#define MESH_PROGRAM_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only when an existing field changes its meaning. */
#define MESH_ABI_VERSION 1

/* An item that returns more bytes than this fails. */
#define MESH_MAX_OUTPUT_BYTES 4096
/* So does one whose payload is larger than this, 256 MiB. */
#define MESH_MAX_PAYLOAD_BYTES 268435456

/* From `setup`: this member cannot run the program, though another may. */
#define MESH_NOT_HERE (-75)

#define MESH_HAS(type, pointer, field) \
  ((pointer)->size >= offsetof(type, field) + sizeof((pointer)->field))

/* Not terminated by a NUL. */
typedef struct mesh_bytes {
  const char* data;
  size_t size;
} mesh_bytes;

/* Valid during the call of `setup`. */
typedef struct mesh_setup {
  size_t size;
  /* The job's --op and --setup. */
  int64_t op;
  const char* text;
  /* The header of a CSV item list. */
  const mesh_bytes* columns;
  size_t column_count;
  /* Where a failing setup writes its reason, as a C string. */
  char* error;
  size_t error_size;
} mesh_setup;

/* Items numbered first, first + step, ... The result of the item at index i goes in values[i]. */
typedef struct mesh_range {
  size_t size;
  uint64_t first;
  uint64_t step;
  uint64_t count;
  int64_t* values;

  /* The rest is for the functions below. */
  uint64_t position;
  uint64_t* cursor;
  const uint32_t* attention;
  void* host;
  mesh_bytes (*input)(void* host);
  size_t (*cells)(void* host, const mesh_bytes** cells);
  void (*output)(void* host, const void* data, size_t size);
  void (*fail)(void* host, const char* why);
  void (*payload)(void* host, const void* data, size_t size);
  mesh_bytes (*shared)(void* host);
} mesh_range;

typedef struct mesh_program {
  size_t size;
  uint32_t abi_version;
  /* Returns 0; or MESH_NOT_HERE, and the job runs on other members; or anything else, which fails
   * the job. It may leave anything in *state. May be null. */
  int (*setup)(const mesh_setup* setup, void** state);
  /* Always of this form:
   *   for (uint64_t i = 0; mesh_next(range, i); ++i) range->values[i] = ...;
   */
  void (*run)(void* state, const mesh_range* range);
  /* Called when a worker retires, and not when it is stopped or crashes. May be null. */
  void (*teardown)(void* state);
} mesh_program;

__attribute__((visibility("default"))) const mesh_program* mesh_program_entry(void);

/* Declares the items before `index` finished, and says whether the one at `index` is to run. This
 * is how mesh knows which item crashed, and takes back items that have not started. */
static inline int mesh_next(const mesh_range* range, uint64_t index) {
  __atomic_store_n(range->cursor, range->position + index, __ATOMIC_RELEASE);
  __atomic_signal_fence(__ATOMIC_SEQ_CST);
  return index < range->count && __atomic_load_n(range->attention, __ATOMIC_RELAXED) == 0;
}

static inline uint64_t mesh_number(const mesh_range* range, uint64_t index) {
  return range->first + index * range->step;
}

/* The six below concern the running item, and what they return is valid until it ends. */

/* Its line, its row as a CSV line, or the bytes with which it was added to an open job. Empty in
 * any other job. */
static inline mesh_bytes mesh_input(const mesh_range* range) {
  return range->input(range->host);
}

/* In an open job, the bytes that belong to all the items that were added with it. Else empty. */
static inline mesh_bytes mesh_shared(const mesh_range* range) {
  const mesh_bytes none = {"", 0};
  return MESH_HAS(mesh_range, range, shared) ? range->shared(range->host) : none;
}

/* Points *cells at its cells, and returns how many there are. A line is one cell. */
static inline size_t mesh_cells(const mesh_range* range, const mesh_bytes** cells) {
  return range->cells(range->host, cells);
}

/* Appends to the bytes that it returns. */
static inline void mesh_output(const mesh_range* range, const void* data, size_t size) {
  range->output(range->host, data, size);
}

/* Fails it, whatever its value. The first reason stands, and is cut at 1 KiB. */
static inline void mesh_fail(const mesh_range* range, const char* why) {
  range->fail(range->host, why);
}

/* Appends to its payload, which is kept as a blob unless the item fails. Each call is a write to a
 * file, so pass large pieces. */
static inline void mesh_payload(const mesh_range* range, const void* data, size_t size) {
  if (MESH_HAS(mesh_range, range, payload)) {
    range->payload(range->host, data, size);
  } else {
    mesh_fail(range, "this mesh takes no payloads; upgrade it");
  }
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
