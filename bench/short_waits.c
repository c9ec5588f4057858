// Calls that come too fast for the exact clock: rank 1 is 4 us late for each.
// It prints the seconds that the ranks spent in them, by their own measure.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  double seconds = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 400000; ++step) {
    for (const double end = MPI_Wtime() + 4e-6 * rank; MPI_Wtime() < end;) {
    }
    const double start = MPI_Wtime();
    MPI_Barrier(MPI_COMM_WORLD);
    seconds += MPI_Wtime() - start;
  }
  MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%f\n", seconds);
  MPI_Finalize();
}
