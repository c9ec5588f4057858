// Programs of several shapes that hang, die, or only look as if they did.
// Each runs on four ranks, and rank 2 is the one that goes wrong.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { kCulprit = 2, kLargeCount = 1 << 18, kPauseSeconds = 3 };
static int rank, size, value, large[kLargeCount];

static void sleep_for_ever(void) {
  for (;;) sleep(100);
}

static void compute_for(double seconds) {
  for (const double end = MPI_Wtime() + seconds; MPI_Wtime() < end;) {
  }
}

static void receive(int source, int tag, MPI_Comm comm) {
  MPI_Recv(&value, 1, MPI_INT, source, tag, comm, MPI_STATUS_IGNORE);
}

// The master collects results from anybody. The other workers have finished.
static void task_farm(void) {
  if (rank == kCulprit) sleep_for_ever();
  if (rank != 0) MPI_Send(&rank, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
  for (int i = 1; rank == 0 && i < size; ++i)
    receive(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD);
}

static void coupled_models(void) {
  MPI_Comm model;
  MPI_Comm coupler;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &model);
  MPI_Intercomm_create(model, 0, MPI_COMM_WORLD, rank % 2 ? 2 : 3, 9, &coupler);
  if (rank == kCulprit) sleep_for_ever();
  MPI_Barrier(coupler);
}

static void persistent_halo(void) {
  MPI_Comm halo;
  MPI_Comm_dup(MPI_COMM_WORLD, &halo);
  MPI_Comm_set_name(halo, "halo");
  MPI_Request requests[2];
  MPI_Recv_init(&value, 1, MPI_INT, (rank + size - 1) % size, 4, halo,
                &requests[0]);
  MPI_Send_init(&rank, 1, MPI_INT, (rank + 1) % size, 4,
                rank == kCulprit ? MPI_COMM_WORLD : halo, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Barrier(halo);
}

static void wrong_root(void) {
  MPI_Bcast(large, kLargeCount, MPI_INT, rank == kCulprit ? kCulprit : 0,
            MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void skipped_barrier(void) {
  MPI_Comm other;
  MPI_Comm_dup(MPI_COMM_WORLD, &other);
  if (rank != kCulprit) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, other);
}

static void window_lock(void) {
  MPI_Win window;
  int* base = NULL;
  MPI_Win_allocate(sizeof value, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base,
                   &window);
  if (rank == 1) receive(kCulprit, 0, MPI_COMM_WORLD);
  if (rank == 1 || rank == kCulprit) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_flush(0, window);
  }
  if (rank == kCulprit) MPI_Send(&rank, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void read_commands(void) {
  mkfifo("commands", 0600);
  close(open("commands", O_RDONLY));
}

static void sleepy_polling(void) {
  if (rank == kCulprit) read_commands();
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; !done; usleep(20000))
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void* listen_for_orders(void* unused) {
  receive(MPI_ANY_SOURCE, 77, MPI_COMM_WORLD);
  return unused;
}

static void listener_threads(void) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_for_orders, NULL);
  if (rank == kCulprit) compute_for(1e6);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void take_lock(void) {
  flock(open("shared.lock", O_CREAT | O_RDWR, 0600), LOCK_EX);
}

static void own_lock(void) {
  if (rank == 0) take_lock();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == kCulprit) take_lock();
  MPI_Barrier(MPI_COMM_WORLD);
}

// An old message that nobody receives must not pass for the one that is
// missing.
static void stray_message(void) {
  if (rank == kCulprit) {
    MPI_Send(&rank, 1, MPI_INT, 3, 8, MPI_COMM_WORLD);
    MPI_Send(&rank, 1, MPI_INT, 3, 5, MPI_COMM_WORLD);
  }
  for (int i = 0; rank == 3 && i < 2; ++i) receive(kCulprit, 5, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

// Unless the tested message is counted, it seems to be still on its way.
static void tested_message(void) {
  if (rank == kCulprit) {
    usleep(200000);
    MPI_Send(&rank, 1, MPI_INT, 3, 5, MPI_COMM_WORLD);
  } else if (rank == 3) {
    MPI_Request wanted;
    MPI_Request other = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD, &wanted);
    for (int done = 0, round = 0; !done; ++round) {
      if (round == 3) MPI_Testall(1, &other, &done, MPI_STATUSES_IGNORE);
      MPI_Test(&wanted, &done, MPI_STATUS_IGNORE);
    }
    receive(kCulprit, 5, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// More bytes than an int can count. Their pages are never touched.
static void huge_sends(void) {
  const long long bytes = 3LL << 30;
  if (rank >= kCulprit) {
#if MPI_VERSION >= 4
    MPI_Send_c(malloc(bytes), bytes, MPI_BYTE, rank ^ 1, 0, MPI_COMM_WORLD);
#else
    MPI_Send(malloc(bytes), bytes / 8, MPI_DOUBLE, rank ^ 1, 0, MPI_COMM_WORLD);
#endif
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// The master goes round its workers, and tests a request besides.
static void probing_master(void) {
  if (rank == kCulprit) sleep_for_ever();
  if (rank != 0) receive(0, 1, MPI_COMM_WORLD);
  MPI_Request stop;
  MPI_Irecv(&value, 1, MPI_INT, 1, 9, MPI_COMM_WORLD, &stop);
  for (int found = 0; !found; usleep(1000)) {
    for (int worker = 1; worker < size; ++worker)
      MPI_Iprobe(worker, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Test(&stop, &found, MPI_STATUS_IGNORE);
  }
}

// The leaves of the reduction get through it, and on to MPI_Finalize.
static void freed_communicator(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == kCulprit) sleep_for_ever();
  MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 0, copy);
  MPI_Comm_free(&copy);
}

// Rank 1 sleeps too, but it is on the side that cannot send to rank 0.
static void listening_coupler(void) {
  MPI_Comm model;
  MPI_Comm coupler;
  MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &model);
  MPI_Intercomm_create(model, 0, MPI_COMM_WORLD, rank / 2 ? 0 : 2, 9, &coupler);
  if (rank == 1 || rank == kCulprit) sleep_for_ever();
  receive(rank == 0 ? MPI_ANY_SOURCE : 0, 1, coupler);
}

static void stray_communicator(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == kCulprit) {
    MPI_Send(&rank, 1, MPI_INT, 3, 5, copy);
    MPI_Send(&rank, 1, MPI_INT, 3, 5, MPI_COMM_WORLD);
  }
  for (int i = 0; rank == 3 && i < 2; ++i) receive(kCulprit, 5, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

// A serial phase that takes no CPU, and looks for orders between its steps.
static void commands_between_polls(void) {
  for (int step = 0; rank == kCulprit && step < 25; ++step) {
    value = system("sleep 0.2");
    MPI_Iprobe(MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static void mismatch_then_free(void) {
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  if (rank == kCulprit) {
    MPI_Bcast(&value, 1, MPI_INT, kCulprit, copy);
  } else {
    MPI_Allreduce(&rank, &value, 1, MPI_INT, MPI_SUM, copy);
  }
  MPI_Comm_free(&copy);
}

// The other workers have rightly finished.
static void farm_with_wrong_tag(void) {
  if (rank == 0) receive(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD);
  if (rank != kCulprit) return;
  MPI_Send(&rank, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
  receive(0, 1, MPI_COMM_WORLD);
}

static void probing_for_wrong_tag(void) {
  if (rank != 0) MPI_Ssend(&rank, 1, MPI_INT, 0, 2, MPI_COMM_WORLD);
  for (int worker = 0;; ++worker, usleep(1000))
    MPI_Iprobe(1 + worker % 3, 1, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
}

static void collect_from_culprit(void) {
  if (rank == kCulprit) MPI_Send(&rank, 1, MPI_INT, 0, 1, MPI_COMM_WORLD);
  if (rank == 0) receive(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD);
  for (int worker = 1; rank == 0 && worker < size; ++worker)
    MPI_Send(&rank, 1, MPI_INT, worker, 9, MPI_COMM_WORLD);
}

static void* listen_to_master(void* unused) {
  if (rank != 0) receive(0, 9, MPI_COMM_WORLD);
  return unused;
}

static void command_beside_threads(void) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_to_master, NULL);
  if (rank == kCulprit) value = system("sleep 3");
  collect_from_culprit();
  pthread_join(listener, NULL);
}

static void polling_beside_child(void) {
  const pid_t child = rank == kCulprit ? fork() : -1;
  if (child == 0)
    execlp("timeout", "timeout", "3", "sha1sum", "/dev/zero", NULL);
  for (; child > 0 && waitpid(child, NULL, WNOHANG) == 0; usleep(20000))
    MPI_Iprobe(0, 9, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
  collect_from_culprit();
  listen_to_master(NULL);
}

// Rank 0's command is busy at the first look, and over before the timeout.
static void polling_after_child(void) {
  if (rank == kCulprit) sleep_for_ever();
  if (rank != 0) receive(0, 1, MPI_COMM_WORLD);
  if (fork() == 0)
    execlp("timeout", "timeout", "2.5", "sha1sum", "/dev/zero", NULL);
  for (;; usleep(20000))
    MPI_Iprobe(kCulprit, 9, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
}

static void crash_after_serial_phase(void) {
  if (rank == kCulprit) {
    compute_for(kPauseSeconds);
    abort();
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

static int recurse(int depth) {
  volatile char frame[512] = {0};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void stack_overflow(void) {
  if (rank == kCulprit) value = recurse(0);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void give_up(void) {
  if (rank == kCulprit) exit(3);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void working_between_polls(void) {
  for (const double end = MPI_Wtime() + kPauseSeconds; MPI_Wtime() < end;) {
    compute_for(0.002);
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
  }
}

static void serial_phase(void) {
  if (rank == kCulprit) compute_for(kPauseSeconds);
  MPI_Barrier(MPI_COMM_WORLD);
}

static atomic_int task_done;

static void* run_task(void* unused) {
  for (const time_t end = time(NULL) + kPauseSeconds + 1; time(NULL) < end;) {
  }
  task_done = 1;
  return unused;
}

static void task_runtime(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, run_task, NULL);
  for (; !task_done; usleep(1000))
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &value, MPI_STATUS_IGNORE);
}

static void* run_task_and_send(void* unused) {
  run_task(NULL);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % size, 77, MPI_COMM_WORLD);
  return unused;
}

static void sending_threads(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, run_task_and_send, NULL);
  listen_for_orders(NULL);
  pthread_join(worker, NULL);
}

static void idle_listener_threads(void) {
  pthread_t listener;
  pthread_create(&listener, NULL, listen_for_orders, NULL);
  sleep(kPauseSeconds);
  MPI_Send(&rank, 1, MPI_INT, rank, 77, MPI_COMM_WORLD);
  pthread_join(listener, NULL);
}

// When they are first looked at, they are not yet polling.
static void late_polling(void) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &request);
  compute_for(kPauseSeconds);
  for (int done = 0; !done; usleep(1000))
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

// Work and wait together pass a timeout of 5.5 s, and the wait alone does not.
static void short_poll_after_long_work(void) {
  MPI_Request request;
  MPI_Irecv(&value, 1, MPI_INT, kCulprit, 0, MPI_COMM_WORLD, &request);
  sleep(rank == kCulprit ? 9 : 5);
  for (int to = 0; rank == kCulprit && to < size; ++to)
    MPI_Send(&rank, 1, MPI_INT, to, 0, MPI_COMM_WORLD);
  for (int done = 0; !done; usleep(1000))
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

// The first message has arrived before its receive is cancelled.
static void late_cancel(void) {
  MPI_Request request;
  if (rank == 3)
    MPI_Irecv(&value, 1, MPI_INT, kCulprit, 5, MPI_COMM_WORLD, &request);
  if (rank == kCulprit) MPI_Ssend(&rank, 1, MPI_INT, 3, 5, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 3) {
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    receive(kCulprit, 5, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// Sends that complete at once may all get the same handle.
static void shared_handles(void) {
  MPI_Request requests[4];
  if (rank == kCulprit) sleep_for_ever();
  for (int i = 0; i < 3; ++i)
    MPI_Isend(&rank, 1, MPI_INT, i == kCulprit ? 3 : i, 6, MPI_COMM_WORLD,
              &requests[i]);
  MPI_Irecv(&value, 1, MPI_INT, kCulprit, 6, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

static jmp_buf recovery;

static void jump_out(MPI_Comm* comm, int* error, ...) {
  (void)comm, (void)error;
  longjmp(recovery, 1);
}

static void abort_job(MPI_Comm* comm, int* error, ...) {
  (void)error;
  MPI_Abort(*comm, 56);
}

static void fail_into(MPI_Comm_errhandler_function* function) {
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(function, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  if (setjmp(recovery) == 0) MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
  sleep_for_ever();
}

static void jumping_handler(void) {
  if (rank == kCulprit) fail_into(jump_out);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void aborting_handler(void) {
  if (rank == kCulprit) fail_into(abort_job);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void (*earlier_handler)(int);

static void chain(int number) {
  if (earlier_handler == SIG_DFL) signal(number, SIG_DFL);
  if (earlier_handler != SIG_DFL)
    earlier_handler(number);  // NOLINT(bugprone-signal-handler)
}

static void chained_handler(void) {
  earlier_handler = signal(SIGILL, chain);
  if (rank == kCulprit) __builtin_trap();
  MPI_Barrier(MPI_COMM_WORLD);
}

#define SHAPE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} kShapes[] = {SHAPE(task_farm),
               SHAPE(coupled_models),
               SHAPE(persistent_halo),
               SHAPE(wrong_root),
               SHAPE(skipped_barrier),
               SHAPE(window_lock),
               SHAPE(sleepy_polling),
               SHAPE(listener_threads),
               SHAPE(own_lock),
               SHAPE(polling_after_child),
               SHAPE(mismatch_then_free),
               SHAPE(farm_with_wrong_tag),
               SHAPE(probing_for_wrong_tag),
               SHAPE(command_beside_threads),
               SHAPE(polling_beside_child),
               SHAPE(crash_after_serial_phase),
               SHAPE(probing_master),
               SHAPE(freed_communicator),
               SHAPE(listening_coupler),
               SHAPE(stray_communicator),
               SHAPE(commands_between_polls),
               SHAPE(tested_message),
               SHAPE(huge_sends),
               SHAPE(stray_message),
               SHAPE(stack_overflow),
               SHAPE(give_up),
               SHAPE(working_between_polls),
               SHAPE(serial_phase),
               SHAPE(task_runtime),
               SHAPE(sending_threads),
               SHAPE(idle_listener_threads),
               SHAPE(late_polling),
               SHAPE(short_poll_after_long_work),
               SHAPE(late_cancel),
               SHAPE(shared_handles),
               SHAPE(jumping_handler),
               SHAPE(aborting_handler),
               SHAPE(chained_handler)};

int main(int argc, char** argv) {
  const char* shape = argv[1];
  int provided = 0;
  MPI_Init_thread(&argc, &argv,
                  strstr(shape, "_threads") != NULL ? MPI_THREAD_MULTIPLE
                                                    : MPI_THREAD_FUNNELED,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == kCulprit) close(creat("started", 0600));
  for (size_t i = 0; i < sizeof kShapes / sizeof *kShapes; ++i) {
    if (strcmp(shape, kShapes[i].name) == 0) kShapes[i].run();
  }
  MPI_Finalize();
}
