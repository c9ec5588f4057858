#include "control/record_table.h"

#include <csignal>

#include "diagnose/common/silence.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

NodeRecord RecordOfRank(int rank, double elapsed_s) {
  const std::string name(1, static_cast<char>('a' + rank));
  return {.name = name,
          .key = name,
          .job_size = 2,
          .sequence = static_cast<uint64_t>(elapsed_s),
          .elapsed_s = elapsed_s,
          .interval_s = 1,
          .ranks = {{.rank = rank}}};
}

class RecordTableTest : public testing::Test {
 protected:
  RecordTableTest() {
    table_.Update({.changed = {RecordOfRank(0, 10), RecordOfRank(1, 10)}}, 0);
  }
  NodeRecord Second() const {
    return table_.View(Occasion::kRoutine).nodes.at(1);
  }

  RecordTable table_;
};

TEST(RecordTable, SilenceIsCountedOnTheReadersClock) {
  RecordTable table;
  table.Update({.changed = {RecordOfRank(0, 10), RecordOfRank(1, 6)}}, 0);
  table.Update({.changed = {RecordOfRank(0, 13)}, .unchanged = {"b"}}, 3);
  const JobView job = table.View(Occasion::kRoutine);
  EXPECT_EQ(job.nodes.at(0).silent_s, 0);
  EXPECT_EQ(job.nodes.at(1).silent_s, 4 + 3);
}

TEST(RecordTable, ARecordThatWasReadEarlyInASlowReadingIsNotOld) {
  RecordTable table;
  const auto silent_s = [&] {
    return table.View(Occasion::kRoutine).nodes.at(0).silent_s;
  };
  table.Update(
      {.changed = {RecordOfRank(0, 10), RecordOfRank(1, 40)}, .reading_s = 30},
      0);
  EXPECT_EQ(silent_s(), 0);
  table.Update(
      {.changed = {RecordOfRank(1, 71)}, .unchanged = {"a"}, .reading_s = 30},
      31);
  EXPECT_EQ(silent_s(), 1);
  table.Update({.changed = {RecordOfRank(1, 72)}, .unchanged = {"a"}}, 1);
  EXPECT_EQ(silent_s(), 32);
}

TEST_F(RecordTableTest, ARecordThatCouldNotBeReadIsNoSilence) {
  table_.Update({.changed = {RecordOfRank(0, 70)}}, 60);
  EXPECT_EQ(Second().silent_s, 0);
}

TEST_F(RecordTableTest, ASilenceOfAllNodesIsNotHeldAgainstTheLastToReturn) {
  table_.Update({.unchanged = {"a", "b"}}, 60);
  NodeRecord first_back = RecordOfRank(0, 71);
  first_back.steady_since_s = 70;
  table_.Update({.changed = {first_back}, .unchanged = {"b"}}, 1);
  EXPECT_FALSE(IsOverdue(Second()));

  first_back.sequence = 80;
  first_back.elapsed_s = 80;
  table_.Update({.changed = {first_back}, .unchanged = {"b"}}, 9);
  EXPECT_TRUE(IsOverdue(Second()));
}

TEST_F(RecordTableTest, ACachedRecordDoesNotReplaceANewerOne) {
  EXPECT_FALSE(table_.Add(RecordOfRank(1, 9)));
  EXPECT_EQ(Second().elapsed_s, 10);
}

TEST_F(RecordTableTest, ACrashOutlivesItsHelper) {
  NodeRecord crashed = RecordOfRank(1, 11);
  crashed.ranks[0].ending = Ending{.kind = EndKind::kFault, .code = SIGSEGV};
  table_.Add(crashed);
  table_.Add({.name = "b", .key = "b", .sequence = 12, .abandoned = true});
  ASSERT_EQ(Second().ranks.size(), 1);
  EXPECT_EQ(Second().ranks[0].ending.value_or(Ending()).code, SIGSEGV);
}

TEST_F(RecordTableTest, ANodeThatIgnoresARequestIsMarked) {
  table_.ExpectAnswers();
  NodeRecord answer = RecordOfRank(0, 11);
  answer.requests_answered = 1;
  table_.Update({.changed = {answer}, .unchanged = {"b"}}, 5);
  EXPECT_FALSE(table_.AllAnswered());
  table_.MarkUnanswered(5);
  EXPECT_FALSE(table_.View(Occasion::kQuery).nodes.at(0).unanswered);
  EXPECT_TRUE(Second().unanswered);
}

TEST_F(RecordTableTest,
       ARequestToASuspendedJobIsNotHeldAgainstTheLastToReturn) {
  table_.ExpectAnswers();
  table_.Update({.unchanged = {"a", "b"}}, 60);
  table_.MarkUnanswered(5);
  RecordTable successor;
  successor.Resume({.job = table_.View(Occasion::kQuery)});
  NodeRecord first_back = RecordOfRank(0, 71);
  first_back.steady_since_s = 70;
  successor.Update({.changed = {first_back}, .unchanged = {"b"}}, 0);
  EXPECT_FALSE(IsOverdue(successor.View(Occasion::kRoutine).nodes.at(1)));
}

TEST(RecordTable, AShortJobWaitsForNodesThatHaveNotCheckedIn) {
  NodeRecord record = RecordOfRank(0, 0.1);
  record.done = true;
  RecordTable table;
  table.Add(record);
  EXPECT_FALSE(table.JobHasEnded(0));
  EXPECT_TRUE(table.JobHasEnded(2));
}

}  // namespace
}  // namespace mpiwatch
