#include "rank/watcher.h"

#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <utility>

#include "attach/death_notice.h"
#include "attach/spawn.h"
#include "inspect/threads.h"
#include "rank/stacks.h"

namespace mpiwatch::rank {
namespace {

constexpr size_t kStackBytes = 1 << 20;
constexpr unsigned kCloseRangeUnshare = 2;
constexpr time_t kStopPatienceSeconds = 2;

pthread_t watcher;
base::Shared<pid_t> process_with_watcher;  // 0 if none is to be joined.

// Gives the watcher a descriptor table of its own. It then never takes a number
// that the program expects, and its stderr stays the job's even if the program
// reopens descriptor 2.
bool LeaveDescriptorTable() {
  if (!attach::CloseDescriptorsFrom(STDERR_FILENO + 1, kCloseRangeUnshare))
    return false;
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  return true;
}

void* Watch(void* argument) {
  auto& attachment = *static_cast<attach::Attachment*>(argument);
  slot::Rank& rank = *attachment.rank();
  slot::Mailbox& mailbox = rank.mailbox;
  mailbox.watcher_pipe =
      LeaveDescriptorTable() ? attachment.OpenPipeForDeathHold() : 0;
  if (attachment.ends_step_on_node()) attach::GiveHelperHeadStartAtEnd();
  pthread_setname_np(pthread_self(), "mpiwatch");
  rank.watcher = static_cast<pid_t>(syscall(SYS_gettid));
  attach::HaveKernelAnnounceEnd(mailbox.watcher_lives);
  for (;;) {
    base::Sleep(mailbox.orders, 0, attachment.NextCheckNs());
    const uint32_t orders = mailbox.orders.load();
    if (rank.abandoned || (orders & slot::kStopWatcher) != 0) break;
    if (orders == 0 && !attachment.CheckHelperRoutinely()) break;
    attachment.ServePrintOrder();
    if ((orders & slot::kInspect) != 0) {
      InspectThreads(rank);
      const bool urgent = inspect::IsUrgent(mailbox.inspection);
      mailbox.orders.fetch_and(~slot::kInspect);
      if (urgent) attachment.WakeHelper();
    }
    if ((orders & slot::kEndRank) != 0) _exit(attach::kEndedByUsStatus);
  }
  return nullptr;
}

// After pthread_exit in main, the last thread to end runs `exit`. The watcher
// must not be that one: its table lacks the files that `exit` flushes.
void StopWatcherWithMainThread(attach::Attachment& attachment) {
  static bool arranged;
  pthread_key_t at_thread_exit = 0;
  const auto stop = [](void* argument) {
    StopWatcher(*static_cast<attach::Attachment*>(argument));
  };
  if (syscall(SYS_gettid) == getpid() && !std::exchange(arranged, true) &&
      pthread_key_create(&at_thread_exit, stop) == 0)
    pthread_setspecific(at_thread_exit, &attachment);
}

// glibc takes the program's thread-local arrays out of each thread's stack.
size_t ThreadLocalBytes() {
  size_t bytes = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* sum) {
        for (int i = 0; i < library->dlpi_phnum; ++i) {
          if (library->dlpi_phdr[i].p_type == PT_TLS)
            *static_cast<size_t*>(sum) += library->dlpi_phdr[i].p_memsz;
        }
        return 0;
      },
      &bytes);
  return bytes;
}

}  // namespace

void StartWatcher(attach::Attachment& attachment) {
  // The thread inherits this mask, so it takes none of the program's signals.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, kStackBytes + ThreadLocalBytes());
  if (pthread_create(&watcher, &small_stack, Watch, &attachment) == 0) {
    process_with_watcher = getpid();
    StopWatcherWithMainThread(attachment);
  }
  pthread_attr_destroy(&small_stack);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool StopWatcher(attach::Attachment& attachment) {
  slot::Rank* rank = attachment.rank();
  if (rank == nullptr || !process_with_watcher.Replace(getpid(), 0))
    return false;
  rank->mailbox.orders.fetch_or(slot::kStopWatcher);
  base::Wake(rank->mailbox.orders);
  timespec deadline = {};
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec += kStopPatienceSeconds;
  if (pthread_timedjoin_np(watcher, nullptr, &deadline) != 0) return false;
  // The kernel counts a thread for a moment after it can be joined.
  while (syscall(SYS_tgkill, getpid(), rank->watcher.get(), 0) == 0 &&
         time(nullptr) <= deadline.tv_sec)
    sched_yield();
  rank->mailbox.orders.fetch_and(~slot::kStopWatcher);
  return true;
}

}  // namespace mpiwatch::rank
