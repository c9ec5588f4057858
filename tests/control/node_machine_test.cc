#include "control/node_machine.h"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/deadlines.h"
#include "control/actions.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace mpiwatch {
namespace {

// A node with rank 0 of 2. Its saver and reporter do only what the test says.
class OneRankNode {
 public:
  explicit OneRankNode(OnHang on_hang = OnHang::kReport,
                       Time start = {100, 1e9},
                       NodeSurroundings surroundings = {})
      : now_(start), machine_({.on_hang = on_hang}, start, surroundings) {
    Run(2);
    Saved();
  }

  void Run(double seconds) {
    constexpr double kStep = 0.02;
    for (int step = 0; step * kStep < seconds; ++step) {
      now_ = {now_.s + kStep, now_.unix_s + kStep};
      rank_.Step(rank_look, now_);
      const std::array<const RankMachine*, 1> ranks = {&rank_};
      Handle(node::Look{.interval = {kStep},
                        .ranks = ranks,
                        .directory = "/job",
                        .job_size = 2,
                        .named = named,
                        .saver_operation = saver_operation});
    }
  }

  void Handle(node::Event event) {
    for (node::Action& action : machine_.Step(std::move(event), now_)) {
      if (std::holds_alternative<node::MakeRecord>(action)) {
        Handle(node::RecordMade{
            .record = {.name = "n0", .job_size = 2, .ranks = {rank_.Record()}},
            .named = named});
      }
      done_.push_back(std::move(action));
    }
  }

  void Notes(EndKind kind, int code, Hold hold) {
    rank_look.noted_end =
        Ending{.kind = kind, .code = code, .unix_time = now_.unix_s};
    rank_look.hold = hold;
  }

  void Saved(absl::Status status = {}) {
    Handle(node::RecordSaved{.sequence = LastSave().record.sequence,
                             .status = std::move(status),
                             .directory = "/job"});
  }

  template <typename Action>
  std::vector<Action> Did() const {
    return AllOfType<Action>(done_);
  }
  node::SaveRecord LastSave() const { return Did<node::SaveRecord>().back(); }
  NodeState state() const { return machine_.state(); }

  RankLook rank_look = {.pid = 7, .phase = Phase::kRunning};
  uint64_t saver_operation = 0;
  bool named = true;

 private:
  Time now_;
  NodeMachine machine_;
  RankMachine rank_;
  node::Actions done_;
};

TEST(NodeMachine, ExitsIfNoRankComes) {
  NodeMachine machine({}, {0});
  machine.Step(node::Look{}, {1});
  EXPECT_EQ(machine.state(), NodeState::kAwaitingRanks);
  machine.Step(node::Look{}, {deadline::kHelperStart + 1});
  EXPECT_EQ(machine.state(), NodeState::kExited);
}

TEST(NodeMachine, HoldsAnAbortUntilItsRecordIsSaved) {
  OneRankNode node;
  node.Notes(EndKind::kAbort, 3, Hold::kForRecord);
  node.Run(0.1);
  EXPECT_TRUE(node.LastSave().urgent);
  EXPECT_TRUE(node.LastSave().record.ranks.at(0).ending);
  EXPECT_TRUE(node.Did<node::ReleaseRank>().empty());
  node.Saved();
  node.Run(0.02);
  EXPECT_EQ(node.Did<node::ReleaseRank>().size(), 1);
}

TEST(NodeMachine, KeepsADyingRankForTheReport) {
  OneRankNode node;
  node.Notes(EndKind::kSignal, SIGTERM, Hold::kUntilDeath);
  node.Run(0.02);
  node.Saved();
  node.Run(deadline::kSignalHold);
  EXPECT_TRUE(node.Did<node::ReleaseRank>().empty());
}

TEST(NodeMachine, LetsAnExitingRankGoOnceTheReporterIsDone) {
  OneRankNode node;
  node.Notes(EndKind::kExit, 0, Hold::kForReport);
  node.Run(0.1);
  node.Saved();
  node.Run(1);
  EXPECT_TRUE(node.LastSave().record.done);
  EXPECT_EQ(node.state(), NodeState::kAwaitingReport);
  node.Handle(node::ReporterNews{.needs_ranks = false, .finished = true});
  node.Run(0.02);
  EXPECT_EQ(node.Did<node::DismissRanks>().size(), 1);
  EXPECT_EQ(node.state(), NodeState::kExited);
}

TEST(NodeMachine, LetsAnExitingRankGoInTimeIfTheReporterHangs) {
  OneRankNode node;
  node.Notes(EndKind::kExit, 0, Hold::kForReport);
  node.Run(deadline::kExitHold - 0.2);
  EXPECT_EQ(node.Did<node::DismissRanks>().size(), 1);
  EXPECT_EQ(node.state(), NodeState::kLingering);
  node.Run(deadline::kHelperLinger);
  EXPECT_EQ(node.state(), NodeState::kExited);
}

TEST(NodeMachine, StandsByAfterItsRanksExceptInSlurmsCgroup) {
  for (const bool in_slurm_cgroup : {false, true}) {
    OneRankNode node(OnHang::kReport, {100, 1e9}, {in_slurm_cgroup});
    node.Notes(EndKind::kExit, 0, Hold::kForReport);
    node.Run(0.1);
    node.Saved();
    node.Handle(node::ReporterNews{.needs_ranks = false});
    node.Run(0.02);
    ASSERT_EQ(node.Did<node::DismissRanks>().size(), 1);
    EXPECT_EQ(node.Did<node::DismissRanks>()[0].helper_exits_first,
              in_slurm_cgroup);
    EXPECT_EQ(node.state(),
              in_slurm_cgroup ? NodeState::kExited : NodeState::kLingering);
  }
}

TEST(NodeMachine, ExitsOnceItHasSavedTheKillOfItsOnlyRankIfAMonitorReports) {
  for (const bool has_monitor : {false, true}) {
    OneRankNode node(OnHang::kReport, {100, 1e9}, {true, has_monitor});
    node.Handle(node::ReporterNews{.needs_ranks = true});
    node.rank_look.process_ended = true;
    node.rank_look.wait_status = SIGKILL;
    node.Run(0.1);
    EXPECT_EQ(node.LastSave().record.ranks.at(0).ending->code, SIGKILL);
    EXPECT_EQ(node.state(), NodeState::kAwaitingReport);
    node.Saved();
    node.Run(0.02);
    EXPECT_EQ(node.state() == NodeState::kExited, has_monitor);
  }
}

TEST(NodeMachine, ExitsInTimeIfItCannotSaveItsOnlyRanksFailure) {
  for (const int wait_status : {SIGKILL, SIGSEGV, W_EXITCODE(6, 0)}) {
    OneRankNode node(OnHang::kReport, {100, 1e9}, {true, true});
    node.Handle(node::ReporterNews{.needs_ranks = true});
    node.rank_look.process_ended = true;
    node.rank_look.wait_status = wait_status;
    node.Run(deadline::kDeathHold - 0.1);
    EXPECT_EQ(node.state(), NodeState::kAwaitingReport);
    node.Run(0.2);
    EXPECT_EQ(node.state(), NodeState::kExited);
  }
}

TEST(NodeMachine, EndsItsRanksOnlyIfItsOwnSettingsAllowIt) {
  for (const OnHang on_hang : {OnHang::kReport, OnHang::kAbort}) {
    OneRankNode node(on_hang);
    node.rank_look.counters = {.epochs = 1, .in_call = true};
    node.rank_look.seconds = 2;
    node.Run(2);
    node.Handle(node::RequestArrived{Request::kAbort});
    node.Run(0.1);
    EXPECT_EQ(node.Did<node::EndRanks>().empty(), on_hang == OnHang::kReport);
  }
}

TEST(NodeMachine, EndsItsRanksOnlyIfItSeesTheHangItself) {
  OneRankNode node(OnHang::kAbortAny);
  node.Handle(node::RequestArrived{Request::kAbort});
  node.Run(0.1);
  node.rank_look.seconds = 2;
  node.Run(2);  // Nor does the order wait for a later standstill.
  EXPECT_TRUE(node.Did<node::EndRanks>().empty());
}

TEST(NodeMachine, ARoutineRecordThatLacksTheStacksIsNoAnswer) {
  OneRankNode node;
  const size_t saves = node.Did<node::SaveRecord>().size();
  while (node.Did<node::SaveRecord>().size() == saves) node.Run(0.02);
  node.Run(node.LastSave().record.interval_s - 0.1);
  node.named = false;
  node.Handle(node::RequestArrived{Request::kStacks});
  node.Run(0.2);
  ASSERT_EQ(node.Did<node::SaveRecord>().size(), saves + 2);
  EXPECT_EQ(node.LastSave().record.requests_answered, 0);
  node.Run(deadline::kNaming);  // It answers even if the names never come.
  EXPECT_EQ(node.LastSave().record.requests_answered, 1);
}

TEST(SaveSchedule, ARecordThatComesBetweenLeavesAnAnswerPrompt) {
  constexpr Pace kLargeJob = {120, 1000};
  SaveSchedule schedule;
  schedule.NoteMade({}, {0}, kLargeJob, /*named=*/false);
  schedule.WantPromptly({60}, deadline::kNaming);
  schedule.NoteMade({}, {60.1}, kLargeJob, /*named=*/false);
  EXPECT_TRUE(schedule.WantedOneIsDue({62}, kLargeJob, /*named=*/true));
}

// When a node saves its records in half a minute. A rank arrives at each look.
std::vector<double> TimesOfRecords(size_t ranks, Phase phase) {
  constexpr double kStep = 0.05;
  NodeMachine machine({}, {0});
  RankMachine rank;
  std::vector<const RankMachine*> arrived;
  std::vector<double> times;
  for (uint64_t step = 1; step < 600; ++step) {
    const Time now = {static_cast<double>(step) * kStep};
    rank.Step({.pid = 7, .phase = phase, .counters = {.epochs = 2 * step}},
              now);
    const bool arrives = arrived.size() < ranks;
    if (arrives) arrived.push_back(&rank);
    const node::Look look = {.interval = {kStep},
                             .ranks = arrived,
                             .directory = "/job",
                             .job_size = static_cast<int>(ranks),
                             .arrivals = arrives,
                             .named = true};
    if (AllOfType<node::MakeRecord>(machine.Step(look, now)).empty()) continue;
    times.push_back(now.s);
    machine.Step(
        node::RecordMade{
            .record = {.elapsed_s = now.s,
                       .ranks = std::vector(arrived.size(), rank.Record())},
            .named = true},
        now);
  }
  return times;
}

TEST(NodeMachine, SavesManyRanksLessOftenButEachSoonAfterItArrives) {
  constexpr double kLastArrivalSeconds = 128 * 0.05;
  for (const Phase phase : {Phase::kInInit, Phase::kRunning}) {
    const std::vector<double> few = TimesOfRecords(4, phase);
    const std::vector<double> many = TimesOfRecords(128, phase);
    const auto after_start = [](double s) { return s > 8; };
    EXPECT_EQ(std::ranges::count_if(few, after_start), 6);
    EXPECT_EQ(std::ranges::count_if(many, after_start), 2);
    const auto whole = std::ranges::lower_bound(many, kLastArrivalSeconds);
    EXPECT_LT(*whole, kLastArrivalSeconds + 1.1);
    EXPECT_LT(whole - many.begin(), 16);
  }
}

TEST(NodeMachine, NamesTheCallSitesBeforeTheRecordOfAFailedCall) {
  OneRankNode node;
  const size_t saves = node.Did<node::SaveRecord>().size();
  node.named = false;
  node.rank_look.noted_end =
      Ending{.kind = EndKind::kAbort, .code = 15, .mpi_error = MpiError()};
  node.rank_look.hold = Hold::kForRecord;
  node.Run(0.02);
  EXPECT_EQ(node.Did<node::FindNames>().size(), 1);
  EXPECT_EQ(node.Did<node::SaveRecord>().size(), saves);
}

TEST(NodeMachine, SaysOnceThatTheDirectoryFails) {
  OneRankNode node;
  node.Saved(absl::ResourceExhaustedError("No space left on device"));
  node.Run(10);
  ASSERT_EQ(node.Did<node::Print>().size(), 1);
  EXPECT_THAT(node.Did<node::Print>()[0].text,
              testing::HasSubstr("No space left on device"));
}

TEST(NodeMachine, SaysThatTheDirectoryHangs) {
  OneRankNode node;
  node.saver_operation = 5;
  node.Run(deadline::kBlocked - 1);
  EXPECT_TRUE(node.Did<node::Print>().empty());
  node.Run(2);
  ASSERT_EQ(node.Did<node::Print>().size(), 1);
  EXPECT_THAT(node.Did<node::Print>()[0].text,
              testing::HasSubstr("does not answer"));
}

TEST(NodeMachine, ASuccessorsRecordsReplaceThoseOfTheKilledHelper) {
  OneRankNode killed;
  killed.Run(10);
  const OneRankNode successor(OnHang::kReport, {112, 1e9});
  EXPECT_GT(successor.Did<node::SaveRecord>().at(0).record.sequence,
            killed.LastSave().record.sequence);
}

}  // namespace
}  // namespace mpiwatch
