#ifndef MPIWATCH_RANK_STACKS_H_
#define MPIWATCH_RANK_STACKS_H_

#include "slot/layout.h"

namespace mpiwatch::rank {

// Fills in the inspection that the helper has asked for. Runs in the watcher.
void InspectThreads(slot::Rank& rank);

}  // namespace mpiwatch::rank

#endif  // MPIWATCH_RANK_STACKS_H_
