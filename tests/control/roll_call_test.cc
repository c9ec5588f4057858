#include "control/roll_call.h"

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// All of 100 nodes have just reached the timeout, but for n7.
class RollCallTest : public testing::Test {
 protected:
  static constexpr double kTimeoutSeconds = 120;

  RollCallTest() : nodes_(100) {
    for (NodeRecord& node : nodes_) {
      node = {.key = absl::StrCat("n", live_.size()),
              .elapsed_s = 1000,
              .interval_s = 500,
              .ranks = {{.still_s = kTimeoutSeconds}}};
      live_.push_back(&node);
    }
    LeaveUnheard(7);
  }

  void LeaveUnheard(int index) {
    nodes_[index].elapsed_s = 700;
    nodes_[index].ranks[0].still_s = 0;
  }
  std::vector<const NodeRecord*> Begin(double at_s = 0) {
    return roll_call_.Begin(live_, kTimeoutSeconds, {at_s});
  }
  void AllAnswerBut(const NodeRecord* silent) {
    for (NodeRecord& node : nodes_) {
      if (&node == silent) continue;
      ++node.sequence;
      ++node.requests_answered;
    }
  }

  std::vector<NodeRecord> nodes_;
  std::vector<const NodeRecord*> live_;
  RollCall roll_call_;
};

TEST_F(RollCallTest, ANodeThatStaysSilentWhileWitnessesAnswerIsAbsent) {
  EXPECT_THAT(Begin(), AllOf(SizeIs(4), Contains(&nodes_[7])));
  AllAnswerBut(&nodes_[7]);
  EXPECT_THAT(roll_call_.FindAbsent(live_), ElementsAre("n7"));
}

TEST_F(RollCallTest, ANodeAtWorkAnswers) {
  Begin();
  AllAnswerBut(nullptr);
  EXPECT_THAT(roll_call_.FindAbsent(live_), IsEmpty());
}

TEST_F(RollCallTest, NobodyIsAbsentIfTheWitnessesWereNotWoken) {
  Begin();
  for (NodeRecord& node : nodes_) node.sequence += &node != &nodes_[7] ? 1 : 0;
  EXPECT_THAT(roll_call_.FindAbsent(live_), IsEmpty());
}

TEST_F(RollCallTest, IsNotCalledForANodeThatWasHeardInTheStandstill) {
  nodes_[7].elapsed_s = 990;
  EXPECT_THAT(Begin(), IsEmpty());
}

TEST_F(RollCallTest, IsNotCalledForANodeThatIsAboutToBeOverdue) {
  nodes_[7].silent_s = 555;
  EXPECT_THAT(Begin(), IsEmpty());
}

TEST_F(RollCallTest, IsNotCalledWhileManyAreStillToSpeak) {
  for (int index = 0; index < 20; ++index) LeaveUnheard(index);
  EXPECT_THAT(Begin(), IsEmpty());
}

TEST_F(RollCallTest, CountsFoldedNodesAmongThoseThatStandStill) {
  for (const int index : {0, 1, 2, 3}) LeaveUnheard(index);
  live_.resize(8);
  EXPECT_THAT(Begin(), IsEmpty());
  EXPECT_THAT(roll_call_.Begin(live_, kTimeoutSeconds, {0}, /*folded=*/92),
              SizeIs(8));
}

TEST_F(RollCallTest, IsNotRepeatedAtOnce) {
  Begin();
  EXPECT_THAT(Begin(30), IsEmpty());
  EXPECT_THAT(Begin(90), SizeIs(4));
}

}  // namespace
}  // namespace mpiwatch
