/* The C ABI between mesh and a native service. Valid C99 and C++, for GCC and Clang.
 *
 * A service is a shared object that uses MESH_DECLARE_SERVICE and defines mesh_service_entry. mesh
 * calls it on one thread, one function at a time, and it calls mesh only from those functions.
 *
 * Its state is its view: bytes that mesh carries when it moves the service, and stores in a
 * checkpoint. The view keeps its address within a process and has another in the next, so it must
 * hold no pointers. All other memory stays behind.
 *
 * Structs grow as those of program.h do.
 */
#ifndef MESH_SERVICE_H
#define MESH_SERVICE_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include "mesh/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Of a call, its answer, or a channel's message. */
#define MESH_MAX_MESSAGE_BYTES 65536

/* For step_every. */
#define MESH_NO_STEPS (-1)

/* mesh reads this from the file without loading it, so it lies alike on every architecture. */
typedef struct mesh_service_declared {
  uint32_t size;
  /* Raise it when this program could not take up the view of the last one. */
  uint32_t layout;
  uint64_t view_limit_bytes;
} mesh_service_declared;

__attribute__((visibility("default"))) extern const mesh_service_declared mesh_service_declaration;

#define MESH_DECLARE_SERVICE(layout, view_limit_bytes)                                             \
  const mesh_service_declared mesh_service_declaration = {sizeof(mesh_service_declared), (layout), \
                                                          (view_limit_bytes)}

typedef struct mesh_channel {
  size_t size;
  const char* name;
  /* Whether the service sends on it. */
  int output;
} mesh_channel;

/* What mesh does for a service. Valid until `stop` returns. Each function takes it first. */
typedef struct mesh_host mesh_host;
struct mesh_host {
  size_t size;
  void* context;

  /* Aligned to a page, and never null. A fresh view is empty. */
  void* view;
  size_t view_size;
  /* Returns 0, or else the size is over the declared limit. New bytes are zero. */
  int (*resize)(const mesh_host* host, size_t view_size);

  /* 0 takes steps back to back, in turn with calls and messages. There are none until this is
   * called, in each process. Steps that were missed are not made up for. */
  void (*step_every)(const mesh_host* host, int64_t period_ns);

  /* For the running call. The first appends to its answer. The second refuses it, whatever it has
   * answered, and so does an answer over the limit. Neither undoes a change to the view. */
  void (*answer)(const mesh_host* host, const void* data, size_t size);
  void (*refuse)(const mesh_host* host, const char* why);

  /* Null past the last one. Channels may change between two calls from mesh, and there are none
   * during `start`. */
  const mesh_channel* (*channel)(const mesh_host* host, size_t index);
  /* Whether a message would be taken. At the start of `step` and `receive`, every output has room
   * for one. */
  int (*has_room)(const mesh_host* host, const char* channel);
  /* Returns 1, or 0 if there is no such output, it is full, or the message is over the limit. */
  int (*send)(const mesh_host* host, const char* channel, const void* data, size_t size);

  /* Null unless its view is in device memory; see gpu_service.h. */
  const struct mesh_device* device;
};

/* Valid during the call of `start`. */
typedef struct mesh_start {
  size_t size;
  const mesh_host* host;
  /* The service's --op and --setup. */
  int64_t op;
  const char* text;
  /* Whether the view comes from a move or a checkpoint. */
  int restored;
  /* Where a failing start writes its reason, as a C string. */
  char* error;
  size_t error_size;
} mesh_start;

/* Any function may be null. */
typedef struct mesh_service {
  size_t size;
  uint32_t abi_version;
  /* Once in each process. Returns 0, or else fails the start. It may leave anything in *state. In
   * a move, callers wait for it. */
  int (*start)(const mesh_start* start, void** state);
  void (*call)(void* state, mesh_bytes request);
  void (*step)(void* state);
  /* Without it, messages stay in their channel. */
  void (*receive)(void* state, const char* channel, mesh_bytes message);
  /* Before the last copy of a move, and before a checkpoint: stop threads that write to the view,
   * and put into it any state that is kept elsewhere. */
  void (*freeze)(void* state);
  /* When it goes on in the same process after `freeze`. */
  void (*resume)(void* state);
  /* When its copy ends in good order, which after a move is after `freeze`. */
  void (*stop)(void* state);
} mesh_service;

__attribute__((visibility("default"))) const mesh_service* mesh_service_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
