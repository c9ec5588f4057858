#ifndef MPIWATCH_BASE_DEADLINES_H_
#define MPIWATCH_BASE_DEADLINES_H_

#include <algorithm>

// The deadlines that depend on each other, in seconds. Most of them nest: a
// rank waits for its helper, which waits for names, for the other nodes and for
// the report. An inner wait must end in time for the outer one, and the
// assertions below each group check that. Intervals that scale with the timeout
// and the size of the job are in control/pace.h.

namespace mpiwatch::deadline {

// ---- A rank gets a fatal signal.

// Open MPI 5 sends SIGKILL this long after SIGTERM, the least of any launcher
// that gives a warning at all.
inline constexpr double kShortestWarning = 0.25;
// Open MPI 4 signals a job's last node this long after the first rank's death,
// the longest of any launcher.
inline constexpr double kSlowestKill = 3;
// The longest that a rank's handler holds the signal.
inline constexpr double kSignalHold = 0.2;
// The end of that hold, in which the rank sets the timer that kills it.
inline constexpr double kDying = 0.015;
// Ranks that get a signal within this time of each other got the same one, and
// die at one instant.
inline constexpr double kSameSignal = 0.05;
// How long the record of a signalled rank waits for the names in its stacks.
inline constexpr double kNamingUnderSignal = 0.1;
// After such a record, the reporter looks often for those of the other nodes.
inline constexpr double kHurry = 0.25;
// A rank that lives this long after a fault or a signal has survived it.
inline constexpr double kSurvival = 5;
// If it handles SIGTERM and then exits or is killed within this time, as after
// a checkpoint, the signal is still the reason.
inline constexpr double kSignalMemory = 600;
// The same for an exit with a status of failure, which may have other reasons.
inline constexpr double kFailureAfterSignal = 60;

static_assert(kSignalHold < kShortestWarning);
static_assert(kNamingUnderSignal + kSameSignal + kDying < kSignalHold,
              "The record must be on its way before the ranks die.");
static_assert(kHurry >= kSignalHold);
static_assert(kSignalHold < kSurvival && kSurvival < kSignalMemory);

// ---- A node's only rank dies without a word, in Slurm's cgroup.

// Slurm's PMIx plugin kills the other ranks this long after it has lost one.
inline constexpr double kPmixPatience = 1;
// The helper exits by this time, whether or not it has saved the death,
inline constexpr double kDeathHold = 0.7;
// and should it be stuck, Slurm still hears of the death after this long.
inline constexpr double kLongestDeathHold = 0.9;

static_assert(kDeathHold < kLongestDeathHold &&
              kLongestDeathHold < kPmixPatience);

// ---- A record is made.

// How long any other record waits for its stacks and their names.
inline constexpr double kNaming = 0.7;
// How long a rank's watcher waits for a running thread to copy its stack.
inline constexpr double kStackSignal = 0.15;
// How long the helper waits for the watcher, before it looks from outside.
inline constexpr double kInspection = 1.5;
// How long the helper waits for a rank's memory map, which a lock may hold up.
inline constexpr double kReadingOfRank = 0.5;
// The longest that MPI_Abort is held for its record.
inline constexpr double kAbortHold = 1;
// The longest that MPI_Finalize is held for the record that MPI is to carry.
inline constexpr double kExportHold = 2;
// The longest between two looks of a helper for requests, in a small job.
inline constexpr double kRequestPoll = 1;
// How long the reporter, and `mpiwatch status`, wait for the nodes' answers.
inline constexpr double kAnswer = 2.5;
inline constexpr double kStatusAnswer = 5;
// A step that wakes nodes is cancelled after this long. srun waits long for a
// node that is frozen, and the others are awake by then.
inline constexpr double kWakingStep = 5;
// All nodes hear MPIWATCH_SIGNAL at about the same time. Requests that follow a
// report this closely are satisfied by it.
inline constexpr double kSignalEcho = 3;

static_assert(kStackSignal < kNaming && kNaming < kInspection);
static_assert(kReadingOfRank < kNaming);
static_assert(kNaming < kAbortHold && kNaming < kExportHold);
static_assert(kRequestPoll + kNaming < kAnswer && kAnswer <= kStatusAnswer,
              "A healthy node must have time to answer.");
static_assert(kSignalEcho > kRequestPoll + kNaming);

// ---- The ranks exit.

// The longest that a rank's exit is held for the report.
inline constexpr double kExitHold = 5;
// The helper lets a rank go after this long, whatever becomes of the report.
inline constexpr double kRelease = 4.5;
// In Slurm's cgroup, the last ranks then wait this long for the helper to exit.
inline constexpr double kHelperExit = 0.1;
// A finalized rank that exits within this time has its status in the report.
inline constexpr double kExitAfterFinalize = 0.2;
// Ranks that exit within this time of each other leave together.
inline constexpr double kExitTogether = 0.2;
// How long the reporter waits for the other nodes to finish: briefly, and then
// for stragglers. Tasks end when they like, so they get only the first.
inline constexpr double kOtherNodes = 0.2;
inline constexpr double kStragglers = 3;
// By this age of an MPI job, every node that can write has saved a record.
inline constexpr double kCheckIn = 1;
// A directory that takes this long over one operation has hung: at the job's
// end, and at most while it runs.
inline constexpr double kBlockedAtEnd = 2;
inline constexpr double kBlocked = 30;
// How long a rank's watcher may take to print a message.
inline constexpr double kPrint = 1;
// How long the end of a job waits for its entry in the ledger, and for the
// command on a new verdict, which a scheduler may kill with the job.
inline constexpr double kLedgerAtEnd = 0.25;
inline constexpr double kVerdictCommandAtEnd = 1.5;
// A finished node stands by this long in case the reporting node is gone,
inline constexpr double kStandBy = 15;
// and its helper exits after this long, even if a thread of it hangs.
inline constexpr double kHelperLinger = 20;

static_assert(kRelease + kHelperExit < kExitHold,
              "Or the rank would give the helper up.");
static_assert(kExitAfterFinalize + kNaming + kOtherNodes + kStragglers <
                  kRelease,
              "A rank must still be there to print the verdict.");
static_assert(kCheckIn < kStragglers);
static_assert(kNaming + kBlockedAtEnd + kPrint < kRelease);
static_assert(kBlockedAtEnd <= kBlocked);
static_assert(kLedgerAtEnd < kVerdictCommandAtEnd &&
              kVerdictCommandAtEnd < kBlockedAtEnd);
static_assert(kStandBy + kOtherNodes + kStragglers < kHelperLinger);

// ---- A task is watched from outside.

// One that ends well within this time is not worth a record.
inline constexpr double kBriefTask = 1;
// How long a task waits for any sign of its helper.
inline constexpr double kTaskHeard = 0.25;
// How long brief tasks are held to learn whether those on other nodes failed.
inline constexpr double kLookForPeers = 0.02;

static_assert(kLookForPeers < kTaskHeard && kTaskHeard < kExitHold);

// ---- The launcher exits.

// The longest that its exit is held for the final report.
inline constexpr double kLauncherHold = 5;
// The monitor lets it go a little sooner, so that it can still say why.
inline constexpr double kMonitorFinish = 4.7;
// Nobody waits for the monitor after that. It gives a large report this long.
inline constexpr double kMonitorLinger = 60;
// A launcher can deadlock as it ends a job, or let the survivors of a crash
// wait for ever. After this long, the verdict is printed without waiting for
// it.
inline constexpr double kLauncherOverdue = 6;
// A launcher that outlives an aborted job by this long gets SIGTERM, and after
// as long again SIGKILL.
inline constexpr double kLauncherAfterAbort = 8;
// A rank that ignores the order to exit for this long is killed.
inline constexpr double kRankAfterAbort = 2;
// The order to abort is repeated if the job still hangs this long after it.
inline constexpr double kAbortAgain = 5;

static_assert(kMonitorFinish < kLauncherHold);
static_assert(kSlowestKill + kSignalHold + kAnswer < kLauncherOverdue);
static_assert(kOtherNodes + kAnswer + kPrint < kMonitorFinish);
static_assert(kRequestPoll + kRankAfterAbort < kAbortAgain &&
              kAbortAgain < kLauncherAfterAbort);

// ---- The job reaches its time limit.

// Slurm ends a job up to a minute late. One that lives this long past its limit
// has been given more time.
inline constexpr double kPastTimeLimit = 120;

// ---- A helper starts, or is lost.

// A helper that finds no rank in this time exits.
inline constexpr double kHelperStart = 3;
// A rank looks this often whether its helper has taken up its slot,
inline constexpr double kAdoptionCheck = 0.1;
// and then whether the helper still runs. It restarts one that was killed at
// the next check, and continues one that was stopped at the check after.
inline constexpr double kHelperCheck = 2;
constexpr double HelperCheck(double timeout) {
  return std::clamp(timeout / 8, kAdoptionCheck, kHelperCheck);
}
// A node's silence may thus mean nothing for this long, or for as long as the
// launcher takes to end a job whose rank was killed together with its helper.
constexpr double InnocentSilence(double timeout, bool job_was_killed) {
  return std::max(2 * HelperCheck(timeout), job_was_killed ? kSlowestKill : 0) +
         kNaming;
}

static_assert(InnocentSilence(120, false) < kStatusAnswer);
static_assert(kAdoptionCheck < kCheckIn && kCheckIn < kHelperStart);

}  // namespace mpiwatch::deadline

#endif  // MPIWATCH_BASE_DEADLINES_H_
