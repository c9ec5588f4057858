#ifndef MPIWATCH_DAEMON_LINKED_LAUNCHER_H_
#define MPIWATCH_DAEMON_LINKED_LAUNCHER_H_

#include "attach/launcher_link.h"
#include "daemon/launch_inquiry.h"
#include "helper/monitor.h"
#include "probe/process_end.h"
#include "usage/budget.h"

namespace mpiwatch {

// The real launcher, through the memory that it shares with its monitor.
class LinkedLauncher final : public Launcher {
 public:
  explicit LinkedLauncher(attach::LauncherLink& link);

  void Ring() override;
  void Wait(double most_s) override;
  bool CanPrint() override { return true; }
  bool Print(const std::string& text) override;
  bool HasEnded() override;
  std::optional<int> ExitStatus() override;
  Launch Describe() override;
  bool Investigate(LaunchStage stage, double timeout_s,
                   Launch& launch) override;
  void Signal(int number) override;
  void Release() override;

 private:
  attach::LauncherLink& link_;
  ProcessEnd end_;
  Background<bool> listener_;
  LaunchInquiry inquiry_;
  uint32_t rings_heard_ = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_DAEMON_LINKED_LAUNCHER_H_
