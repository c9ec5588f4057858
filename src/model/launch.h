#ifndef MPIWATCH_MODEL_LAUNCH_H_
#define MPIWATCH_MODEL_LAUNCH_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/fields.h"

namespace mpiwatch {

// How the job was started: what advice is fitted to. Reports get posted in
// public, so options and variables come from fixed lists.
struct Launch {
  std::string launcher;  // "openmpi", "hydra", "srun", or empty if not known.
  std::vector<std::string> launcher_options;  // "--bind-to=none".
  std::vector<std::string> batch_options;     // From the #SBATCH lines.
  std::map<std::string, std::string> environment;
  std::string slurm_job;  // Empty outside Slurm.
  std::string slurm_version;
  std::string allocated_nodes;     // A Slurm host list.
  bool ended = false;              // The launcher is gone,
  std::optional<int> exit_status;  // with this status, unless it was killed.
  MPIWATCH_FIELDS(launcher, launcher_options, batch_options, environment,
                  slurm_job, slurm_version, allocated_nodes, ended, exit_status)
};

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_LAUNCH_H_
