#ifndef MPIWATCH_PROBE_FILES_H_
#define MPIWATCH_PROBE_FILES_H_

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace mpiwatch {

// A whole file, also one of /proc that has no size. An error's message is the
// cause alone ("No such file or directory"), and a missing file is NotFound.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t most_bytes = size_t{16} << 20);

// The target of a symbolic link, or empty.
std::string ReadLink(const std::string& path);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_FILES_H_
