#include "diagnose/hangs/roster.h"

#include <algorithm>
#include <numeric>

#include "diagnose/common/silence.h"
#include "diagnose/hangs/gathered_members.h"
#include "model/rank_set.h"
#include "model/renumber.h"

namespace mpiwatch {
namespace {

// Ranks reach the timeout, and nodes save their records, at slightly different
// moments. A rank that has been still for this long is part of the same hang.
double Nearly(double timeout_s) {
  return timeout_s - std::min(timeout_s / 3, 3.0);
}

// A rank that is being killed has not left: it keeps the activity that it had.
bool HasLeft(const RankRecord& rank) {
  return rank.phase == Phase::kInFinalize || rank.phase == Phase::kFinalized ||
         (rank.ending && rank.ending->kind == EndKind::kExit &&
          rank.ending->code == 0);
}

// A file operation is timed from the sample that first saw it, so its time lags
// behind the rank's. If it has lasted half the timeout, the rank counts as
// blocked on the file, and is not taken for one that is stuck in its own code.
bool IsHeldByFile(const Member& member, const ThreadState& thread,
                  double timeout_s) {
  const double seconds = thread.blocked->seconds;
  return seconds >= Nearly(timeout_s) ||
         (seconds >= timeout_s / 2 && member.seconds >= Nearly(timeout_s) &&
          (!member.standstill->waiting || thread.wait));
}

}  // namespace

Member JudgeRank(const NodeRecord& node, const RankRecord& rank,
                 double job_timeout_s) {
  Member member = {&node,        &rank,     nullptr,
                   rank.still_s, rank.rank, Activity::kMoving};
  member.standstill = LastStandstill(member);
  const double timeout_s = rank.timeout_s > 0 ? rank.timeout_s : job_timeout_s;
  const ThreadState* on_file = ThreadOnFile(member);
  const bool waits_for_others = !node.tasks || node.training;
  if (IsOverdue(node) && !rank.ending) {
    member.standstill = nullptr;
    member.seconds = node.silent_s;
    if (node.silent_s >= Nearly(job_timeout_s))
      member.activity = Activity::kSilent;
    member.past_timeout = node.silent_s >= job_timeout_s;
    return member;
  }
  if (rank.stopped_s > 0 &&
      rank.stopped_s + rank.still_s >= Nearly(timeout_s)) {
    member.activity = Activity::kStopped;
    member.seconds += rank.stopped_s;
  } else if (rank.timeout_s >= 0 && on_file != nullptr &&
             IsHeldByFile(member, *on_file, timeout_s)) {
    member.activity = Activity::kOnFile;
    member.seconds = on_file->blocked->seconds;
  } else if (waits_for_others && HasLeft(rank)) {
    member.activity = Activity::kLeft;
  } else if (waits_for_others && rank.timeout_s >= 0 &&
             member.standstill != nullptr &&
             rank.still_s >= Nearly(timeout_s)) {
    member.activity =
        member.standstill->waiting ? Activity::kWaiting : Activity::kOwnCode;
  }
  member.past_timeout = member.activity != Activity::kMoving &&
                        rank.timeout_s >= 0 && member.seconds >= timeout_s;
  return member;
}

Roster::Roster(const JobView& job, double timeout_s)
    : job_(job), members_(std::clamp(job.ranks, 0, kMostRanks)) {
  for (const NodeRecord& node : job.nodes) {
    for (const RankRecord& rank : node.ranks) {
      if (Has(rank.rank))
        members_[rank.rank] = JudgeRank(node, rank, timeout_s);
    }
    for (const Communicator& communicator : node.communicators)
      communicators_.emplace(communicator.id, &communicator);
  }
  if (!job.like_nodes.empty()) AddLikeNodes();
  for (auto& [comm, members] : GatherMembers(*this))
    parsed_members_[comm] = std::move(members);
}

void Roster::AddLikeNodes() {
  absl::flat_hash_map<absl::string_view, const NodeRecord*> by_key;
  for (const NodeRecord& node : job_.nodes) by_key[node.key] = &node;
  for (const LikeNode& like : job_.like_nodes) {
    const NodeRecord* node = by_key[like.key];
    const NodeRecord* model = by_key[like.model_key];
    if (node == nullptr || model == nullptr || node == model) continue;
    for (const RankRecord& original : model->ranks) {
      const int rank = original.rank + like.distance;
      if (!Has(original.rank) || !Has(rank)) continue;
      Member& member = members_[rank] = members_[original.rank];
      member.node = node;
      member.rank = rank;
    }
  }
}

int Roster::PeerOf(int rank, int recorded_peer) const {
  return ShiftPeer(recorded_peer, rank - members_[rank].record->rank, size());
}

Operation Roster::OperationOf(int rank, Operation recorded) const {
  recorded.peer = PeerOf(rank, recorded.peer);
  return recorded;
}

const Traffic& Roster::TrafficWith(int rank, int peer) const {
  static const auto* const kNone = new Traffic{.received_tags = 0};
  const std::vector<Traffic>& all = LastStandstill(members_[rank])->traffic;
  const int recorded =
      ShiftPeer(peer, members_[rank].record->rank - rank, size());
  const auto found =
      std::ranges::lower_bound(all, recorded, {}, &Traffic::peer);
  return found != all.end() && found->peer == recorded ? *found : *kNone;
}

std::span<const int> Roster::MembersOf(uint64_t comm) const {
  const auto [entry, fresh] = parsed_members_.try_emplace(comm);
  std::vector<int>& members = entry->second;
  if (fresh && comm == kWorldComm) {
    members.resize(members_.size());
    std::iota(members.begin(), members.end(), 0);
  } else if (const auto found = communicators_.find(comm);
             fresh && found != communicators_.end()) {
    members = ParseRanks(found->second->members).value_or(std::vector<int>());
    if (!members.empty() && !Has(members.back())) members.clear();
  }
  return members;
}

std::vector<int> Roster::OneSideOf(uint64_t comm) const {
  const auto found = communicators_.find(comm);
  if (found == communicators_.end()) return {};
  std::vector<int> side =
      ParseRanks(found->second->one_side).value_or(std::vector<int>());
  const std::span<const int> all = MembersOf(comm);
  if (side.size() >= all.size() || !std::ranges::includes(all, side))
    side.clear();
  return side;
}

std::string Roster::NameOf(uint64_t comm) const {
  const auto found = communicators_.find(comm);
  return found == communicators_.end() ? "" : found->second->name;
}

bool HasFinalized(const Member& member) {
  return member.activity == Activity::kLeft &&
         member.record->uncaught.empty() &&
         (member.record->phase == Phase::kInFinalize ||
          member.record->phase == Phase::kFinalized);
}

const Standstill* LastStandstill(const Member& member) {
  return member.record != nullptr && member.record->standstill
             ? &*member.record->standstill
             : nullptr;
}

const Wait* WaitOf(const Member& member) {
  if (member.standstill == nullptr) return nullptr;
  for (const ThreadState& thread : member.standstill->threads) {
    if (thread.wait) return &*thread.wait;
  }
  return nullptr;
}

const ThreadState* ThreadOnFile(const Member& member) {
  const ThreadState* longest = nullptr;
  if (member.standstill == nullptr) return longest;
  for (const ThreadState& thread : member.standstill->threads) {
    // A task's output may be a stage of a pipeline, which waits its turn.
    if ((IsOnFile(thread.blocked) ||
         (IsOnOutput(thread.blocked) && !member.node->tasks)) &&
        (longest == nullptr ||
         thread.blocked->seconds > longest->blocked->seconds))
      longest = &thread;
  }
  return longest;
}

const ThreadState* TellingThread(const Member& member) {
  if (member.activity == Activity::kOnFile) return ThreadOnFile(member);
  if (member.standstill == nullptr || member.standstill->threads.empty())
    return nullptr;
  const std::vector<ThreadState>& threads = member.standstill->threads;
  const auto telling =
      std::ranges::find_if(threads, [&](const ThreadState& thread) {
        return member.standstill->waiting ? thread.wait.has_value()
                                          : thread.busy && !thread.wait;
      });
  return telling != threads.end() ? &*telling : &threads.front();
}

const Stack* TellingStack(const Member& member) {
  const ThreadState* thread = TellingThread(member);
  return thread != nullptr ? FindStack(*member.node, thread->stack) : nullptr;
}

}  // namespace mpiwatch
