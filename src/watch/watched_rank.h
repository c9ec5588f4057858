#ifndef MPIWATCH_WATCH_WATCHED_RANK_H_
#define MPIWATCH_WATCH_WATCHED_RANK_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/time.h"
#include "control/pace.h"
#include "control/rank_machine.h"
#include "probe/process_end.h"
#include "runtime/log.h"
#include "slot/layout.h"
#include "usage/sampler.h"
#include "watch/death_hold.h"
#include "watch/futex_listener.h"
#include "watch/limit_check.h"
#include "watch/pile_watch.h"
#include "watch/rank_inspector.h"
#include "watch/thread_times_reader.h"

namespace mpiwatch {

// Tells a rank that no helper serves it any longer, and none need be started.
void Dismiss(slot::Rank& rank);

// One real rank or task. It feeds a RankMachine from the slot and /proc, and
// does what that asks.
class WatchedRank {
 public:
  WatchedRank(std::shared_ptr<slot::Rank> slot, Namer& namer,
              KnownPrograms& programs, BusyChildren& busy_children,
              const UsageSampler& usage, const Log& log,
              std::shared_ptr<OutsideTask> outside);
  WatchedRank(const WatchedRank&) = delete;
  WatchedRank& operator=(const WatchedRank&) = delete;
  ~WatchedRank();

  // What else keeps this helper alive once the rank is gone.
  enum class Company { kNone, kOtherSteps, kOtherRanks };

  // Has `ring` called, from any thread, if the rank calls though it cannot
  // signal us, and as soon as it dies with no other rank for company. Slurm
  // kills us once a node's last rank is gone, so that death is held up.
  void Listen(Company company, const std::function<void()>& ring);
  void HoldDeathUntilExit();

  // A look is mostly cache misses. This lets those of all ranks overlap.
  void Prefetch() const;

  // A look at the slot, `seconds` after the last. True if there is news for a
  // record.
  bool Look(Time now, double seconds, bool may_be_gone);

  // A look at /proc, which costs more. A rank that has stood still for longer
  // than is ordinary is read in detail.
  RankReading Sample(double seconds, const Pace& pace);

  // In MPI_Init, and far from where that would be taken for a standstill.
  bool IsStarting(const Pace& pace) const;

  // Whether a sample counts for usage: while it runs, and once more after.
  bool TakeUsageTurn();

  void Release();
  void End(Time now);

  slot::Rank& slot() const { return *slot_; }
  int rank() const { return slot_->rank; }
  const RankMachine& machine() const { return machine_; }
  RankProgress& progress() { return machine_.progress(); }
  RankInspector& inspector() { return inspector_; }
  LimitCheck& limits() { return limits_; }
  const PileWatch& piles() const { return piles_; }
  const ProcessEnd& process_end() const { return end_; }
  // Null unless it is a task that is watched from outside.
  const OutsideTask* outside() const { return outside_.get(); }
  const std::string& program() const { return program_; }

 private:
  RankLook ReadLook(Time now, bool may_be_gone);
  void ReadEnd(Time now, bool may_be_gone, RankLook& look);
  bool WatcherHasEnded() const;
  bool Do(const RankActions& actions, RankState before, Time now);

  std::shared_ptr<slot::Rank> slot_;
  std::shared_ptr<OutsideTask> outside_;
  KnownPrograms& programs_;
  const UsageSampler& usage_;
  const Log& log_;
  ProcessEnd end_;
  std::optional<ProcessEnd> script_;
  std::string program_;
  RankMachine machine_;
  RankInspector inspector_;
  LimitCheck limits_{*slot_, machine_};
  PileWatch piles_;
  ThreadTimesReader thread_times_;
  std::optional<FutexListener> rings_;
  std::optional<DeathHold> death_hold_;
  // What the slot held at the last look.
  uint32_t holds_begun_ = 0;
  slot::EndKind noted_kind_ = slot::EndKind::kNone;
  bool usage_closed_ = false;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_WATCHED_RANK_H_
