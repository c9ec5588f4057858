#ifndef MPIWATCH_MODEL_REPORT_H_
#define MPIWATCH_MODEL_REPORT_H_

#include <array>
#include <string>
#include <vector>

#include "model/finding.h"
#include "model/job_view.h"

namespace mpiwatch {

enum class Outcome { kRunning, kCompleted, kHung, kTerminated, kCrashed };
constexpr auto EnumNames(Outcome) {
  return std::array{"running", "completed", "hung", "terminated", "crashed"};
}

struct Report {
  Outcome outcome = Outcome::kRunning;
  std::string verdict;            // One line, printed after "mpiwatch: ".
  std::string exclude;            // A Slurm host list, or empty.
  std::vector<Finding> findings;  // The first is the verdict.
  std::vector<WaitGroup> waits;   // Who waits for whom, in a standstill.
  JobView job;
};

// True if a finding is a warning or worse.
bool HasProblem(const Report& report);

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_REPORT_H_
