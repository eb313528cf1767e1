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

/* Of what one step of a lockstep group's rank may send to one rank. */
#define MESH_MAX_STEP_MESSAGES 256
#define MESH_MAX_STEP_BYTES 262144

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

typedef struct mesh_host mesh_host;

/* A service's place in its lockstep group. No rank takes a step until all have taken the one
 * before. Calls and channels end at rank 0. */
typedef struct mesh_lockstep {
  size_t size;
  /* These three never change within a process. Ranks count from 0, and epochs from 1. */
  uint32_t rank;
  uint32_t ranks;
  uint64_t epoch;
  /* The number of the running step, or else of the next, from 0. It goes back with the views when
   * the group returns to a checkpoint. */
  uint64_t step;
  /* To any rank, this one too, which gets the message just before its next step. Returns 1; or 0
   * outside `step` and `receive_from`, if there is no such rank, or past a limit. */
  int (*send_to)(const mesh_host* host, uint32_t rank, const void* data, size_t size);
} mesh_lockstep;

/* What mesh does for a service. Valid until `stop` returns. Each function takes it first. */
struct mesh_host {
  size_t size;
  void* context;

  /* Aligned to a page, and never null. A fresh view is empty. */
  void* view;
  size_t view_size;
  /* Returns 0, or else the size is over the declared limit. New bytes are zero. */
  int (*resize)(const mesh_host* host, size_t view_size);

  /* 0 takes steps back to back, in turn with calls and messages. There are none until this is
   * called, in each process. Steps that were missed are not made up for.
   *
   * A rank begins with 0, and holds up its group while it waits. It may be given a step that is not
   * due, also under MESH_NO_STEPS, since a group can stop only at a barrier. */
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

  /* Null unless it is a rank of a lockstep group. */
  const mesh_lockstep* lockstep;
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
  /* Whether the view comes from a move, which is put back if this start fails. */
  int moved;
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
  /* For a rank: each message that was sent to it in the step before, by the sender's rank and then
   * in the order of sending. `step` follows with nothing else between. Without it they are lost. */
  void (*receive_from)(void* state, uint32_t rank, mesh_bytes message);
} mesh_service;

__attribute__((visibility("default"))) const mesh_service* mesh_service_entry(void);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
