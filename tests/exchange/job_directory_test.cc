#include "exchange/job_directory.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "exchange/disk.h"
#include "exchange/mpi_reduction.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "scratch_directory.h"
#include "slot/layout.h"

namespace mpiwatch {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class JobDirectoryTest : public testing::Test {
 protected:
  JobDirectoryTest() { EXPECT_TRUE(job_.Create().ok()); }
  RecordNews Receive() { return job_.ReceiveRecords().value_or(RecordNews()); }

  ScratchDirectory scratch_;
  JobDirectory job_{Disk(), JobDirectory::PathFor(scratch_.path(), "1")};
};

TEST_F(JobDirectoryTest, RemovingItSparesTheUsersFiles) {
  ASSERT_TRUE(Disk().CreateWith(job_.path(), "mine", "").ok());
  EXPECT_TRUE(job_.Remove().ok());
  EXPECT_THAT(*Disk().List(job_.path()), ElementsAre("mine"));
}

TEST_F(JobDirectoryTest, ARecordIsNewsOnce) {
  ASSERT_TRUE(job_.SendRecord({.name = "a", .key = "a", .sequence = 1}).ok());
  EXPECT_EQ(Receive().changed.size(), 1);
  EXPECT_THAT(Receive().unchanged, ElementsAre("a"));
  ASSERT_TRUE(job_.SendRecord({.name = "a", .key = "a", .sequence = 2}).ok());
  EXPECT_EQ(Receive().changed.at(0).sequence, 2);
}

TEST_F(JobDirectoryTest, AnEarlierRecordStandsInForALostLastOne) {
  ASSERT_TRUE(job_.SendRecord({.key = "a", .sequence = 1, .ranks = {{}}}).ok());
  EXPECT_FALSE(Receive().changed.at(0).done);
  ASSERT_TRUE(job_.MarkLastRecordLost("a").ok());
  const NodeRecord record = Receive().changed.at(0);
  EXPECT_TRUE(record.done && record.last_record_lost);
  EXPECT_EQ(record.sequence, 2);
  EXPECT_EQ(record.ranks.size(), 1);
}

TEST_F(JobDirectoryTest, AJobActsOnNothingThatAnotherUserOwns) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can make another user's file";
  constexpr uid_t kColleague = 54321;
  JobDirectory own(DiskOfJob(), job_.path());
  ASSERT_TRUE(job_.SendRequest(Request::kAbort).ok());
  EXPECT_TRUE(own.ReadRequest().ok());
  ASSERT_EQ(chown((job_.path() + "/nodes/request").c_str(), kColleague, 0), 0);
  EXPECT_TRUE(absl::IsPermissionDenied(own.ReadRequest().status()));
  ASSERT_EQ(chown(job_.path().c_str(), kColleague, 0), 0);
  EXPECT_THAT(absl::StrCat(own.Create().message()), HasSubstr("another user"));
}

TEST_F(JobDirectoryTest, ADamagedRecordIsNamedAndTheRestAreUsed) {
  ASSERT_TRUE(job_.SendRecord({.name = "a", .key = "a"}).ok());
  std::ofstream(job_.path() + "/nodes/b.json") << R"({"schema": 1, "na)";
  const RecordNews news = Receive();
  EXPECT_EQ(news.changed.size(), 1);
  EXPECT_THAT(news.skipped, ElementsAre(HasSubstr("b.json")));
  EXPECT_THAT(Receive().unchanged, ElementsAre("a")) << "b may not be silent";
}

TEST_F(JobDirectoryTest, APlantedLinkIsReplacedAndNotFollowed) {
  const std::string victim = scratch_.path() + "/victim";
  std::ofstream(victim) << "precious";
  std::filesystem::create_symlink(victim, job_.path() + "/nodes/a.json");
  ASSERT_TRUE(job_.SendRecord({.name = "a", .key = "a"}).ok());
  EXPECT_EQ(Disk().Read(victim, 100).value_or(""), "precious");
}

TEST_F(JobDirectoryTest, TheLeaseKeepsItsFields) {
  EXPECT_TRUE(absl::IsNotFound(job_.ReadLease().status()));
  const Lease lease = {"a b", 4, 9, true, 30, 2, {true, "two\nlines", "n1"}};
  ASSERT_TRUE(job_.WriteLease(lease).ok());
  EXPECT_EQ(ToJson(job_.ReadLease().value_or(Lease())), ToJson(lease));
}

TEST_F(JobDirectoryTest, AnOrderToAbortStandsUntilTheJobMovesOn) {
  const auto send = [&](Request::Kind kind) {
    EXPECT_TRUE(job_.SendRequest(kind).ok());
    return job_.ReadRequest().value_or(std::nullopt).value_or(Request());
  };
  EXPECT_NE(send(Request::kProbe).id, send(Request::kProbe).id);
  send(Request::kAbort);
  EXPECT_EQ(send(Request::kStacks).kind, Request::kAbort);
  std::ofstream(job_.path() + "/report.json")
      << ToJson(Report{.outcome = Outcome::kRunning});
  EXPECT_EQ(send(Request::kStacks).kind, Request::kStacks);
}

TEST_F(JobDirectoryTest, AClaimIsFreeAgainOnlyIfNothingWasPrinted) {
  ASSERT_TRUE(job_.Claim("../key").ok());
  EXPECT_TRUE(absl::IsAlreadyExists(job_.Claim("../key")));
  ASSERT_TRUE(job_.SettleClaim("../key", false).ok());
  EXPECT_FALSE(job_.WasPrinted("../key"));
  ASSERT_TRUE(job_.Claim("../key").ok());
  ASSERT_TRUE(job_.SettleClaim("../key", true).ok());
  EXPECT_TRUE(job_.WasPrinted("../key"));
  EXPECT_TRUE(absl::IsAlreadyExists(job_.Claim("../key")));
}

TEST_F(JobDirectoryTest, AReportSaysItselfWhetherItIsFinal) {
  const auto save = [&](Edition edition) {
    std::ofstream(job_.path() + "/report.json")
        << ToJson(Report{.edition = edition});
  };
  save({1, Stage::kInterim});
  std::filesystem::remove_all(job_.path() + "/nodes");
  EXPECT_FALSE(job_.IsFinal()) << "a cache may hide the records";
  save({2, Stage::kFinal});
  EXPECT_TRUE(absl::IsAlreadyExists(job_.Create()));
  EXPECT_FALSE(job_.HasRecords());
}

TEST_F(JobDirectoryTest, AReportWithoutAnEditionIsFinalByItsMark) {
  std::ofstream(job_.path() + "/report.json") << ToJson(Report());
  EXPECT_FALSE(job_.IsFinal());
  std::ofstream(job_.path() + "/nodes/final") << "";
  EXPECT_TRUE(job_.IsFinal());
}

TEST(MpiReduction, ADamagedRecordIsNamedAndTheRestAreUsed) {
  const ScratchDirectory slots;
  MpiReduction reduction(Disk(), slots.path());
  ASSERT_TRUE(reduction.SendRecord({.name = "a", .key = "a"}).ok());
  const std::string gathered = slots.path() + "/" + slot::kGatheredRecordsFile;
  std::filesystem::rename(slots.path() + "/" + slot::kExportedRecordFile,
                          gathered);
  std::ofstream(gathered, std::ios::app) << "{\n";
  ASSERT_TRUE(reduction.TakeGathered().ok());
  const RecordNews news = reduction.ReceiveRecords().value_or(RecordNews());
  EXPECT_EQ(news.changed.size(), 1);
  EXPECT_EQ(news.skipped.size(), 1);
}

}  // namespace
}  // namespace mpiwatch
