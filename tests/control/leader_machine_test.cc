#include "control/leader_machine.h"

#include <map>

#include "base/deadlines.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

NodeRecord NodeWithRanks(int number, int nodes, bool in_blocks) {
  NodeRecord node = {.job_size = 3 * nodes};
  for (int i = 0; i < 3; ++i)
    node.ranks.push_back(
        {.rank = in_blocks ? 3 * number + i : number + i * nodes});
  return node;
}

TEST(FindPost, NoLeaderHasMoreThanAGroupAndAllNodesButTheLastFewAreCovered) {
  for (const int nodes : {100, 1024, 1025, 10000}) {
    for (const bool in_blocks : {true, false}) {
      std::map<int, int> members_of_level;
      int roots = 0;
      for (int number = 0; number < nodes; ++number) {
        const auto post = FindPost(NodeWithRanks(number, nodes, in_blocks));
        if (!post) continue;
        EXPECT_NE(number, 0);
        EXPECT_LE(post->members(), kGroupSize);
        roots += post->is_root() ? 1 : 0;
        members_of_level[post->level] += post->members();
      }
      EXPECT_GE(members_of_level[1], nodes - 1);
      EXPECT_LE(members_of_level[1], nodes);
      EXPECT_EQ(roots, 3);
    }
  }
}

TEST(FindPost, ASmallJobHasNoTree) {
  for (int number = 0; number < 99; ++number)
    EXPECT_FALSE(FindPost(NodeWithRanks(number, 99, true)).has_value());
}

// How often it reads, if `missing` members never come.
int ReadsUntilPassedOn(int missing) {
  LeaderMachine machine({.nodes = 10000}, {.s = 0});
  machine.TimedOut({.s = 5});
  for (int reads = 1;; ++reads) {
    const Time now = {.s = machine.wake_at_s()};
    EXPECT_EQ(machine.Wake(now), LeaderMachine::Action::kReadMembers);
    if (machine.MembersRead(missing, now) == LeaderMachine::Action::kPassOn ||
        reads == 100)
      return reads;
  }
}

TEST(LeaderMachine, WaitsOneMoreReadingForAFewAndSomeMoreForMany) {
  EXPECT_EQ(ReadsUntilPassedOn(0), 1);
  EXPECT_EQ(ReadsUntilPassedOn(2), 2);
  EXPECT_EQ(ReadsUntilPassedOn(30), 5);
}

TEST(LeaderMachine, AsksOftenForTheLastDigestAndWaitsAsLongForIt) {
  LeaderMachine machine({.nodes = 10000, .level = 2}, {.s = 0});
  machine.TimedOut({.s = 0});
  machine.MembersRead(kGroupSize, {.s = 3});
  const double usual_s = machine.wake_at_s() - 3;
  Time now = {.s = 10};
  while (machine.MembersRead(1, now) == LeaderMachine::Action::kNone) {
    ASSERT_LT(machine.wake_at_s() - now.s, usual_s / 4);
    now.s = machine.wake_at_s();
  }
  EXPECT_GE(now.s - 10, usual_s);
  EXPECT_LT(now.s - 10, 1.25 * usual_s);
}

TEST(LeaderMachine, GivesNodesTheirTimeToAnswerFromTheEndOfTheWakingStep) {
  LeaderMachine machine({.nodes = 10000, .level = 3}, {.s = 0});
  machine.NodesWoken({.s = 100}, {.s = 102});
  EXPECT_EQ(machine.wake_at_s(), 102 + deadline::kStatusAnswer);
  machine.NodesWoken({.s = 100}, {.s = 101 + deadline::kWakingStep});
  EXPECT_EQ(machine.wake_at_s(),
            100 + deadline::kWakingStep + deadline::kStatusAnswer);
}

}  // namespace
}  // namespace mpiwatch
