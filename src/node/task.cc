// `mpiwatch exec`: runs a command as a child, and stands in for it as a rank.

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "model/words.h"
#include "node/entry_points.h"
#include "node/job_directory.h"
#include "node/start_failure.h"
#include "probe/files.h"
#include "probe/process.h"
#include "slot/attachment.h"
#include "slot/environment.h"
#include "slot/text.h"

namespace mpiwatch {
namespace {

constexpr int kNotFoundStatus = 127;
constexpr int kNotRunnableStatus = 126;
constexpr int kPassedOn[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                             SIGUSR2, SIGALRM, SIGXCPU, SIGPWR,  SIGWINCH};

slot::Attachment attachment;

// The helper may not be allowed to look into the task's processes. We are their
// ancestor, and are.
void ServeHelper(slot::Rank& rank) {
  slot::Mailbox& mailbox = rank.mailbox;
  for (;;) {
    slot::Sleep(mailbox.orders, 0, attachment.NextCheckNs());
    const uint32_t orders = mailbox.orders.load();
    if (orders == 0 && !attachment.CheckHelper()) return;
    attachment.ServePrintOrder();
    if ((orders & slot::kInspect) != 0) {
      for (int i = 0;
           i < std::min(mailbox.inspection.count, slot::kMostInspectedThreads);
           ++i) {
        slot::InspectBlockedThread(mailbox.inspection.threads[i],
                                   mailbox.inspection);
      }
      mailbox.orders.fetch_and(~slot::kInspect);
      attachment.WakeHelper();
    }
    if ((orders & slot::kEndRank) != 0) {
      for (const pid_t process : ReadDescendants(getpid()))
        kill(process, SIGKILL);
      _exit(slot::kEndedByUsStatus);
    }
  }
}

// If the command turns out to use MPI, its ranks join this job.
void PrepareEnvironment(const std::filesystem::path& program,
                        const slot::Job& job) {
  slot::ExportJob(job);
  setenv(slot::kTaskVariable, "1", 1);
  const std::string library =
      program.parent_path().parent_path() / "lib/libmpiwatch.so";
  const char* preload = getenv("LD_PRELOAD");
  const std::string present = preload != nullptr ? preload : "";
  if (access(library.c_str(), R_OK) == 0 &&
      library.find_first_of(": ") == std::string::npos &&
      present.find("libmpiwatch") == std::string::npos) {
    setenv("LD_PRELOAD",
           (present.empty() ? library : absl::StrCat(library, ":", present))
               .c_str(),
           1);
  }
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
    slot::WriteAll(failure[1], {reinterpret_cast<char*>(&error), sizeof error});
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
  slot::CopyText(ending->detail, detail.c_str());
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
    if (AsksToEnd(number) && !IsIgnored(number)) {
      NoteEnding(slot::EndKind::kSignal, number,
                 from_process ? info.si_pid : 0);
    }
    // A terminal signals its whole process group, the child too.
    if (from_process || number == SIGALRM) kill(child, number);
  }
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
  const int report_signal =
      slot::ParseReportSignal(slot::ReadSetting("MPIWATCH_SIGNAL"));
  sigset_t signals;
  sigset_t original;
  sigemptyset(&signals);
  for (const int number : kPassedOn) sigaddset(&signals, number);
  if (report_signal != 0) sigaddset(&signals, report_signal);
  sigaddset(&signals, SIGCHLD);
  signal(SIGCHLD, SIG_DFL);
  sigprocmask(SIG_BLOCK, &signals, &original);

  static const std::string name = std::filesystem::path(command[0]).filename();
  const std::string program = ReadLink("/proc/self/exe");
  const bool disabled =
      slot::ParseSwitch(slot::ReadSetting("MPIWATCH_DISABLE")) ==
      slot::Switch::kOn;
  if (!disabled &&
      attachment.Attach(slot::ReadPlace(), program.c_str(), name.c_str())) {
    PrepareEnvironment(program, attachment.rank()->job);
    std::thread(ServeHelper, std::ref(*attachment.rank())).detach();
  }

  const pid_t child = StartCommand(command, original);
  int status = 0;
  if (child < 0) {
    const std::string reason = ExplainStartFailure(command[0], -child);
    slot::WriteAll(STDERR_FILENO,
                   absl::StrCat("mpiwatch: ", Printable(reason), "\n"));
    status =
        W_EXITCODE(-child == ENOENT ? kNotFoundStatus : kNotRunnableStatus, 0);
    NoteEnding(slot::EndKind::kNotStarted, WEXITSTATUS(status), 0, reason);
  } else {
    status = Supervise(child, signals, report_signal);
  }
  if (WIFSIGNALED(status)) {
    NoteEnding(AsksToEnd(WTERMSIG(status)) ? slot::EndKind::kSignal
                                           : slot::EndKind::kFault,
               WTERMSIG(status));
  } else {
    NoteEnding(slot::EndKind::kExit, WEXITSTATUS(status));
  }
  const slot::Rank* rank = attachment.rank();
  if (rank != nullptr) attachment.HoldExit();
  if (judge != nullptr && status == 0 && rank != nullptr && rank->rank == 0) {
    _exit(judge(
        JobDirectory::ForJob(rank->job.parent_directory, rank->job.id).path()));
  }
  if (WIFSIGNALED(status)) DieOf(WTERMSIG(status));
  _exit(WEXITSTATUS(status));
}

}  // namespace mpiwatch
