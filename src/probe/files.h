#ifndef MPIWATCH_PROBE_FILES_H_
#define MPIWATCH_PROBE_FILES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mpiwatch {

inline constexpr size_t kMostFileBytes = size_t{16} << 20;

// A whole file, also one of /proc that has no size. An error's message is the
// cause alone ("No such file or directory"), and a missing file is NotFound.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t most_bytes = kMostFileBytes);

// The two halves of that.
int OpenToRead(const std::string& path);
absl::StatusOr<std::string> ReadRest(int file,
                                     size_t most_bytes = kMostFileBytes);

bool Exists(const std::string& path);

// The target of a symbolic link, or empty.
std::string ReadLink(const std::string& path);

// A small file without the white space around it, or empty.
std::string ReadText(const std::string& path);

// The integer with which a text, or a small file, begins.
std::optional<int64_t> LeadingNumber(absl::string_view text);
std::optional<int64_t> ReadNumber(const std::string& path);

// The names in a directory, sorted; none if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

// The rest of the line that begins with `key` and then a colon or a blank.
std::optional<absl::string_view> FindValue(absl::string_view text,
                                           absl::string_view key);
// The integer with which that rest begins.
std::optional<int64_t> FindNumber(absl::string_view text,
                                  absl::string_view key);

// Splits at blanks and line ends.
std::vector<absl::string_view> SplitWords(absl::string_view text);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_FILES_H_
