#include "watch/node_sampler.h"

#include <algorithm>
#include <utility>

#include "usage/budget.h"
#include "watch/blocked_call.h"

namespace mpiwatch {
namespace {

// Sampling takes at most this share of one CPU.
constexpr double kSamplingShare = 0.002;
// While all ranks get on, that falls to this in the job's first 40 s. It also
// holds early in MPI_Init, which no report's usage covers.
constexpr double kCalmSamplingShare = 0.0005;
// For the few seconds in which a verdict will rest on what threads do now.
constexpr double kSamplingShareNearTimeout = 0.04;

// While all ranks get on, samples only fill windows, which widen as the job
// ages. So they may lie this many times further apart. A GPU's readings are of
// one moment, and cannot be spared.
double Leisure(double elapsed_s) {
  return std::clamp(elapsed_s / 60, 1.0, 4.0);
}

double CalmSamplingShare(double elapsed_s) {
  return std::clamp(kCalmSamplingShare * 40 / std::max(elapsed_s, 1.0),
                    kCalmSamplingShare, kSamplingShare);
}

bool IsRunning(const std::unique_ptr<WatchedRank>& rank) {
  return rank->machine().phase() == Phase::kRunning &&
         !rank->machine().ending();
}

}  // namespace

bool NodeSampler::Look(Ranks ranks, Time now, AwakeClock::Interval interval,
                       double elapsed_s, const Pace& pace) {
  double longest_still_s = 0;
  bool near_timeout = false;
  bool any_stands_still = false;
  for (const auto& rank : ranks) {
    // A syscall sample belongs to the interval that the next usage sample ends.
    if (!rank->inspector().taking_snapshot())
      FinishInspection(*rank, now, elapsed_s);
    longest_still_s =
        std::max(longest_still_s, rank->progress().longest_still_s());
    near_timeout |= rank->machine().NearTimeout(pace.timeout_s);
    any_stands_still |= rank->slot().task || rank->progress().still_s() > 2 ||
                        rank->progress().in_call_s() > 2;
  }

  unsampled_.seconds += interval.seconds;
  unsampled_.suspended |= interval.suspended;
  calm_ = !any_stands_still && !near_timeout && !usage_.has_used_gpus();
  const double leisure = calm_ && !usage_.has_gpus() ? Leisure(elapsed_s) : 1;
  const double usual_s =
      std::min(std::clamp(elapsed_s / 40, 0.25, 2.0), pace.timeout_s / 8);
  const bool starting = std::ranges::all_of(
      ranks, [&](const auto& rank) { return rank->IsStarting(pace); });
  const double affordable_s =
      sample_cost_s_ / (near_timeout ? kSamplingShareNearTimeout
                        : starting   ? kCalmSamplingShare
                        : calm_      ? CalmSamplingShare(elapsed_s)
                                     : kSamplingShare);
  const auto running = std::ranges::count_if(ranks, IsRunning);
  const bool all_began_or_ended =
      running != running_at_sample_ &&
      (running == 0 || running == std::ssize(ranks));
  const bool was_nearly_full = usage_.MemoryIsNearlyFull();
  if (unsampled_.seconds >= leisure * std::max(usual_s, affordable_s) ||
      all_began_or_ended) {
    SampleUsage(ranks, elapsed_s, pace);
    memory_read_at_s_ = now.s;
  } else if (now.s - memory_read_at_s_ >= usual_s) {
    usage_.RefreshHeldMemory();
    memory_read_at_s_ = now.s;
  }

  bool news = false;
  int limit_checks = LimitCheck::kMostInALook;
  for (const auto& rank : ranks) {
    news |= FinishInspection(*rank, now, elapsed_s);
    news |= rank->limits().Look(now, rank->inspector().snapshot(),
                                pace.timeout_s, limit_checks);
    const double threshold_s = std::max(
        pace.Standstill(longest_still_s),
        rank->machine().phase() == Phase::kInInit ? pace.SlowStart() : 0);
    if (rank->inspector().NeedsSnapshot(threshold_s, pace.timeout_s))
      rank->inspector().Begin(RankInspector::Depth::kStacks, now);
  }
  // The kernel may kill us with the ranks when they run out of memory.
  return news || (!was_nearly_full && usage_.MemoryIsNearlyFull());
}

void NodeSampler::SampleUsage(Ranks ranks, double elapsed_s, const Pace& pace) {
  const double cpu_before = ThreadCpuSeconds();
  const AwakeClock::Interval interval = std::exchange(unsampled_, {});
  std::vector<RankReading> readings;
  for (const auto& rank : ranks) {
    if (rank->machine().state() == RankState::kGone) continue;
    RankReading reading = rank->Sample(interval.seconds, pace);
    if (rank == ranks[0])
      reading.busiest_site = busiest_site_.Read(rank->slot());
    if (rank->TakeUsageTurn() && !reading.threads.empty())
      readings.push_back(std::move(reading));
  }
  if (!readings.empty()) usage_.Sample(elapsed_s, interval.suspended, readings);
  if (std::exchange(own_cpus_, usage_.free_cpus()) != usage_.free_cpus())
    MoveOwnThreads(own_cpus_);
  running_at_sample_ = std::ranges::count_if(ranks, IsRunning);
  sampled_ranks_ = running_at_sample_ > 0 ? usage_.RanksToSampleSyscalls()
                                          : std::vector<int>();
  transfers_.Sample(ranks, interval.seconds, pace);
  // One dear sample, such as the first, does not set the pace.
  const double cost_s = ThreadCpuSeconds() - cpu_before;
  sample_cost_s_ = std::min(cost_s, sample_cost_s_ * 2 + 1e-4);
}

bool NodeSampler::FinishInspection(WatchedRank& rank, Time now,
                                   double elapsed_s) {
  const std::optional<RankInspector::Result> result =
      rank.inspector().Finish(now);
  if (!result) return false;
  if (result->depth == RankInspector::Depth::kSyscalls) {
    usage_.NoteSyscallSample(rank.rank(), result->blocked);
    if (IsOnFile(result->blocked)) file_seen_at_s_ = elapsed_s;
    return false;
  }
  if (result->depth == RankInspector::Depth::kSample) {
    stacks_.Note(rank.rank(), elapsed_s, result->sample);
    return false;
  }
  return !rank.slot().task || rank.inspector().FileBlockSeconds() > 0 ||
         (rank.outside() != nullptr && rank.outside()->is_worker());
}

WatchedRank* NodeSampler::FindIdle(Ranks ranks, int number, Time now,
                                   double elapsed_s) {
  const auto rank =
      std::ranges::lower_bound(ranks, number, {}, &WatchedRank::rank);
  // One that gets no answer is left to Look, which may want a snapshot.
  if (rank == ranks.end() || (*rank)->inspector().taking_snapshot() ||
      (*rank)->inspector().AwaitsWatcher())
    return nullptr;
  FinishInspection(**rank, now, elapsed_s);  // The sample before.
  return rank->get();
}

void NodeSampler::SampleStacks(Ranks ranks, Time now, double elapsed_s) {
  for (const int number : stacks_.TakeDueRanks(elapsed_s)) {
    WatchedRank* rank = FindIdle(ranks, number, now, elapsed_s);
    if (rank != nullptr && !rank->slot().task &&
        rank->slot().phase == slot::Phase::kRunning &&
        !rank->progress().stopped())
      rank->inspector().Begin(RankInspector::Depth::kSample, now);
  }
}

void NodeSampler::SampleSyscalls(Ranks ranks, Time now, double elapsed_s) {
  for (const int number : sampled_ranks_) {
    if (WatchedRank* rank = FindIdle(ranks, number, now, elapsed_s))
      rank->inspector().Begin(RankInspector::Depth::kSyscalls, now);
  }
  // Ranks that are never found at a file are asked ever less often.
  const double rarity =
      calm_ ? std::clamp((elapsed_s - file_seen_at_s_) / 3, 1.0, 6.0) : 1;
  // At random, so that samples do not fall into step with the program.
  next_syscall_sample_s_ =
      now.s + std::uniform_real_distribution(0.5, 1.5)(random_) * rarity *
                  std::clamp(elapsed_s / 200, 0.05, 0.5);
}

}  // namespace mpiwatch
