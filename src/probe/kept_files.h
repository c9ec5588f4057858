#ifndef MPIWATCH_PROBE_KEPT_FILES_H_
#define MPIWATCH_PROBE_KEPT_FILES_H_

#include <cstdint>
#include <optional>
#include <string>

// Like ReadText and ReadNumber, for the kernel's counters that are read at
// every sample. To open one costs more than to read it, so the calling thread
// keeps it open until a reading fails. That suits only paths of which a job has
// a bounded number.

namespace mpiwatch {

std::string RereadText(const std::string& path);
std::optional<int64_t> RereadNumber(const std::string& path);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_KEPT_FILES_H_
