#include <mpi.h>
#include <mpiwatch/mpiwatch.h>
#include <stdio.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);

  const double before = mpiwatch_set_timeout(600); /* Reading may be slow. */
  mpiwatch_progress();
  mpiwatch_set_timeout(before);

  int health = MPIWATCH_NO_VERDICT;
  mpiwatch_region_begin("solve");
  for (int step = 0; step < 10 && health < MPIWATCH_BAD_NODE; ++step) {
    mpiwatch_region_begin("agree");
    health = mpiwatch_verdict(NULL, 0);
    MPI_Allreduce(MPI_IN_PLACE, &health, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    mpiwatch_region_end();
  }
  mpiwatch_region_end();

  char directory[MPIWATCH_MAX_TEXT];
  mpiwatch_request_report(directory, sizeof directory);
  printf("mpiwatch %s reports in %s\n", mpiwatch_version(), directory);
  return MPI_Finalize();
}
