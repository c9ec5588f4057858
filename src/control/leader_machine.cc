#include "control/leader_machine.h"

#include <algorithm>
#include <utility>

#include "base/deadlines.h"

namespace mpiwatch {
namespace {

constexpr int kLeastNodesInATree = 100;
constexpr int kRoots = 3;
// A listing is dear, so the leaders take turns over this long, after as long.
constexpr double kPreparationSeconds = 40;

// How many nodes a leader of this level stands for.
int Reach(int level) { return level == 0 ? 1 : kGroupSize * Reach(level - 1); }

// Ranks are dealt out to the nodes in blocks, or else one at a time.
int NodeNumber(const NodeRecord& node) {
  const int first = node.ranks[0].rank;
  const bool in_blocks =
      node.ranks.size() > 1 && node.ranks[1].rank == first + 1;
  return in_blocks ? first / static_cast<int>(node.ranks.size()) : first;
}

}  // namespace

bool LeaderPost::is_root() const { return Reach(level) >= nodes; }

int LeaderPost::members() const {
  const int on_level_below = (nodes - 1) / Reach(level - 1) + 1;
  return std::min(kGroupSize, on_level_below - first_member());
}

std::optional<LeaderPost> FindPost(const NodeRecord& own) {
  if (own.ranks.empty() || own.tasks || !own.usage.gpus.empty())
    return std::nullopt;
  const int nodes = (own.job_size - 1) / static_cast<int>(own.ranks.size()) + 1;
  const int number = NodeNumber(own);
  if (nodes < kLeastNodesInATree || number >= nodes) return std::nullopt;
  LeaderPost post = {.nodes = nodes};
  for (; !post.is_root(); ++post.level) {
    if (number % Reach(post.level) != post.level) continue;
    post.group = number / Reach(post.level);
    return post;
  }
  // The roots lie far apart, in case a rack fails.
  const int distance = nodes / kRoots / kGroupSize * kGroupSize;
  post.turn = number / distance;
  if (post.turn < kRoots && number % distance == kGroupSize / 2) return post;
  return std::nullopt;
}

LeaderMachine::LeaderMachine(LeaderPost post, Time now)
    : post_(post),
      burst_s_(Pace{.nodes = post.nodes}.Burst()),
      wake_at_s_(now.s + kPreparationSeconds *
                             (1 + static_cast<double>(post.first_member()) /
                                      post.nodes)) {}

// Records are dear to read again, and digests are not.
double LeaderMachine::PollSeconds(Time now) const {
  return post_.level == 1 ? (now.s - timed_out_at_s_) / 2 : burst_s_ / 8 + 0.1;
}

bool LeaderMachine::IsOutOfTime(Time now) const {
  return now.s - timed_out_at_s_ > post_.level * burst_s_;
}

void LeaderMachine::TimedOut(Time now) {
  if (state_ > LeaderState::kIdle) return;
  state_ = LeaderState::kGathering;
  timed_out_at_s_ = now.s;
  missing_ = kGroupSize + 1;
  wake_at_s_ = now.s + burst_s_ / 4;
}

LeaderMachine::Action LeaderMachine::Wake(Time) {
  wake_at_s_ = kNever;
  if (state_ == LeaderState::kGathering) return Action::kReadMembers;
  switch (std::exchange(state_, LeaderState::kIdle)) {
    case LeaderState::kUnprepared:
      return Action::kPrepare;
    case LeaderState::kAwaitingTurn:
      return Action::kJudge;
    case LeaderState::kCallingRoll:
      return Action::kCloseRoll;
    default:
      return Action::kNone;
  }
}

// A few members may be late or dead. Once the rest have stopped coming, those
// few are left to the root.
LeaderMachine::Action LeaderMachine::MembersRead(int missing, Time now) {
  const bool more_came = missing < std::exchange(missing_, missing);
  if (more_came) member_came_at_s_ = now.s;
  const bool few = missing <= std::max(1, post_.members() / 4);
  const bool of_digests = post_.level > 1;
  const bool still_coming =
      more_came || (of_digests && now.s - member_came_at_s_ < PollSeconds(now));
  if (missing > 0 && (still_coming || !few) && !IsOutOfTime(now)) {
    // Fewer digests can be asked for more often, at the same load.
    const double share =
        of_digests ? std::max(0.2, static_cast<double>(missing) / kGroupSize)
                   : 1;
    wake_at_s_ = now.s + share * PollSeconds(now);
    return Action::kNone;
  }
  if (!post_.is_root()) {
    state_ = LeaderState::kIdle;
    return Action::kPassOn;
  }
  state_ = LeaderState::kAwaitingTurn;
  wake_at_s_ = now.s + post_.turn * (1 + burst_s_ / 4);
  return Action::kNone;
}

void LeaderMachine::TooManyUnread(Time now) {
  if (IsOutOfTime(now)) return;
  state_ = LeaderState::kGathering;
  wake_at_s_ = now.s + PollSeconds(now);
}

void LeaderMachine::NodesWoken(Time began, Time now) {
  state_ = LeaderState::kCallingRoll;
  // srun may take a while to exit, but wakes nobody once it is cancelled.
  wake_at_s_ = std::min(now.s, began.s + deadline::kWakingStep) +
               deadline::kStatusAnswer;
}

}  // namespace mpiwatch
