#ifndef MPIWATCH_PROBE_UNWIND_H_
#define MPIWATCH_PROBE_UNWIND_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "probe/code_map.h"
#include "probe/elf_image.h"

namespace mpiwatch {

// The top of another process's stack.
struct StackImage {
  uintptr_t pc = 0;
  uintptr_t sp = 0;
  bool pc_is_return_address = false;
  int frame_register = 0;              // The frame pointer's DWARF number.
  std::map<int, uintptr_t> registers;  // The others that are known, by number.
  uintptr_t address = 0;               // Of the first byte.
  std::vector<std::byte> bytes;
};

// An address within each frame's instruction, innermost first. It reads only
// the copy and the files of `code`, so the process may have ended.
std::vector<CodePlace> Unwind(const StackImage& stack, const CodeMap& code,
                              ElfImages& images);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_UNWIND_H_
