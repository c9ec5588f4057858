// A report.json: shown as it is, and diagnosed anew.

#include <utility>

#include "checks.h"
#include "diagnose/diagnose.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  mpiwatch::ParseReportHead({data, size}).IgnoreError();
  auto report = mpiwatch::ParseReport({data, size});
  if (!report.ok()) return 0;
  mpiwatch::CheckRendering(*report);
  mpiwatch::CheckRendering(mpiwatch::Diagnose(std::move(report->job)));
  return 0;
}
