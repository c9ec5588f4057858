// Uses the API, well or badly, as its one argument says.
#define _GNU_SOURCE
#include <math.h>
#include <mpi.h>
#include <mpiwatch/mpiwatch.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int rank;

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void uneven(void) {
  char name[16];  // One buffer for both names.
  for (int step = 0; step < 5; ++step) {
    strcpy(name, "step");
    mpiwatch_region_begin(name);
    strcpy(name, "<b>\033[2J");
    mpiwatch_region_begin(name);
    if (rank == 1) usleep(100000);
    mpiwatch_region_end();
    barrier();
    mpiwatch_region_end();
  }
}

static void misuse(void) {
  for (int i = 0; i < 1000; ++i) {
    char name[16];
    mpiwatch_region_begin(NULL);
    mpiwatch_region_end();
    mpiwatch_region_end();
    mpiwatch_set_timeout(NAN);
    snprintf(name, sizeof name, "r%d", i);
    mpiwatch_region_begin(name);
    mpiwatch_region_end();
  }
}

static void* work(void* unused) {
  for (int i = 0; i < 1000; ++i) {
    mpiwatch_region_begin("work");
    mpiwatch_progress();
    mpiwatch_region_end();
  }
  mpiwatch_region_begin("left open");
  return unused;
}

static void threads(void) {
  for (int round = 0; round < 25; ++round) {
    pthread_t pool[8];
    for (int i = 0; i < 8; ++i) pthread_create(&pool[i], NULL, work, NULL);
    for (int i = 0; i < 8; ++i) pthread_join(pool[i], NULL);
  }
}

// Each phase of rank 1 lasts three times the timeout of one second.
static void long_phases(void) {
  for (int i = 0; rank == 1 && i < 60; ++i) usleep(50000), mpiwatch_progress();
  barrier();
  const double limits[] = {600, MPIWATCH_PAUSED};
  for (int i = 0; i < 2; ++i) {
    if (rank == 1) {
      const double before = mpiwatch_set_timeout(limits[i]);
      sleep(3);
      if (mpiwatch_set_timeout(before) != limits[i]) abort();
    }
    barrier();
  }
}

static pthread_barrier_t turns;

static void* pause_second(void* unused) {
  const double before = mpiwatch_set_timeout(MPIWATCH_PAUSED);
  pthread_barrier_wait(&turns);
  sleep(3);
  puts("the pause is over"), fflush(stdout);
  mpiwatch_set_timeout(before);
  mpiwatch_set_timeout(MPIWATCH_PAUSED);  // It ends with this thread.
  return unused;
}

// Rank 1 has two pauses that overlap, and hangs after them.
static void overlap(void) {
  if (rank == 1) {
    pthread_t second;
    pthread_barrier_init(&turns, NULL, 2);
    const double before = mpiwatch_set_timeout(MPIWATCH_PAUSED);
    pthread_create(&second, NULL, pause_second, NULL);
    pthread_barrier_wait(&turns);
    mpiwatch_set_timeout(before);
    pause();
  }
  barrier();
}

static void hang(void) {
  mpiwatch_set_timeout(1);
  mpiwatch_region_begin("solve");
  mpiwatch_region_begin(rank == 1 ? "assemble" : "exchange");
  char line[MPIWATCH_MAX_TEXT];
  while (rank == 1 && mpiwatch_verdict(line, sizeof line) < MPIWATCH_PROBLEM)
    usleep(50000);
  if (rank == 1) printf("%s\n", line), fflush(stdout), pause();
  barrier();
}

// Rank 1 alone asks, and waits for the file "go".
static void ask(void) {
  char directory[MPIWATCH_MAX_TEXT];
  char cut[4] = "xxx";
  if (rank == 1) {
    const size_t length = mpiwatch_request_report(directory, sizeof directory);
    if (length != strlen(directory) ||
        mpiwatch_request_report(cut, 3) != length ||
        strlen(cut) != (length > 0 ? 2 : 0))
      abort();
    printf("%s\n", directory), fflush(stdout);
    while (access("go", F_OK) != 0) usleep(20000);
  }
  barrier();
}

static void* print_blame(void* unused) {
  char hosts[MPIWATCH_MAX_TEXT];
  while (mpiwatch_verdict(NULL, 0) < MPIWATCH_BAD_NODE) usleep(50000);
  mpiwatch_exclude(hosts, sizeof hosts);
  printf("%d %s\n", mpiwatch_verdict(NULL, 0), hosts), fflush(stdout);
  return unused;
}

// For a drill with six ranks. A thread of the last waits to hear of a bad node.
static void listen_for_blame(void) {
  pthread_t listener;
  if (rank == 5) pthread_create(&listener, NULL, print_blame, NULL);
  while (mpiwatch_verdict(NULL, 0) == MPIWATCH_NO_VERDICT) usleep(50000);
  barrier();
  fclose(fopen("started", "w"));
  for (;;) barrier();
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  mpiwatch_region_begin("before");
  mpiwatch_progress();
  mpiwatch_region_end();
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  barrier();
  if (strcmp(argv[1], "uneven") == 0) uneven();
  if (strcmp(argv[1], "misuse") == 0) misuse();
  if (strcmp(argv[1], "threads") == 0) threads();
  if (strcmp(argv[1], "long") == 0) long_phases();
  if (strcmp(argv[1], "overlap") == 0) overlap();
  if (strcmp(argv[1], "hang") == 0) hang();
  if (strcmp(argv[1], "ask") == 0) ask();
  if (strcmp(argv[1], "listen") == 0) listen_for_blame();
  return MPI_Finalize();
}
