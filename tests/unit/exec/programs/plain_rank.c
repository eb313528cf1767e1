/* A gang in plain C99: a number goes once around the ring of ranks, and each adds its own. */
#include <mesh/rank.h>
#include <stdio.h>

static int64_t run(const mesh_rank* self) {
  const int32_t next = (self->rank + 1) % self->ranks;
  const int32_t last = (self->rank + self->ranks - 1) % self->ranks;
  int64_t* number = self->view;
  mesh_resize_view(self, sizeof *number);
  mesh_safe_point(self);
  if (self->rank == 0) {
    *number = *(const int64_t*)mesh_exchange(self, next, &self->op, sizeof self->op, last)->data;
    printf("around: %d", (int)*number);
  } else {
    *number = *(const int64_t*)mesh_receive(self, last)->data + self->rank;
    mesh_send(self, next, number, sizeof *number);
  }
  mesh_barrier(self);
  mesh_all_reduce(self, number, 1, MESH_INT64, MESH_MAX);
  if (*number < 0) mesh_fail_rank(self, "the number is negative");
  return *number;
}

const mesh_rank_program* mesh_rank_entry(void) {
#ifdef WRONG_ABI
  static const mesh_rank_program program = {sizeof program, MESH_ABI_VERSION + 1, run};
#else
  static const mesh_rank_program program = {sizeof program, MESH_ABI_VERSION, run};
#endif
  return &program;
}
