/* An MPI program that counts the primes below LIMIT, and outlives its machines.
 *
 *   mpicc.mpich -O2 mpi_primes.c mpich_finalize.c -o mpi_primes
 *   mesh run -n 4 -- ./mpi_primes LIMIT [ROUNDS]
 *
 * Between rounds each rank writes its progress into MESH_CHECKPOINT_DIR and runs `mesh checkpoint`.
 * After a loss all ranks start again, and find there the last round that all of them saved.
 */
#include <limits.h>
#include <mpi.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char** environ;

struct progress {
  long rounds;
  long primes;
};

static void give_up(const char* why) {
  fprintf(stderr, "mpi_primes: %s\n", why);
  MPI_Abort(MPI_COMM_WORLD, 2);
  exit(2);
}

static long positive(const char* text) {
  char* end = NULL;
  const long number = strtol(text, &end, 10);
  if (*end != '\0' || number < 1 || number > INT_MAX) {
    give_up("usage: mpi_primes LIMIT [ROUNDS], each from 1 to 2147483647");
  }
  return number;
}

static int is_prime(long number) {
  for (long divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return 0;
  }
  return number >= 2;
}

/* Null under another launcher, or when there is nothing to read. */
static FILE* open_progress(const char* mode) {
  const char* folder = getenv("MESH_CHECKPOINT_DIR");
  if (folder == NULL) return NULL;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/progress", folder);
  return fopen(path, mode);
}

static struct progress restore(void) {
  struct progress done = {0, 0};
  FILE* file = open_progress("rb");
  if (file == NULL) return done;
  if (fread(&done, sizeof done, 1, file) != 1) give_up("cannot read the checkpoint");
  fclose(file);
  return done;
}

static void save(struct progress done) {
  if (getenv("MESH_CHECKPOINT_DIR") == NULL) return;
  FILE* file = open_progress("wb");
  if (file == NULL) give_up("cannot create the checkpoint");
  const size_t written = fwrite(&done, sizeof done, 1, file);
  if (fclose(file) != 0 || written != 1) give_up("cannot write the checkpoint");

  char name[32];
  snprintf(name, sizeof name, "round-%ld", done.rounds);
  char* command[] = {"mesh", "checkpoint", name, NULL};
  pid_t child = 0;
  int status = 0;
  if (posix_spawnp(&child, command[0], NULL, NULL, command, environ) != 0 ||
      waitpid(child, &status, 0) != child || status != 0) {
    fprintf(stderr, "mpi_primes: `mesh checkpoint` failed, so %s is not saved\n", name);
  }
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const long limit = positive(argc == 2 || argc == 3 ? argv[1] : "");
  const long rounds = argc == 3 ? positive(argv[2]) : 1;

  /* Output to a pipe would otherwise wait for the exit, and be lost with the rank. */
  setvbuf(stdout, NULL, _IOLBF, 0);
  struct progress done = restore();
  if (rank == 0 && done.rounds > 0) printf("resumed after round %ld\n", done.rounds);

  long total = 0;
  const long parts = rounds * size;
  while (done.rounds < rounds) {
    const long part = done.rounds * size + rank;
    const long width = (limit + parts - 1) / parts;
    for (long number = part * width; number < (part + 1) * width && number < limit; ++number) {
      done.primes += is_prime(number);
    }
    MPI_Allreduce(&done.primes, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (++done.rounds < rounds) save(done);
  }

  if (rank == 0) printf("%ld primes below %ld, world size %d\n", total, limit, size);
  MPI_Finalize();
  return 0;
}
