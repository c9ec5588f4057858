#ifndef MPIWATCH_PROBE_PROCESS_END_H_
#define MPIWATCH_PROBE_PROCESS_END_H_

#include <sys/types.h>

#include <optional>
#include <vector>

namespace mpiwatch {

// Watches for the end of a process that is not our child.
class ProcessEnd {
 public:
  explicit ProcessEnd(pid_t pid);
  ProcessEnd(const ProcessEnd&) = delete;
  ProcessEnd& operator=(const ProcessEnd&) = delete;
  ~ProcessEnd();

  // Becomes readable at the end. -1 before Linux 5.3, and `poll` skips that.
  int descriptor() const { return descriptor_; }

  bool HasEnded() const;

  // The wait status that it is dying with, unless that is 0. Its memory may yet
  // take seconds to free.
  std::optional<int> ReadStatusWhileDying() const;

  // As `waitpid` gives it. The kernel tells us while the process is a zombie,
  // and since Linux 6.15 afterwards too.
  std::optional<int> ReadStatus() const;

 private:
  pid_t pid_;
  int descriptor_;
};

// Watches many processes at the cost of one.
class AnyProcessEnd {
 public:
  AnyProcessEnd();
  AnyProcessEnd(const AnyProcessEnd&) = delete;
  AnyProcessEnd& operator=(const AnyProcessEnd&) = delete;
  ~AnyProcessEnd();

  void Add(const ProcessEnd& end);

  // Becomes readable when a process ends, and stays so until TakeNews.
  int descriptor() const { return descriptor_; }

  // False if none has ended since the last call.
  bool TakeNews();
  // How many of the processes in that news ended before this one.
  int CountEndedBefore(const ProcessEnd& end) const;

 private:
  std::vector<int> ended_;  // Their descriptors, in order.
  int descriptor_;
  bool hears_of_all_ = true;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_PROCESS_END_H_
