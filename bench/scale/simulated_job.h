#ifndef MPIWATCH_BENCH_SCALE_SIMULATED_JOB_H_
#define MPIWATCH_BENCH_SCALE_SIMULATED_JOB_H_

#include "model/job_view.h"
#include "model/node_record.h"

namespace mpiwatch {

enum class Fault {
  kNone,        // The job completed.
  kSlowRank,    // It completed, but in its second half all waited for one rank.
  kStuckRank,   // All others wait in a collective for a rank in its own code.
  kFrozenNode,  // The same for a node, whose last record is from before.
  kRing         // Each rank waits for a message from the one before it.
};

// The records of a stencil code that ran for an hour, one rank to a core, with
// 40 call sites and six neighbours a rank. Times carry seeded noise.
struct SimulatedJob {
  int nodes = 1;
  int ranks_per_node = 128;
  Fault fault = Fault::kNone;

  int ranks() const { return nodes * ranks_per_node; }
  int culprit() const { return ranks() * 2 / 3; }
  NodeRecord Record(int node) const;
  JobView View() const;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_BENCH_SCALE_SIMULATED_JOB_H_
