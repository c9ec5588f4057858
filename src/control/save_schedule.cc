#include "control/save_schedule.h"

#include <algorithm>

namespace mpiwatch {

void SaveSchedule::Want(Time now, double naming_s) {
  wanted_by_s_ = std::min(wanted_by_s_, now.s + naming_s);
}

void SaveSchedule::WantPromptly(Time now, double naming_s) {
  // An earlier wish that is overdue must not cut the new one's naming short.
  if (!urgent() && wanted_by_s_ < now.s) wanted_by_s_ = kNever;
  haste_ = std::max(haste_, Haste::kPrompt);
  Want(now, naming_s);
}

void SaveSchedule::WantUrgently(Time now, double naming_s) {
  haste_ = Haste::kUrgent;
  Want(now, naming_s);
}

void SaveSchedule::ShortenInterval(double most_s) {
  interval_s_ = std::min(interval_s_, most_s);
}

double SaveSchedule::SecondsToWait(Time now, const Pace& pace) const {
  if (urgent()) return 0;
  const double distance_s = haste_ == Haste::kPrompt
                                ? pace.SoonestPromptRecord()
                                : pace.SoonestRecord();
  return std::max(0.0, distance_s - (now.s - made_at_s_));
}

bool SaveSchedule::WantedOneIsDue(Time now, const Pace& pace,
                                  bool named) const {
  return wanted() && (named || now.s >= wanted_by_s_) &&
         SecondsToWait(now, pace) == 0;
}

bool SaveSchedule::RoutineOneIsDue(Time now, const Pace& pace,
                                   bool near_timeout) const {
  return now.s - made_at_s_ >= (near_timeout
                                    ? std::min(pace.UrgentRecord(), interval_s_)
                                    : interval_s_);
}

bool SaveSchedule::PromptOneWillFollow(Time now, bool named) const {
  return haste_ == Haste::kPrompt && wanted() && !named && now.s < wanted_by_s_;
}

void SaveSchedule::NoteMade(const NodeRecord& record, Time now,
                            const Pace& pace, bool named) {
  // One that is made again for its names stays prompt.
  if (!PromptOneWillFollow(now, named) &&
      (named || repeats_for_names_ || urgent()))
    haste_ = Haste::kNone;
  if (named || now.s >= wanted_by_s_) wanted_by_s_ = kNever;
  made_at_s_ = now.s;
  interval_s_ = record.interval_s;
  // A kill may come at any time, so a standstill is saved each time it doubles.
  for (const RankRecord& rank : record.ranks) {
    if (rank.standstill && rank.still_s > 0)
      interval_s_ =
          std::min(interval_s_, std::max(rank.still_s, pace.UrgentRecord()));
  }
  // For the same reason a record that lacks names is made again, but only once:
  // the program's files may hang, and the names never come.
  repeats_for_names_ = !repeats_for_names_ && !named;
  if (repeats_for_names_) Want(now, deadline::kNaming);
}

}  // namespace mpiwatch
