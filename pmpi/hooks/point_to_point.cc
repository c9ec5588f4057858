#include "pmpi/hooks/point_to_point.h"

#include "pmpi/real_mpi.h"

namespace mpiwatch::pmpi::hooks {

int64_t AskTypeBytes(Handle type) {
  static constinit RealFunction type_size("PMPI_Type_size_x");
  // The error is for the program's call to raise, through the program's
  // handler.
  if (type == 0 || type == abi.datatype_null) return 0;
  int64_t bytes = 0;
  return type_size(type, &bytes) && bytes > 0 ? bytes : 0;
}

}  // namespace mpiwatch::pmpi::hooks
