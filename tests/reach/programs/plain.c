// A program that knows nothing of mpiwatch, as its one argument says: healthy,
// stuck or deadlock. It uses the handles, statuses and constants in which the
// ABIs differ.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { kSteps = 50 };

__attribute__((noinline)) void wait_for_ever(void) {
  for (;;) sleep(1);
}

int main(int argc, char** argv) {
  int rank, size, total = 0;
  MPI_Comm ring;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &ring);
  MPI_Comm_rank(ring, &rank);
  MPI_Comm_size(ring, &size);
  const int next = (rank + 1) % size;
  for (int step = 0; step < kSteps; ++step) {
    int got;
    MPI_Request requests[2];
    MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, requests);
    MPI_Isend(&rank, 1, MPI_INT, next, step, ring, requests + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Send(&got, 1, MPI_INT, MPI_PROC_NULL, 0, ring);
    MPI_Allreduce(MPI_IN_PLACE, &got, 1, MPI_INT, MPI_SUM, ring);
    total += got;
  }
  if (strcmp(argv[1], "stuck") == 0 && rank == size - 1) wait_for_ever();
  if (strcmp(argv[1], "deadlock") == 0) {
    MPI_Request request;
    MPI_Irecv(&total, 1, MPI_INT, next, 7, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(ring);
  if (rank == 0) printf("total %d\n", total);
  MPI_Comm_free(&ring);
  return MPI_Finalize();
}
