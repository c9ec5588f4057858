// faulty FAULT RANK STEP: ten steps of a sum, with one fault. For tests/soak.
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char* fault;

static int is(const char* name) { return strcmp(fault, name) == 0; }

// As when memory runs out. The kernel takes a while to free so much.
static void die_large(void) {
  const size_t bytes = (size_t)256 << 20;
  if (mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
           -1, 0) != MAP_FAILED)
    kill(getpid(), SIGKILL);
}

static void go_wrong(void) {
  if (is("slow")) usleep(200000);
  if (is("segv")) *(volatile int*)NULL = 1;
  if (is("assert")) abort();
  if (is("abort")) MPI_Abort(MPI_COMM_WORLD, 5);
  if (is("exit")) exit(6);
  if (is("quit")) _exit(6);
  if (is("kill")) raise(SIGKILL);
  if (is("kill_large")) die_large();
  if (is("hangup")) raise(SIGHUP);
  if (is("cancel") || is("stop_helper") || is("kill_helper") ||
      is("forge_abort")) {
    close(creat("stuck", 0600));
    while (access("go", F_OK) != 0) usleep(50000);
  }
}

static void read_settings_again(int number) { (void)number; }

int main(int argc, char** argv) {
  int rank = 0;
  fault = argv[1];
  if (is("hangup")) signal(SIGHUP, read_settings_again);
  if (is("supervisor") && fork() != 0) return wait(&rank), rank != 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (is("all_segv")) usleep(500000), signal(SIGSEGV, SIG_DFL), raise(SIGSEGV);
  const int victim = rank == atoi(argv[2]);
  long sum = rank;
  for (int step = 0; step < 10; ++step) {
    if (victim && step == atoi(argv[3])) go_wrong();
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  }
  if (rank == 0) dprintf(creat("result", 0600), "%ld\n", sum);
  MPI_Barrier(MPI_COMM_WORLD);
  if (is("straggle")) return victim ? usleep(20000) : 0;
  if (!is("no_finalize")) usleep(100000);  // See tests/testbed/README.md.
  if (!is("no_finalize")) MPI_Finalize();
  if (is("late_status")) sleep(2);
  return (is("status") || is("late_status")) && victim ? 7 : 0;
}
