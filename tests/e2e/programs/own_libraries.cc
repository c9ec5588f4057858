// A program that throws exceptions, also out of an MPI call, and brings its own
// copies of libraries that mpiwatch uses.
#define OMPI_SKIP_MPICXX
#define MPICH_SKIP_MPICXX
#include <hwloc.h>
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

#include "absl/strings/str_cat.h"

namespace {

void Throw(MPI_Comm*, int*, ...) { throw std::runtime_error("ok"); }

[[gnu::noinline]] void SumFromDeeperInTheStack() {
  volatile int padding[512] = {};
  int value = padding[0];
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) return 1;
  hwloc_topology_destroy(topology);

  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(Throw, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  try {
    MPI_Send(&rank, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
  } catch (const std::runtime_error& error) {
    if (rank == 0) std::puts(absl::StrCat(error.what(), "").c_str());
  }
  SumFromDeeperInTheStack();
  MPI_Finalize();
}
