#include "daemon/daemons.h"

#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "attach/identity.h"
#include "attach/spawn.h"
#include "attach/task_link.h"
#include "daemon/detached.h"
#include "daemon/job_helper.h"
#include "daemon/linked_launcher.h"
#include "daemon/log_file.h"
#include "exchange/disk.h"
#include "helper/helper.h"
#include "helper/monitor.h"
#include "probe/node_state.h"
#include "probe/slurm.h"
#include "settings/environment.h"
#include "site/this_site.h"
#include "site/wake.h"
#include "watch/node_watch.h"

namespace mpiwatch {
namespace {

// Whether the library is in the launcher too.
bool HasMonitor() {
  return attach::InheritedLaunchId() != nullptr &&
         getenv(attach::kTaskVariable) == nullptr;
}

ReporterRole ReadRole() {
  ReporterRole role = {.settings = ReadSettings()};
  role.site = &ThisSite();
  role.wake_nodes = WakeSlurmNodes;
  if (InSlurmJob()) {
    role.in_slurm_cgroup = InSlurmCgroup();
    role.given_time_limit = ReadGivenTimeLimit();
    role.ask_time_limit = AskTimeLimit;
    role.ask_which_are_down = AskWhichNodesAreDown;
  }
  return role;
}

std::string HostName() {
  char host[HOST_NAME_MAX + 1] = {};
  gethostname(host, HOST_NAME_MAX);
  return absl::StrReplaceAll(host, {{"/", "_"}});
}

LogFile* StartLog(const Settings& settings, const std::string& owner) {
  if (!settings.debug) return nullptr;
  LogFile& file = LogFile::Start("debug-" + owner + ".log");
  file.log().Line("mpiwatch ", MPIWATCH_VERSION_TEXT,
                  " starts with a timeout of ", settings.timeout_s, " s");
  return &file;
}

// No destructor may run: other threads may be hanging in a file system. The job
// has been let go by now, so it does not wait for the log.
[[noreturn]] void Exit(LogFile* log_file) {
  if (log_file != nullptr) log_file->Finish(std::chrono::seconds(1), "/tmp");
  _exit(0);
}

}  // namespace

int RunHelper(const std::string& slot_directory) {
  PrepareDetachedProcess();
  ReporterRole role = ReadRole();
  role.has_monitor = HasMonitor();
  LogFile* log_file = StartLog(role.settings, HostName());
  const Log log = log_file != nullptr ? log_file->log() : Log();
  NodeWatch ranks(SlotDirectory(slot_directory, attach::kHandedDescriptor),
                  log);
  Helper helper(SystemRuntime(), ranks, DiskOfJob(),
                MpiReduction(Disk(), slot_directory), role, log);
  helper.Run([&](const std::string& directory) {
    if (log_file != nullptr) log_file->PlaceIn(directory);
  });
  Exit(log_file);
}

int RunJobHelper(const std::string& slot_directory,
                 const std::string& first_id) {
  PrepareDetachedProcess();
  const ReporterRole role = ReadRole();
  LogFile* log_file = StartLog(role.settings, HostName() + "-tasks");
  JobHelper helper(slot_directory, attach::kHandedDescriptor, first_id, role,
                   log_file);
  helper.Run();
  Exit(log_file);
}

int RunLaunchMonitor() {
  PrepareDetachedProcess();
  void* memory =
      mmap(nullptr, sizeof(attach::LauncherLink), PROT_READ | PROT_WRITE,
           MAP_SHARED, attach::kHandedDescriptor, 0);
  const char* parent = ReadSetting(attach::kLaunchDirectoryVariable);
  const char* id = ReadSetting(attach::kLaunchIdVariable);
  if (memory == MAP_FAILED || parent == nullptr || id == nullptr) return 2;
  auto& link = *static_cast<attach::LauncherLink*>(memory);
  LinkedLauncher launcher(link);

  ReporterRole role = ReadRole();
  role.job_id = id;
  role.has_monitor = getenv(attach::kTaskVariable) == nullptr;
  role.ask_which_are_down = AskWhichNodesAreDown;  // srun may be the whole job.
  role.watches_tasks = getenv(attach::kRootVariable) != nullptr;
  role.only_for_mpi = link.duty == attach::MonitorDuty::kLaunchInTask;
  const JobDirectory directory(DiskOfJob(), JobDirectory::PathFor(parent, id));
  LogFile* log_file = StartLog(role.settings, "launcher");
  if (log_file != nullptr) log_file->PlaceIn(directory.path());
  Monitor monitor(SystemRuntime(), launcher, directory, role,
                  link.duty != attach::MonitorDuty::kStatusOnly,
                  log_file != nullptr ? log_file->log() : Log());
  monitor.Run();
  Exit(log_file);
}

}  // namespace mpiwatch
