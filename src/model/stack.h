#ifndef MPIWATCH_MODEL_STACK_H_
#define MPIWATCH_MODEL_STACK_H_

#include <cstdint>
#include <string>
#include <vector>

#include "model/fields.h"

namespace mpiwatch {

// A place in a program. Stripped code has only `module` and `offset`.
struct Frame {
  std::string function;  // Demangled, without parameters.
  std::string file;      // Base name.
  int line = 0;
  std::string module;  // Base name of the executable or library.
  uint64_t offset = 0;
  // In the MPI library, the C library, an interpreter or mpiwatch, so not the
  // place to show first.
  bool runtime = false;
  MPIWATCH_FIELDS(function, file, line, module, offset, runtime)
  bool operator==(const Frame&) const = default;
};

struct Stack {
  std::vector<Frame> frames;  // Innermost first.
  MPIWATCH_FIELDS(frames)
  bool operator==(const Stack&) const = default;
};

// "read_mesh (mesh.cpp:88)", "read_mesh (app)" or "app+0x1a2b".
std::string Describe(const Frame& frame);

// One line for a reader: "flock <- read_mesh (mesh.cpp:88) <- main (a.c:31)".
// Of the innermost runtime frames it keeps the one that the program called. It
// drops start-up frames, and ends in "..." after `most_frames`.
std::string Describe(const Stack& stack, int most_frames = 5);

// One frame of such a line: a runtime function stands without its place.
std::string DescribeInStack(const Frame& frame);

// The frames that such a line shows, innermost first.
std::vector<const Frame*> ReadableFrames(const Stack& stack);

// The innermost frame that is not `runtime`, or null.
const Frame* OwnFrame(const Stack& stack);

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_STACK_H_
