#ifndef MPIWATCH_MODEL_LIMITS_H_
#define MPIWATCH_MODEL_LIMITS_H_

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "model/fields.h"

// How a rank stood against its limits when it failed or stood still.

namespace mpiwatch {

enum class Resource {
  kStack,
  kThreadStack,
  kOpenMpStack,
  kOpenFiles,
  kProcesses,
  kCgroupProcesses,
  kLockedMemory,
  kVirtualMemory,
  kDataSize,
  kMappings,
  kFileSize,
  kCpuTime,
  kSpace,
  kInodes,
  kQuota,
};
constexpr auto EnumNames(Resource) {
  return std::array{"stack",         "thread-stack",   "openmp-stack",
                    "open-files",    "processes",      "cgroup-processes",
                    "locked-memory", "virtual-memory", "data-size",
                    "mappings",      "file-size",      "cpu-time",
                    "space",         "inodes",         "quota"};
}

// What ties a rank to a file system, the closest first.
enum class FileUse { kFaultedIn, kWrites, kWorksIn, kOnNode };
constexpr auto EnumNames(FileUse) {
  return std::array{"faulted-in", "writes", "works-in", "on-node"};
}

inline constexpr int64_t kUnlimited = -1;

// One limit and its use: in bytes, seconds or things.
struct Gauge {
  Resource resource = Resource::kStack;
  int64_t limit = 0;  // 0 for a quota that cannot be read.
  int64_t used = 0;
  int64_t hard_limit = kUnlimited;  // The most that the user may set.
  int64_t refused = 0;  // What it has just asked for in vain, if that was seen.
  // A file, a directory or a cgroup. For open files, where most of them are.
  std::string path;
  std::string mount;
  std::string file_system;
  FileUse use = FileUse::kWrites;
  MPIWATCH_FIELDS(resource, limit, used, hard_limit, refused, path, mount,
                  file_system, use)
};

inline bool IsAtHardLimit(const Gauge& gauge) {
  return gauge.hard_limit != kUnlimited && gauge.used >= gauge.hard_limit;
}

struct Limits {
  // The errno with which it ended. That may be from a call of long before.
  int error = 0;
  std::vector<Gauge> gauges;  // Only those that may have been met.
  MPIWATCH_FIELDS(error, gauges)
};

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_LIMITS_H_
