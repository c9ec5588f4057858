#ifndef MPIWATCH_DAEMON_LAUNCH_INQUIRY_H_
#define MPIWATCH_DAEMON_LAUNCH_INQUIRY_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "helper/monitor.h"
#include "model/launch.h"

namespace mpiwatch {

// Finds out what a launcher and its children wait for or have died of. It can
// block.
class LaunchInquiry {
 public:
  // `stderr_bytes` is how much the launcher's stderr held when that began.
  LaunchInquiry(pid_t launcher, int64_t stderr_bytes, double now_s)
      : launcher_(launcher), stderr_bytes_(stderr_bytes), started_s_(now_s) {}

  // Given mpirun's arguments, while it still runs.
  void NoteHostFile(const std::vector<std::string>& arguments);

  // As Launcher::Investigate.
  bool Update(LaunchStage stage, double timeout_s, double now_s,
              Launch& launch);

  bool LauncherGaveUp() const;

 private:
  // The launcher's output, for as long as its pipe is full.
  struct Clog {
    int descriptor = 0;
    std::vector<pid_t> readers;
    uint64_t moved_bytes = 0;
    double since_s = 0;
  };

  enum class Part { kStart, kEnd };

  std::string ReadOutput(Part part = Part::kStart) const;
  void LookAtChildren(const Launch& launch, double now_s);
  std::optional<LaunchTrouble> LookAtOutput(double now_s);

  pid_t launcher_;
  int64_t stderr_bytes_;
  double started_s_;
  double looked_at_s_ = started_s_;
  double children_seen_at_s_ = started_s_;
  std::vector<LaunchTrouble> complaints_;
  std::vector<LaunchTrouble> waits_;
  std::map<Obstacle, double> waits_since_s_;
  std::string host_file_;
  std::set<std::string> logins_;
  std::optional<Clog> clog_;
  std::optional<LaunchTrouble> unread_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_DAEMON_LAUNCH_INQUIRY_H_
