// `mpiwatch exec`: runs a command as a child, and stands in for it as a rank.

#include "task/task.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "attach/attachment.h"
#include "attach/death_notice.h"
#include "attach/launcher_link.h"
#include "attach/task_name.h"
#include "base/text.h"
#include "exchange/job_directory.h"
#include "inspect/threads.h"
#include "model/words.h"
#include "probe/files.h"
#include "probe/process.h"
#include "settings/environment.h"
#include "task/preload.h"
#include "task/start_failure.h"

namespace mpiwatch {
namespace {

constexpr int kNotFoundStatus = 127;
constexpr int kNotRunnableStatus = 126;
constexpr int kPassedOn[] = {SIGHUP,    SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                             SIGUSR2,   SIGALRM, SIGXCPU, SIGPWR,  SIGWINCH,
                             SIGVTALRM, SIGPROF, SIGIO,   SIGABRT};
// For a signal to a whole job to reach us, after it has ended the command.
constexpr timespec kEchoPatience = {0, 50 * base::kMillisecondNs};

attach::Attachment attachment;

// The helper may not be allowed to look into the task's processes. We are their
// ancestor, and are.
void ServeHelper(slot::Rank& rank) {
  slot::Mailbox& mailbox = rank.mailbox;
  attach::HaveKernelAnnounceEnd(mailbox.watcher_lives);
  for (;;) {
    base::Sleep(mailbox.orders, 0, attachment.NextCheckNs());
    const uint32_t orders = mailbox.orders.load();
    if (orders == 0 && !attachment.CheckHelper()) return;
    attachment.ServePrintOrder();
    if ((orders & slot::kInspect) != 0) {
      for (int i = 0;
           i < std::min(mailbox.inspection.count, slot::kMostInspectedThreads);
           ++i) {
        inspect::InspectBlockedThread(mailbox.inspection.threads[i],
                                      mailbox.inspection);
      }
      mailbox.orders.fetch_and(~slot::kInspect);
      attachment.WakeHelper();
    }
    if ((orders & slot::kEndRank) != 0) {
      for (const pid_t process : ReadDescendants(getpid()))
        kill(process, SIGKILL);
      _exit(attach::kEndedByUsStatus);
    }
  }
}

// If the command turns out to use MPI, its ranks join this job.
void PrepareEnvironment(const slot::Rank& task) {
  attach::ExportJob(task.job);
  const std::string claim = task.size > 1
                                ? "one of several"
                                : absl::StrCat(attachment.node_directory(), "/",
                                               attach::kTaskClaimFile);
  setenv(attach::kTaskVariable, claim.c_str(), 1);
  PreloadLibrary().IgnoreError();  // It is then watched as a plain task.
}

// The other end of a pipe must notice when the command closes it.
void LetGoOfStreams() {
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  dup2(null, STDIN_FILENO);
  dup2(null, STDOUT_FILENO);
  if (null > STDOUT_FILENO) close(null);
}

// The pipe must not take a closed stream's number. LetGoOfStreams would close
// it, and so wait for the helper's lock.
void OfferDeathHold(slot::Mailbox& mailbox) {
  if (fcntl(STDIN_FILENO, F_GETFD) >= 0 && fcntl(STDOUT_FILENO, F_GETFD) >= 0)
    mailbox.watcher_pipe = attachment.OpenPipeForDeathHold();
}

// Returns the child's pid, or minus an errno. Unlike posix_spawnp, execvp runs
// a script that has no #! line, as a shell would.
pid_t StartCommand(const std::vector<std::string>& command,
                   const sigset_t& mask) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command)
    words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  int failure[2];
  if (pipe2(failure, O_CLOEXEC) != 0) return -errno;
  const pid_t child = fork();
  int error = errno;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // Killing us must kill the command.
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    execvp(words[0], words.data());
    error = errno;
    base::WriteAll(failure[1], {reinterpret_cast<char*>(&error), sizeof error});
    _exit(kNotFoundStatus);
  }
  close(failure[1]);
  const bool failed =
      child < 0 || read(failure[0], &error, sizeof error) == sizeof error;
  close(failure[0]);
  return failed ? -error : child;
}

void NoteEnding(slot::EndKind kind, int code, pid_t sender = 0,
                const std::string& detail = "") {
  slot::Ending* ending =
      attachment.rank() != nullptr ? attachment.BeginEnding(code) : nullptr;
  if (ending == nullptr) return;
  ending->sender = sender;
  base::CopyText(ending->detail, detail.c_str());
  ending->kind.Publish(kind);
  attachment.WakeHelper();
}

bool AsksToEnd(int number) {
  return number == SIGTERM || number == SIGINT || number == SIGHUP ||
         number == SIGXCPU;
}

// As under nohup. The command has inherited that.
bool IsIgnored(int number) {
  struct sigaction action = {};
  return sigaction(number, nullptr, &action) == 0 &&
         action.sa_handler == SIG_IGN;
}

// Passes signals on until the child ends, and returns its status.
int Supervise(pid_t child, const sigset_t& signals, int report_signal) {
  for (int status = 0;;) {
    if (waitpid(child, &status, WNOHANG) == child) return status;
    siginfo_t info;
    const int number = sigwaitinfo(&signals, &info);
    if (number <= 0 || number == SIGCHLD) continue;
    if (number == report_signal && attachment.rank() != nullptr) {
      attachment.rank()->mailbox.reports_asked.AddAtomically(1);
      attachment.WakeHelper();
      continue;
    }
    const bool from_process = info.si_code <= 0;
    // The command may have a handler. If it dies instead, we hear of that.
    if (AsksToEnd(number) && !IsIgnored(number) &&
        attachment.rank() != nullptr) {
      attachment.NoteHandledSignal(number, from_process ? info.si_pid : 0);
      attachment.rank()->handled_signal.survived = true;
    }
    // A terminal signals its whole process group, the child too. Only its
    // hang-up goes to the session's leader alone.
    if (from_process || number == SIGALRM ||
        (number == SIGHUP && getsid(0) == getpid()))
      kill(child, number);
  }
}

// The launcher and the scheduler signal us too.
void NoteDeath(int number) {
  if (!AsksToEnd(number)) return NoteEnding(slot::EndKind::kFault, number);
  if (attachment.rank() == nullptr ||
      attachment.rank()->ending.kind != slot::EndKind::kNone)
    return;
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  const slot::HandledSignal& passed_on = attachment.rank()->handled_signal;
  if (passed_on.unix_ns != 0 && passed_on.code == number)
    return NoteEnding(slot::EndKind::kSignal, number, passed_on.sender);
  siginfo_t info = {};
  const bool ours_too =
      number == SIGXCPU || sigtimedwait(&only, &info, &kEchoPatience) == number;
  NoteEnding(slot::EndKind::kSignal, number,
             ours_too ? info.si_pid : slot::kUnknownSender);
}

void NoteStartFailure(const std::string& reason, int exit_status) {
  base::WriteAll(STDERR_FILENO,
                 absl::StrCat("mpiwatch: ", Printable(reason), "\n"));
  NoteEnding(slot::EndKind::kNotStarted, exit_status, 0, reason);
}

// Returns the command's status.
int RunCommand(const std::vector<std::string>& command, const sigset_t& signals,
               const sigset_t& original, int report_signal) {
  const pid_t child = StartCommand(command, original);
  if (child < 0) {
    const int code = -child == ENOENT ? kNotFoundStatus : kNotRunnableStatus;
    NoteStartFailure(ExplainStartFailure(command[0], -child), code);
    return W_EXITCODE(code, 0);
  }
  LetGoOfStreams();
  const int status = Supervise(child, signals, report_signal);
  if (WIFSIGNALED(status)) {
    NoteDeath(WTERMSIG(status));
  } else if (const std::string reason = WEXITSTATUS(status) == kNotFoundStatus
                                            ? ExplainEnvFailure(command[0])
                                            : "";
             !reason.empty()) {
    NoteStartFailure(reason, kNotFoundStatus);
  } else {
    NoteEnding(slot::EndKind::kExit, WEXITSTATUS(status));
  }
  return status;
}

[[noreturn]] void DieOf(int number) {
  const rlimit no_core = {0, 0};  // The command has left its own.
  setrlimit(RLIMIT_CORE, &no_core);
  signal(number, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  raise(number);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  _exit(128 + number);
}

}  // namespace

int RunTask(const std::vector<std::string>& command,
            int (*judge)(const std::string&)) {
  const int report_signal = ParseReportSignal(ReadSetting("MPIWATCH_SIGNAL"));
  sigset_t signals;
  sigset_t original;
  sigemptyset(&signals);
  for (const int number : kPassedOn) sigaddset(&signals, number);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number)
    sigaddset(&signals, number);
  if (report_signal != 0) sigaddset(&signals, report_signal);
  sigaddset(&signals, SIGCHLD);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, &original);
  // A line of ours to a closed pipe must not end us, and the command with us.
  sigset_t closed_pipe;
  sigemptyset(&closed_pipe);
  sigaddset(&closed_pipe, SIGPIPE);
  sigprocmask(SIG_BLOCK, &closed_pipe, nullptr);

  static const std::string name = attach::NameTask(
      command[0].c_str(), command.size() > 1 ? command[1].c_str() : nullptr);
  const std::string program = ReadLink("/proc/self/exe");
  const bool disabled =
      ParseSwitch(ReadSetting("MPIWATCH_DISABLE")) == Switch::kOn;
  if (!disabled &&
      attachment.Attach(attach::ReadPlace(), program.c_str(), name.c_str())) {
    PrepareEnvironment(*attachment.rank());
    OfferDeathHold(attachment.rank()->mailbox);
    std::thread(ServeHelper, std::ref(*attachment.rank())).detach();
  }

  const int status = RunCommand(command, signals, original, report_signal);
  const slot::Rank* rank = attachment.rank();
  // MPI ranks have taken the task's place, and cannot know what came after.
  if (rank != nullptr && rank->mailbox.dismissed && rank->rank == 0 &&
      status != 0) {
    attach::AwaitMonitor(
        attach::StartMonitor(program.c_str(), attach::MonitorDuty::kStatusOnly),
        WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  }
  if (rank != nullptr) attachment.HoldExit();
  if (judge != nullptr && status == 0 && rank != nullptr) {
    _exit(
        judge(JobDirectory::PathFor(rank->job.parent_directory, rank->job.id)));
  }
  if (WIFSIGNALED(status)) DieOf(WTERMSIG(status));
  _exit(WEXITSTATUS(status));
}

}  // namespace mpiwatch
