#ifndef MPIWATCH_RANK_PYTHON_H_
#define MPIWATCH_RANK_PYTHON_H_

#include "slot/layout.h"

// Python's own frames, through CPython's public functions and its faulthandler
// module. We link no Python, and read none of its structures.

namespace mpiwatch::rank {

// After MPI_Init. It does nothing unless Python made that call.
void JoinPython(slot::Rank& rank);

bool HasPython();

// Fills in `python` for each thread of the inspection. Runs in the watcher,
// needs no GIL, and cannot crash the process.
void DumpPythonFrames(slot::Inspection& inspection);

}  // namespace mpiwatch::rank

#endif  // MPIWATCH_RANK_PYTHON_H_
