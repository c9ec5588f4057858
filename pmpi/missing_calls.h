#ifndef MPIWATCH_PMPI_MISSING_CALLS_H_
#define MPIWATCH_PMPI_MISSING_CALLS_H_

namespace mpiwatch::pmpi {

// We export every call of the newest MPI. A program that tests for one by a
// weak symbol or by `dlsym`, as mpi4py does, would find ours where its MPI has
// none, and not take its own fallback. So once the real MPI is loaded, this
// withdraws those names. Later calls do nothing.
void HideMissingCalls();

}  // namespace mpiwatch::pmpi

#endif  // MPIWATCH_PMPI_MISSING_CALLS_H_
