#include "site/wake.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "attach/attachment.h"
#include "base/clock.h"
#include "base/deadlines.h"
#include "model/facts.h"
#include "model/host_list.h"
#include "probe/files.h"
#include "site/command.h"

namespace mpiwatch {
namespace {

// Without these, as we may ourselves run in another job, or be watched.
std::vector<std::string> WithoutJobVariables() {
  std::vector<std::string> words = {"env", "--unset=LD_PRELOAD"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string variable = *entry;
    if (variable.starts_with("SLURM_") && !variable.starts_with("SLURM_CONF"))
      words.push_back("--unset=" + variable.substr(0, variable.find('=')));
  }
  return words;
}

bool IsNumber(const std::string& text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

}  // namespace

std::string FindSlurmJob(const Launch& launch, const NodeRecord& node) {
  if (IsNumber(launch.slurm_job)) return launch.slurm_job;
  const auto ids = node.usage.facts.find(fact::kJobIds);
  if (ids == node.usage.facts.end()) return "";
  for (const absl::string_view id : absl::StrSplit(ids->second, ' ')) {
    const std::pair<std::string, std::string> step = absl::StrSplit(id, '.');
    if (IsNumber(step.first) && IsNumber(step.second)) return step.first;
  }
  return "";
}

bool WakeSlurmNodes(const Launch& launch,
                    const std::vector<const NodeRecord*>& nodes) {
  const std::string job = nodes.empty() ? "" : FindSlurmJob(launch, *nodes[0]);
  if (job.empty()) return false;
  std::set<std::string> names;
  for (const NodeRecord* node : nodes) names.insert(node->name);
  const double until_s = base::Now() + deadline::kWakingStep;
  const auto is_late = [until_s] { return base::Now() > until_s; };
  Command srun = {.words = WithoutJobVariables(),
                  .most_s = deadline::kWakingStep + 1,
                  .should_terminate = is_late};
  srun.words.insert(
      srun.words.end(),
      {"MPIWATCH_DISABLE=1", "srun", "--jobid=" + job,
       "--nodelist=" + FormatHosts({names.begin(), names.end()}),
       absl::StrCat("--nodes=", names.size()),
       absl::StrCat("--ntasks=", names.size()), "--overlap", "--mpi=none",
       "--gres=none", "--chdir=/", "--job-name=mpiwatch",
       ReadLink("/proc/self/exe"), kWakeSubcommand, nodes[0]->job_id});
  const absl::StatusOr<CommandResult> result = RunCommand(srun);
  return result.ok() && (result->status == 0 || is_late());
}

int WakeHelpers(const std::string& job_id) {
  const std::string prefix =
      absl::StrCat("mpiwatch-", geteuid(), "-", job_id, "-");
  for (const std::string& name : ListDirectory(attach::kSharedMemory)) {
    if (!name.starts_with(prefix)) continue;
    const int directory =
        open(absl::StrCat(attach::kSharedMemory, "/", name).c_str(),
             O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0) continue;
    mknodat(directory, attach::kWakeFile, S_IFREG | S_IRUSR, 0);
    close(directory);
  }
  return 0;
}

}  // namespace mpiwatch
