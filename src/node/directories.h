#ifndef MPIWATCH_NODE_DIRECTORIES_H_
#define MPIWATCH_NODE_DIRECTORIES_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "model/json.h"

// Writing in places that others can write too. An error's message is the cause
// alone, such as "No space left on device".

namespace mpiwatch {

// Makes it if need be. It must be our own, and not a link.
absl::Status MakeOwnDirectory(const std::string& path);

// Replaces a file atomically. No link, at the directory or in it, is followed.
absl::Status ReplaceFile(const std::string& directory, const std::string& name,
                         std::string_view content);

// The same, with content in pieces. An error from `produce` keeps the old file.
using Producer = std::function<absl::Status(const TextSink&)>;
absl::Status ReplaceFile(const std::string& directory, const std::string& name,
                         const Producer& produce);

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_DIRECTORIES_H_
