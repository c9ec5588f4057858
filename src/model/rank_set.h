#ifndef MPIWATCH_MODEL_RANK_SET_H_
#define MPIWATCH_MODEL_RANK_SET_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

// Lists of ranks or CPUs as text: "0-411,413-599". "0-598:2" has a stride.

namespace mpiwatch {

// Takes any order, and repeats. Uses a stride for five or more numbers.
std::string FormatRanks(std::vector<int> ranks);

// For a sentence: ends in ",... (N in all)" after `most_ranges`.
std::string AbbreviateRanks(std::vector<int> ranks, int most_ranges = 8);

// Sorted, without repeats. Refuses numbers from kMostRanks up.
absl::StatusOr<std::vector<int>> ParseRanks(std::string_view text);

inline constexpr int kMostCpus = 1 << 13;  // The kernel's own limit on x86-64.

// The same for CPUs: refuses numbers from kMostCpus up.
absl::StatusOr<std::vector<int>> ParseCpus(std::string_view text);

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_RANK_SET_H_
