#ifndef MPIWATCH_PMPI_GROUPS_H_
#define MPIWATCH_PMPI_GROUPS_H_

#include <cstdint>

#include "pmpi/abi.h"
#include "rank/communicators.h"

// Who is in a communicator, asked of MPI with local calls only.

namespace mpiwatch::pmpi {

void SetWorldGroup(Handle group);
void FreeWorldGroup();

uint16_t FindGroup(slot::Rank& rank, Handle group);
rank::Members FindMembers(slot::Rank& rank, Handle comm);

}  // namespace mpiwatch::pmpi

#endif  // MPIWATCH_PMPI_GROUPS_H_
