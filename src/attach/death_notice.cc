#include "attach/death_notice.h"

#include <linux/aio_abi.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace mpiwatch::attach {

void HaveKernelAnnounceEnd(base::Futex& word) {
  static robust_list entry;
  static robust_list_head head;
  entry.next = &head.list;
  head = {.list = {&entry},
          .futex_offset = reinterpret_cast<intptr_t>(&word) -
                          reinterpret_cast<intptr_t>(&entry)};
  syscall(SYS_set_robust_list, &head, sizeof head);
  word = static_cast<uint32_t>(syscall(SYS_gettid)) | FUTEX_WAITERS;
  // A sleeper must see this value, or it could miss the end of a later thread.
  base::Wake(word);
}

void GiveHelperHeadStartAtEnd() {
  static aio_context_t context;
  if (context == 0) syscall(SYS_io_setup, 1, &context);
}

}  // namespace mpiwatch::attach
