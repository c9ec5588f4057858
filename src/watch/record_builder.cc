#include "watch/record_builder.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/clock.h"
#include "base/text.h"
#include "model/rank_set.h"
#include "model/renumber.h"
#include "model/training.h"
#include "watch/final_counts.h"
#include "watch/inner_ids.h"
#include "watch/python_frames.h"
#include "watch/regions.h"
#include "watch/site_names.h"
#include "watch/slot_reader.h"

namespace mpiwatch {
namespace {

// The other sites are summed by call, so that a record stays small.
constexpr size_t kMostNamedSites = 48;
// A rank that has stood still for less has no standstill worth the room.
constexpr double kLeastStillSeconds = 0.2;

struct SiteKey {
  slot::CallId call;
  CodePlace place;
  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the comparison with 0.
  auto operator<=>(const SiteKey&) const = default;
};

struct SiteTotal {
  uint64_t count = 0;
  double seconds = 0;
  int index = -1;
  // The first rank that has it, and its index in that rank's slot.
  WatchedRank* rank = nullptr;
  size_t site = 0;
};

class Reduction {
 public:
  Reduction(Namer& namer, Time now, NodeRecord& record)
      : namer_(namer), now_(now), record_(record) {}

  void CountCalls(WatchedRank& rank) {
    const std::span<const slot::Site> sites = UsedSites(rank.slot());
    for (size_t i = 0; i < sites.size(); ++i) {
      if (sites[i].count == 0) continue;
      SiteTotal& total = totals_[NoteSite(rank, i)];
      total.count += sites[i].count;
      total.seconds +=
          1e-9 * static_cast<double>(std::max<int64_t>(sites[i].ns, 0));
    }
    // In a job that hangs, the calls that have not returned are the long ones.
    for (const slot::Thread& thread : UsedThreads(rank.slot())) {
      if (thread.frame == 0) continue;
      const double open_s =
          rank.machine().ending()
              ? rank.progress().still_s()
              : WaitSeconds(thread) -
                    1e-9 * static_cast<double>(thread.wait_ns);
      if (CallAtSite(rank.slot(), thread.site).polls) continue;
      totals_[NoteSite(rank, thread.site)].seconds += std::max(open_s, 0.0);
      open_s_[OuterId(rank.slot(), thread.tid)] = std::max(open_s, 0.0);
    }
  }

  // `explains_failure`: what it has called may be why another rank's call has
  // failed, and we may be killed before it has stood still.
  void AddRank(WatchedRank& watched, const std::map<pid_t, int>& rank_of_pid,
               bool explains_failure) {
    const slot::Rank& slot = watched.slot();
    RankRecord rank = watched.machine().Record();
    rank.role = ReadRole(slot, watched.program());
    rank.uncaught = UncaughtType(base::View(slot.uncaught));
    const RankInspector& inspector = watched.inspector();
    if (!UsedThreads(slot).empty() && rank.phase != Phase::kFinalized)
      rank.last_site = SiteIndex(watched, slot.threads[0].site);
    if (rank.ending) rank.ending->stack = StackIndex(inspector.ending_stack());
    rank.limits = watched.limits().result();
    AddPiles(watched, rank);
    const std::optional<Snapshot> glance =
        explains_failure && !inspector.snapshot()
            ? std::optional(inspector.Glance())
            : std::nullopt;
    const std::optional<Snapshot>& snapshot =
        glance ? glance : inspector.snapshot();
    const bool still = rank.still_s + rank.stopped_s >= kLeastStillSeconds ||
                       (rank.ending && rank.ending->kind != EndKind::kExit);
    if (snapshot && (still || slot.task || explains_failure)) {
      rank.standstill = snapshot->standstill;
      MapSites(*rank.standstill, SiteMapOf(watched));
      for (size_t i = 0; i < snapshot->threads.size(); ++i) {
        ThreadState& thread = rank.standstill->threads[i];
        thread.stack = StackIndex(snapshot->threads[i].BestStack());
        if (thread.wait)
          thread.wait->site =
              WaitSiteIndex(watched, thread, snapshot->threads[i].tid);
        if (!thread.blocked) continue;
        thread.blocked->seconds = inspector.BlockSeconds(snapshot->threads[i]);
        const auto holder = rank_of_pid.find(snapshot->threads[i].lock_holder);
        if (holder != rank_of_pid.end())
          thread.blocked->holder_rank = holder->second;
      }
      if (watched.outside() != nullptr && watched.outside()->is_worker())
        NoteCollective(watched.outside()->on_gpu(), *rank.standstill);
      communicators_.insert(snapshot->communicators.begin(),
                            snapshot->communicators.end());
    }
    record_.ranks.push_back(std::move(rank));
  }

  void AddFinalCounts(std::span<const std::unique_ptr<WatchedRank>> ranks) {
    std::map<int, WatchedRank*> by_number;
    std::map<int, Standstill> tables;
    for (const auto& rank : ranks) {
      by_number[rank->rank()] = rank.get();
      std::map<uint64_t, Communicator> unneeded;
      ReadTables(rank->slot(), tables[rank->rank()], unneeded);
    }
    FinalCounts counts = MakeFinalCounts(tables);
    for (FinalCounts::Account& account : counts.accounts)
      MapSites(account.traffic, SiteMapOf(*by_number.at(account.rank)));
    for (FinalCounts::Tally& tally : counts.tallies)
      MapSites(tally.count,
               SiteMapOf(*by_number.at(ParseRanks(tally.ranks)->front())));
    record_.final_counts = std::move(counts);
  }

  void Finish() {
    std::vector<std::pair<double, const SiteKey*>> by_time;
    for (const auto& [key, total] : totals_)
      by_time.emplace_back(total.seconds, &key);
    std::ranges::stable_sort(by_time, std::greater(),
                             [](const auto& entry) { return entry.first; });
    std::map<slot::CallId, CallSite> rest;
    for (size_t i = 0; i < by_time.size(); ++i) {
      const SiteKey& key = *by_time[i].second;
      const SiteTotal& total = totals_[key];
      if (i < kMostNamedSites || total.index >= 0) {
        SiteIndex(key);
        continue;
      }
      CallSite& site =
          rest.try_emplace(key.call,
                           CallSite{.call = slot::kCalls[key.call].name})
              .first->second;
      site.count += total.count;
      site.seconds += total.seconds;
    }
    for (auto& [call, site] : rest) record_.sites.push_back(std::move(site));
    for (auto& [id, communicator] : communicators_)
      record_.communicators.push_back(std::move(communicator));
  }

 private:
  // From the rank's sites to the record's.
  std::function<int(int)> SiteMapOf(WatchedRank& rank) {
    return [this, &rank](int site) {
      return site < 0 ? -1 : SiteIndex(rank, site);
    };
  }

  void AddPiles(WatchedRank& watched, RankRecord& rank) {
    const auto map = SiteMapOf(watched);
    rank.piles = watched.piles().ReadPiles(watched.slot());
    for (Pile& pile : rank.piles) pile.site = map(pile.site);
    rank.flow = watched.piles().ReadFlow(watched.slot());
    if (!rank.flow) return;
    rank.flow->collective_site = map(rank.flow->collective_site);
    rank.flow->send_site = map(rank.flow->send_site);
  }

  void NoteCollective(bool on_gpu, Standstill& standstill) const {
    ThreadState& main = standstill.threads[0];
    if (const Stack* stack = FindStack(record_, main.stack))
      main.wait = FindTrainingWait(*stack, main.busy, on_gpu);
    standstill.waiting = main.wait.has_value();
  }

  SiteKey KeyOf(WatchedRank& rank, size_t site) const {
    const uint64_t key = rank.slot().sites[site % slot::kMostSites].key;
    const uintptr_t address = slot::SiteAddress(key);
    // The byte before a return address belongs to the call's own line.
    return {static_cast<slot::CallId>(slot::SiteCall(key) % slot::kCallCount),
            address == 0 ? CodePlace{}
                         : rank.inspector().FindCode(address - 1, now_)};
  }

  SiteKey NoteSite(WatchedRank& rank, size_t site) {
    SiteKey key = KeyOf(rank, site);
    totals_.try_emplace(key, SiteTotal{.rank = &rank, .site = site});
    return key;
  }

  int SiteIndex(WatchedRank& rank, size_t site) {
    return SiteIndex(NoteSite(rank, site));
  }

  // Many lines of a program call MPI through one place in a library. Only the
  // stack tells which of them waits now.
  int WaitSiteIndex(WatchedRank& rank, const ThreadState& thread, pid_t tid) {
    const int index = SiteIndex(rank, thread.wait->site);
    const Stack* stack = FindStack(record_, thread.stack);
    const Frame* own = stack != nullptr ? OwnFrame(*stack) : nullptr;
    const Frame& site_frame = record_.sites[index].where;
    const bool through_library =
        own != nullptr &&
        (own->module == kPythonModule || site_frame.first_caller ||
         (own != stack->frames.data() && own->line > 0 && !IsMpiCall(own[-1]) &&
          std::ranges::any_of(stack->frames, IsMpiCall)));
    if (!through_library) return index;
    const std::string call = record_.sites[index].call;
    const auto known =
        std::ranges::find_if(record_.sites,
                             [&](const CallSite& site) {
                               return site.call == call && site.where == *own;
                             }) -
        record_.sites.begin();
    if (known == std::ssize(record_.sites))
      record_.sites.push_back({call, *own});
    if (const auto open = open_s_.find(tid);
        open != open_s_.end() && record_.sites[index].count > 0) {
      record_.sites[index].count -= 1;
      record_.sites[index].seconds -= open->second;
      record_.sites[known].count += 1;
      record_.sites[known].seconds += open->second;
    }
    return static_cast<int>(known);
  }

  int SiteIndex(const SiteKey& key) {
    SiteTotal& total = totals_[key];
    if (total.index >= 0) return total.index;
    CallSite site = {.call = slot::kCalls[key.call].name,
                     .count = total.count,
                     .seconds = total.seconds};
    if (!key.place.path.empty())
      site.where = NameSite(*total.rank, total.site, key.place, namer_, now_);
    record_.sites.push_back(std::move(site));
    return total.index = static_cast<int>(record_.sites.size()) - 1;
  }

  int StackIndex(const std::shared_ptr<const NamedFrames>& named) {
    if (named == nullptr || named->frames().empty()) return -1;
    Stack stack = {named->frames()};
    const auto index =
        std::ranges::find(record_.stacks, stack) - record_.stacks.begin();
    if (index == std::ssize(record_.stacks))
      record_.stacks.push_back(std::move(stack));
    return static_cast<int>(index);
  }

  Namer& namer_;
  Time now_;
  NodeRecord& record_;
  std::map<SiteKey, SiteTotal> totals_;
  std::map<pid_t, double> open_s_;  // Of each thread's present call.
  std::map<uint64_t, Communicator> communicators_;
};

bool HasReachedFinalize(const std::unique_ptr<WatchedRank>& rank) {
  const Phase phase = rank->machine().phase();
  return !rank->slot().task && !rank->slot().singleton &&
         (phase == Phase::kInFinalize || phase == Phase::kFinalized);
}

bool HasFailedInMpi(const std::unique_ptr<WatchedRank>& rank) {
  const std::optional<Ending>& ending = rank->machine().ending();
  return ending && ending->mpi_error;
}

}  // namespace

void ReduceRanks(std::span<const std::unique_ptr<WatchedRank>> ranks,
                 Namer& namer, Time now, NodeRecord& record) {
  Reduction reduction(namer, now, record);
  std::map<pid_t, int> rank_of_pid;
  uint32_t limits_hit = 0;
  for (const auto& rank : ranks) {
    const slot::Rank& slot = rank->slot();
    reduction.CountCalls(*rank);
    rank_of_pid[slot.pid] = rank->rank();
    limits_hit |= slot.limits_hit;
    record.job_size =
        std::max({record.job_size, slot.size.get(), rank->rank() + 1});
    record.singletons |= slot.singleton;
    record.longest_ordinary_wait_s = std::max(
        record.longest_ordinary_wait_s, rank->progress().longest_wait_s());
    if (record.mpi.empty()) record.mpi = base::View(slot.mpi);
    if (record.mpi_library.empty() && (slot.init_ns == 0 || slot.singleton))
      record.mpi_library = rank->inspector().code().FindMpiLibrary();
  }
  const bool call_has_failed = std::ranges::any_of(ranks, HasFailedInMpi);
  for (const auto& rank : ranks) {
    reduction.AddRank(*rank, rank_of_pid,
                      call_has_failed && !rank->machine().ending() &&
                          rank->machine().phase() != Phase::kFinalized);
  }
  if (!ranks.empty() && std::ranges::all_of(ranks, HasReachedFinalize))
    reduction.AddFinalCounts(ranks);
  reduction.Finish();
  record.limits_hit = DescribeLimits(limits_hit);
  for (const auto& rank : ranks) {
    // A region that was never ended lasted until its rank did.
    const slot::Rank& slot = rank->slot();
    const std::optional<Ending>& ending = rank->machine().ending();
    const double ago_s = ending ? now.unix_s - ending->unix_time : 0;
    AddRegions(slot, ending ? base::ToNs(now.s - ago_s) : base::NowNs(),
               record.regions);
    AddMisuses(slot, record.limits_hit);
  }
  if (!ranks.empty()) {
    record.program = ranks.front()->program();
    record.tasks = ranks.front()->slot().task;
  }
  if (const OutsideTask* task = ranks.empty() ? nullptr : ranks[0]->outside()) {
    record.from_outside = true;
    record.batch_script =
        task->described().kind == slot::TaskKind::kBatchScript;
    record.training = task->is_worker();
  }
}

}  // namespace mpiwatch
