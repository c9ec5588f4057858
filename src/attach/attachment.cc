#include "attach/attachment.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "attach/limits.h"
#include "attach/spawn.h"
#include "attach/task_identity.h"
#include "attach/task_link.h"
#include "base/clock.h"
#include "base/deadlines.h"
#include "base/system.h"
#include "base/text.h"

namespace mpiwatch::attach {
namespace {

constexpr int kMostHelperStarts = 3;

void CloseKeepingErrno(int descriptor) {
  const int error = errno;
  close(descriptor);
  errno = error;
}

// Reserves every page now: touching one that is not there would be a SIGBUS.
bool Reserve(int file) {
  rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
      limit.rlim_cur < sizeof(slot::Rank)) {
    errno = EFBIG;  // Trying would raise SIGXFSZ.
    return false;
  }
  while ((errno = posix_fallocate(file, 0, sizeof(slot::Rank))) == EINTR) {
  }
  return errno == 0;
}

void SleepUntil(int64_t ns) {
  ns = std::min(ns, base::NowNs() + 100 * base::kMillisecondNs);
  const timespec until = {ns / base::kSecondNs, ns % base::kSecondNs};
  if (ns > 0) clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

}  // namespace

int Attachment::StartHelper(int directory) const {
  if (helper_is_on_host_) return ENOSYS;
  return SpawnDetached({program_, "helper", node_directory_}, directory,
                       Stderr::kClose);
}

slot::Rank* Attachment::CreateSlot(int directory, const Place& place,
                                   const slot::Job& job, bool abandoned) {
  char* name = slot_name_;
  base::Format(name, sizeof slot_name_, "%s%d-%" PRIx64, kSlotPrefix, getpid(),
               base::NowNs());
  const int file =
      openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  void* memory = Reserve(file)
                     ? mmap(nullptr, sizeof(slot::Rank), PROT_READ | PROT_WRITE,
                            MAP_SHARED, file, 0)
                     : MAP_FAILED;
  CloseKeepingErrno(file);
  if (memory == MAP_FAILED) {
    const int error = errno;
    unlinkat(directory, name, 0);
    errno = error;
    return nullptr;
  }
  slot::Rank& rank = *static_cast<slot::Rank*>(memory);
  rank.pid = rank.inner_pid = getpid();
  rank.pid_namespace = sees_helper_ ? 0 : OwnPidNamespace();
  rank.main_thread = getpid();
  rank.attached_ns = base::NowNs();
  rank.task = task_name_ != nullptr;
  rank.abandoned = abandoned;
  rank.rank = place.rank;
  rank.size = place.size;
  rank.job = job;
  if (rank.task) {
    base::CopyText(rank.task_name, task_name_);
    rank.init_ns = base::NowNs();
    rank.phase = slot::Phase::kRunning;
  }
  rank.magic.Publish(slot::kRankMagic);
  return &rank;
}

int Attachment::OpenPipeForDeathHold() const {
  int ends[2] = {};
  return may_need_death_hold_ && pipe2(ends, O_CLOEXEC) == 0 ? ends[1] : 0;
}

bool Attachment::Attach(const Place& place, const char* program,
                        const char* task_name) {
  task_name_ = task_name;
  local_rank_ = place.local_rank;
  const bool in_step = place.launched && InCgroupOfStep();
  step_ends_with_ranks_ = in_step && !UnderMpirun();
  // Open MPI's daemons outlive a failed rank by a second, and Hydra's do not.
  // An MPI rank takes the job with it, so only a monitor is left to report.
  may_need_death_hold_ =
      in_step && getenv("OMPI_COMM_WORLD_RANK") == nullptr &&
      (task_name != nullptr ||
       (place.local_rank == 0 && InheritedLaunchId() != nullptr));
  const char* node_tasks = getenv("SLURM_GTIDS");
  ends_step_on_node_ = may_need_death_hold_ && step_ends_with_ranks_ &&
                       node_tasks != nullptr &&
                       strchr(node_tasks, ',') == nullptr;
  base::CopyText(program_, program);
  const char* host_slots = getenv(kHostSlotsVariable);
  helper_is_on_host_ = host_slots != nullptr;
  if (!helper_is_on_host_ && access(program, X_OK) != 0) {
    if (place.rank == 0) {
      base::PrintLine("not watching: cannot start the helper %s: %s", program,
                      strerror(errno));
    }
    return false;
  }
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  if (const char* limit = FindTightLimit()) {
    if (place.local_rank == 0) {
      base::PrintLine(
          "not watching %s: the job may need all that is left of its limit on "
          "%s",
          host, limit);
    }
    return false;
  }
  slot::Job job;
  if (place.trains) {
    IdentifyTaskJob(ReadTaskScope(), job);
  } else {
    IdentifyJob(place, job);
  }
  NameSlotDirectory(job.id, node_directory_);
  if (helper_is_on_host_) base::CopyText(node_directory_, host_slots);
  sees_helper_ = IsOfOwnPidNamespace(node_directory_);
  // Without /proc, the helper could not find us. It watches from outside.
  if (!sees_helper_ && OwnPidNamespace() == 0) return false;

  int directory = -1;
  for (int attempt = 0; attempt < 3 && rank_ == nullptr; ++attempt) {
    if (directory >= 0) close(directory);
    directory = OpenSlotDirectory(node_directory_);
    if (directory >= 0) rank_ = CreateSlot(directory, place, job, false);
    // Retry only if an exiting helper removed the directory under us.
    if (errno != ENOENT) break;
  }
  int error = rank_ == nullptr ? errno : 0;
  if (error == 0 && !helper_is_on_host_ &&
      flock(directory, LOCK_EX | LOCK_NB) == 0)
    error = StartHelper(directory);
  if (directory >= 0) close(directory);
  if (error == 0) {
    if (TaskLink around = {}; sees_helper_ && around.Inherit())
      around.Delegate();
    return true;
  }

  if (place.local_rank == 0 && rank_ == nullptr) {
    base::PrintLine("not watching %s: no shared memory in %s: %s", host,
                    kSharedMemory, strerror(error));
  } else if (place.local_rank == 0) {
    base::PrintLine("not watching %s: cannot start the helper %s: %s", host,
                    program, strerror(error));
  }
  if (rank_ != nullptr) munmap(rank_, sizeof(slot::Rank));
  rank_ = nullptr;
  RemoveOwnFiles();
  return false;
}

void Attachment::RemoveOwnFiles() const {
  char path[sizeof node_directory_ + sizeof slot_name_];
  base::Format(path, sizeof path, "%s/%s", node_directory_, slot_name_);
  unlink(path);
  rmdir(node_directory_);
}

pid_t Attachment::HelperPid() const {
  return sees_helper_ ? rank_->mailbox.helper.get() : 0;
}

int64_t Attachment::NextCheckNs() const {
  return std::clamp<int64_t>(rank_->mailbox.check_helper_ns,
                             base::ToNs(deadline::kAdoptionCheck),
                             base::ToNs(deadline::kHelperCheck));
}

// A helper that was stopped while its ranks run would make a healthy node look
// frozen. To one that is only short of CPU time, the signal means nothing.
void Attachment::ContinueStoppedHelper() {
  const uint32_t looks = rank_->mailbox.helper_looks;
  const pid_t helper = HelperPid();
  if (helper > 0 && looks == helper_looks_seen_) kill(helper, SIGCONT);
  helper_looks_seen_ = looks;
}

bool Attachment::CheckHelper() {
  if (helper_lost_ || rank_->mailbox.dismissed) return false;
  const bool taken_up = rank_->mailbox.helper != 0;
  // Somebody may have cleaned /dev/shm under a helper that is well.
  if (taken_up && access(node_directory_, F_OK) != 0 &&
      (!sees_helper_ || kill(HelperPid(), 0) == 0))
    return true;
  const int directory = OpenSlotDirectory(node_directory_);
  if (directory < 0) return true;
  if (flock(directory, LOCK_EX | LOCK_NB) != 0) {
    close(directory);
    ContinueStoppedHelper();
    return true;
  }
  if (!taken_up && ++helper_starts_ < kMostHelperStarts) {
    // No helper has mapped our slot: the last one was exiting as we attached,
    // or the one that we started failed at once.
    StartHelper(directory);
    close(directory);
    return true;
  }
  const bool first_to_know = helper_lost_.Replace(false, true);
  const bool speaks =
      first_to_know &&
      (taken_up ? rank_->mailbox.speaks_for_node.get() : local_rank_ == 0);
  if (speaks) {
    char host[HOST_NAME_MAX + 1] = {};
    gethostname(host, HOST_NAME_MAX);
    base::PrintLine("no longer watching %s: the helper %s %s", host, program_,
                    taken_up ? "was killed" : "does not run");
  }
  // Start a helper that only writes a last record, saying that this node is no
  // longer watched. Otherwise the other nodes would take it for frozen.
  const bool leaves_word =
      speaks && taken_up && !helper_is_on_host_ &&
      CreateSlot(directory, {true, rank_->rank, rank_->size, 0}, rank_->job,
                 true) != nullptr &&
      StartHelper(directory) == 0;
  if (!leaves_word) RemoveOwnFiles();
  close(directory);
  return false;
}

// The check takes five system calls on the rank's own core. The rank that
// speaks for the node always makes it, and the others only if the helper has
// not looked at them since their last turn.
bool Attachment::CheckHelperRoutinely() {
  const slot::Mailbox& mailbox = rank_->mailbox;
  const uint32_t looks = mailbox.helper_looks;
  if (mailbox.speaks_for_node || looks == helper_looks_seen_ ||
      mailbox.dismissed || helper_lost_)
    return CheckHelper();
  helper_looks_seen_ = looks;
  return true;
}

// SIGURG is ignored by default, so a pid that was used again does no harm.
void Attachment::WakeHelper() const {
  if (const pid_t helper = HelperPid(); helper > 0) kill(helper, SIGURG);
  if (sees_helper_) return;
  ++rank_->mailbox.rings;
  base::Wake(rank_->mailbox.rings);
}

bool Attachment::Hold(slot::Need need, int64_t most_ns) {
  if (helper_lost_ || rank_->mailbox.dismissed) return false;
  slot::Mailbox& mailbox = rank_->mailbox;
  int64_t deadline = base::NowNs() + most_ns;
  if (need == slot::Need::kLastWord) mailbox.last_word_ends_ns = deadline;
  mailbox.need = need;
  const uint32_t ticket = mailbox.holds_begun.fetch_add(1) + 1;
  WakeHelper();
  for (;;) {
    const uint32_t released = mailbox.holds_released.load();
    if (static_cast<int32_t>(released - ticket) >= 0 || mailbox.dismissed)
      return true;
    if (need == slot::Need::kLastWord)
      deadline = std::min<int64_t>(deadline, mailbox.last_word_ends_ns);
    const int64_t left = deadline - base::NowNs();
    if (left <= 0) return false;
    base::Sleep(mailbox.holds_released, released, left);
  }
}

slot::Ending* Attachment::BeginEnding(int code) {
  slot::Ending& ending = rank_->ending;
  if (!ending.kind.Replace(slot::EndKind::kNone, slot::EndKind::kWriting))
    return nullptr;
  ending.error = errno;
  ending.thread_stack = {};
  ending.has_mpi_error = false;
  ending.code = code;
  ending.tid = static_cast<pid_t>(syscall(SYS_gettid));
  ending.sender = 0;
  ending.unix_ns = base::NowNs(CLOCK_REALTIME);
  ending.fault_address = 0;
  ending.stack = {};
  return &ending;
}

void Attachment::NoteHandledSignal(int number, pid_t sender) {
  slot::HandledSignal& handled = rank_->handled_signal;
  handled.code = number;
  handled.sender = sender;
  handled.survived = false;
  handled.unix_ns.Publish(base::NowNs(CLOCK_REALTIME));
}

void Attachment::AwaitTurnToLeave() const {
  const slot::Mailbox& mailbox = rank_->mailbox;
  if (mailbox.helper_exits_first) AwaitHelperExit(HelperPid());
  SleepUntil(mailbox.leave_at_ns);
}

void Attachment::HoldExit() {
  constexpr int64_t kSliceNs = 250 * base::kMillisecondNs;
  for (int64_t held = 0; held < base::ToNs(deadline::kExitHold);
       held += kSliceNs) {
    if (!CheckHelper() || Hold(slot::Need::kJobReported, kSliceNs))
      return AwaitTurnToLeave();
  }
  if (rank_->mailbox.speaks_for_node) {
    base::PrintLine(
        "the helper did not answer for %d s, so the report may be incomplete",
        static_cast<int>(deadline::kExitHold));
  }
}

void Attachment::HoldDeath() {
  if (step_ends_with_ranks_ &&
      Hold(slot::Need::kJobReported, base::ToNs(deadline::kExitHold)))
    AwaitTurnToLeave();
}

void Attachment::ServePrintOrder() {
  slot::Mailbox& mailbox = rank_->mailbox;
  if ((mailbox.orders.load() & slot::kPrint) == 0) return;
  base::WriteAll(STDERR_FILENO, base::View(mailbox.message));
  mailbox.orders.fetch_and(~slot::kPrint);
  WakeHelper();
}

}  // namespace mpiwatch::attach
