#include "rank/launcher.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "rank/installation.h"
#include "slot/environment.h"
#include "slot/identity.h"
#include "slot/launcher_link.h"
#include "slot/spawn.h"
#include "slot/text.h"

namespace mpiwatch::rank {
namespace {

enum class Launcher { kNone, kOpenMpi4, kOpenMpi5, kHydra, kSrun };

constexpr size_t kLongestValue = 8192;

slot::LauncherLink* link_to_monitor;

const char* BaseName(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash == nullptr ? path : slash + 1;
}

// Whether a word of our command line has one of these base names.
bool HasArgument(std::initializer_list<const char*> names) {
  char words[kLongestValue];
  const char* end =
      words + slot::ReadStart("/proc/self/cmdline", words, sizeof words);
  for (const char* word = words; word < end; word += strlen(word) + 1) {
    if (std::ranges::any_of(names, [&](const char* name) {
          return strcmp(BaseName(word), name) == 0;
        }))
      return true;
  }
  return false;
}

// `mpirun` is a link, a script or a stub in front of one of these.
Launcher IdentifyLauncher() {
  char path[PATH_MAX];
  path[std::max<ssize_t>(readlink("/proc/self/exe", path, sizeof path - 1),
                         0)] = '\0';
  const char* name = BaseName(path);
  if (strcmp(name, "orterun") == 0) return Launcher::kOpenMpi4;
  if (strcmp(name, "mpiexec.hydra") == 0) return Launcher::kHydra;
  if (strcmp(name, "prterun") == 0 ||
      (strcmp(name, "prte") == 0 &&
       strcmp(program_invocation_short_name, "prte") != 0)) {
    return Launcher::kOpenMpi5;
  }
  // An srun that starts mpirun's daemons is part of that launch, and one that
  // gives the user a terminal is no launch at all.
  if (strcmp(name, "srun") == 0 &&
      !HasArgument({"orted", "prted", "hydra_pmi_proxy", "hydra_bstrap_proxy",
                    "--pty", "--version", "-V"})) {
    return Launcher::kSrun;
  }
  return Launcher::kNone;
}

// Ranks may start in another directory, or without our LD_LIBRARY_PATH.
void MakePreloadAbsolute(const char* library) {
  const char* preload = getenv("LD_PRELOAD");
  if (preload == nullptr || strpbrk(library, ": ") != nullptr) return;
  char rebuilt[kLongestValue] = {};
  for (const char* entry = preload; *entry != '\0';
       entry += strspn(entry, ": ")) {
    char path[PATH_MAX];
    const size_t length = strcspn(entry, ": ");
    slot::Format(path, sizeof path, "%.*s", static_cast<int>(length), entry);
    entry += length;
    if (length == 0) continue;
    const bool ours = strncmp(BaseName(path), "libmpiwatch.so",
                              strlen("libmpiwatch.so")) == 0;
    const size_t used = strlen(rebuilt);
    if (!slot::Format(rebuilt + used, sizeof rebuilt - used, "%s%s",
                      used == 0 ? "" : ":", ours ? library : path))
      return;
  }
  setenv("LD_PRELOAD", rebuilt, 1);
}

void ForwardSettings() {
  // `setenv` may move the array, but only appends to it.
  for (size_t i = 0; environ[i] != nullptr; ++i) {
    const char* equals = strchr(environ[i], '=');
    if (strncmp(environ[i], "MPIWATCH_", strlen("MPIWATCH_")) != 0 ||
        equals == nullptr)
      continue;
    char name[128];
    if (slot::Format(name, sizeof name, "%s%.*s", slot::kForwardedPrefix,
                     static_cast<int>(equals - environ[i]), environ[i])) {
      setenv(name, equals + 1, 1);
    }
  }
}

// Version 4 refuses its list of variables together with any -x. A prefix for
// the ranks' command would change how it is looked up, and override the user's
// own -x LD_PRELOAD. So the remote daemons get the library, and hand it down.
void ForwardPreloadToDaemons(const char* library) {
  constexpr char kAgent[] = "OMPI_MCA_orte_launch_agent";
  constexpr char kSafeInAShell[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@";
  char agent[kLongestValue];
  if (library[strspn(library, kSafeInAShell)] == '\0' &&
      slot::Format(agent, sizeof agent, "/usr/bin/env LD_PRELOAD=%s orted",
                   library)) {
    setenv(kAgent, agent, 0);
  }
}

void ForwardPreloadByList() {
  constexpr char kList[] = "OMPI_MCA_mca_base_env_list";
  const char* present = getenv(kList);
  const char* delimiter = getenv("OMPI_MCA_mca_base_env_list_delimiter");
  char list[kLongestValue];
  if (present == nullptr) {
    setenv(kList, "LD_PRELOAD", 1);
  } else if (strstr(present, "LD_PRELOAD") == nullptr &&
             slot::Format(list, sizeof list, "%s%sLD_PRELOAD", present,
                          delimiter != nullptr ? delimiter : ";")) {
    setenv(kList, list, 1);
  }
}

// If it cannot start, the ranks say why, and report without it.
void StartMonitor(const char* program) {
  const int file = memfd_create("mpiwatch", MFD_CLOEXEC);
  if (file < 0) return;
  void* memory = ftruncate(file, sizeof(slot::LauncherLink)) == 0
                     ? mmap(nullptr, sizeof(slot::LauncherLink),
                            PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  if (memory != MAP_FAILED) {
    auto* link = static_cast<slot::LauncherLink*>(memory);
    link->launcher = getpid();
    if (slot::SpawnDetached({program, "monitor"}, file, slot::Stderr::kKeep) ==
        0)
      link_to_monitor = link;
  }
  close(file);
}

}  // namespace

bool JoinLauncher() {
  const Launcher launcher = IdentifyLauncher();
  if (launcher == Launcher::kNone) return false;
  const Installation& installation = FindInstallation();
  // A task that is the whole job gives its id to the launch inside it.
  if (getenv(slot::kTaskVariable) == nullptr) {
    slot::Job job;
    slot::NameNewJob(job);
    slot::ExportJob(job);
  }
  unsetenv(slot::kTaskVariable);
  unsetenv(slot::kRankPidVariable);
  MakePreloadAbsolute(installation.library);
  StartMonitor(installation.program);
  if (launcher == Launcher::kOpenMpi4 || launcher == Launcher::kOpenMpi5)
    ForwardSettings();
  if (launcher == Launcher::kOpenMpi4)
    ForwardPreloadToDaemons(installation.library);
  if (launcher == Launcher::kOpenMpi5) ForwardPreloadByList();
  return true;
}

void FinishLaunch(int status) {
  slot::LauncherLink* link = link_to_monitor;
  if (link == nullptr || link->launcher != getpid()) return;
  link->exit_status = status & 0xff;
  link->exited = 1;
  slot::Wake(link->exited);
  constexpr int64_t kSliceNs = 100 * slot::kMillisecondNs;
  const int64_t start = slot::NowNs();
  for (int64_t held = 0; link->reported == 0 && held < slot::kLauncherHoldNs;
       held = slot::NowNs() - start) {
    const bool failed = link->monitor == 0 ? held > slot::kSecondNs
                                           : kill(link->monitor, 0) != 0;
    if (failed) return;
    slot::Sleep(link->reported, 0, kSliceNs);
  }
}

}  // namespace mpiwatch::rank
