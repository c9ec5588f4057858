#ifndef MPIWATCH_DIAGNOSE_ENDINGS_DEATH_FIGURES_H_
#define MPIWATCH_DIAGNOSE_ENDINGS_DEATH_FIGURES_H_

// Ranks or tasks failed, by a fault, an exit or a kill that hit only them.

#include <cstdint>
#include <optional>
#include <string>

#include "diagnose/hangs/shared_figures.h"
#include "model/finding.h"
#include "model/launch.h"
#include "model/node_record.h"

namespace mpiwatch {

// How the tasks of `mpiwatch exec` have ended so far.
struct TaskCounts {
  int total = 0;
  int finished = 0;
  int failed = 0;
  int killed = 0;
  bool job_ended = false;  // If not, the rest may still be running.
  MPIWATCH_FIELDS(total, finished, failed, killed, job_ended)
};

// The ranks that ended after the culprits.
struct LaterEndings {
  int count = 0;
  int killed = 0;
  double after_s = 0;         // From the first culprit to the first of these.
  bool order_unsure = false;  // Too soon after to be sure which came first.
  MPIWATCH_FIELDS(count, killed, after_s, order_unsure)
};

struct DeathFigures {
  std::string rule = "death";
  BlamedRanks culprits;  // The first to fail, and those that failed like it.
  bool job_went_on = false;       // The job ended later, for another reason.
  bool self_explanatory = false;  // Its own output says all that we know.
  bool may_be_job_kill = false;   // The others' ends were not recorded.
  LaterEndings later;
  std::optional<TaskCounts> tasks;  // If it is one of several tasks.

  // The rest is about the first to fail. Ending explains most members.
  std::string node;
  int pid = 0;
  bool is_task = false;
  Phase phase = Phase::kRunning;
  EndKind ending = EndKind::kVanished;
  int code = 0;
  double at_s = 0;
  std::string sender;
  std::string detail;
  bool out_of_memory = false;
  int64_t memory_limit_bytes = 0;
  std::string exception;  // The type of a Python exception that ended it.
  std::optional<RankCall> last_call;  // If it left no stack.
  std::vector<NodeDefect> defects;    // Of its node.
  MPIWATCH_FIELDS(rule, culprits, job_went_on, later, tasks, node, pid, is_task,
                  phase, ending, code, at_s, sender, detail, out_of_memory,
                  memory_limit_bytes, exception, last_call, self_explanatory,
                  defects, may_be_job_kill)
};
Finding Word(const DeathFigures& figures, const Launch& launch);

}  // namespace mpiwatch

#endif  // MPIWATCH_DIAGNOSE_ENDINGS_DEATH_FIGURES_H_
