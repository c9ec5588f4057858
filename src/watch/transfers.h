#ifndef MPIWATCH_WATCH_TRANSFERS_H_
#define MPIWATCH_WATCH_TRANSFERS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "control/pace.h"
#include "model/standstill.h"
#include "watch/watched_rank.h"

namespace mpiwatch {

// For ranks that have been in one MPI call for a while: whether data still
// moves, and which connections get no answer.
class Transfers {
 public:
  void Sample(std::span<const std::unique_ptr<WatchedRank>> ranks,
              double seconds, const Pace& pace);
  std::vector<StuckConnection> StuckConnections() const;
  // It is no rank's progress: other jobs and the file system share the ports.
  bool fabric_busy() const { return fabric_busy_; }

 private:
  struct Stuck {
    StuckConnection connection;
    uint64_t epochs;  // Its rank's, when it was seen.
  };
  std::map<uint64_t, Stuck> stuck_;  // By inode.
  std::optional<uint64_t> fabric_bytes_;
  bool fabric_busy_ = false;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_TRANSFERS_H_
