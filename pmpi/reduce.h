#ifndef MPIWATCH_PMPI_REDUCE_H_
#define MPIWATCH_PMPI_REDUCE_H_

namespace mpiwatch::pmpi {

// MPIWATCH_REDUCE=mpi: carries the nodes' records up a tree to the helper of
// rank 0. Collective over MPI_COMM_WORLD; a second call does nothing.
void ReduceRecords();

}  // namespace mpiwatch::pmpi

#endif  // MPIWATCH_PMPI_REDUCE_H_
