#include <mpi.h>

#include <chrono>
#include <iostream>
#include <mpiwatch/mpiwatch.hpp>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  {
    // Reading may be slow.
    const mpiwatch::ScopedTimeout reading(std::chrono::minutes(10));
    mpiwatch::Progress();
  }
  int leave = 0;
  {
    const mpiwatch::ScopedRegion solve("solve");
    for (int step = 0; step < 10 && !leave; ++step) {
      const mpiwatch::ScopedRegion agree("agree");
      leave = mpiwatch::CurrentVerdict().health >= mpiwatch::Health::kBadNode;
      MPI_Allreduce(MPI_IN_PLACE, &leave, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
  }
  std::cout << std::string("mpiwatch ") + mpiwatch::Version() + " reports in " +
                   mpiwatch::RequestReport() + "\n";
  return MPI_Finalize();
}
