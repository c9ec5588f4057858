// resting SECONDS: ranks that meet once a second and sleep in between, so that
// many fit on a small machine. With 0 it only starts and ends.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  puts("started");
  fflush(stdout);
  for (int second = atoi(argv[1]); second > 0; --second) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(10000))
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    usleep(900000);
  }
  MPI_Finalize();
}
