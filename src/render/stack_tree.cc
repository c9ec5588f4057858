#include "render/stack_tree.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "model/host_list.h"
#include "model/rank_set.h"
#include "model/words.h"
#include "render/culprits.h"
#include "render/details.h"

namespace mpiwatch {
namespace {

constexpr std::ptrdiff_t kOutermostFrames = 8;
constexpr std::ptrdiff_t kInnermostFrames = 20;

// One distinct stack, and who has it.
struct Path {
  std::vector<std::string> steps;  // Frames, outermost first, then the state.
  bool blamed = false;
  std::vector<int> ranks;
  std::vector<std::string> nodes;
};
// Culprits never share a path with other ranks.
using Paths = std::map<std::pair<std::vector<std::string>, bool>, Path>;

std::string StateOf(const ThreadState& thread, const RankRecord& rank) {
  if (rank.stopped_s > 0) return "stopped by a signal";
  const std::optional<Blocked>& blocked = thread.blocked;
  if (thread.wait && !IsOnFile(blocked)) {
    return (thread.wait->polling ? "polling with " : "waiting in ") +
           thread.wait->call;
  }
  if (!blocked) return thread.busy ? "computing" : "idle";
  if (blocked->kind == BlockKind::kSleep) return "asleep";
  return absl::StrCat("blocked", blocked->operation.empty() ? "" : " in ",
                      blocked->operation, blocked->path.empty() ? "" : " on ",
                      blocked->path);
}

std::string StateOf(const Ending& ending) {
  if (ending.mpi_error) {
    const std::string& error_class = ending.mpi_error->error_class;
    return "failed with " +
           (error_class.empty() ? "an MPI error" : error_class);
  }
  switch (ending.kind) {
    case EndKind::kExit:
      return absl::StrCat("exited with status ", ending.code);
    case EndKind::kAbort:
      return absl::StrCat("called MPI_Abort with code ", ending.code);
    case EndKind::kFault:
      return "crashed with " + SignalName(ending.code);
    case EndKind::kSignal:
      return "received " + SignalName(ending.code);
    default:
      return "ended";
  }
}

// MPI libraries and thread pools keep many idle threads, which are left out.
bool IsWorthShowing(const ThreadState& thread, const NodeRecord& node) {
  const Stack* stack = FindStack(node, thread.stack);
  return thread.name.empty() || thread.wait || thread.busy ||
         (stack != nullptr && OwnFrame(*stack) != nullptr) ||
         IsOnFile(thread.blocked);
}

std::vector<std::string> FramesOf(const NodeRecord& node, int stack_index,
                                  int site_index) {
  std::vector<std::string> frames;
  if (const Stack* stack = FindStack(node, stack_index)) {
    for (const Frame* frame : ReadableFrames(*stack)) {
      frames.push_back(DescribeInStack(*frame));
    }
  }
  const CallSite* site = FindSite(node, site_index);
  if (frames.empty() && site != nullptr) frames = {Describe(site->where)};
  std::ranges::reverse(frames);
  const auto excess = std::ssize(frames) - kOutermostFrames - kInnermostFrames;
  if (excess > 1) {
    const auto gap = frames.begin() + kOutermostFrames;
    *gap = "... " + Count(excess, "more call") + " ...";
    frames.erase(gap + 1, gap + excess);
  }
  return frames;
}

// A rank is shown once. Its own end says more than where it had stood before.
// A signal from outside says less, and so does an exit after a traceback.
bool IsShownAtItsEnd(const RankRecord& rank, const NodeRecord& node) {
  if (!rank.ending || FindStack(node, rank.ending->stack) == nullptr)
    return false;
  return !rank.standstill ||
         (rank.ending->kind != EndKind::kSignal &&
          rank.ending->kind != EndKind::kEndedByUs && rank.uncaught.empty());
}

void AddNode(const NodeRecord& node, const Culprits& culprits, Paths& paths) {
  // By stack, call site, whether it is the main thread, state and blame.
  std::map<std::tuple<int, int, bool, std::string, bool>, std::vector<int>>
      like;
  const char* when = culprits.IsSilent(node.name) ? ", when last heard of" : "";
  for (const RankRecord& rank : node.ranks) {
    const bool blamed = culprits.PointsAt(rank.rank);
    if (IsShownAtItsEnd(rank, node)) {
      like[{rank.ending->stack, -1, true, StateOf(*rank.ending), blamed}]
          .push_back(rank.rank);
      continue;
    }
    const bool finished = rank.ending && rank.ending->kind == EndKind::kExit &&
                          rank.ending->code == 0;
    if (!rank.standstill || (finished && !culprits.HasRank(rank.rank)))
      continue;
    for (const ThreadState& thread : rank.standstill->threads) {
      if (!IsWorthShowing(thread, node)) continue;
      like[{thread.stack, thread.wait ? thread.wait->site : -1,
            thread.name.empty(), StateOf(thread, rank) + when, blamed}]
          .push_back(rank.rank);
    }
  }
  for (const auto& [key, ranks] : like) {
    const auto& [stack, site, main_thread, state, blamed] = key;
    std::vector<std::string> steps = FramesOf(node, stack, site);
    if (!main_thread)
      steps.insert(steps.begin(),
                   node.tasks ? "(its processes)" : "(other threads)");
    steps.push_back(state);
    Path& path = paths[{steps, blamed}];
    path.steps = std::move(steps);
    path.ranks.insert(path.ranks.end(), ranks.begin(), ranks.end());
    path.nodes.push_back(node.name);
    path.blamed = blamed;
  }
}

using PathList = std::vector<const Path*>;

// Groups by the step at `depth`, in the order of first appearance.
std::vector<PathList> Part(const PathList& paths, size_t depth) {
  const auto step = [&](const Path* path) {
    const bool last = depth + 1 == path->steps.size();
    return std::tuple<const std::string&, bool, bool>(path->steps[depth], last,
                                                      last && path->blamed);
  };
  std::vector<PathList> parts;
  for (const Path* path : paths) {
    auto part = std::ranges::find_if(parts, [&](const PathList& other) {
      return step(other[0]) == step(path);
    });
    if (part == parts.end()) part = parts.emplace(part);
    part->push_back(path);
  }
  return parts;
}

// `paths` agree up to and including the step at `depth`.
Branch Grow(const PathList& paths, size_t depth, const JobView& job,
            bool may_mark) {
  std::vector<int> ranks;
  std::vector<std::string> nodes;
  for (const Path* path : paths) {
    ranks.insert(ranks.end(), path->ranks.begin(), path->ranks.end());
    nodes.insert(nodes.end(), path->nodes.begin(), path->nodes.end());
  }
  Branch branch = {
      .who = NameRanks(job, ranks) + " on " + AbbreviateHosts(nodes),
      .blamed = may_mark && std::ranges::all_of(paths, &Path::blamed)};
  const std::vector<std::string>& steps = paths[0]->steps;
  for (; depth + 1 < steps.size(); ++depth) {
    branch.frames.push_back(steps[depth]);
    const std::vector<PathList> parts = Part(paths, depth + 1);
    if (parts.size() == 1) continue;
    for (const PathList& part : parts) {
      branch.branches.push_back(
          Grow(part, depth + 1, job, may_mark && !branch.blamed));
    }
    return branch;
  }
  branch.state = steps.back();
  return branch;
}

}  // namespace

StackTree MergeStacks(const Report& report, size_t most_stacks) {
  const Culprits culprits(report);
  Paths distinct;
  for (const NodeRecord& node : report.job.nodes) {
    AddNode(node, culprits, distinct);
  }
  std::vector<Path> paths = Values(std::move(distinct));
  StackTree tree = {.stacks_left_out = KeepNotable(paths, most_stacks)};
  PathList all;
  for (const Path& path : paths) all.push_back(&path);
  for (const PathList& part : Part(all, 0)) {
    tree.roots.push_back(Grow(part, 0, report.job, !culprits.PointsAtAll()));
  }
  return tree;
}

}  // namespace mpiwatch
