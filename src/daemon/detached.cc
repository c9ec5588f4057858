#include "daemon/detached.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <initializer_list>

#include "attach/spawn.h"
#include "probe/topology.h"

namespace mpiwatch {
namespace {

constexpr size_t kThreadStackBytes = 4 << 20;

void RaiseSoftLimit(__rlimit_resource resource, rlim_t wanted) {
  rlimit limit;
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur >= wanted) return;
  limit.rlim_cur = std::min(wanted, limit.rlim_max);
  setrlimit(resource, &limit);
}

}  // namespace

void FitThreadsToLimits() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kThreadStackBytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  // Each thread's arena would reserve 64 MiB.
  mallopt(M_ARENA_MAX, 1);
}

void PrepareDetachedProcess() {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT})
    sigdelset(&blocked, fault);
  sigprocmask(SIG_SETMASK, &blocked, nullptr);
  unsetenv("DEBUGINFOD_URLS");
  // A command that we run, and that hangs, must not keep the slots' lock.
  fcntl(attach::kHandedDescriptor, F_SETFD, FD_CLOEXEC);
  RaiseSoftLimit(RLIMIT_NOFILE, 4096);  // Each rank takes a few.
  RaiseSoftLimit(RLIMIT_STACK, kThreadStackBytes);
  RaiseSoftLimit(RLIMIT_FSIZE,
                 RLIM_INFINITY);  // A large job's report is large.
  // We have inherited the first rank's CPUs, and would slow that rank alone.
  MoveOwnThreads({});
}

}  // namespace mpiwatch
