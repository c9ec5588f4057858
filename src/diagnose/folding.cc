#include "diagnose/folding.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "diagnose/hangs/roster.h"
#include "model/json.h"
#include "model/renumber.h"

namespace mpiwatch {
namespace {

constexpr size_t kMostFoldsPassedOn = 32;

template <typename Visit>
void ForEachAwaited(const Standstill& standstill, Visit visit) {
  for (const ThreadState& thread : standstill.threads) {
    if (!thread.wait) continue;
    for (const Operation& operation : thread.wait->operations) visit(operation);
  }
}

bool OnlyWaits(const NodeRecord& node, const RankRecord& rank,
               double timeout_s) {
  const Member member = JudgeRank(node, rank, timeout_s);
  return member.activity == Activity::kWaiting &&
         rank.phase == Phase::kRunning && !rank.ending &&
         rank.uncaught.empty() && ThreadOnFile(member) == nullptr &&
         (!rank.limits || rank.limits->gauges.empty());
}

// A GPU's readings may explain a hang, and they are never alike.
bool IsFoldable(const NodeRecord& node, double timeout_s) {
  return !node.ranks.empty() && !node.tasks && !node.done && !node.abandoned &&
         node.timeout_s <= timeout_s && node.stuck_connections.empty() &&
         node.usage.gpus.empty() && !node.usage.gpu_silence &&
         std::ranges::all_of(node.ranks, [&](const RankRecord& rank) {
           return OnlyWaits(node, rank, timeout_s);
         });
}

bool WaitsInCollectivesAlone(const RankRecord& rank) {
  bool alone = true;
  ForEachAwaited(*rank.standstill, [&](const Operation& operation) {
    alone &= operation.kind == OperationKind::kCollective;
  });
  return alone;
}

void Thin(Standstill& standstill) {
  std::set<uint64_t> comms = {kWorldComm};
  ForEachAwaited(standstill, [&](const Operation& operation) {
    comms.insert(operation.comm);
  });
  standstill.collectives_incomplete |=
      std::erase_if(standstill.collectives, [&](const CollectiveCount& count) {
        return !comms.contains(count.comm);
      }) > 0;
  standstill.open.clear();
  standstill.neglected.clear();
  standstill.traffic.clear();
  standstill.traffic_incomplete = true;
}

// Makes a node's pattern. Its tables hold only what its ranks refer to, in the
// order in which they do, so that like nodes get equal patterns.
class PatternMaker {
 public:
  PatternMaker(const NodeRecord& node, bool thinned)
      : node_(node), thinned_(thinned) {}

  NodeRecord Make() && {
    for (const RankRecord& rank : node_.ranks) AddRank(rank);
    for (const Communicator& communicator : node_.communicators) {
      if (!thinned_ || counted_comms_.contains(communicator.id))
        pattern_.communicators.push_back(communicator);
    }
    return std::move(pattern_);
  }

 private:
  void AddRank(const RankRecord& rank) {
    const int first_rank = node_.ranks[0].rank;
    Standstill standstill = *rank.standstill;
    standstill.open_files.clear();
    std::erase_if(standstill.threads,
                  [](const ThreadState& thread) { return !thread.wait; });
    if (thinned_) Thin(standstill);
    for (ThreadState& thread : standstill.threads) {
      thread = {.stack = StackIndex(thread.stack),
                .wait = std::move(thread.wait)};
      thread.wait->site = SiteIndex(thread.wait->site);
    }
    ShiftPeers(standstill, -first_rank, node_.job_size);
    MapSites(standstill, [&](int site) { return SiteIndex(site); });
    for (const CollectiveCount& count : standstill.collectives)
      counted_comms_.insert(count.comm);
    pattern_.ranks.push_back({.rank = rank.rank - first_rank,
                              .role = rank.role,
                              .last_site = SiteIndex(rank.last_site),
                              .timeout_s = rank.timeout_s,
                              .standstill = std::move(standstill)});
  }

  int SiteIndex(int index) {
    const CallSite* site = FindSite(node_, index);
    if (site == nullptr) return -1;
    const auto [entry, fresh] =
        sites_.try_emplace(index, std::ssize(pattern_.sites));
    if (fresh) pattern_.sites.push_back({site->call, site->where});
    return entry->second;
  }

  // The frames inside MPI differ from moment to moment.
  int StackIndex(int index) {
    const Stack* whole = FindStack(node_, index);
    if (whole == nullptr) return -1;
    const auto call = std::ranges::find_if(whole->frames, IsMpiCall);
    Stack stack = {{call != whole->frames.end() ? call : whole->frames.begin(),
                    whole->frames.end()}};
    std::vector<Stack>& stacks = pattern_.stacks;
    const auto known = std::ranges::find(stacks, stack) - stacks.begin();
    if (known == std::ssize(stacks)) stacks.push_back(std::move(stack));
    return static_cast<int>(known);
  }

  const NodeRecord& node_;
  bool thinned_;
  NodeRecord pattern_ = {.job_id = node_.job_id,
                         .program = node_.program,
                         .job_size = node_.job_size};
  std::map<int, int> sites_;
  std::set<uint64_t> counted_comms_;
};

// All of a folded node's record but its ranks.
NodeRecord Outline(const Digest& digest, const Fold& fold,
                   const FoldedNode& node) {
  const NodeRecord& pattern = fold.pattern;
  return {.job_id = pattern.job_id,
          .name = node.name,
          .host = node.host,
          .key = node.key,
          .program = pattern.program,
          .job_size = pattern.job_size,
          .elapsed_s = fold.elapsed_s,
          .interval_s = digest.timeout_s,
          .steady_since_s = fold.steady_since_s,
          .timeout_s = digest.timeout_s,
          .sites = pattern.sites,
          .stacks = pattern.stacks};
}

void AddRanks(const Fold& fold, int first_rank, NodeRecord& record) {
  record.communicators = fold.pattern.communicators;
  record.ranks = fold.pattern.ranks;
  for (RankRecord& rank : record.ranks) {
    rank.rank += first_rank;
    rank.still_s = fold.still_s;
    if (rank.standstill)
      ShiftPeers(*rank.standstill, first_rank, record.job_size);
  }
}

}  // namespace

// A node that waited past the timeout while we had stood still for half of it
// is in the same hang.
bool Folder::IsRecent(double elapsed_s) const {
  return elapsed_s >= digest_.elapsed_s - digest_.timeout_s / 2;
}

bool Folder::HasStoodStill(const NodeRecord& node) const {
  return IsRecent(node.elapsed_s) &&
         std::ranges::none_of(node.ranks, [&](const RankRecord& rank) {
           return JudgeRank(node, rank, digest_.timeout_s).activity ==
                  Activity::kMoving;
         });
}

bool Folder::IsOfThisStandstill(const Digest& digest) const {
  return IsRecent(digest.elapsed_s) && digest.timeout_s >= digest_.timeout_s;
}

bool Folder::Add(const NodeRecord& node) {
  if (!IsRecent(node.elapsed_s) || !IsFoldable(node, digest_.timeout_s))
    return false;
  const bool thinned = std::ranges::all_of(node.ranks, WaitsInCollectivesAlone);
  Absorb({.pattern = PatternMaker(node, thinned).Make(),
          .thinned = thinned,
          .still_s = LongestStandstill(node),
          .elapsed_s = node.elapsed_s,
          .steady_since_s = node.steady_since_s,
          .nodes = {{node.name, node.host, node.key, node.ranks[0].rank}}});
  return true;
}

bool Folder::Add(Digest digest) {
  if (!IsOfThisStandstill(digest)) return false;
  for (Fold& fold : digest.folds) Absorb(std::move(fold));
  return true;
}

void Folder::Absorb(Fold fold) {
  std::erase_if(fold.nodes, [&](const FoldedNode& node) {
    return !keys_.insert(node.key).second;
  });
  if (fold.nodes.empty()) return;
  const auto [entry, fresh] =
      fold_of_pattern_.try_emplace(ToJson(fold.pattern), digest_.folds.size());
  if (fresh) return digest_.folds.push_back(std::move(fold));
  Fold& known = digest_.folds[entry->second];
  std::ranges::move(fold.nodes, std::back_inserter(known.nodes));
  known.thinned |= fold.thinned;
  if (fold.still_s <= known.still_s) return;
  known.still_s = fold.still_s;
  known.elapsed_s = fold.elapsed_s;
  known.steady_since_s = fold.steady_since_s;
}

Digest Folder::DigestToPassOn() const {
  Digest digest = digest_;
  std::ranges::stable_sort(digest.folds, std::greater(),
                           [](const Fold& fold) { return fold.nodes.size(); });
  digest.folds.resize(std::min(digest.folds.size(), kMostFoldsPassedOn));
  return digest;
}

size_t UnfoldedBytes(const Digest& digest) {
  size_t bytes = 0;
  for (const Fold& fold : digest.folds) {
    const NodeRecord copied =
        fold.thinned ? Outline(digest, fold, {}) : fold.pattern;
    bytes += fold.nodes.size() * (sizeof(NodeRecord) + ToJson(copied).size());
  }
  return bytes;
}

Unfolded Unfold(const Digest& digest, std::vector<NodeRecord> whole) {
  absl::flat_hash_set<std::string> whole_keys;
  for (const NodeRecord& node : whole) whole_keys.insert(node.key);
  Unfolded unfolded = {.records = std::move(whole)};
  for (const Fold& fold : digest.folds) {
    const FoldedNode* model = nullptr;
    for (const FoldedNode& node : fold.nodes) {
      if (whole_keys.contains(node.key)) continue;
      NodeRecord& record =
          unfolded.records.emplace_back(Outline(digest, fold, node));
      if (model == nullptr) {
        model = &node;
        AddRanks(fold, node.first_rank, record);
      } else {
        unfolded.like_ranks += static_cast<int>(fold.pattern.ranks.size());
      }
      unfolded.like_nodes.push_back({node.key, model->key,
                                     node.first_rank - model->first_rank,
                                     fold.thinned});
    }
  }
  return unfolded;
}

std::optional<std::set<std::string>> FindNodesNeededWhole(const JobView& job) {
  absl::flat_hash_set<absl::string_view> thinned;
  for (const LikeNode& node : job.like_nodes) {
    if (node.thinned) thinned.insert(node.key);
  }
  std::set<std::string> needed;
  if (thinned.empty()) return needed;
  const Roster roster(job, job.timeout_s);
  const auto need = [&](int rank) {
    const NodeRecord* node = roster[rank].node;
    if (node != nullptr && thinned.contains(node->key))
      needed.insert(node->key);
  };
  bool any_may_matter = false;
  absl::flat_hash_set<uint64_t> comms;
  for (int rank = 0; rank < roster.size(); ++rank) {
    if (roster[rank].standstill == nullptr) continue;
    ForEachAwaited(*roster[rank].standstill, [&](const Operation& operation) {
      const bool is_message = operation.kind == OperationKind::kSend ||
                              operation.kind == OperationKind::kReceive;
      const int peer = roster.PeerOf(rank, operation.peer);
      if (operation.kind == OperationKind::kCollective) {
        comms.insert(operation.comm);
      } else if (is_message && roster.Has(peer)) {
        need(peer);
      } else {
        any_may_matter = true;
      }
    });
  }
  if (any_may_matter) return std::nullopt;
  comms.erase(kWorldComm);
  for (const uint64_t comm : comms) {
    if (roster.MembersOf(comm).empty()) return std::nullopt;
    for (const int rank : roster.MembersOf(comm)) {
      const Standstill* standstill = roster[rank].standstill;
      if (standstill != nullptr && standstill->collectives_incomplete &&
          std::ranges::count(standstill->collectives, comm,
                             &CollectiveCount::comm) == 0)
        need(rank);
    }
  }
  return needed;
}

}  // namespace mpiwatch
