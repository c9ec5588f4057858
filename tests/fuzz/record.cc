// Node records, one a line, through the merge, the rules and the renderers.

#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "checks.h"
#include "diagnose/diagnose.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  std::vector<mpiwatch::NodeRecord> records;
  mpiwatch::Launch launch;
  for (const auto line : absl::StrSplit(absl::string_view(data, size), '\n')) {
    const std::string_view json(line.data(), line.size());
    auto record = mpiwatch::ParseNodeRecord(json);
    if (record.ok() && !record->key.empty()) {
      records.push_back(*std::move(record));
    } else {
      launch = mpiwatch::ParseLaunch(json).value_or(launch);
    }
  }
  mpiwatch::JobView job = mpiwatch::Merge(std::move(records));
  job.launch = std::move(launch);
  job.timeout_s = 3;
  job.occasion =
      static_cast<mpiwatch::Occasion>(size % EnumNames(job.occasion).size());
  mpiwatch::CheckRendering(mpiwatch::Diagnose(std::move(job)));
  return 0;
}
