// The last rank makes one call of its own, and is killed before the helper can
// have seen that.
#include <mpi.h>
#include <signal.h>
#include <unistd.h>

int main(void) {
  int rank = 0;
  int size = 0;
  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  sleep(1);
  if (rank == size - 1) {
    MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    raise(SIGKILL);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
