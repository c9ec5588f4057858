#ifndef MPIWATCH_PROBE_CPU_SPEED_H_
#define MPIWATCH_PROBE_CPU_SPEED_H_

#include <optional>

#include "model/usage.h"
#include "probe/topology.h"

namespace mpiwatch {

// CPU seconds that the calling thread has used.
double ThreadCpuSeconds();

// CPU seconds for a fixed piece of arithmetic, about a third of a millisecond.
// Time in which the thread did not run is not counted.
double TimeFixedWork();

// The best of a few such timings on each of `cpus`, and of those the slowest.
// Null if the thread may run on none of them.
std::optional<Probe> ProbeCpus(const CpuList& cpus);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_CPU_SPEED_H_
