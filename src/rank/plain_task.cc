#include "rank/plain_task.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "attach/identity.h"
#include "attach/task_name.h"
#include "rank/glibc_only.h"
#include "rank/installation.h"
#include "rank/python_uncaught.h"
#include "settings/environment.h"

namespace mpiwatch::rank {
namespace {

// They start tasks, or watch their own, and are none themselves.
constexpr const char* kNoTasks[] = {
    "mpiwatch",           "orted",       "prted",     "hydra_pmi_proxy",
    "hydra_bstrap_proxy", "flux-broker", "flux-shell"};

attach::TaskLink task;
void (*next_exit)(int);

bool MayBeTask() {
  const char* setting = ReadSetting("MPIWATCH_TASKS");
  return (setting == nullptr || ParseSwitch(setting) != Switch::kOff) &&
         getenv(attach::kTaskVariable) == nullptr &&
         std::ranges::none_of(kNoTasks, [](const char* name) {
           return strcmp(program_invocation_short_name, name) == 0;
         });
}

[[noreturn]] void ExitAtOnce(int status) {
  task.HoldExit(status & 0xff);
  if (next_exit != nullptr) next_exit(status);
  for (;;) syscall(SYS_exit_group, status);
}

[[gnu::constructor]] void FindNextExit() {
  next_exit = reinterpret_cast<void (*)(int)>(dlsym(RTLD_NEXT, "_exit"));
}

}  // namespace

attach::TaskLink& ThisTask() { return task; }

void JoinTask(char** arguments) {
  const attach::TaskScope scope = attach::ReadTaskScope();
  if (scope.hash == 0 || !MayBeTask()) return;
  const bool inherited = task.Inherit();
  // A container has no helper to start, but training workers in it can join the
  // one on the host.
  const bool in_container = getenv(attach::kHostSlotsVariable) != nullptr;
  if (in_container && !inherited) return;
  if (!inherited || !task.IsOf(scope)) {
    if (in_container && scope.kind != slot::TaskKind::kTrainingWorker) return;
    task.Register(scope, in_container ? nullptr : FindInstallation().program,
                  attach::NameTask(arguments[0], arguments[1]));
  }
  // The kernel forgets the permission in a child.
  if (task.PermitHelper()) AfterForkInChild([] { task.PermitHelper(); });
  if (slot::Task* slot = task.is_root() ? task.slot() : nullptr)
    NoteUncaughtPythonException(slot->uncaught);
}

void FinishTask(int status) {
  if (!task.is_root() || task.slot() == nullptr) return;
  fcloseall();  // The task may be killed while it is held.
  task.HoldExit(status & 0xff);
}

}  // namespace mpiwatch::rank

// dash and other shells leave this way, and so run no exit handler.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  mpiwatch::rank::ExitAtOnce(status);
}

extern "C" [[gnu::visibility("default")]] void _Exit(int status) noexcept {
  mpiwatch::rank::ExitAtOnce(status);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
