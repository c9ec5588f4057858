#ifndef MPIWATCH_RANK_LOADED_CODE_H_
#define MPIWATCH_RANK_LOADED_CODE_H_

#include "slot/loaded_code.h"

namespace mpiwatch::rank {

// Fills in a table that is all zero. It takes the loader's lock.
void NoteLoadedCode(slot::LoadedCode& code);

}  // namespace mpiwatch::rank

#endif  // MPIWATCH_RANK_LOADED_CODE_H_
