// Tests for a call of MPI 4 as mpi4py does, and falls back to the older one.
// It is a program, and a library whose `run` Python can call.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

#if MPI_VERSION < 4
int MPI_Allreduce_c(const void* in, void* out, MPI_Count count,
                    MPI_Datatype type, MPI_Op op, MPI_Comm comm);
#endif
#pragma weak MPI_Allreduce_c

int run(void) {
  int sum = 1;
  MPI_Init(NULL, NULL);
  if (MPI_Allreduce_c != NULL) {
    MPI_Allreduce_c(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  } else {
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  printf("%d %d\n", sum, dlsym(RTLD_DEFAULT, "MPI_Bcast_c") != NULL);
  return MPI_Finalize();
}

int main(void) { return run(); }
