#ifndef MPIWATCH_NODE_STANDING_H_
#define MPIWATCH_NODE_STANDING_H_

#include <string>

#include "model/report.h"

// How the latest verdict reaches the program: from the node that reports, in
// its lease, to every helper, and from there into each rank's slot.

namespace mpiwatch {
namespace slot {
struct Bulletin;
}

struct Standing {
  bool problem = false;
  std::string verdict;  // Empty until the job has been judged.
  std::string exclude;
};

Standing StandingOf(const Report& report);

// Each starts with a line break, to follow the lease's own line.
std::string FormatStanding(const Standing& standing);
Standing ParseStanding(const std::string& text);

// Rewrites the bulletin of a rank on `node`, if there is anything new.
void Post(const Standing& standing, const std::string& node,
          const std::string& directory, slot::Bulletin& bulletin);

}  // namespace mpiwatch

#endif  // MPIWATCH_NODE_STANDING_H_
