#ifndef MPIWATCH_TESTS_SIMULATOR_SIMULATION_H_
#define MPIWATCH_TESTS_SIMULATOR_SIMULATION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "simulator/scenario.h"

// A whole job in one thread: the real helpers, monitor and commands, on a
// simulated clock and file system, around scripted ranks and a launcher.

namespace mpiwatch::simulator {

struct Result {
  std::vector<std::string> violations;  // Of the rules in invariants.h.
  std::string printed;                  // On the job's stderr.
  std::string saved_verdict;            // What the job itself left.
  std::string last_verdict;             // What `mpiwatch report` then shows.
  std::string trace;                    // If it was asked for.
};

// The same seed always gives the same run.
Result Simulate(uint64_t seed, bool with_trace);
Result Simulate(const Scenario& scenario, uint64_t seed, bool with_trace);

// In simulated seconds. Work takes none.
struct Promptness {
  std::vector<std::string> violations;
  double operations_per_s = 0;  // Just before the incident.
  // From the timeout to the printing of the hang, and to the abort.
  std::optional<double> verdict_s;
  std::optional<double> abort_s;
  std::string printed;  // On the job's stderr.
  // What a status command took, and how many nodes' records were older than it.
  std::optional<double> status_s;
  int stale_nodes = 0;
};

// Runs a job only until its hang has been told, or it has been ended if its
// settings ask for that.
Promptness MeasurePromptness(const Scenario& scenario, uint64_t seed,
                             std::string* trace = nullptr);

}  // namespace mpiwatch::simulator

#endif  // MPIWATCH_TESTS_SIMULATOR_SIMULATION_H_
