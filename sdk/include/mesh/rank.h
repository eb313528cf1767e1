/* The C ABI between mesh and a program that runs as a gang. Valid C99 and C++, for GCC and Clang.
 *
 * Such a program is a shared object that defines mesh_rank_entry. Each rank is a process of its
 * own, in which mesh calls `run` once. Only one thread at a time may call mesh.
 *
 * A rank's state is its view. mesh saves that at safe points, and starts a lost rank again by
 * calling `run` in a new process, with the view of its last save. The rank is then given the same
 * messages in the same order, and what it sends and prints a second time is dropped. So what it
 * sends and prints must follow from its view and its messages alone: not from a clock, an address,
 * its host, a race between threads, or `restored`.
 *
 * No function returns an error, since a replay could not repeat one. A call that cannot be served
 * fails the rank with the reason, and does not return.
 *
 * Structs grow as those of program.h do.
 */
#ifndef MESH_RANK_H
#define MESH_RANK_H

/* NOLINTBEGIN(modernize-*,readability-implicit-bool-conversion): this is C. */
#include "mesh/program.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Of one message, and of the values of one all-reduce: 16 MiB. */
#define MESH_MAX_RANK_MESSAGE_BYTES 16777216

/* In place of the rank to receive from. */
#define MESH_ANY_RANK (-1)

/* The types of an all-reduce's values. Sums of integers wrap around. */
#define MESH_DOUBLE 1
#define MESH_INT64 2
#define MESH_UINT64 3

/* Its operations. The least and the greatest of doubles are NaN if any is. */
#define MESH_SUM 1
#define MESH_MIN 2
#define MESH_MAX 3

/* mesh owns it. It is valid until the next mesh_receive or mesh_exchange returns. */
typedef struct mesh_message {
  size_t size;
  int32_t from;
  /* Aligned for any standard type, and never null. */
  const void* data;
  size_t data_size;
} mesh_message;

/* Valid until `run` returns. */
typedef struct mesh_rank mesh_rank;
struct mesh_rank {
  size_t size;
  /* From 0, and how many there are. */
  int32_t rank;
  int32_t ranks;
  /* The job's --op and --setup. */
  int64_t op;
  const char* text;

  /* Aligned to a page, and never null. It keeps its address within a process and has another in the
   * next, so it must hold no pointers. A fresh view is empty. */
  void* view;
  size_t view_size;
  /* Whether the view was saved at a safe point, from which `run` must then go on. */
  int restored;

  /* The rest is for the functions below. */
  const uint32_t* save_wanted;
  void* context;
  void (*resize)(const mesh_rank* self, size_t view_size);
  void (*send)(const mesh_rank* self, int32_t to, const void* data, size_t size);
  const mesh_message* (*receive)(const mesh_rank* self, int32_t from);
  const mesh_message* (*exchange)(const mesh_rank* self, int32_t to, const void* data, size_t size,
                                  int32_t from);
  void (*barrier)(const mesh_rank* self);
  void (*all_reduce)(const mesh_rank* self, void* values, size_t count, uint32_t type,
                     uint32_t operation);
  void (*save)(const mesh_rank* self);
  void (*fail)(const mesh_rank* self, const char* why);
};

typedef struct mesh_rank_program {
  size_t size;
  uint32_t abi_version;
  /* Returns the rank's result. Any value is a success. */
  int64_t (*run)(const mesh_rank* self);
} mesh_rank_program;

__attribute__((visibility("default"))) const mesh_rank_program* mesh_rank_entry(void);

/* New bytes are zero. */
static inline void mesh_resize_view(const mesh_rank* self, size_t view_size) {
  self->resize(self, view_size);
}

/* To any rank, this one too. The bytes are copied and on their way when it returns. It waits only
 * for room, and not for the receive. Messages from one rank to another keep their order. */
static inline void mesh_send(const mesh_rank* self, int32_t to, const void* data, size_t size) {
  self->send(self, to, data, size);
}

/* Waits for the next message from that rank, or from MESH_ANY_RANK. */
static inline const mesh_message* mesh_receive(const mesh_rank* self, int32_t from) {
  return self->receive(self, from);
}

/* mesh_send and then mesh_receive, for less than the two cost. */
static inline const mesh_message* mesh_exchange(const mesh_rank* self, int32_t to, const void* data,
                                                size_t size, int32_t from) {
  return self->exchange(self, to, data, size, from);
}

/* All ranks make the same calls of the next two, in the same order. They neither take nor pass the
 * messages of the functions above. */

/* Returns once every rank has called it. */
static inline void mesh_barrier(const mesh_rank* self) {
  self->barrier(self);
}

/* Replaces each value by the operation over all ranks' values at that index. They are combined in
 * pairs by rank, as in ((0 + 1) + (2 + 3)) + 4, so every rank and every run gets the same bits. */
static inline void mesh_all_reduce(const mesh_rank* self, void* values, size_t count, uint32_t type,
                                   uint32_t operation) {
  self->all_reduce(self, values, count, type, operation);
}

/* Whether the next safe point would save. A rank whose state is costly to put into its view may do
 * that, and come to a safe point, only when this says so. */
static inline int mesh_save_wanted(const mesh_rank* self) {
  return __atomic_load_n(self->save_wanted, __ATOMIC_RELAXED) != 0;
}

/* Declares that the view is now the rank's whole state, and that no other thread writes to it or
 * prints. It costs one load from memory unless mesh wants a save. It flushes stdio if it saves, and
 * does not return if the rank is being moved. Ranks need not come to theirs together. */
static inline void mesh_safe_point(const mesh_rank* self) {
  if (mesh_save_wanted(self)) self->save(self);
}

/* Ends the rank as failed, and so its gang. The reason is cut at 1 KiB. */
__attribute__((noreturn)) static inline void mesh_fail_rank(const mesh_rank* self,
                                                            const char* why) {
  self->fail(self, why);
  __builtin_trap();
}

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-implicit-bool-conversion) */

#endif
