#include "pmpi/abi.h"

namespace mpiwatch::pmpi {

// MPI 5.0 fixes these values for every implementation, so no header is needed.
void DescribeStandardAbi(Abi& to) {
  to = {.handle_mask = ~Word{0},
        .handle_bytes = sizeof(void*),
        .status_bytes = 8 * sizeof(int),
        .source_offset = 0,
        .status_ignore = nullptr,
        .any_source = -1,
        .proc_null = -3,
        .any_tag = -2,
        .lock_shared = 302,
        .comm_world = 0x101,
        .comm_self = 0x102,
        .comm_null = 0x100,
        .request_null = 0x180,
        .datatype_null = 0x200,
        .byte_type = 0x247,
        .first_completed_request = 0,
        .completed_requests = 0};
}

}  // namespace mpiwatch::pmpi
