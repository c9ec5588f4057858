#ifndef MPIWATCH_CONTROL_TIME_LIMIT_WATCH_H_
#define MPIWATCH_CONTROL_TIME_LIMIT_WATCH_H_

#include <array>
#include <optional>

#include "base/time.h"
#include "control/pace.h"
#include "model/launch.h"

// Knows when the scheduler will end the job, so that the verdict can be printed
// while there is still somebody to print it. Each question is a request to the
// cluster's controller, so it asks once, and again near the end in case the
// limit has been moved.

namespace mpiwatch {

enum class TimeLimitState { kUnknown, kAsking, kDistant, kConfirming, kNear };
constexpr auto EnumNames(TimeLimitState) {
  return std::array{"unknown", "asking", "distant", "confirming", "near"};
}

class TimeLimitWatch {
 public:
  enum class Action { kNone, kAskScheduler, kTellUser };

  // `given` is from the job's environment, and may be out of date.
  TimeLimitWatch(std::optional<TimeLimit> given, bool can_ask, Time start);

  Action Step(Time now, const Pace& pace);
  // For this long, Step need not be called at the pace of the lease.
  double SecondsToSpare(Time now, const Pace& pace) const;
  // Missing if the scheduler did not answer.
  void Answer(std::optional<TimeLimit> limit, Time now);

  TimeLimitState state() const { return state_; }
  const TimeLimit& limit() const { return limit_; }

 private:
  TimeLimitState state_;
  TimeLimit limit_;
  bool can_ask_;
  double started_at_s_;
  double answered_at_s_ = -kNever;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_TIME_LIMIT_WATCH_H_
