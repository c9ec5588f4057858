#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include "pmpi/abi.h"
#include "pmpi/real_mpi.h"

namespace mpiwatch::pmpi {

// Open MPI's constant handles are the addresses of its objects. Naming them as
// mpi.h does would link us to it.
void DescribeOpenMpi(Abi& to) {
  MPIWATCH_DESCRIBE_LAYOUT(to);  // NOLINT(bugprone-sizeof-expression)
  to.comm_world = FindObject("ompi_mpi_comm_world");
  to.comm_self = FindObject("ompi_mpi_comm_self");
  to.comm_null = FindObject("ompi_mpi_comm_null");
  to.request_null = FindObject("ompi_request_null");
  to.datatype_null = FindObject("ompi_mpi_datatype_null");
  to.byte_type = FindObject("ompi_mpi_byte");
  to.first_completed_request = FindObject("ompi_request_empty");
  to.completed_requests = 1;
}

}  // namespace mpiwatch::pmpi
