// A solver with a bug: on rank 2, the fifth step never converges.
#include <mpi.h>

static double converge(double damping) {
  volatile double residual = 1;
  while (residual > 1e-9) residual *= damping;
  return residual;
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 1; step <= 10; ++step) {
    double residual = converge(rank == 2 && step == 5 ? 1.0 : 0.999999);
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX,
                  MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
