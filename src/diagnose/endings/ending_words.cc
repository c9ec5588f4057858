#include "absl/strings/str_cat.h"
#include "diagnose/common/advice.h"
#include "diagnose/endings/ending_figures.h"
#include "diagnose/endings/task_words.h"
#include "diagnose/hangs/phrases.h"
#include "model/words.h"

namespace mpiwatch {

Finding Word(const UntidyExitFigures& figures) {
  Finding finding =
      CriticalFinding(Kind::kRankLeft, figures.culprits, ToFigures(figures));
  finding.severity = figures.status == 0 ? Severity::kNote : Severity::kWarning;
  finding.onset_s = figures.at_s;
  const std::string ranks = Ranks(figures.culprits.ranks);
  if (!figures.exception.empty()) {
    finding.title = ranks + " left after an uncaught " + figures.exception;
    finding.summary = Capitalized(finding.title) + ".";
    finding.advice = kExceptionAdvice;
  } else if (figures.status != 0) {
    finding.title = absl::StrCat(ranks, " exited with status ", figures.status);
    finding.summary = Capitalized(finding.title) + ", after MPI_Finalize.";
    finding.advice =
        "The program itself reports a failure. Look for its message in the "
        "job's output.";
  } else {
    finding.title = ranks + " exited without MPI_Finalize";
    finding.summary = Capitalized(finding.title) + ".";
    finding.advice =
        "Call MPI_Finalize on every rank: some launchers kill the others when "
        "one exits without it.";
  }
  return finding;
}

Finding Word(const LateFailureFigures& figures) {
  return {
      .kind = Kind::kRankLeft,
      .severity = Severity::kWarning,
      .onset_s = figures.elapsed_s,
      .title = absl::StrCat("it ended with status ", figures.status,
                            " after MPI_Finalize"),
      .summary = absl::StrCat(
          "The ranks got through MPI_Finalize, but the job then ended "
          "with status ",
          figures.status, ". Something failed or was killed after that point."),
      .advice =
          "Look for its message in the job's output. Results that are "
          "written last may be incomplete.",
      .figures = ToFigures(figures)};
}

Finding Word(const LostNodesFigures& figures, const Launch& launch) {
  Finding finding = Word(figures.silent, launch);
  finding.figures = ToFigures(figures);
  const std::string them = figures.silent.silent_nodes == 1 ? "it" : "them";
  if (figures.down)
    AddEvidence("Slurm has lost touch with " + them + " too.", finding);
  if (!figures.tasks || figures.tasks->job_ended || !figures.down)
    finding.summary += " The job then ended without " + them + ".";
  if (figures.tasks) {
    finding.evidence.insert(finding.evidence.begin(), Describe(*figures.tasks));
    WarnOfHiddenStatus(launch, finding);
    AdviseContainingNodeFailure(launch, finding);
  }
  return finding;
}

Finding Word(const NobodyAnswersFigures& figures) {
  return {
      .kind = Kind::kUnknown,
      .severity = Severity::kWarning,
      .onset_s = figures.elapsed_s,
      .title = "no node answers",
      .summary = absl::StrCat(
          "No node answers, and the newest record is ",
          Duration(figures.data_age_s),
          " old. The job is suspended, was killed outright, or is on nodes "
          "that froze or lost the file system."),
      .advice =
          "Ask the scheduler for the job's state. If it is running, send this "
          "report to support. If it is over, `mpiwatch report` saves its last "
          "report.",
      .figures = ToFigures(figures)};
}

}  // namespace mpiwatch
