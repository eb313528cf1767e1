/* Keeps MPICH 4.0 from hanging in MPI_Finalize when its ranks talk over TCP, under any launcher.
 * Compile it with a program, or preload it into one that is built already:
 *
 *   mpicc.mpich program.c mpich_finalize.c -o program
 *   mpicc.mpich -shared -fPIC mpich_finalize.c -o mpich_finalize.so
 *
 * MPI_Finalize flushes each UCX connection, which over TCP needs an answer from the peer, and then
 * blocks in a PMI barrier, where it answers nobody. So a rank that gets there first strands the
 * others. After a barrier of MPI's own every message has been received, and no flush is needed.
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>

static int all_received = 0;

int MPI_Finalize(void) {
  all_received = PMPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS;
  return PMPI_Finalize();
}

/* Null means done. UCX closes the connection with its worker, after the PMI barrier. */
void* ucp_disconnect_nb(void* endpoint) {
  if (all_received) return NULL;
  void* (*disconnect)(void*) = NULL;
  *(void**)&disconnect = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_disconnect_nb");
  return disconnect(endpoint);
}
