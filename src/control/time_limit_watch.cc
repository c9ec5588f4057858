#include "control/time_limit_watch.h"

#include <algorithm>

#include "base/deadlines.h"

namespace mpiwatch {
namespace {

// A script may run thousands of short steps, which must not each ask or speak.
constexpr double kLeastAgeSeconds = 10;
constexpr double kAnswerSeconds = 10;
constexpr double kFreshSeconds = 60;

// How long before the limit the user is told. A job that ends within this time
// is told needlessly.
double LeadSeconds(const TimeLimit& limit, const Pace& pace) {
  return std::clamp(limit.seconds / 20, 5.0, 60.0) + pace.Lease() +
         deadline::kAnswer;
}

// How long before the limit it is confirmed. The answer is seen only at the
// next step, which in a large job is minutes later.
double AskingSeconds(const TimeLimit& limit, const Pace& pace) {
  return LeadSeconds(limit, pace) + std::max(kAnswerSeconds, pace.Lease());
}

}  // namespace

TimeLimitWatch::TimeLimitWatch(std::optional<TimeLimit> given, bool can_ask,
                               Time start)
    : state_(given ? TimeLimitState::kDistant : TimeLimitState::kUnknown),
      limit_(given.value_or(TimeLimit())),
      can_ask_(can_ask),
      started_at_s_(start.s) {}

TimeLimitWatch::Action TimeLimitWatch::Step(Time now, const Pace& pace) {
  const double age_s = now.s - started_at_s_;
  if (age_s < kLeastAgeSeconds) return Action::kNone;
  const double left_s = limit_.ends_unix_s - now.unix_s;
  const double lead_s = LeadSeconds(limit_, pace);
  const bool may_ask = can_ask_ && now.s - answered_at_s_ > kFreshSeconds;
  switch (state_) {
    case TimeLimitState::kUnknown:
      // After a failure, the pause grows with the job's age.
      if (!may_ask || now.s - answered_at_s_ < age_s / 2) break;
      state_ = TimeLimitState::kAsking;
      return Action::kAskScheduler;
    case TimeLimitState::kAsking:
      break;
    case TimeLimitState::kDistant:
      if (may_ask && left_s < AskingSeconds(limit_, pace)) {
        state_ = TimeLimitState::kConfirming;
        return Action::kAskScheduler;
      }
      [[fallthrough]];
    case TimeLimitState::kConfirming:
      if (left_s > lead_s) break;
      state_ = TimeLimitState::kNear;
      return left_s > -deadline::kPastTimeLimit ? Action::kTellUser
                                                : Action::kNone;
    case TimeLimitState::kNear:
      if (left_s < -deadline::kPastTimeLimit) state_ = TimeLimitState::kUnknown;
      break;
  }
  return Action::kNone;
}

double TimeLimitWatch::SecondsToSpare(Time now, const Pace& pace) const {
  if (state_ == TimeLimitState::kDistant) {
    return std::max(0.0, limit_.ends_unix_s - now.unix_s -
                             AskingSeconds(limit_, pace) - pace.Lease());
  }
  if (state_ != TimeLimitState::kUnknown) return 0;
  // A question that has failed is repeated in no hurry.
  return can_ask_ && answered_at_s_ == -kNever
             ? std::max(0.0, started_at_s_ + kLeastAgeSeconds - now.s)
             : kNever;
}

void TimeLimitWatch::Answer(std::optional<TimeLimit> limit, Time now) {
  answered_at_s_ = now.s;
  if (state_ == TimeLimitState::kNear) return;  // It came too late.
  state_ = limit || state_ == TimeLimitState::kConfirming
               ? TimeLimitState::kDistant
               : TimeLimitState::kUnknown;
  if (limit) limit_ = *limit;
}

}  // namespace mpiwatch
