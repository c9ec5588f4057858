#ifndef MPIWATCH_MODEL_HOST_LIST_H_
#define MPIWATCH_MODEL_HOST_LIST_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// Slurm's host lists: "hpc-[1-3,5],gpu02".

namespace mpiwatch {

inline constexpr int kMostHosts = 1 << 17;

// Orders "n2" before "n10".
bool HostLess(std::string_view a, std::string_view b);

// Takes any order, and repeats. Slurm reads the result as exactly these hosts.
std::string FormatHosts(std::vector<std::string> hosts);

// For a sentence: ends in ",... (N in all)" if it would be long.
std::string AbbreviateHosts(std::vector<std::string> hosts);

absl::StatusOr<std::vector<std::string>> ParseHosts(std::string_view text);

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_HOST_LIST_H_
