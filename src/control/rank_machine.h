#ifndef MPIWATCH_CONTROL_RANK_MACHINE_H_
#define MPIWATCH_CONTROL_RANK_MACHINE_H_

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <optional>

#include "base/time.h"
#include "control/rank_progress.h"
#include "model/node_record.h"

// One rank or task, as its helper follows it from its start to its end.

namespace mpiwatch {

enum class RankState {
  kLive,
  // It has had a fault or a signal, which it may yet survive.
  kSignalled,
  // It has called exit or MPI_Abort, or was ordered to exit.
  kExiting,
  kGone,
  // It failed before MPI_Init under a script, which may yet run the real
  // program. If the script ends too, the failure is the rank's.
  kFailedInScript,
  // It has turned out to be nothing that we should report on.
  kWithdrawn,
};
constexpr auto EnumNames(RankState) {
  return std::array{"live", "signalled",        "exiting",
                    "gone", "failed-in-script", "withdrawn"};
}

// What a rank is waiting for its helper to do, before it goes on.
enum class Hold {
  kNone,
  kForRecord,   // To save a record: after MPI_Abort, a fault, a handled signal.
  kUntilDeath,  // Nothing: a signal will kill it when its hold runs out.
  kForReport,   // At exit: to have the job's report made.
  kForExport,   // In MPI_Finalize: to hand over the record that MPI will carry.
};

// What one look at a rank's slot and process shows.
struct RankLook {
  // The script that started a rank which has exited before MPI_Init.
  enum class Script { kNone, kRuns, kEnded };

  // Of a task that is watched from outside.
  struct Outside {
    Idleness idle;
    bool launches = false;
    std::optional<uint64_t> progress;  // Of a training worker.
  };

  double seconds = 0;  // Since the last look, less any time suspended.
  pid_t pid = 0;
  int rank = 0;
  bool task = false;
  bool abandoned = false;  // It asks not to be watched.
  Phase phase = Phase::kBeforeInit;
  double init_at_s = 0;  // When MPI_Init returned, or 0.
  double timeout_s = 0;  // As in RankRecord.
  CallCounters counters;
  double file_block_s = 0;  // In its longest file operation.
  std::optional<Outside> outside;
  Hold hold = Hold::kNone;
  bool printing = false;  // Its watcher has not finished the last message.
  // The first sign of its end, as the rank itself has noted it. Its time tells
  // one such note from the next.
  std::optional<Ending> noted_end;
  // The latest request to end that the program has a handler for, and whether
  // that handler has returned.
  std::optional<Ending> handled_signal;
  bool survived_handler = false;
  Script script = Script::kNone;
  bool process_ended = false;
  std::optional<int> wait_status;  // As from waitpid, if the kernel tells us.
  // The kernel has lately killed for memory, under this limit or 0.
  std::optional<int64_t> memory_kill_limit_bytes;
};

// MPIWATCH_ON_HANG ends the job.
struct EndOrder {};

// The status with which it ends a rank, as timeout(1) does.
inline constexpr int kStatusOfEndedRank = 124;

struct RankActions {
  bool save_record = false;    // Ahead of time: its end is news.
  bool drop_snapshot = false;  // It has moved on from what that shows.
  bool keep_last_stacks = false;
  bool erase_noted_end = false;  // So that it can note its real end.
  bool order_exit = false;
  bool kill = false;
};

class RankMachine {
 public:
  RankActions Step(const RankLook& look, Time now);
  RankActions Step(EndOrder, Time now);

  RankState state() const { return state_; }
  const RankLook& last_look() const { return look_; }
  RankProgress& progress() { return progress_; }
  const RankProgress& progress() const { return progress_; }
  Phase phase() const { return phase_; }
  const std::optional<Ending>& ending() const { return ending_; }
  Hold hold() const {
    return state_ == RankState::kGone ? Hold::kNone : look_.hold;
  }

  // It is gone before MPI_Finalize, and no handler of ours has run.
  bool Vanished() const;
  // It is gone, with a bad status, and no handler of ours has run.
  bool FailedUnannounced() const;
  // It will do nothing more that we report.
  bool Finished(Time now) const;
  // It has just exited with status 0 without MPI_Finalize, as all may do.
  bool MayBeFirstToLeave(Time now) const;
  // Its standstill is passing the timeout just now.
  bool NearTimeout(double job_timeout_s) const;
  bool HasPassedTimeout(double job_timeout_s, double share = 1) const;
  // Its watcher runs, and it will not end before that has printed a message.
  bool MayPrint() const;
  bool CanPrintNow() const { return MayPrint() && !look_.printing; }
  // It has gone without a word, and the kernel may yet tell us how.
  bool AwaitsWaitStatus(Time now) const;

  // The part of its record that needs no stack or site.
  RankRecord Record() const;

 private:
  void StepLive(Time now, RankActions& actions);
  void StepSignalled(Time now, RankActions& actions);
  void StepFailedInScript(Time now, RankActions& actions);
  void StepGone(Time now, RankActions& actions);
  void FollowProgress(Time now, RankActions& actions);
  void BeginEnding(Ending ending, Time now, RankActions& actions);
  bool AnswersHandledSignal(const Ending& ending) const;
  void NoteMemoryKill();

  RankState state_ = RankState::kLive;
  RankLook look_;
  RankProgress progress_;
  std::optional<RankLook::Outside> outside_;  // As it was before its end.
  Phase phase_ = Phase::kBeforeInit;
  double finalized_at_s_ = 0;
  double script_deadline_s_ = 0;
  double last_note_unix_s_ = 0;
  std::optional<Ending> ending_;
  // An end without a word that was put down to a handled signal. Its wait
  // status may yet show a crash.
  std::optional<Ending> masked_end_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_RANK_MACHINE_H_
