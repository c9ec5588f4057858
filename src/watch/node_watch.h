#ifndef MPIWATCH_WATCH_NODE_WATCH_H_
#define MPIWATCH_WATCH_NODE_WATCH_H_

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "helper/local_ranks.h"
#include "probe/process_end.h"
#include "runtime/log.h"
#include "watch/namer.h"
#include "watch/node_sampler.h"
#include "watch/slot_directory.h"
#include "watch/step_tasks.h"
#include "watch/watched_rank.h"

namespace mpiwatch {

// Becomes readable on SIGURG, which the process must have blocked.
int OpenSignalDoorbell();

// A node's real ranks. It touches only shared memory, /proc and /sys.
class NodeWatch final : public LocalRanks {
 public:
  // In the job's helper it also gets `tasks`, whose doorbell it then uses.
  NodeWatch(SlotDirectory slots, Log log,
            std::shared_ptr<StepTasks> tasks = nullptr);

  void Ring() override;
  void Wait(double most_s) override;

  void Adopt(Time now) override;
  node::Look Look(Time now, AwakeClock::Interval interval,
                  const Pace& pace) override;
  NodeRecord MakeRecord(Time now) override;
  bool Named() const override;
  void TakeSnapshots(Time now) override;
  void ProbeCpus() override { sampler_->usage().ProbeCpu(); }
  void SampleStacks(const SamplingOrder& order) override;
  void Post(const node::PostVerdict& post) override;
  void Print(pid_t pid, const std::string& text) override;
  void Release(pid_t pid) override;
  void EndAll(Time now) override;
  void DismissAll(const node::DismissRanks& how) override;
  Launch DescribeLaunch() const override;

 private:
  struct Job {
    std::string id;
    std::string directory;
    int size = 0;
    double started_at_s = 0;
    std::optional<double> init_at_s;
    bool any_withdrawn = false;
  };

  void AdoptOne(std::shared_ptr<slot::Rank> slot, Time now,
                std::shared_ptr<OutsideTask> outside = nullptr);
  void ListenForDeaths();
  WatchedRank& WithPid(pid_t pid) const;
  bool abandoned() const { return job_.any_withdrawn && ranks_.empty(); }
  double ElapsedSeconds(Time now) const;
  // True if the doorbell rang or a rank ended.
  bool Poll(double until_s);

  SlotDirectory slots_;
  Log log_;
  std::shared_ptr<StepTasks> tasks_;
  int doorbell_;
  std::function<void()> ring_;  // A copy may outlive us.
  Namer& namer_ = Namer::OfProcess();
  std::unique_ptr<NodeSampler> sampler_ = std::make_unique<NodeSampler>();
  KnownPrograms programs_;
  BusyChildren busy_children_;
  AnyProcessEnd ends_;
  Job job_;
  std::vector<std::unique_ptr<WatchedRank>> ranks_;  // Sorted.
  std::vector<const RankMachine*> machines_;         // Theirs.
  bool adopted_since_look_ = false;
  std::atomic<pid_t> first_pid_ = 0;
  std::vector<std::string> addresses_;
  std::optional<std::vector<NodeDefect>> defects_;
  std::optional<node::PostVerdict> posted_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_WATCH_NODE_WATCH_H_
