#ifndef MPIWATCH_DIAGNOSE_ADVICE_H_
#define MPIWATCH_DIAGNOSE_ADVICE_H_

#include "model/finding.h"
#include "model/launch.h"

namespace mpiwatch {

// For a finding whose nodes are at fault: sets `node_at_fault`, and `advice`
// and `paste` to how this launch avoids those nodes and what to tell support.
void AdviseAvoidingNodes(const Launch& launch, Finding& finding);

}  // namespace mpiwatch

#endif  // MPIWATCH_DIAGNOSE_ADVICE_H_
