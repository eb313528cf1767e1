/* A program in C99: it returns each number times --op, fails 3, and walks out on 5. */
#include <mesh/program.h>

static int64_t factor;

static int setup(const mesh_setup* given, void** state) {
  factor = given->op;
  *state = &factor;
  return MESH_HAS(mesh_setup, given, error_size) ? 0 : 1;
}

static void run(void* state, const mesh_range* range) {
  for (uint64_t i = 0; mesh_next(range, i) != 0; ++i) {
    const uint64_t number = mesh_number(range, i);
    if (number == 3) mesh_fail(range, "three");
    if (number == 5) return;
    range->values[i] = (int64_t)number * *(const int64_t*)state;
  }
}

const mesh_program* mesh_program_entry(void) {
  static const mesh_program program = {sizeof program, MESH_ABI_VERSION, setup, run, NULL};
  return &program;
}
