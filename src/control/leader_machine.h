#ifndef MPIWATCH_CONTROL_LEADER_MACHINE_H_
#define MPIWATCH_CONTROL_LEADER_MACHINE_H_

#include <array>
#include <optional>

#include "base/time.h"
#include "control/pace.h"
#include "model/node_record.h"

// The tree through which a large job's hang reaches its verdict. A leader on
// level 1 folds the records of a group of nodes, and one on a higher level the
// digests of a group of leaders. No node is told its post: each works it out.

namespace mpiwatch {

inline constexpr int kGroupSize = 32;

struct LeaderPost {
  int nodes = 0;  // In the job, if all are like this one.
  int level = 1;
  int group = 0;
  int turn = 0;  // The root has two deputies, who step in one after the other.
  bool operator==(const LeaderPost&) const = default;

  bool is_root() const;
  // The nodes that it folds, or the groups of the level below.
  int first_member() const { return group * kGroupSize; }
  int members() const;
};

// Nothing for most nodes, and for all of a job that one reader merges promptly.
// The first node gets none, as it is busy with the report. Nor does one with
// GPUs, as those are not folded.
std::optional<LeaderPost> FindPost(const NodeRecord& own);

enum class LeaderState {
  kUnprepared,    // The nodes are still checking in.
  kIdle,          // Our ranks have not reached the timeout.
  kGathering,     // They have, and we read what our members have saved.
  kAwaitingTurn,  // In a root: a deputy lets those before it speak.
  kCallingRoll,   // In a root: it has woken the few nodes that are silent.
};
constexpr auto EnumNames(LeaderState) {
  return std::array{"unprepared", "idle", "gathering", "awaiting-turn",
                    "calling-roll"};
}

class LeaderMachine {
 public:
  enum class Action {
    kNone,
    kPrepare,      // Learn the members' names, and make our digest's file.
    kReadMembers,  // Answered by MembersRead.
    kPassOn,       // Save the digest.
    kJudge,        // Answered by TooManyUnread or NodesWoken, if that is so.
    kCloseRoll,    // See who has answered, and judge again.
  };

  LeaderMachine(LeaderPost post, Time now);

  // This node has saved a record with ranks that have reached the timeout.
  void TimedOut(Time now);
  Action Wake(Time now);
  Action MembersRead(int missing, Time now);
  void TooManyUnread(Time now);
  void NodesWoken(Time began, Time now);

  LeaderState state() const { return state_; }
  double wake_at_s() const { return wake_at_s_; }

 private:
  double PollSeconds(Time now) const;
  bool IsOutOfTime(Time now) const;

  LeaderPost post_;
  double burst_s_;
  LeaderState state_ = LeaderState::kUnprepared;
  double wake_at_s_;
  double timed_out_at_s_ = 0;
  int missing_ = 0;
  double member_came_at_s_ = 0;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_LEADER_MACHINE_H_
