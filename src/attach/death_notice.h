#ifndef MPIWATCH_ATTACH_DEATH_NOTICE_H_
#define MPIWATCH_ATTACH_DEATH_NOTICE_H_

#include "base/shared.h"

namespace mpiwatch::attach {

// Nothing of ours runs at a SIGKILL. This has the kernel set FUTEX_OWNER_DIED
// in `word`, and wake whoever sleeps on it, when the calling thread ends. It is
// for one thread at a time, which must take no robust mutex: its list of those
// is replaced (get_robust_list(2)).
void HaveKernelAnnounceEnd(base::Futex& word);

// Slurm must not find the helper still exiting when it reaps a node's only
// rank, and no lock can see to that: whoever frees it is itself still there.
// This has the kernel take some tens of milliseconds over the process's end,
// which it spends asleep, to retire an unused context for asynchronous I/O
// (exit_aio in fs/aio.c).
void GiveHelperHeadStartAtEnd();

}  // namespace mpiwatch::attach

#endif  // MPIWATCH_ATTACH_DEATH_NOTICE_H_
