// MPI_X and PMPI_X for every call of calls.txt. Both jump to one wrapper, whose
// return address is therefore the program's call site.

#include <cstdint>

#include "pmpi/hooks/collectives.h"
#include "pmpi/hooks/one_sided.h"
#include "pmpi/hooks/point_to_point.h"
#include "pmpi/hooks/requests.h"
#include "pmpi/hooks/start_and_end.h"
#include "pmpi/real_mpi.h"

// A wrapper must keep its own frame, and its exports' exact parameters.
#if __has_cpp_attribute(gnu::noipa)
#define MPIWATCH_SEPARATE gnu::noipa
#else
#define MPIWATCH_SEPARATE gnu::noinline
#endif

namespace mpiwatch::pmpi {

#include "wrappers.inc"

}  // namespace mpiwatch::pmpi
