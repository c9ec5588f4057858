#ifndef MPIWATCH_DIAGNOSE_DIAGNOSE_H_
#define MPIWATCH_DIAGNOSE_DIAGNOSE_H_

#include "model/job_view.h"
#include "model/report.h"

namespace mpiwatch {

// Runs every rule. The report's view holds the stalls declared so far, which
// the next view of the same job must carry.
Report Diagnose(JobView job);

}  // namespace mpiwatch

#endif  // MPIWATCH_DIAGNOSE_DIAGNOSE_H_
