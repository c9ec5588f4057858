#ifndef MPIWATCH_PROBE_MOUNTS_H_
#define MPIWATCH_PROBE_MOUNTS_H_

#include <sys/types.h>

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace mpiwatch {

struct Mount {
  std::string point;
  std::string file_system;
  std::string root;     // The part of the file system that is mounted.
  std::string options;  // Of the file system: "rw,cpu,cpuacct".
};

std::vector<Mount> ParseMountInfo(absl::string_view text);
std::vector<Mount> ReadMounts(pid_t pid);

// The mount that holds an absolute path, or null. It compares text only: a
// `stat` would hang on the very file system that we want to name.
const Mount* FindMount(const std::vector<Mount>& mounts,
                       absl::string_view path);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_MOUNTS_H_
