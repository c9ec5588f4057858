#include "slot/layout.h"

#include <algorithm>

namespace mpiwatch::slot {

int32_t WorldRank(const Rank& rank, uint16_t group, int32_t position) {
  const Group& members = rank.groups[group % kMostGroups];
  if (position < 0 || position >= members.size || members.runs == 0 ||
      uint64_t{members.first_run} + members.runs > kMostRuns) {
    return kUnknownPeer;
  }
  const Run* first = rank.runs + members.first_run;
  const Run* after = std::upper_bound(
      first + 1, first + members.runs, position,
      [](int32_t wanted, const Run& run) { return wanted < run.position; });
  const Run& run = after[-1];
  const int64_t world =
      run.first + (int64_t{position} - run.position) * run.stride;
  return run.first < 0 || world < 0 || world > INT32_MAX
             ? kUnknownPeer
             : static_cast<int32_t>(world);
}

}  // namespace mpiwatch::slot
