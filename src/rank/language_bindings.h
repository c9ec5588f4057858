#ifndef MPIWATCH_RANK_LANGUAGE_BINDINGS_H_
#define MPIWATCH_RANK_LANGUAGE_BINDINGS_H_

#include <cstdint>

// MPI's Fortran and C++ bindings stand between the program and our wrappers.
// The call site that a reader wants is the one beyond them.

namespace mpiwatch::rank {

// Notes where those libraries are loaded. To be called before recording starts.
void FindLanguageBindings();

bool InLanguageBinding(uintptr_t address);

// Unwinds the calling thread, to find the return address that follows
// `address`. Returns how far above `frame` it is stored, beyond `from_offset`,
// or 0.
uint32_t FindCallerOffset(const void* frame, uint32_t from_offset,
                          uintptr_t address);

}  // namespace mpiwatch::rank

#endif  // MPIWATCH_RANK_LANGUAGE_BINDINGS_H_
