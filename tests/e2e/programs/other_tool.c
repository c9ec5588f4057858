// Another PMPI tool, which says that it has seen a call.
#include <mpi.h>
#include <stdio.h>

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type,
                  MPI_Op op, MPI_Comm comm) {
  fputs("the other tool saw MPI_Allreduce\n", stderr);
  return PMPI_Allreduce(in, out, count, type, op, comm);
}
