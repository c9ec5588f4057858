#ifndef MPIWATCH_MODEL_MESSAGES_H_
#define MPIWATCH_MODEL_MESSAGES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "model/fields.h"
#include "model/node_record.h"
#include "model/profile.h"

// What the nodes of a job tell each other, beside their records.

namespace mpiwatch {

// What a reader asks of every node.
struct Request {
  // Saved as these letters, which helpers of earlier releases understand too.
  enum Kind : char { kStacks = 's', kReport = 'r', kProbe = 'p', kAbort = 'a' };
  Kind kind = kStacks;
  std::string id;  // Differs from one request to the next.
};

// What the API tells the program of the newest report.
struct LatestVerdict {
  bool problem = false;
  std::string text;  // Empty until the job has been judged.
  std::string exclude;
  MPIWATCH_FIELDS(problem, text, exclude)
  bool operator==(const LatestVerdict&) const = default;
};

// Says who merges the records and reports. Its holder keeps renewing it.
struct Lease {
  std::string holder;
  int priority = 0;  // The lowest wins.
  uint64_t renewal = 0;
  bool resigned = false;
  // The job's, which only the holder can work out.
  double timeout_s = 0;
  int nodes = 0;
  LatestVerdict verdict;
  SamplingOrder sampling;
  double rest_s = 0;  // The next renewal may be this much later than usual.
  MPIWATCH_FIELDS(holder, priority, renewal, resigned, timeout_s, nodes,
                  verdict, sampling, rest_s)
};

// One reading of all nodes' records.
struct RecordNews {
  std::vector<NodeRecord> changed;
  // The keys of those that were read, and are as before. A record that could
  // not be read is in neither list: that says nothing about its node.
  std::vector<std::string> unchanged;
  std::vector<std::string> skipped;  // A sentence for each that is unusable.
  // How long it took. Those that were read first may have changed meanwhile.
  double reading_s = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_MESSAGES_H_
