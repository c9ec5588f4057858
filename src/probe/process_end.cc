#include "probe/process_end.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdint>

#include "base/system.h"
#include "probe/process.h"

namespace mpiwatch {
namespace {

// The first version of the kernel's struct pidfd_info, which our headers lack.
struct PidInfo {
  uint64_t mask;
  uint64_t cgroup;
  uint32_t ids[11];
  int32_t exit_code;
};
constexpr uint64_t kInfoExit = 1 << 3;
constexpr auto kGetInfo = _IOWR(0xff, 11, PidInfo);

bool IsZombie(const ProcessStat& stat) {
  return stat.state == 'Z' && stat.threads <= 1;
}

}  // namespace

ProcessEnd::ProcessEnd(pid_t pid)
    : pid_(pid), descriptor_(base::OpenProcess(pid)) {}

ProcessEnd::~ProcessEnd() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool ProcessEnd::HasEnded() const {
  pollfd end = {descriptor_, POLLIN, 0};
  if (descriptor_ >= 0) return poll(&end, 1, 0) > 0;
  const std::optional<ProcessStat> stat = ReadProcessStat(pid_);
  return !stat || IsZombie(*stat);
}

// Older kernels give the status only once the main thread has begun to exit,
// and a signal that was sent to one thread shows only in the status.
std::optional<int> ProcessEnd::ReadStatusWhileDying() const {
  const std::optional<ProcessStat> stat = ReadProcessStat(pid_);
  // A stopped process shows the signal that stopped it.
  if (stat && stat->wait_status != 0 && stat->state != 'T' &&
      stat->state != 't')
    return stat->wait_status;
  return HasPendingKill(pid_) ? std::optional(SIGKILL) : std::nullopt;
}

std::optional<int> ProcessEnd::ReadStatus() const {
  const std::optional<ProcessStat> stat = ReadProcessStat(pid_);
  if (stat && stat->state == 'Z' && stat->wait_status != 0)
    return stat->wait_status;
  PidInfo info = {.mask = kInfoExit};
  if (ioctl(descriptor_, kGetInfo, &info) == 0 && (info.mask & kInfoExit) != 0)
    return info.exit_code;
  return std::nullopt;
}

AnyProcessEnd::AnyProcessEnd() : descriptor_(epoll_create1(EPOLL_CLOEXEC)) {}

AnyProcessEnd::~AnyProcessEnd() {
  if (descriptor_ >= 0) close(descriptor_);
}

void AnyProcessEnd::Add(const ProcessEnd& end) {
  epoll_event once = {.events = EPOLLIN | EPOLLONESHOT,
                      .data = {.fd = end.descriptor()}};
  hears_of_all_ &=
      epoll_ctl(descriptor_, EPOLL_CTL_ADD, end.descriptor(), &once) == 0;
}

bool AnyProcessEnd::TakeNews() {
  ended_.clear();
  // Events come in the order in which their descriptors became ready.
  for (epoll_event event; epoll_wait(descriptor_, &event, 1, 0) > 0;)
    ended_.push_back(event.data.fd);
  return !ended_.empty() || !hears_of_all_;
}

int AnyProcessEnd::CountEndedBefore(const ProcessEnd& end) const {
  return static_cast<int>(std::ranges::find(ended_, end.descriptor()) -
                          ended_.begin());
}

}  // namespace mpiwatch
