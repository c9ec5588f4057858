#include "rank/lifecycle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "attach/preload_list.h"
#include "base/clock.h"
#include "base/deadlines.h"
#include "base/text.h"
#include "inspect/threads.h"
#include "rank/api.h"
#include "rank/containers.h"
#include "rank/glibc_only.h"
#include "rank/installation.h"
#include "rank/language_bindings.h"
#include "rank/launcher.h"
#include "rank/loaded_code.h"
#include "rank/plain_task.h"
#include "rank/python.h"
#include "rank/recorder.h"
#include "rank/signals.h"
#include "rank/watcher.h"
#include "settings/environment.h"

namespace mpiwatch::rank {
namespace {

attach::Attachment attachment;
bool tried_to_attach;

void ForgetInChild() {
  // A supervisor forks first, and its child then becomes the rank in MPI_Init.
  if (const slot::Rank* parent = attachment.rank())
    tried_to_attach = parent->phase != slot::Phase::kBeforeInit;
  attachment.Forget();
  StopRecordingInChild();
}

void Attach(const attach::Place& place) {
  if (tried_to_attach) return;
  tried_to_attach = true;
  if (Disabled() || !attachment.Attach(place, FindInstallation().program))
    return;
  AfterForkInChild(ForgetInChild);
  ApplyTimeouts(*attachment.rank());
  StartWatcher(attachment);
}

// Whether this process is the rank itself. Its children inherit the launcher's
// variables too, so the rank exports its pid, which only `exec` preserves.
bool ClaimRank() {
  const char* owner = getenv(attach::kRankPidVariable);
  if (owner != nullptr) return atoi(owner) == getpid();
  char pid[16];
  base::Format(pid, sizeof pid, "%d", getpid());
  setenv(attach::kRankPidVariable, pid, 1);
  return true;
}

// Null in a child process. The pid is checked because a child of `vfork` or of
// a raw `clone` runs no fork handlers, and so still sees the parent's slot.
slot::Rank* OwnSlot() {
  slot::Rank* rank = attachment.rank();
  return rank != nullptr && rank->inner_pid == getpid() ? rank : nullptr;
}

// False if an earlier sign of the end is noted already.
[[gnu::noinline]] bool NoteEnding(slot::EndKind kind, int code,
                                  const slot::MpiError* error = nullptr) {
  slot::Ending* ending = attachment.BeginEnding(code);
  if (ending == nullptr) return false;
  ending->has_mpi_error = error != nullptr;
  if (error != nullptr) ending->mpi_error = *error;
  const auto& frame =
      *static_cast<const slot::FrameRecord*>(__builtin_frame_address(0));
  const slot::Registers caller = {
      frame.return_address(),
      reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()), frame.caller_frame,
      0};
  if (error != nullptr || attachment.rank()->phase != slot::Phase::kFinalized) {
    ending->stack = inspect::CopyStack(ending->tid, caller, ending->stack_bytes,
                                       sizeof ending->stack_bytes);
  }
  ending->kind.Publish(kind);
  return true;
}

bool IsInErrorHandler(const slot::Rank& rank) {
  return rank.ending.kind.Acquire() == slot::EndKind::kFault &&
         rank.ending.has_mpi_error;
}

void HoldForRecord() {
  attachment.Hold(slot::Need::kRecordSaved, base::ToNs(deadline::kAbortHold));
}

// Registered before the program's own handlers, so it runs after them, and
// after an MPI_Finalize that one of them makes.
void AtExit(int status, void*) {
  FinishLaunch(status);
  slot::Rank* rank = OwnSlot();
  if (rank == nullptr || rank->abandoned) return FinishTask(status);
  // Flush now, rather than later in `exit`: the launcher may kill the rank
  // during the hold below, and buffered output would be lost.
  fcloseall();
  NoteEnding(slot::EndKind::kExit, status & 0xff);
  attachment.HoldExit();
}

// A process that a launcher has started with an MPI library mapped. Under
// `exec` it is watched already, and may never call MPI_Init.
bool IsRankFromTheStart(const attach::Place& place) {
  return place.launched && getenv(attach::kTaskVariable) == nullptr &&
         StartedWithMpi() && ClaimRank();
}

// glibc gives a constructor the arguments of main.
[[gnu::constructor]] void AtLoad(int argument_count, char** arguments) {
  if (!OnGlibc()) return;
  const int saved_errno = errno;
  on_exit(AtExit, nullptr);
  const attach::Place place = attach::ReadPlace();
  // A program that only links the library has asked for nothing but MPI.
  const bool plain = argument_count > 0 && attach::IsPreloaded();
  if (Disabled()) {
    StayOutOfLaunch();
  } else if (!JoinLauncher() && !IsBehindMpi()) {
    if (IsRankFromTheStart(place)) {
      Attach(place);
      if (attachment.rank() != nullptr) InstallEarlyHandler(attachment);
    } else if (plain && getenv(attach::kRankPidVariable) == nullptr) {
      JoinTask(arguments);
    }
  }
  if (plain && getauxval(AT_SECURE) == 0)
    PrepareContainer(arguments, place.launched);
  dlerror();
  errno = saved_errno;
}

}  // namespace

attach::Attachment& ThisRank() { return attachment; }

bool Disabled() {
  // A set-id program must not write where its caller's environment says.
  return !OnGlibc() || getauxval(AT_SECURE) != 0 ||
         ParseSwitch(ReadSetting("MPIWATCH_DISABLE")) == Switch::kOn;
}

void EnterInit(const attach::Place& place) {
  // A process with a launch id but none of the launcher's rank variables is a
  // rank's child with a cleaned environment. It must not register as rank 0.
  const bool stowaway = !place.launched &&
                        ReadSetting(attach::kLaunchIdVariable) != nullptr &&
                        getenv(attach::kTaskVariable) == nullptr;
  // A child of a raw `clone` has run no fork handler.
  if (attachment.rank() != nullptr && OwnSlot() == nullptr) ForgetInChild();
  if (!stowaway) Attach(place);
  slot::Rank* rank = attachment.rank();
  if (rank == nullptr || rank->phase != slot::Phase::kBeforeInit) return;
  rank->main_thread = static_cast<pid_t>(syscall(SYS_gettid));
  NoteLoadedCode(rank->code_before_init);
  rank->phase.Publish(slot::Phase::kInInit);
  FindLanguageBindings();
  NoteHandlersBeforeInit();
  StartRecording(*rank);
}

void LeaveInit(int world_rank, int size, const char* mpi_version) {
  slot::Rank& rank = *attachment.rank();
  base::CopyText(rank.mpi, mpi_version);
  if (size == 1 && rank.size > 1) {
    rank.singleton = true;  // Keep the rank number that the launcher gave.
  } else {
    rank.rank = world_rank;
    rank.size = size;
  }
  if (rank.init_ns == 0) {
    NoteLoadedCode(rank.code_after_init);
    rank.init_ns = base::NowNs();
  }
  rank.phase.Publish(slot::Phase::kRunning);
  InstallHandlers(attachment);
  JoinPython(rank);
  attachment.WakeHelper();
}

void Withdraw(const char* mpi_version) {
  if (!Disabled() && attach::ReadPlace().rank == 0) {
    base::PrintLine("not watching: this build does not know the ABI of %s",
                    mpi_version);
  }
  tried_to_attach = true;
  if (slot::Rank* rank = attachment.rank()) rank->abandoned = true;
}

void EnterFinalize() {
  ForgetSurvivedFault(*attachment.rank());
  // The helper is not woken. It would take some rank's CPU just now, and MPICH
  // before 4.2 can stall for ever when ranks enter this call apart.
  attachment.rank()->phase = slot::Phase::kInFinalize;
}

void LeaveFinalize() {
  attachment.rank()->phase.Publish(slot::Phase::kFinalized);
  attachment.WakeHelper();
}

void NoteAbort(int code) {
  const slot::Rank* rank = OwnSlot();
  if (rank == nullptr || rank->abandoned) return;
  if (NoteEnding(slot::EndKind::kAbort, code) || IsInErrorHandler(*rank))
    HoldForRecord();
}

bool NoteMpiError(const slot::MpiError& error) {
  // A program that has survived errors expects them, and may have millions.
  constexpr int kMostNoted = 100;
  static base::Shared<int> noted;
  const slot::Rank* rank = OwnSlot();
  if (rank == nullptr || rank->abandoned || noted >= kMostNoted ||
      !NoteEnding(slot::EndKind::kFault, 0, &error))
    return false;
  if (noted.AddAtomically(1) == 0) HoldForRecord();
  return true;
}

void ForgetMpiError() {
  if (slot::Rank* rank = OwnSlot(); rank != nullptr && IsInErrorHandler(*rank))
    rank->ending.kind.Replace(slot::EndKind::kFault, slot::EndKind::kNone);
}

void NoteFatalMpiError(int code, const slot::MpiError& error) {
  const slot::Rank* rank = OwnSlot();
  if (rank == nullptr || rank->abandoned) return;
  // After MPI_Finalize, only a fault counts against a rank.
  const bool finalized = rank->phase == slot::Phase::kFinalized;
  if (NoteEnding(finalized ? slot::EndKind::kFault : slot::EndKind::kAbort,
                 finalized ? 0 : code, &error))
    HoldForRecord();
}

bool ReducesOverMpi() {
  const char* how = ReadSetting("MPIWATCH_REDUCE");
  return how != nullptr && strcasecmp(how, "mpi") == 0 && !Disabled();
}

}  // namespace mpiwatch::rank
