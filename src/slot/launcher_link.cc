#include "slot/launcher_link.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>

#include "slot/spawn.h"

namespace mpiwatch::slot {

LauncherLink* StartMonitor(const char* program, MonitorDuty duty) {
  const int file = memfd_create("mpiwatch", MFD_CLOEXEC);
  if (file < 0) return nullptr;
  void* memory = ftruncate(file, sizeof(LauncherLink)) == 0
                     ? mmap(nullptr, sizeof(LauncherLink),
                            PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                     : MAP_FAILED;
  LauncherLink* link = nullptr;
  if (memory != MAP_FAILED) {
    link = static_cast<LauncherLink*>(memory);
    link->launcher = getpid();
    link->duty = duty;
    if (SpawnDetached({program, "monitor"}, file, Stderr::kKeep) != 0)
      link = nullptr;
  }
  close(file);
  return link;
}

void AwaitMonitor(LauncherLink* link, int exit_status) {
  if (link == nullptr) return;
  link->exit_status = exit_status;
  link->exited = 1;
  Wake(link->exited);
  constexpr int64_t kSliceNs = 100 * kMillisecondNs;
  const int64_t start = NowNs();
  for (int64_t held = 0; link->reported == 0 && held < kLauncherHoldNs;
       held = NowNs() - start) {
    const bool failed =
        link->monitor == 0 ? held > kSecondNs : kill(link->monitor, 0) != 0;
    if (failed) return;
    Sleep(link->reported, 0, kSliceNs);
  }
}

}  // namespace mpiwatch::slot
