#define MPICH_SKIP_MPICXX
#include <mpi.h>

#include "pmpi/abi.h"

namespace mpiwatch::pmpi {

// Intel MPI, MVAPICH and Cray MPICH share this ABI.
void DescribeMpich(Abi& to) {
  MPIWATCH_DESCRIBE_LAYOUT(to);
  to.comm_world = MPI_COMM_WORLD;
  to.comm_self = MPI_COMM_SELF;
  to.comm_null = MPI_COMM_NULL;
  to.request_null = MPI_REQUEST_NULL;
  to.datatype_null = MPI_DATATYPE_NULL;
  to.byte_type = MPI_BYTE;
  // The built-in kind of handle, of the request type (mpir_request.h).
  to.first_completed_request = 0x6c000000;
  to.completed_requests = 0x100;
}

}  // namespace mpiwatch::pmpi
