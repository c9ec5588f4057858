#include "control/time_limit_watch.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::IsEmpty;
using ::testing::Lt;

struct Doings {
  std::vector<double> asked_s;
  std::vector<double> told_s;
};

// `answer` gives the scheduler's limit at a time.
template <typename Answer>
Doings Follow(std::optional<TimeLimit> given, bool can_ask, int seconds,
              Answer answer) {
  TimeLimitWatch watch(given, can_ask, {0, 0});
  Doings doings;
  for (int second = 0; second < seconds; ++second) {
    const Time now = {1.0 * second, 1.0 * second};
    const TimeLimitWatch::Action action = watch.Step(now, Pace());
    if (action == TimeLimitWatch::Action::kTellUser)
      doings.told_s.push_back(now.s);
    if (action != TimeLimitWatch::Action::kAskScheduler) continue;
    doings.asked_s.push_back(now.s);
    watch.Answer(answer(now.s), now);
  }
  return doings;
}

std::optional<TimeLimit> AnHour(double) { return TimeLimit{3600, 3600}; }
std::optional<TimeLimit> NoAnswer(double) { return std::nullopt; }
auto ShortlyBefore(double end_s) {
  return AllOf(Gt(end_s - 70), Lt(end_s - 30));
}

TEST(TimeLimitWatch, AsksOnceAndAgainNearTheEnd) {
  const Doings doings = Follow(std::nullopt, true, 3600, AnHour);
  EXPECT_THAT(doings.asked_s, ElementsAre(10, Gt(3500)));
  EXPECT_THAT(doings.told_s, ElementsAre(ShortlyBefore(3600)));
}

TEST(TimeLimitWatch, AShortStepNeitherAsksNorTells) {
  EXPECT_THAT(Follow(std::nullopt, true, 9, AnHour).asked_s, IsEmpty());
  EXPECT_THAT(Follow(TimeLimit{5, 60}, true, 9, AnHour).told_s, IsEmpty());
}

TEST(TimeLimitWatch, TellsALargeJobInTimeThoughItsStepsAreMinutesApart) {
  const Pace pace = {.nodes = 5000};
  for (int end_s = 3600; end_s < 4200; end_s += 10) {
    const TimeLimit limit = {1.0 * end_s, 1.0 * end_s};
    TimeLimitWatch watch(limit, /*can_ask=*/true, {0, 0});
    std::vector<double> told_s;
    auto action = TimeLimitWatch::Action::kNone;
    for (Time now = {0, 0}; now.s < end_s; now.unix_s = now.s += pace.Lease()) {
      // The reporter sees an answer when it next wakes.
      if (action == TimeLimitWatch::Action::kAskScheduler)
        watch.Answer(limit, now);
      action = watch.Step(now, pace);
      if (action == TimeLimitWatch::Action::kTellUser) told_s.push_back(now.s);
    }
    EXPECT_THAT(told_s, ElementsAre(Lt(end_s - 30))) << end_s;
  }
}

TEST(TimeLimitWatch, FollowsALimitThatWasRaised) {
  const Doings doings = Follow(TimeLimit{1800, 1800}, true, 3600, AnHour);
  EXPECT_EQ(doings.asked_s.size(), 2);
  EXPECT_THAT(doings.told_s, ElementsAre(ShortlyBefore(3600)));
}

TEST(TimeLimitWatch, TheEnvironmentServesIfTheSchedulerDoesNotAnswer) {
  for (const bool can_ask : {false, true}) {
    EXPECT_THAT(Follow(TimeLimit{3600, 3600}, can_ask, 3600, NoAnswer).told_s,
                ElementsAre(ShortlyBefore(3600)));
  }
}

TEST(TimeLimitWatch, ASchedulerThatFailsIsSeldomAsked) {
  const Doings doings = Follow(std::nullopt, true, 86400, NoAnswer);
  EXPECT_LT(doings.asked_s.size(), 15);
  EXPECT_THAT(doings.told_s, IsEmpty());
}

TEST(TimeLimitWatch, AJobWithoutALimitAsksOnce) {
  const Doings doings = Follow(std::nullopt, true, 86400, [](double) {
    return std::optional(TimeLimit{kNever, kNever});
  });
  EXPECT_EQ(doings.asked_s.size(), 1);
  EXPECT_THAT(doings.told_s, IsEmpty());
}

TEST(TimeLimitWatch, NothingFallsDueInTheTimeThatItCanSpare) {
  const TimeLimit limit = {.ends_unix_s = 600, .seconds = 600};
  for (const auto given : {std::optional(limit), std::optional<TimeLimit>()}) {
    TimeLimitWatch watch(given, /*can_ask=*/true, {0, 0});
    std::vector<double> told_s;
    for (Time now = {0, 0}; now.s < 600; now.unix_s = now.s) {
      const TimeLimitWatch::Action action = watch.Step(now, Pace());
      if (action == TimeLimitWatch::Action::kAskScheduler)
        watch.Answer(limit, now);
      if (action == TimeLimitWatch::Action::kTellUser) told_s.push_back(now.s);
      now.s += Pace().Lease() + watch.SecondsToSpare(now, Pace());
    }
    EXPECT_THAT(told_s, ElementsAre(AllOf(Gt(564), Lt(568))));
  }
}

}  // namespace
}  // namespace mpiwatch
