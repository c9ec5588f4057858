// Legal programs that have broken profiling tools. Each checks its own results,
// and rank 0 prints "ok" at the end.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition)

enum { kThreads = 80, kCallsInThread = 200, kMany = 10000, kManyComms = 1500 };
static int rank, size, value;
static char* program;

static void check(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", condition);
  _exit(1);
}

static void sum_ranks(void) {
  value = 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK(value == size);
}

static void ignored_arguments(void) {
  int all[2] = {rank + 1, rank + 1};
  MPI_Allgather(MPI_IN_PLACE, -7, MPI_DATATYPE_NULL, all, 1, MPI_INT,
                MPI_COMM_WORLD);
  CHECK(all[0] == 1 && all[1] == 2);
  MPI_Gather(rank == 0 ? MPI_IN_PLACE : &rank, 1,
             rank == 0 ? MPI_DATATYPE_NULL : MPI_INT, all, 1,
             rank == 0 ? MPI_INT : MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);

  MPI_Request requests[4] = {MPI_REQUEST_NULL};
  MPI_Status status;
  int index = 0;
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  MPI_Waitany(1, requests, &index, MPI_STATUS_IGNORE);
  CHECK(index == MPI_UNDEFINED);
  MPI_Testsome(1, requests, &index, &value, MPI_STATUSES_IGNORE);
  CHECK(index == MPI_UNDEFINED);
  MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
  MPI_Sendrecv(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT,
               MPI_PROC_NULL, 0, MPI_COMM_WORLD, &status);
  CHECK(status.MPI_SOURCE == MPI_PROC_NULL);
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
            &requests[1]);
  MPI_Irecv(&index, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[2]);
  MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 3, MPI_COMM_WORLD, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  CHECK(value == 1 - rank);

  MPI_Message message;
  MPI_Isend(&rank, 1, MPI_INT, 1 - rank, 4, MPI_COMM_WORLD, &requests[0]);
  MPI_Mprobe(MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, &message, &status);
  MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  CHECK(status.MPI_SOURCE == 1 - rank && value == 1 - rank);
  MPI_Request_free(&requests[0]);
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 5, MPI_COMM_WORLD,
            &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], &status);
}

// Only this communicator returns errors, so one raised by a call of ours is
// fatal.
static void error_returns(void) {
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  CHECK(MPI_Send(&value, 1, MPI_INT, 99, 0, comm) != MPI_SUCCESS);
  CHECK(MPI_Send(&value, 1, MPI_DATATYPE_NULL, 0, 0, comm) != MPI_SUCCESS);
  CHECK(MPI_Irecv(&value, -1, MPI_INT, 0, 0, comm, &request) != MPI_SUCCESS);
  CHECK(MPI_Bcast(&value, 1, MPI_INT, -77, comm) != MPI_SUCCESS);
}

static pthread_barrier_t all_threads;

static void* talk_to_self(void* argument) {
  const int tag = *(const int*)argument;
  for (int i = 0; i < kCallsInThread; ++i) {
    int echo = -1;
    MPI_Sendrecv(&i, 1, MPI_INT, 0, tag, &echo, 1, MPI_INT, 0, tag,
                 MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(echo == i);
  }
  pthread_barrier_wait(&all_threads);
  return NULL;
}

static void threads(void) {
  pthread_t ids[kThreads];
  int tags[kThreads];
  pthread_barrier_init(&all_threads, NULL, kThreads);
  for (int i = 0; i < kThreads; ++i) {
    tags[i] = i;
    pthread_create(&ids[i], NULL, talk_to_self, &tags[i]);
  }
  for (int i = 0; i < kThreads; ++i) pthread_join(ids[i], NULL);
}

static int call_mpi_on_delete(MPI_Comm comm, int key, void* attribute,
                              void* extra) {
  (void)comm, (void)key, (void)attribute, (void)extra;
  return MPI_Barrier(MPI_COMM_WORLD);
}

static void callbacks(void) {
  int key = 0;
  MPI_Comm comm;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call_mpi_on_delete, &key, NULL);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_attr(comm, key, NULL);
  MPI_Comm_free(&comm);
  MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void children(void) {
  CHECK(wait(NULL) == -1 && errno == ECHILD);
  const pid_t child = fork();
  if (child == 0) exit(7);
  int status = 0;
  CHECK(wait(&status) == child && WEXITSTATUS(status) == 7);
  char command[4200];
  snprintf(command, sizeof command, "%s without_mpi", program);
  CHECK(system(command) == 0);
  CHECK(chdir("/") == 0);
}

// The usual way to run a serial MPI program from a rank.
static void serial_child(void) {
  char command[4400];
  snprintf(command, sizeof command,
           "unset $(env | grep -oE '^(OMPI_|PMI|MPI_LOCAL|HYD)[^=]*'); "
           "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_MCA_pml=ob1 %s >/dev/null",
           program);
  if (rank == 1) CHECK(system(command) == 0);
}

static void intercommunicator(void) {
  MPI_Comm across;
  MPI_Comm merged;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - rank, 1, &across);
  MPI_Sendrecv(&rank, 1, MPI_INT, 0, 2, &value, 1, MPI_INT, 0, 2, across,
               MPI_STATUS_IGNORE);
  CHECK(value == 1 - rank);
  MPI_Bcast(&value, 1, MPI_INT, rank == 0 ? MPI_ROOT : 0, across);
  CHECK(value == 1);
  MPI_Intercomm_merge(across, rank, &merged);
  MPI_Barrier(merged);
  MPI_Comm_free(&merged);
  MPI_Comm_free(&across);
}

static void* ask_if_finalized(void* unused) {
  void (*begin)(const char*) = dlsym(RTLD_DEFAULT, "mpiwatch_region_begin");
  void (*end)(void) = dlsym(RTLD_DEFAULT, "mpiwatch_region_end");
  CHECK(begin != NULL && end != NULL);
  for (int finalized = 0; !finalized; usleep(100)) {
    begin("beside MPI_Finalize");
    MPI_Finalized(&finalized);
    end();
  }
  return unused;
}

static void thread_in_finalize(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, ask_if_finalized, NULL);
}

// As a daemon does. Hydra's own line to the rank must stay open.
static void close_inherited_descriptors(void) {
  const char* launcher = getenv("PMI_FD");
  for (int descriptor = 3; descriptor < 1024; ++descriptor) {
    if (launcher == NULL || descriptor != atoi(launcher)) close(descriptor);
  }
}

static void thread_exit(void) { fputs("kept", fopen("unflushed", "w")); }

static char* guard_page;

static void mend_fault(int number) {
  (void)number;
  mprotect(guard_page, 1,
           PROT_READ | PROT_WRITE);  // NOLINT(bugprone-signal-handler)
}

static void handled_faults(void) {
  guard_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // With a hold on each, these would outlast the test's patience.
  for (int i = 0; i < 20000; ++i) {
    mprotect(guard_page, 1, PROT_NONE);
    *(volatile char*)guard_page = 1;
  }
}

static sigjmp_buf recovery;

static void recover(int number) {
  siglongjmp(recovery, number);  // NOLINT(bugprone-signal-handler)
}

static void jump_from_fault(void) {
  if (sigsetjmp(recovery, 1) == 0) raise(SIGFPE);
}

#ifdef THREAD_LOCAL_BYTES
_Thread_local char large_array[THREAD_LOCAL_BYTES];
#endif

static void full_tables(void) {
  static MPI_Request requests[2 * kMany];
  static int received[kMany];
  for (int i = 0; i < kMany; ++i)
    MPI_Irecv(&received[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
  for (int i = 0; i < kMany; ++i)
    MPI_Isend(&size, 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[kMany + i]);
  MPI_Waitall(2 * kMany, requests, MPI_STATUSES_IGNORE);
  CHECK(received[kMany - 1] == size);
  MPI_Comm comm;
  for (int i = 0; i < kManyComms; ++i) MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Barrier(comm);
}

static void files_and_windows(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR,
                MPI_INFO_NULL, &file);
  MPI_File_write_at_all(file, (MPI_Offset)sizeof rank * rank, &rank, 1, MPI_INT,
                        MPI_STATUS_IGNORE);
  MPI_File_read_at(file, (MPI_Offset)sizeof rank * rank, &value, 1, MPI_INT,
                   MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  CHECK(value == rank);
  MPI_Win window;
  int* base = NULL;
  // MPICH 4.0 misplaces a window of fewer than 16 bytes.
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, 1 - rank, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK(*base == 1 - rank);
  MPI_Win_free(&window);
}

static void spawn(void) {
  MPI_Comm others;
  char* arguments[] = {"spawned", NULL};
  MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                 &others, MPI_ERRCODES_IGNORE);
  MPI_Comm_disconnect(&others);
}

static void spawned(void) {
  MPI_Comm parent;
  MPI_Comm_get_parent(&parent);
  MPI_Comm_disconnect(&parent);
}

// It goes on until the test lets it end.
static void steady(void) {
  close(creat("started", 0600));
  for (int done = 0; !done; usleep(10000)) {
    done = access("stop", F_OK) == 0;
    MPI_Bcast(&done, 1, MPI_INT, 0, MPI_COMM_WORLD);
  }
}

#if MPI_VERSION >= 4
static void large_counts(void) {
  int in = 0;
  MPI_Request request;
  MPI_Sendrecv_c(&rank, 1, MPI_INT, 1 - rank, 0, &in, 1, MPI_INT, 1 - rank, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Allreduce_init_c(&in, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &request);
  MPI_Start(&request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  CHECK(value == 1);
}

static int session(void) {
  MPI_Session handle;
  MPI_Group group;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle);
  MPI_Group_from_session_pset(handle, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                             &comm);
  MPI_Comm_rank(comm, &rank);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  if (rank == 0) puts("ok");
  return MPI_Session_finalize(&handle);
}
#endif

static void finalize(void) { MPI_Finalize(); }

static int finalizes_last;
__attribute__((destructor)) static void destroy(void) {
  if (finalizes_last) MPI_Finalize();
}

#define CASE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*run)(void);
} kCases[] = {CASE(ignored_arguments),
              CASE(error_returns),
              CASE(threads),
              CASE(callbacks),
              CASE(children),
              CASE(handled_faults),
              CASE(jump_from_fault),
              CASE(full_tables),
              CASE(files_and_windows),
              CASE(spawn),
              CASE(spawned),
              CASE(steady),
              CASE(serial_child),
              CASE(intercommunicator),
              CASE(thread_in_finalize),
              CASE(thread_exit),
#if MPI_VERSION >= 4
              CASE(large_counts)
#endif
};

int main(int argc, char** argv) {
  program = argv[0];
  const char* name = argc > 1 ? argv[1] : "plain";
  if (strcmp(name, "without_mpi") == 0) return 0;
  if (strcmp(name, "fails_without_mpi") == 0) return 3;
  if (strcmp(name, "jump_from_fault") == 0) signal(SIGFPE, recover);
  if (strcmp(name, "exec") == 0) return execl(program, program, "plain", NULL);
  if (strcmp(name, "handled_faults") == 0)
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = mend_fault}, NULL);
  if (strcmp(name, "close_early") == 0) close_inherited_descriptors();
  if (strcmp(name, "at_exit") == 0) atexit(finalize);
#if MPI_VERSION >= 4
  if (strcmp(name, "session") == 0) return session();
#endif

  int provided = 0;
  MPI_Init_thread(
      &argc, &argv,
      strcmp(name, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
      &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (size_t i = 0; i < sizeof kCases / sizeof *kCases; ++i) {
    if (strcmp(name, kCases[i].name) == 0) kCases[i].run();
  }
  sum_ranks();
  if (rank == 0 && strcmp(name, "spawned") != 0) puts("ok");
  finalizes_last = strcmp(name, "destructor") == 0;
  if (strcmp(name, "at_exit") != 0 && !finalizes_last) MPI_Finalize();

  if (strcmp(name, "close_descriptors") == 0) {
    fflush(stdout);
    for (int descriptor = 0; descriptor < 1024; ++descriptor) close(descriptor);
    // These take the numbers of the standard streams. Nothing of ours may land
    // there.
    for (int i = 0; i < 3; ++i) open("reused", O_CREAT | O_WRONLY, 0600);
  }
  if (strcmp(name, "thread_exit") == 0) pthread_exit(NULL);
  return strcmp(name, "status") == 0 ? 42 : 0;
}
