#include "attach/task_link.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>

#include "attach/identity.h"
#include "attach/limits.h"
#include "attach/spawn.h"
#include "base/clock.h"
#include "base/deadlines.h"
#include "base/system.h"
#include "base/text.h"
#include "settings/environment.h"

namespace mpiwatch::attach {
namespace {

bool HasHelper(const char* path) {
  const int directory =
      open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (directory < 0) return false;
  const bool locked = flock(directory, LOCK_SH | LOCK_NB) != 0;
  close(directory);
  return locked;
}

// Each launch has its own, and one helper serves several launches.
void CopySettings(slot::Task& task) {
  size_t used = 0;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const char* name = strstr(*entry, "MPIWATCH_");
    const size_t bytes = strlen(*entry) + 1;
    const bool ours = name == *entry || (name == *entry + 5 && **entry == 'O');
    if (!ours || strncmp(name, "MPIWATCH_LAUNCH_", 16) == 0 ||
        used + bytes >= sizeof task.settings)
      continue;
    memcpy(task.settings + used, *entry, bytes);
    used += bytes;
  }
}

void DescribeTask(const TaskScope& scope, const char* name, slot::Task& task) {
  task.magic = slot::kTaskMagic;
  task.kind = scope.kind;
  task.rank = scope.rank;
  task.size = scope.size;
  task.started_ns = base::NowNs();
  task.has_monitor =
      scope.kind == slot::TaskKind::kStepTask && InheritedLaunchId() != nullptr;
  task.under_script = getenv(kRootVariable) != nullptr &&
                      scope.kind != slot::TaskKind::kBatchScript;
  task.interactive = isatty(STDIN_FILENO) != 0 || isatty(STDERR_FILENO) != 0;
  IdentifyTaskJob(scope, task.job);
  base::CopyText(task.name, name);
  CopySettings(task);
}

// The helper takes up a slot when it has its whole size. False and errno if the
// task has none; it may have had one already.
bool CreateTaskSlot(int directory, const slot::Task& task) {
  char name[32];
  base::Format(name, sizeof name, "%s%d", kTaskSlotPrefix, task.pid);
  const int file =
      openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return errno == EEXIST;
  const bool whole = write(file, &task, sizeof task) == sizeof task;
  close(file);
  if (whole) return true;
  unlinkat(directory, name, 0);
  errno = ENOSPC;
  return false;
}

}  // namespace

pid_t TaskLink::OwnPid() { return getpid(); }

bool TaskLink::Inherit() {
  const char* text = getenv(kRootVariable);
  if (text == nullptr) return false;
  const char* end = text + strlen(text);
  const auto next_word = [&](std::from_chars_result read) {
    return std::min(read.ptr + 1, end);
  };
  text = next_word(std::from_chars(text, end, hash_, 16));
  text = next_word(std::from_chars(text, end, root_));
  const char* host_slots = getenv(kHostSlotsVariable);
  if (host_slots == nullptr) {
    base::CopyText(directory_, text);
    return true;
  }
  // In a container, the host's shared memory has another path.
  base::Format(directory_, sizeof directory_, "%.*s%s",
               static_cast<int>(base::BaseName(host_slots) - host_slots),
               host_slots, base::BaseName(text));
  return IsOfOwnPidNamespace(directory_);
}

// A helper that a step starts cannot serve other steps if it dies with that
// one. The batch script's outlives them all.
int TaskLink::OpenDirectoryFor(const TaskScope& scope,
                               SlotDirectoryPath& path) const {
  char id[64];
  base::Format(id, sizeof id, "job-%" PRIx64, base::HashText(scope.allocation));
  NameSlotDirectory(id, path);
  if (const int step = ReadCount("SLURM_STEP_ID");
      step >= 0 && InCgroupOfStep() && !HasHelper(path)) {
    const size_t length = strlen(id);
    base::Format(id + length, sizeof id - length, ".%d", step);
    NameSlotDirectory(id, path);
  }
  return OpenSlotDirectory(path);
}

void TaskLink::Register(const TaskScope& scope, const char* program,
                        const char* name) {
  static slot::Task task;
  DescribeTask(scope, name, task);
  task.pid = FindTaskRoot(scope);
  // This also makes sure that writing the slot raises no SIGXFSZ.
  const bool possible =
      task.pid != 0 && FindTightLimit() == nullptr &&
      (program != nullptr ? access(program, X_OK) == 0 : HasHelper(directory_));
  int directory = -1;
  bool made = false;
  // An exiting helper may remove the directory under us.
  for (int attempt = 0; possible && attempt < 3 && !made; ++attempt) {
    if (directory >= 0) close(directory);
    directory = program != nullptr ? OpenDirectoryFor(scope, directory_)
                                   : OpenSlotDirectory(directory_);
    made = directory >= 0 && CreateTaskSlot(directory, task);
    if (!made && errno != ENOENT) break;
  }
  hash_ = scope.hash;
  root_ = made ? task.pid : 0;
  // Any process but the root may have a pipe whose reader waits for its end.
  const Stderr stderr_of_job = is_root() ? Stderr::kKeep : Stderr::kClose;
  if (made && program != nullptr && flock(directory, LOCK_EX | LOCK_NB) == 0 &&
      SpawnDetached({program, "job-helper", directory_, task.job.id}, directory,
                    stderr_of_job) != 0) {
    char slot_name[32];
    base::Format(slot_name, sizeof slot_name, "%s%d", kTaskSlotPrefix, root_);
    unlinkat(directory, slot_name, 0);
    rmdir(directory_);
    root_ = 0;
  }
  if (directory >= 0) close(directory);
  if (root_ != 0) RingHelper();
  // Also after a failure, so that the task's other processes do not try again.
  char value[sizeof directory_ + 48];
  base::Format(value, sizeof value, "%" PRIx64 " %d %s", hash_, root_,
               directory_);
  // bash has a setenv of its own, and overwrites what that sets as it starts.
  const auto set =
      reinterpret_cast<decltype(&setenv)>(dlsym(RTLD_NEXT, "setenv"));
  if (set != nullptr) set(kRootVariable, value, 1);
}

int TaskLink::OpenSlot() const {
  char path[sizeof directory_ + 32];
  base::Format(path, sizeof path, "%s/%s%d", directory_, kTaskSlotPrefix,
               root_);
  return root_ != 0 ? open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
}

slot::Task* TaskLink::slot() {
  if (slot_ != nullptr) return slot_;
  const int file = OpenSlot();
  if (file < 0) return nullptr;
  struct stat status = {};
  void* memory = base::Stat(file, "", status) && status.st_uid == geteuid() &&
                         status.st_size == sizeof(slot::Task)
                     ? mmap(nullptr, sizeof(slot::Task), PROT_READ | PROT_WRITE,
                            MAP_SHARED, file, 0)
                     : MAP_FAILED;
  close(file);
  if (memory != MAP_FAILED) slot_ = static_cast<slot::Task*>(memory);
  return slot_;
}

// A helper that has not made the link yet will look at the slots when it has.
// SIGURG is ignored by default, so a pid that was used again does no harm.
void TaskLink::RingHelper() const {
  char link[sizeof directory_ + sizeof kHelperLink];
  char target[16] = {};
  const size_t length = strlen(directory_);
  memcpy(link, directory_, length);
  link[length] = '/';
  memcpy(link + length + 1, kHelperLink, sizeof kHelperLink);
  if (readlink(link, target, sizeof target - 1) <= 0) return;
  if (const pid_t helper = atoi(target); helper > 1) kill(helper, SIGURG);
}

bool TaskLink::PermitHelper() {
  // Without Yama, the kernel refuses the call.
  if (helper_ == 0 && prctl(PR_SET_PTRACER, 0) != 0) return false;
  if (helper_ == 0 && slot() != nullptr) {
    // A helper that has not come by then never will.
    const int64_t left_ns =
        slot_->started_ns + base::ToNs(deadline::kTaskHeard) - base::NowNs();
    if (left_ns > 0) base::Sleep(slot_->helper, 0, left_ns);
    helper_ = static_cast<pid_t>(slot_->helper.load());
  }
  if (helper_ > 0) prctl(PR_SET_PTRACER, helper_);
  return true;
}

void TaskLink::Delegate() {
  if (slot() == nullptr) return;
  slot_->delegates[slot_->delegates_used.AddAtomically(1) %
                   slot::kMostDelegates] = getpid();
  RingHelper();
}

void TaskLink::ExpectRanks() {
  if (slot() == nullptr) return;
  slot_->expects_ranks = true;
  RingHelper();
}

void TaskLink::HoldExit(int status) {
  if (slot_ == nullptr || !is_root() || slot_->released != 0) return;
  slot_->exit_status = status;
  slot_->exit_error = errno;
  slot_->exit_unix_ns.Publish(base::NowNs(CLOCK_REALTIME));
  RingHelper();
  const int64_t start_ns = base::NowNs();
  for (int64_t held_ns = 0; slot_->released == 0;
       held_ns = base::NowNs() - start_ns) {
    const double most_s =
        slot_->exit_heard ? deadline::kExitHold : deadline::kTaskHeard;
    const auto helper = static_cast<pid_t>(slot_->helper.load());
    if (held_ns >= base::ToNs(most_s) || (helper > 0 && kill(helper, 0) != 0))
      return;
    base::Sleep(slot_->released, 0, base::ToNs(deadline::kTaskHeard));
  }
  if (slot_->helper_exits_first)
    AwaitHelperExit(static_cast<pid_t>(slot_->helper.load()));
}

}  // namespace mpiwatch::attach
