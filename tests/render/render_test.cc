#include <gmock/gmock.h>

#include <algorithm>

#include "render/html.h"
#include "render/table.h"
#include "render/text.h"
#include "simulated_job.h"

namespace mpiwatch {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

int Lines(const std::string& text) { return std::ranges::count(text, '\n'); }

int Occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at)
    ++count;
  return count;
}

std::string Repeated(const std::string& text, int times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

Report Healthy(int nodes) {
  return {.outcome = Outcome::kCompleted,
          .verdict = "job 48211 completed",
          .job = SimulatedJob{nodes, 4}.View()};
}

Report Hung(int nodes) {
  const SimulatedJob job = {nodes, 4, Fault::kStuckRank};
  const std::string culprit = std::to_string(job.culprit());
  return {.outcome = Outcome::kHung,
          .verdict = "job 48211 HUNG",
          .findings = {{.kind = Kind::kRankStuck,
                        .severity = Severity::kCritical,
                        .nodes = {job.Record(job.culprit() / 4).name},
                        .ranks = {job.culprit()},
                        .title = "a rank is stuck",
                        .summary = "One rank computes.",
                        .evidence = {"All nodes answer."},
                        .advice = "Run this: gdb -p 31000\nThen ask support.",
                        .paste = "gdb -p 31000"}},
          .waits = {{"0-7", "MPI_Allreduce", "Stage0", culprit}},
          .job = job.View()};
}

TEST(Head, OfAHealthyJobHasTwoLines) {
  Report report = Healthy(2);
  report.findings = {{.summary = "A note."}};
  EXPECT_EQ(RenderHead(report, "mpiwatch-1"),
            "mpiwatch: job 48211 completed\n"
            "  Full report: mpiwatch-1/report.txt (and .html, .json)\n");
  EXPECT_EQ(Lines(RenderHead(report, "")), 1);
  EXPECT_THAT(RenderText(report), HasSubstr("A note."));
}

TEST(Head, KeepsVerdictAndFixWholeWithinFifteenLines) {
  for (const int length : {1, 10, 30, 100, 1000}) {
    Report report = Hung(3);
    Finding& finding = report.findings[0];
    report.verdict = Repeated("verdict ", length) + "end";
    finding.summary = Repeated("summary ", length);
    finding.evidence.assign(length, Repeated("evidence ", 20));
    finding.paste = Repeated("-x y ", length) + "z";
    finding.advice = Repeated("advice\n", length) + finding.paste;
    const std::string head = RenderHead(report, "d");
    EXPECT_LE(Lines(head), 15);
    EXPECT_THAT(head, AllOf(StartsWith("mpiwatch: " + report.verdict + "\n"),
                            HasSubstr(finding.paste), HasSubstr("d/report")));
    const std::string warning = RenderWarning(finding, "d");
    EXPECT_LE(Lines(warning), 4);
    EXPECT_THAT(warning, HasSubstr(finding.paste));
  }
}

TEST(Wrap, BreaksOnlyBetweenWords) {
  EXPECT_EQ(Wrap("> ", "aa bb cc  dd looooooong\ne", 8, "cc  dd"),
            "> aa bb\n  cc  dd\n  looooooong\n  e\n");
}

TEST(Text, MergesStacksWithTheCulpritFirst) {
  EXPECT_THAT(RenderText(Hung(3)), HasSubstr(R"(
  +- ranks 0-11 on node[0001-0003]
     main (main.cc:31)
     ocean::Step (step.cc:21)
     +- rank 8 on node0003   <== look here
     |  ocean::Converge (solver.cc:88)
     |  [computing]
     +- ranks 0-7,9-11 on node[0001-0003]
        ocean::Stage0 (step.cc:40)
        MPI_Allreduce
        [waiting in MPI_Allreduce]
)"));
}

TEST(Text, ShowsWhereARankCrashed) {
  Report report = Healthy(1);
  NodeRecord& node = report.job.nodes[0];
  node.stacks = {{{{.function = "poke", .file = "a.c", .line = 3}}}};
  node.ranks[1].ending = {.kind = EndKind::kFault, .code = 11, .stack = 0};
  EXPECT_THAT(RenderText(report),
              HasSubstr("poke (a.c:3)\n     [crashed with SIGSEGV]"));
}

TEST(Text, ShowsAnMpiErrorAsSuchInTheStacks) {
  Report report = Healthy(1);
  NodeRecord& node = report.job.nodes[0];
  node.stacks = {{{{.function = "poke", .file = "a.c", .line = 3}}}};
  node.ranks[1].ending = {.kind = EndKind::kFault,
                          .stack = 0,
                          .mpi_error = MpiError{.error_class = "MPI_ERR_TAG"}};
  EXPECT_THAT(RenderText(report), HasSubstr("[failed with MPI_ERR_TAG]"));
}

TEST(Text, ATaskThatFinishedIsNoLongerComputing) {
  Report report = Healthy(1);
  RankRecord& task = report.job.nodes[0].ranks[0];
  task.standstill = {.threads = {{.busy = true}}};
  task.ending = {.kind = EndKind::kExit};
  EXPECT_THAT(RenderText(report), testing::Not(HasSubstr("computing")));
}

TEST(Page, ANoteMarksNoNodeAsCulprit) {
  Report report = Hung(3);
  report.findings.push_back({.nodes = {"node0001"}});
  EXPECT_THAT(RenderHtml(report),
              AllOf(HasSubstr("<tr><th scope=row>node0001"),
                    HasSubstr("<tr class=named><th scope=row>node0003")));
}

TEST(Page, OnlyANodeAtFaultIsRed) {
  Report report = Hung(3);
  EXPECT_THAT(RenderHtml(report), Not(HasSubstr("<tr class=at-fault>")));
  report.findings[0].node_at_fault = true;
  EXPECT_THAT(RenderHtml(report),
              HasSubstr("<tr class=at-fault><th scope=row>node0003"));
}

TEST(Text, PointsAtTheVerdictsRanksAlone) {
  Report report = Hung(3);
  report.findings.push_back({.kind = Kind::kCpuOversubscribed,
                             .severity = Severity::kWarning,
                             .ranks = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}});
  EXPECT_EQ(Occurrences(RenderText(report), "look here"), 1);
}

TEST(Text, SplitsACulpritFromRanksWithTheSameStack) {
  Report report = Hung(3);
  report.findings[0].ranks = {3};
  EXPECT_THAT(RenderText(report),
              AllOf(HasSubstr("+- rank 3 on node0001   <== look here"),
                    HasSubstr("+- ranks 0-2,4-7,9-11 on")));
}

TEST(Text, ShowsARankInOneState) {
  Report report = Hung(3);
  for (NodeRecord& node : report.job.nodes) {
    for (RankRecord& rank : node.ranks)
      rank.ending = {.kind = EndKind::kSignal, .code = 15, .stack = 0};
  }
  EXPECT_THAT(RenderText(report),
              AllOf(HasSubstr("[computing]"), Not(HasSubstr("SIGTERM"))));
  report.job.nodes[2].ranks[0].ending = {
      .kind = EndKind::kFault, .code = 11, .stack = 0};
  EXPECT_THAT(RenderText(report),
              AllOf(HasSubstr("SIGSEGV]"), Not(HasSubstr("[computing]"))));
}

TEST(Page, GivesASilentNodeNoOthersStack) {
  Report report = Hung(3);
  report.findings[0].kind = Kind::kNodeSilent;
  report.findings[0].where = "rank 0 waits in MPI_Allreduce";
  EXPECT_EQ(Occurrences(RenderHtml(report), "rank 0 waits in"), 1);
}

TEST(Text, CallsABatchScriptNoRank) {
  Report report = Hung(1);
  report.waits.clear();
  report.job.nodes[0].tasks = report.job.nodes[0].batch_script = true;
  EXPECT_THAT(RenderText(report),
              AllOf(ContainsRegex("Watched +The batch script"),
                    HasSubstr("+- the batch script on")));
}

TEST(Warning, EndsWithTheLineToPaste) {
  EXPECT_THAT(RenderWarning(Hung(3).findings[0], ""),
              testing::EndsWith("gdb -p 31000\n"));
}

TEST(Text, DoesNotGrowWithTheJob) {
  const std::string large = RenderText(Hung(300));
  EXPECT_EQ(Lines(large), Lines(RenderText(Hung(30))));
  EXPECT_THAT(large, AllOf(ContainsRegex("node0201 +800-803 .*rank-stuck"),
                           HasSubstr("node[0001-0200,0202-0300]")));
}

TEST(Text, ShowsSharedCpus) {
  Report report = Healthy(20);
  for (RankRecord& rank : report.job.nodes[7].ranks) {
    rank.usage.threads[0].cpus = "3";
  }
  EXPECT_THAT(
      RenderText(report),
      ContainsRegex("28-31 +node0008 +1 +4 .* CPU 3 .1 core, socket 1"));
  EXPECT_THAT(RenderHtml(report), HasSubstr("CPU 3</small>4&times;"));
}

TEST(Text, GivesNoShareToCallsOutsideTheMeasuredTime) {
  Report report = Healthy(1);
  report.job.nodes[0].sites.push_back({"MPI_Finalize", {}, 4, 4e6});
  EXPECT_THAT(RenderText(report), ContainsRegex("MPI_Finalize +4 [^%\n]*\n"));
}

TEST(Text, SumsRegionsAndNamesGaps) {
  Report report = Healthy(2);
  for (NodeRecord& node : report.job.nodes) {
    node.regions = {{"solve", 4, 10, 8, 2, 3, node.ranks[0].rank}};
    node.limits_hit = {"The table is full."};
    node.usage.unmeasured = {"CPU clock"};
  }
  report.job.skipped = {"a.json is cut short."};
  EXPECT_THAT(RenderText(report),
              AllOf(ContainsRegex("solve +8 +20 +2 s +25%"),
                    HasSubstr("node[0001-0002]: The table is full."),
                    HasSubstr("Not measured: CPU clock."),
                    HasSubstr("a.json is cut short.")));
}

TEST(Page, KeepsOutliersOfALargeJob) {
  Report report = Healthy(1);
  report.job = SimulatedJob{300, 4, Fault::kSlowRank}.View();
  const std::string html = RenderHtml(report);
  EXPECT_THAT(html, AllOf(HasSubstr("<th scope=row>node0201</th>"),
                          HasSubstr("mean of 299 other nodes")));
  EXPECT_LT(html.size(), 50000);
}

TEST(Page, DrawsWaitsAndOffersTheFix) {
  EXPECT_THAT(RenderHtml(Hung(3)),
              AllOf(HasSubstr("Ranks 0-7 wait in MPI_Allreduce for rank 8<"),
                    HasSubstr("Rank 8: a rank is stuck<"),
                    HasSubstr("class='arrow next'"),
                    HasSubstr("<code data-copy>gdb -p 31000</code>")));
}

TEST(Render, AnEmptyReport) {
  EXPECT_THAT(RenderText({.verdict = "v"}), StartsWith("mpiwatch: v\n"));
  EXPECT_THAT(RenderHtml({.verdict = "v"}), HasSubstr("<h1>V</h1>"));
}

}  // namespace
}  // namespace mpiwatch
