#include <cmath>
#include <csignal>

#include "absl/strings/str_cat.h"
#include "diagnose/common/advice.h"
#include "diagnose/endings/death_figures.h"
#include "diagnose/endings/task_words.h"
#include "diagnose/hangs/phrases.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

const char* MeaningOf(int signal_number) {
  switch (signal_number) {
    case SIGSEGV:
      return "a bad memory access";
    case SIGBUS:
      return "memory or a mapped file that is not there";
    case SIGFPE:
      return "an arithmetic error";
    case SIGILL:
      return "an instruction that this CPU lacks";
    case SIGABRT:
      return "a failed check or an uncaught exception";
    case SIGPIPE:
      return "that the reader of a pipe or socket went away";
    case SIGXFSZ:
      return "a file larger than its limit";
    case SIGKILL:
      return "a kill from outside";
    default:
      return "a fatal signal";
  }
}

const char* AdviceFor(int signal_number) {
  switch (signal_number) {
    case SIGSEGV:
    case SIGBUS:
    case SIGFPE:
      return "This is most likely a bug in the program. Send this report to "
             "its "
             "authors.";
    case SIGILL:
      return "The program was probably built for a newer CPU than this node's. "
             "Rebuild it for the oldest one that it runs on.";
    case SIGABRT:
      return "The program stopped itself. Look for its message in the job's "
             "output.";
    case SIGPIPE:
      return "Check the command that reads its output. After one such as head, "
             "this is harmless.";
    case SIGXFSZ:
      return "Raise the limit with ulimit -f, or write smaller files.";
    default:
      return "If neither you nor the job script sent this signal, ask support "
             "what did.";
  }
}

// If a shell's last command dies of a signal, it exits with 128 plus its
// number.
void ExplainShellStatus(int status, Finding& finding) {
  const int number = status - 128;
  if (number <= 0 || number > SIGSYS) return;
  AddEvidence(absl::StrCat("A script exits with ", status,
                           " when its command dies of ", SignalName(number),
                           ", which means ", MeaningOf(number), "."),
              finding);
  finding.advice = AdviceFor(number);
}

// Returns what happened, such as " crashed with SIGSEGV", and adds the evidence
// and the advice for it.
std::string ExplainDeath(const DeathFigures& death, const Launch& launch,
                         Finding& finding) {
  const std::string see_output = "Look for its message in the job's output.";
  if (death.out_of_memory) {
    AddEvidence(absl::StrCat("The kernel killed a process for lack of memory",
                             death.memory_limit_bytes > 0
                                 ? absl::StrCat("; the limit on this node is ",
                                                Bytes(death.memory_limit_bytes))
                                 : "",
                             "."),
                finding);
    finding.advice = "Put fewer ranks on each node, or ask for more memory.";
    AdviseMoreMemory(launch, death.memory_limit_bytes, finding);
    return " ran out of memory";
  }
  if (!death.exception.empty()) {
    if (!death.is_task) finding.kind = Kind::kRankLeft;
    finding.advice = kExceptionAdvice;
    return " left after an uncaught " + death.exception;
  }
  switch (death.ending) {
    case EndKind::kFault:
      AddEvidence(
          absl::StrCat(SignalName(death.code), " means ", MeaningOf(death.code),
                       death.detail.empty() ? "" : ", here at ", death.detail,
                       "."),
          finding);
      finding.advice = AdviceFor(death.code);
      return absl::StrCat(" crashed with ", SignalName(death.code));
    case EndKind::kAbort:
      finding.advice = "The program gave up by itself. " + see_output;
      return absl::StrCat(" called MPI_Abort with code ", death.code);
    case EndKind::kNotStarted:
      finding.advice =
          "Correct the command in the job script. If it starts on other nodes, "
          "send this report to support.";
      AddEvidence(absl::StrCat(Capitalized(death.detail), "."), finding);
      return " could not be started";
    case EndKind::kExit:
      if (!death.is_task) finding.kind = Kind::kRankLeft;
      finding.advice = "The program ended itself. " + see_output;
      if (death.is_task) ExplainShellStatus(death.code, finding);
      return absl::StrCat(
          " exited with status ", death.code,
          death.is_task                       ? ""
          : death.phase == Phase::kFinalized  ? " after MPI_Finalize"
          : death.phase == Phase::kBeforeInit ? " before MPI_Init"
                                              : " without MPI_Finalize");
    case EndKind::kSignal:
      finding.advice =
          "Neither the launcher nor the scheduler sent it. If you did not, ask "
          "support what did.";
      return absl::StrCat(" got ", SignalName(death.code), " from ",
                          death.sender);
    default:
      AddEvidence(
          "It left no last word, and the kernel counted no kill for lack of "
          "memory in its cgroup.",
          finding);
      finding.advice = absl::StrCat(
          "If you did not kill it, ask support what the system log of ",
          death.node, " shows for process ", death.pid, ".");
      return death.code == 0
                 ? " disappeared without warning"
                 : absl::StrCat(" was killed by ", SignalName(death.code));
  }
}

// We did not see the task run into them, so they are only the likely cause.
void ExplainDefects(const DeathFigures& death, const Launch& launch,
                    Finding& finding) {
  if (death.defects.empty() || death.out_of_memory) return;
  for (const NodeDefect& defect : death.defects) {
    AddEvidence(absl::StrCat("On ", death.node, ", ", defect.path,
                             defect.kind == NodeDefectKind::kFull
                                 ? " is full."
                                 : " is in /etc/fstab but is not mounted."),
                finding);
  }
  const NodeDefect& first = death.defects[0];
  absl::StrAppend(&finding.summary, " The likely cause is that ", first.path,
                  first.kind == NodeDefectKind::kFull ? " is full there."
                                                      : " is missing there.");
  if (first.kind == NodeDefectKind::kNotMounted && finding.nodes.size() == 1)
    return AdviseAvoidingNodes(launch, finding);
  // The job may have filled it itself.
  finding.advice = absl::StrCat(
      "If the job writes much to ", first.path,
      ", point TMPDIR or its output elsewhere. If not, send this report to "
      "support.");
  if (first.kind == NodeDefectKind::kNotMounted)
    finding.advice = "Send this report to support.";
}

}  // namespace

Finding Word(const DeathFigures& figures, const Launch& launch) {
  Finding finding =
      CriticalFinding(Kind::kRankDied, figures.culprits, ToFigures(figures));
  finding.onset_s = figures.at_s;
  finding.title =
      Who(figures.culprits) + ExplainDeath(figures, launch, finding);
  finding.summary = absl::StrCat(Capitalized(finding.title), ", ",
                                 Duration(figures.at_s), " into the job.");
  AddEvidence(LastCalled(figures.last_call), finding);
  ExplainDefects(figures, launch, finding);
  const LaterEndings& later = figures.later;
  if (figures.tasks) {
    AddEvidence(Describe(*figures.tasks), finding);
    WarnOfHiddenStatus(launch, finding);
    if (later.killed > 0) AdviseContainingTaskFailure(launch, finding);
  }
  if (figures.may_be_job_kill) {
    finding.title += ", perhaps with the whole job";
    finding.summary +=
        " No other rank is known to have outlived it, so the whole job may "
        "have been killed at once, as by scancel -s KILL.";
  } else if (later.order_unsure) {
    absl::StrAppend(
        &finding.summary,
        " It was probably the first to fail: the others ended within ",
        Duration(std::abs(later.after_s)), ".");
  } else if (later.count > 0) {
    finding.summary += " The others ended after that.";
  }
  if (figures.job_went_on) {
    finding.severity = Severity::kWarning;
    finding.title = "earlier, " + finding.title;
    finding.summary += " The job went on, so this is not what ended it.";
  }
  if (figures.self_explanatory) finding.severity = Severity::kNote;
  return finding;
}

}  // namespace mpiwatch
