#ifndef MPIWATCH_WATCH_KNOWN_PROGRAMS_H_
#define MPIWATCH_WATCH_KNOWN_PROGRAMS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "probe/code_map.h"
#include "slot/loaded_code.h"

namespace mpiwatch {

// A rank that is killed leaves no memory map, so its code must be known from
// the start. The kernel takes a millisecond to print a map, but a node's ranks
// mostly load the same files, only at other addresses. So one map serves all.
class KnownPrograms {
 public:
  // Does nothing if the two disagree, as after a library was closed.
  void Learn(const slot::LoadedCode& loaded, const CodeMap& map);

  // The map of a rank that has loaded the same as one that was learned.
  std::optional<CodeMap> Place(const slot::LoadedCode& loaded) const;

 private:
  // By fingerprint, in the order of the segments.
  std::map<uint64_t, std::vector<CodeMap::Range>> programs_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_KNOWN_PROGRAMS_H_
