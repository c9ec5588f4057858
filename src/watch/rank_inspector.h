#ifndef MPIWATCH_WATCH_RANK_INSPECTOR_H_
#define MPIWATCH_WATCH_RANK_INSPECTOR_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "base/time.h"
#include "control/rank_machine.h"
#include "slot/layout.h"
#include "watch/busy_children.h"
#include "watch/known_programs.h"
#include "watch/namer.h"
#include "watch/snapshot.h"
#include "watch/stack_sample.h"
#include "watch/thread_clocks.h"

namespace mpiwatch {

// Sets an order in a rank's mailbox, and wakes its watcher.
void OrderWatcher(slot::Rank& rank, slot::Order order);

// Has a rank's watcher look at its threads, and keeps the latest snapshot.
class RankInspector {
 public:
  enum class Depth {
    kSyscalls,  // Only which system call each thread is blocked in.
    kSample,    // Where the main thread is, for a profile.
    kStacks,    // A whole snapshot.
  };

  struct Result {
    Depth depth = Depth::kStacks;
    std::optional<Blocked> blocked;  // Of a syscall sample.
    StackSample sample;
  };

  RankInspector(slot::Rank& slot, const RankMachine& machine, Namer& namer,
                BusyChildren& busy_children, const OutsideTask* outside);

  void Begin(Depth depth, Time now);
  // Nothing if no inspection has come to an end.
  std::optional<Result> Finish(Time now);

  bool taking_snapshot() const {
    return pending_ && pending_->depth == Depth::kStacks;
  }
  bool AwaitsWatcher() const { return pending_ && !HasAnswered(); }

  // Whether it has stood still for `threshold_s` in a way that no snapshot
  // shows.
  bool NeedsSnapshot(double threshold_s, double timeout_s) const;
  void Age(double seconds) { snapshot_age_s_ += seconds; }

  const std::optional<Snapshot>& snapshot() const { return snapshot_; }
  // What the slot alone says now: the wait and the tables, but no stack.
  Snapshot Glance() const;
  // False if there was none.
  bool DropSnapshot();

  // Keeps the stack that the rank saved with its end, and a snapshot if it has
  // none.
  void KeepLastStacks(bool end_was_noted);
  const std::shared_ptr<const NamedFrames>& ending_stack() const {
    return ending_stack_;
  }

  // How long a thread, and the longest of them, has been in one blocking call.
  double BlockSeconds(const Snapshot::Thread& thread) const;
  double FileBlockSeconds() const;

  ThreadClocks& clocks() { return clocks_; }

  // Notes which files the rank has mapped, while it is there to tell.
  void ReadCode(Time now);
  // The same from the rank's own list, which costs little if the program is a
  // known one.
  void PlaceCode(const slot::LoadedCode& loaded, KnownPrograms& programs,
                 Time now);
  const CodeMap& code() const { return *code_; }
  CodePlace FindCode(uintptr_t address, Time now);

 private:
  struct Pending {
    Depth depth;
    double deadline_s;
    uint64_t progress;  // The rank's, when it was asked.
  };

  bool HasAnswered() const {
    return (slot_.mailbox.orders.load() & slot::kInspect) == 0;
  }
  bool OutsideTaskNeedsSnapshot(double threshold_s) const;
  std::optional<Blocked> ReadSyscalls();
  StackSample ReadSample(Time now);
  void KeepSnapshot(const slot::Inspection* inspection);

  slot::Rank& slot_;
  const RankMachine& machine_;
  Namer& namer_;
  BusyChildren& busy_children_;
  const OutsideTask* outside_;  // Null unless it is watched in that way.
  ThreadClocks clocks_;
  std::shared_ptr<const CodeMap> code_ = std::make_shared<CodeMap>();
  double code_read_at_s_ = 0;
  std::optional<Pending> pending_;
  std::optional<Snapshot> snapshot_;
  double snapshot_age_s_ = kNever;
  std::shared_ptr<const NamedFrames> ending_stack_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_RANK_INSPECTOR_H_
