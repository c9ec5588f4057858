#include "rank/launcher.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "attach/identity.h"
#include "attach/launcher_link.h"
#include "attach/limits.h"
#include "attach/preload_list.h"
#include "attach/task_identity.h"
#include "base/text.h"
#include "rank/installation.h"
#include "settings/environment.h"

namespace mpiwatch::rank {
namespace {

enum class Launcher { kNone, kDaemon, kOpenMpi4, kOpenMpi5, kHydra, kSrun };

constexpr size_t kLongestValue = 8192;

attach::LauncherLink* link_to_monitor;
char claim[PATH_MAX];

using base::BaseName;

// Whether a word of our command line has one of these base names.
bool HasArgument(std::initializer_list<const char*> names) {
  char words[kLongestValue];
  const char* end =
      words + base::ReadStart("/proc/self/cmdline", words, sizeof words);
  for (const char* word = words; word < end; word += strlen(word) + 1) {
    if (std::ranges::any_of(names, [&](const char* name) {
          return strcmp(BaseName(word), name) == 0;
        }))
      return true;
  }
  return false;
}

// `mpirun` is a link, a script or a stub in front of one of these.
Launcher IdentifyLauncher(const char* path) {
  const char* name = BaseName(path);
  if (strcmp(name, "orted") == 0) return Launcher::kDaemon;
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

// Every process of a job asks, and a look into /proc would be a tenth of what
// we cost it. Only a link can hide a launcher's name.
bool MayBeLauncher() {
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  char target = 0;
  if (executed == nullptr || readlink(executed, &target, 1) >= 0 ||
      errno != EINVAL)
    return true;
  // The second name is the interpreter's, if a script was executed.
  for (const std::string_view name :
       {BaseName(executed), BaseName(program_invocation_name)}) {
    for (const char* start : {"mpi", "orte", "prte", "srun"}) {
      if (name.starts_with(start)) return true;
    }
  }
  return false;
}

Launcher IdentifySelf(char (&path)[PATH_MAX]) {
  path[std::max<ssize_t>(readlink("/proc/self/exe", path, sizeof path - 1),
                         0)] = '\0';
  return IdentifyLauncher(path);
}

void ForwardSettings() {
  // Loop by index: `setenv` may reallocate `environ`, though it keeps the
  // order.
  for (size_t i = 0; environ[i] != nullptr; ++i) {
    const char* equals = strchr(environ[i], '=');
    if (strncmp(environ[i], "MPIWATCH_", strlen("MPIWATCH_")) != 0 ||
        equals == nullptr)
      continue;
    char name[128];
    if (base::Format(name, sizeof name, "%s%.*s", kForwardedPrefix,
                     static_cast<int>(equals - environ[i]), environ[i])) {
      setenv(name, equals + 1, 1);
    }
  }
}

bool FileSets(const char* folder, const char* file, const char* parameter) {
  static char text[64 << 10];
  char path[PATH_MAX];
  if (folder == nullptr) return false;
  base::Format(path, sizeof path, "%s/%s", folder, file);
  base::ReadStart(path, text, sizeof text);
  for (const char* line = text; *line != '\0'; line += strcspn(line, "\n")) {
    line += strspn(line, " \t\n");
    if (strcspn(line, " \t=") == strlen(parameter) &&
        strncmp(line, parameter, strlen(parameter)) == 0)
      return true;
  }
  return false;
}

// Whether the user's or the site's parameter file sets an Open MPI parameter.
// If so we must not export it, as the environment overrides those files.
bool IsConfigured(const char* launcher_path, const char* parameter) {
  constexpr char kSiteFile[] = "../etc/openmpi-mca-params.conf";
  char bin[PATH_MAX];
  base::Format(bin, sizeof bin, "%.*s",
               static_cast<int>(BaseName(launcher_path) - launcher_path),
               launcher_path);
  return FileSets(getenv("HOME"), ".openmpi/mca-params.conf", parameter) ||
         FileSets(bin, kSiteFile, parameter) ||
         FileSets("/etc/openmpi", "openmpi-mca-params.conf", parameter);
}

// Open MPI 4 has no safe way to forward LD_PRELOAD itself: it refuses
// mca_base_env_list together with any -x, and a prefix for the ranks' command
// would change how that is looked up and override the user's -x LD_PRELOAD. So
// we preload the remote daemons, and the ranks inherit the variable.
void ForwardPreloadToDaemons(const char* library) {
  constexpr char kAgent[] = "OMPI_MCA_orte_launch_agent";
  constexpr char kSafeInAShell[] =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+@";
  char agent[kLongestValue];
  if (library[strspn(library, kSafeInAShell)] == '\0' &&
      base::Format(agent, sizeof agent, "/usr/bin/env LD_PRELOAD=%s orted",
                   library)) {
    setenv(kAgent, agent, 0);
    // The agent overwrites the user's other preloads, which a scheduler would
    // have passed on. This variable travels exactly when they would.
    if (const char* preload = getenv("LD_PRELOAD"))
      setenv(attach::kPreloadVariable, preload, 1);
  }
}

void RestorePreloadInDaemon() {
  if (const char* preload = getenv(attach::kPreloadVariable))
    setenv("LD_PRELOAD", preload, 1);
  unsetenv(attach::kPreloadVariable);
}

bool Lists(const char* list, const char* name, const char* delimiter) {
  const size_t length = strlen(name);
  for (const char* entry = list; *entry != '\0';
       entry += strcspn(entry, delimiter)) {
    entry += strspn(entry, delimiter);
    if (strncmp(entry, name, length) == 0 &&
        (entry[length] == '=' || strcspn(entry, delimiter) == length))
      return true;
  }
  return false;
}

// Given a bare name, PRRTE takes a value with "=" in it for another variable's
// definition. So the entry has its value too.
void ForwardByList(const char* name) {
  constexpr char kList[] = "OMPI_MCA_mca_base_env_list";
  const char* present = getenv(kList);
  const char* delimiter = getenv("OMPI_MCA_mca_base_env_list_delimiter");
  const char* value = getenv(name);
  if (present == nullptr) present = "";
  if (delimiter == nullptr || *delimiter == '\0') delimiter = ";";
  char list[kLongestValue];
  if (value != nullptr && strpbrk(value, delimiter) == nullptr &&
      !Lists(present, name, delimiter) &&
      base::Format(list, sizeof list, "%s%s%s=%s", present,
                   *present == '\0' ? "" : delimiter, name, value))
    setenv(kList, list, 1);
}

// Under `mpiwatch exec`, a launcher joins the task's job by creating the claim
// file. Only one launcher at a time can; any other names a job of its own.
bool ClaimTasksJob() {
  const char* path = getenv(attach::kTaskVariable);
  const int file =
      path != nullptr && path[0] == '/'
          ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
          : -1;
  if (file < 0) return false;
  close(file);
  base::CopyText(claim, path);
  return true;
}

// Not inlined, as its large frame would cost every process a page fault.
[[gnu::noinline]] bool JoinIfLauncher() {
  char path[PATH_MAX];
  const Launcher launcher = IdentifySelf(path);
  if (launcher == Launcher::kNone) return false;
  if (launcher == Launcher::kDaemon) {
    AllowPreloadBeforeSanitizer();
    RestorePreloadInDaemon();
    return true;
  }
  // The ranks inherit the limit, and the launcher's own threads count too.
  if (const char* limit = attach::FindTightLimit()) {
    base::PrintLine(
        "not watching: the job may need all that is left of its limit on %s",
        limit);
    attach::ReplaceOwnPreload("");
    return true;
  }
  AllowPreloadBeforeSanitizer();
  const Installation& installation = FindInstallation();
  const bool in_task = ClaimTasksJob();
  if (!in_task) {
    slot::Job job;
    attach::NameNewJob(job);
    attach::ExportJob(job);
  }
  // Under `exec`, the report is the task's unless MPI ranks appear.
  if (in_task) ExportSetting("MPIWATCH_TASKS", "0");
  ExportSetting(attach::kLauncherVariable, launcher == Launcher::kSrun
                                               ? attach::kBySrun
                                               : attach::kByMpirun);
  unsetenv(attach::kTaskVariable);
  unsetenv(attach::kRankPidVariable);
  unsetenv(attach::kPreloadVariable);
  // Ranks may start in another directory, or without our LD_LIBRARY_PATH.
  attach::ReplaceOwnPreload(installation.library);
  link_to_monitor = attach::StartMonitor(
      installation.program, in_task ? attach::MonitorDuty::kLaunchInTask
                                    : attach::MonitorDuty::kWholeLaunch);
  if (launcher == Launcher::kOpenMpi4 || launcher == Launcher::kOpenMpi5)
    ForwardSettings();
  if (launcher == Launcher::kOpenMpi4 &&
      !IsConfigured(path, "orte_launch_agent"))
    ForwardPreloadToDaemons(installation.library);
  if (launcher == Launcher::kOpenMpi5 &&
      !IsConfigured(path, "mca_base_env_list")) {
    ForwardByList("LD_PRELOAD");
    ForwardByList(kSanitizerVariable);
  }
  return true;
}

}  // namespace

bool JoinLauncher() { return MayBeLauncher() && JoinIfLauncher(); }

void StayOutOfLaunch() {
  char path[PATH_MAX];
  const Launcher launcher = IdentifySelf(path);
  if (launcher != Launcher::kNone) attach::ReplaceOwnPreload("");
  // The ranks of a linked program must hear of it too.
  if (launcher == Launcher::kOpenMpi4 || launcher == Launcher::kOpenMpi5)
    ForwardSettings();
}

void FinishLaunch(int status) {
  if (link_to_monitor == nullptr || link_to_monitor->launcher != getpid())
    return;
  attach::AwaitMonitor(link_to_monitor, status & 0xff);
  if (claim[0] != '\0') unlink(claim);
}

}  // namespace mpiwatch::rank
