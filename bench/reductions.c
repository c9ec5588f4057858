// reductions SECONDS: nothing but MPI_Allreduce of one number, and no reading
// of a clock. It prints the microseconds that a call took.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t time_is_up;

static void note_alarm(int number) { time_is_up = number; }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int seconds = atoi(argv[1]);
  signal(SIGALRM, note_alarm);
  alarm(seconds);
  long calls = 0;
  for (int done = 0; !done; ++calls) {
    done = time_is_up;
    MPI_Allreduce(MPI_IN_PLACE, &done, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  }
  printf("%.2f\n", seconds * 1e6 / (double)calls);
  MPI_Finalize();
}
