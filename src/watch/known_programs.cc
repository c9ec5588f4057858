#include "watch/known_programs.h"

#include <algorithm>
#include <span>
#include <utility>

namespace mpiwatch {
namespace {

std::span<const slot::Segment> SegmentsOf(const slot::LoadedCode& loaded) {
  return {loaded.segments, std::min<size_t>(loaded.count, slot::kMostSegments)};
}

// The first of the segment's ranges, as `mprotect` may have split it. Null
// unless the map has it just where it is said to be.
const CodeMap::Range* FindWhole(const slot::Segment& segment,
                                const CodeMap& map) {
  const CodeMap::Range* first = map.FindRange(segment.begin);
  const CodeMap::Range* last = map.FindRange(segment.end - 1);
  const bool whole =
      first != nullptr && last != nullptr && first->begin == segment.begin &&
      last->end == segment.end && *first->path == *last->path &&
      last->file_offset - first->file_offset == last->begin - first->begin;
  return whole ? first : nullptr;
}

}  // namespace

void KnownPrograms::Learn(const slot::LoadedCode& loaded, const CodeMap& map) {
  const uint64_t fingerprint = loaded.fingerprint.Acquire();
  if (fingerprint == 0) return;
  std::vector<CodeMap::Range> ranges;
  for (const slot::Segment& segment : SegmentsOf(loaded)) {
    const CodeMap::Range* range = FindWhole(segment, map);
    // A container's paths lead through one rank, and close when that ends.
    if (range == nullptr || range->path->starts_with("/proc/")) return;
    ranges.push_back(*range);
  }
  programs_[fingerprint] = std::move(ranges);
}

std::optional<CodeMap> KnownPrograms::Place(
    const slot::LoadedCode& loaded) const {
  const auto known = programs_.find(loaded.fingerprint.Acquire());
  const std::span<const slot::Segment> segments = SegmentsOf(loaded);
  if (known == programs_.end() || known->second.size() != segments.size())
    return std::nullopt;
  std::vector<CodeMap::Range> ranges = known->second;
  for (size_t i = 0; i < ranges.size(); ++i) {
    ranges[i].begin = segments[i].begin;
    ranges[i].end = segments[i].end;
  }
  return CodeMap(std::move(ranges));
}

}  // namespace mpiwatch
