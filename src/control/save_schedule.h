#ifndef MPIWATCH_CONTROL_SAVE_SCHEDULE_H_
#define MPIWATCH_CONTROL_SAVE_SCHEDULE_H_

#include "base/time.h"
#include "control/pace.h"
#include "model/node_record.h"

namespace mpiwatch {

// When a node's next record is due: at intervals, or sooner if one is wanted.
class SaveSchedule {
 public:
  // Asks for a record ahead of time. It waits at most `naming_s` for its stacks
  // and names, and keeps the pace's least distance from the last one.
  void Want(Time now, double naming_s);
  // The same, but no later in a large job than in a small one.
  void WantPromptly(Time now, double naming_s);
  // The same for a record that a rank is held for, which keeps no distance.
  void WantUrgently(Time now, double naming_s);
  // Has the next routine one follow the last within this time.
  void ShortenInterval(double most_s);

  bool wanted() const { return wanted_by_s_ < kNever; }
  bool urgent() const { return haste_ == Haste::kUrgent; }
  // Until the one that is wanted has kept its distance.
  double SecondsToWait(Time now, const Pace& pace) const;

  // `named`: no stack is being copied or named.
  bool WantedOneIsDue(Time now, const Pace& pace, bool named) const;
  bool RoutineOneIsDue(Time now, const Pace& pace, bool near_timeout) const;
  // Whether a prompt one still waits for its stacks, and so will follow a
  // record that is made now.
  bool PromptOneWillFollow(Time now, bool named) const;

  void NoteMade(const NodeRecord& record, Time now, const Pace& pace,
                bool named);

 private:
  enum class Haste { kNone, kPrompt, kUrgent };

  double made_at_s_ = -kNever;
  double interval_s_ = 0;
  double wanted_by_s_ = kNever;
  Haste haste_ = Haste::kNone;
  bool repeats_for_names_ = false;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_SAVE_SCHEDULE_H_
