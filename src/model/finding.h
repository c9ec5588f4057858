#ifndef MPIWATCH_MODEL_FINDING_H_
#define MPIWATCH_MODEL_FINDING_H_

#include <array>
#include <string>
#include <vector>

#include "model/fields.h"

namespace mpiwatch {

enum class Severity { kCritical, kWarning, kNote };
constexpr auto EnumNames(Severity) {
  return std::array{"critical", "warning", "note"};
}

// Findings of one severity are ordered by kind's family, cause before symptom.
enum class Kind {
  kNodeSilent,
  kRankStopped,
  kRankDied,
  kRankLeft,
  kIoStall,
  kRankStuck,
  kCollectiveMismatch,
  kDeadlock,
  kNetworkStall,
  kLaunchStall,
  kStartupStall,
  kShutdownStall,
  kUnknown,
  kSingletonLaunch,
  kCpuOversubscribed,
  kSmtShared,
  kNumaRemote,
  kCpuContended,
  kCpuThrottled,
  kSlowCpu,
  kMemoryPressure,
  kSlowIo,
  kSlowNetwork,
  kNodeDiffers,
  kLoadImbalance,
  kIdleNodes,
  kTcpFallback,
  kUnwatchedRanks,
};
constexpr auto EnumNames(Kind) {
  return std::array{"node-silent",
                    "rank-stopped",
                    "rank-died",
                    "rank-left",
                    "io-stall",
                    "rank-stuck",
                    "collective-mismatch",
                    "deadlock",
                    "network-stall",
                    "launch-stall",
                    "startup-stall",
                    "shutdown-stall",
                    "unknown",
                    "singleton-launch",
                    "cpu-oversubscribed",
                    "smt-shared",
                    "numa-remote",
                    "cpu-contended",
                    "cpu-throttled",
                    "slow-cpu",
                    "memory-pressure",
                    "slow-io",
                    "slow-network",
                    "node-differs",
                    "load-imbalance",
                    "idle-nodes",
                    "tcp-fallback",
                    "unwatched-ranks"};
}

struct Finding {
  Kind kind = Kind::kUnknown;
  Severity severity = Severity::kNote;
  std::vector<std::string> nodes;  // The culprits, sorted.
  std::vector<int> ranks;          // The culprits, sorted.
  double onset_s = 0;              // Since MPI_Init.
  double lost_s = 0;               // Of the job's wall time.
  // The nodes themselves are at fault and differ from their peers.
  bool node_at_fault = false;
  // A clause for the verdict: "node07 stopped answering". It has no figure
  // that changes as the job goes on.
  std::string title;
  std::string summary;  // One or two sentences.
  std::string where;    // A stack on one line, or empty.
  std::vector<std::string> evidence;
  std::string advice;
  std::string paste;  // The line to paste, which `advice` holds too, or empty.
  MPIWATCH_FIELDS(kind, severity, nodes, ranks, onset_s, lost_s, node_at_fault,
                  title, summary, where, evidence, advice, paste)
};

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_FINDING_H_
