#ifndef MPIWATCH_RANK_INSTALLATION_H_
#define MPIWATCH_RANK_INSTALLATION_H_

#include <climits>

namespace mpiwatch::rank {

// Absolute paths, found from the library's own so that an install can be moved.
struct Installation {
  char library[PATH_MAX];
  char program[PATH_MAX];
};

// To be called first while the working directory is still the one of load time.
const Installation& FindInstallation();

// Whether an address lies in this library.
bool IsOurs(const void* address);

}  // namespace mpiwatch::rank

#endif  // MPIWATCH_RANK_INSTALLATION_H_
