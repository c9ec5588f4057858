#include "rank/containers.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "attach/identity.h"
#include "attach/preload_list.h"
#include "base/text.h"
#include "rank/installation.h"
#include "rank/plain_task.h"
#include "settings/environment.h"

namespace mpiwatch::rank {
namespace {

// Where the image finds what we bind. packaging/container-environment.sh has
// the first and the last too.
constexpr char kLibraryInside[] = "/.mpiwatch/libmpiwatch.so";
constexpr char kSharedMemoryInside[] = "/.mpiwatch/shm";
// The runtime reads these scripts in order, and the user's --env at 99-base.
constexpr char kScriptInside[] = "/.singularity.d/env/99-mpiwatch.sh";

// "APPTAINER" or "SINGULARITY", with which its variables begin. Apptainer also
// answers to the other name, and then complains of the other's variables.
const char* IdentifyRuntime(char (&path)[PATH_MAX]) {
  path[std::max<ssize_t>(readlink("/proc/self/exe", path, sizeof path - 1),
                         0)] = '\0';
  const char* name = base::BaseName(path);
  return strcmp(name, "apptainer") == 0     ? "APPTAINER"
         : strcmp(name, "singularity") == 0 ? "SINGULARITY"
                                            : nullptr;
}

// An instance has its mounts already. In a writable image the runtime cannot
// make mount points, and fails.
bool CanBind(char** arguments) {
  bool runs = false;
  for (char** word = arguments + 1; *word != nullptr; ++word) {
    const char* text = *word;
    const bool letters = text[0] == '-' && text[1] != '-';
    if ((letters && strchr(text, 'w') != nullptr) ||
        strcmp(text, "--writable") == 0 ||
        strstr(text, "--writable=") == text ||
        strstr(text, "instance://") == text)
      return false;
    // What is no option and no option's value is the image, or comes after it.
    if (runs && text[0] != '-' && word[-1][0] != '-') break;
    runs |= strcmp(text, "exec") == 0 || strcmp(text, "run") == 0;
  }
  return runs && getenv("APPTAINER_WRITABLE") == nullptr &&
         getenv("SINGULARITY_WRITABLE") == nullptr;
}

// Where a site has turned one of these off, a bind warns or fails.
bool SiteRefusesBinds(const char* runtime_path) {
  static char text[32 << 10];
  const char* name = base::BaseName(runtime_path);
  char path[PATH_MAX];
  base::Format(path, sizeof path, "%.*s../etc/%s/%s.conf",
               static_cast<int>(name - runtime_path), runtime_path, name, name);
  if (base::ReadStart(path, text, sizeof text) == 0) {
    base::Format(path, sizeof path, "/etc/%s/%s.conf", name, name);
    base::ReadStart(path, text, sizeof text);
  }
  const auto says_no = [](const char* start) {
    const char* found = strstr(text, start);
    const char* value = found != nullptr ? found + strlen(start) : "";
    return strncmp(value + strspn(value, " \t="), "no", 2) == 0;
  };
  return says_no("\nuser bind control") ||
         (says_no("\nenable overlay") && says_no("\nenable underlay"));
}

// The runtime splits binds at commas and colons, and has a shell expand values.
bool IsPlain(const char* text) {
  return strpbrk(text, ",:$`\\\"' \n") == nullptr;
}

bool AddBinds(const char* prefix) {
  const Installation& installation = FindInstallation();
  char script[PATH_MAX];
  base::Format(script, sizeof script,
               "%.*s../share/mpiwatch/container-environment.sh",
               static_cast<int>(base::BaseName(installation.library) -
                                installation.library),
               installation.library);
  // A source that is missing is fatal.
  if (!IsPlain(script) || access(script, R_OK) != 0) return false;
  char name[64];
  base::Format(name, sizeof name, "%s_BIND", prefix);
  // Apptainer reads the older name only while its own is unset.
  if (getenv(name) == nullptr && getenv("SINGULARITY_BIND") != nullptr)
    base::CopyText(name, "SINGULARITY_BIND");
  const char* present = getenv(name);
  if (present == nullptr) present = "";
  const char* twin = getenv("SINGULARITY_BIND");
  const bool twins = twin != nullptr && strcmp(twin, present) == 0;
  char binds[4 * PATH_MAX];
  if (!base::Format(binds, sizeof binds, "%s%s%s:%s:ro,%s:%s:ro,%s:%s", present,
                    *present == '\0' ? "" : ",", installation.library,
                    kLibraryInside, script, kScriptInside,
                    attach::kSharedMemory, kSharedMemoryInside))
    return false;
  setenv(name, binds, 1);
  if (twins) setenv("SINGULARITY_BIND", binds, 1);
  return true;
}

// Variables with this prefix get past --cleanenv.
void PassIn(const char* prefix, const char* name, const char* value) {
  char prefixed[96];
  base::Format(prefixed, sizeof prefixed, "%sENV_%s", prefix, name);
  if (value != nullptr && IsPlain(value)) setenv(prefixed, value, 1);
}

// Not inlined, as its large frame would cost every process a page fault.
[[gnu::noinline]] void RestartRuntime(char** arguments, bool for_rank) {
  char path[PATH_MAX];
  const char* prefix = IdentifyRuntime(path);
  if (prefix == nullptr || !attach::IsPreloaded()) return;
  attach::ReplaceOwnPreload("");
  if (attach::IsPreloaded()) return;  // Too long to edit, so do not loop.
  if (ReadSetting("LD_PRELOAD") == nullptr) unsetenv("LD_PRELOAD");
  const slot::Task* task = for_rank ? ThisTask().slot() : nullptr;
  if (task != nullptr && task->kind == slot::TaskKind::kStepTask &&
      CanBind(arguments) && !SiteRefusesBinds(path) && AddBinds(prefix)) {
    attach::SlotDirectoryPath outside;
    attach::NameSlotDirectory(task->job.id, outside);
    char inside[sizeof outside + sizeof kSharedMemoryInside];
    base::Format(inside, sizeof inside, "%s/%s", kSharedMemoryInside,
                 base::BaseName(outside));
    PassIn(prefix, attach::kHostSlotsVariable, inside);
    for (const char* name : {"MPIWATCH_SIGNAL", "MPIWATCH_REDUCE"})
      PassIn(prefix, name, ReadSetting(name));
    ThisTask().ExpectRanks();
  }
  // Go reads the environment that the kernel gave it, and misses our changes.
  execve(path, arguments, environ);
}

}  // namespace

void PrepareContainer(char** arguments, bool for_rank) {
  const char* invoked = program_invocation_short_name;
  if (strcmp(invoked, "apptainer") == 0 || strcmp(invoked, "singularity") == 0)
    RestartRuntime(arguments, for_rank);
}

}  // namespace mpiwatch::rank
