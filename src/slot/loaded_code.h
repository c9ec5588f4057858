#ifndef MPIWATCH_SLOT_LOADED_CODE_H_
#define MPIWATCH_SLOT_LOADED_CODE_H_

#include <cstdint>

#include "base/shared.h"

// Where the loader had put a rank's code at some moment.

namespace mpiwatch::slot {

inline constexpr int kMostSegments = 512;

// The executable pages of a program or library.
struct Segment {
  uintptr_t begin;
  uintptr_t end;
};

struct LoadedCode {
  // Set last. It is the same in ranks that have loaded the same files in the
  // same order, and 0 if that cannot be told.
  base::Shared<uint64_t> fingerprint;
  uint32_t count;
  Segment segments[kMostSegments];
};

}  // namespace mpiwatch::slot

#endif  // MPIWATCH_SLOT_LOADED_CODE_H_
