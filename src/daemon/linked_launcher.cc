#include "daemon/linked_launcher.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include "absl/strings/str_split.h"
#include "base/clock.h"
#include "base/text.h"
#include "probe/launch.h"

namespace mpiwatch {
namespace {

// Between looks for a killed launcher, if no thread can wait for that.
constexpr double kLookSeconds = 0.25;
constexpr double kLongestWaitSeconds = 60;

}  // namespace

LinkedLauncher::LinkedLauncher(attach::LauncherLink& link)
    : link_(link),
      end_(link.launcher),
      inquiry_(link.launcher, link.stderr_bytes, base::Now()) {
  link.monitor = getpid();
  if (end_.descriptor() < 0) return;
  // A launcher that is killed rings no bell.
  listener_.Start([&link, descriptor = end_.descriptor()] {
    pollfd end = {descriptor, POLLIN, 0};
    while (poll(&end, 1, -1) < 0 && errno == EINTR) {
    }
    attach::RingMonitor(link);
    return true;
  });
}

void LinkedLauncher::Ring() { attach::RingMonitor(link_); }

void LinkedLauncher::Wait(double most_s) {
  const double longest_s =
      listener_.running() ? kLongestWaitSeconds : kLookSeconds;
  base::Sleep(link_.rings, rings_heard_,
              base::ToNs(std::clamp(most_s, 0.0, longest_s)));
  rings_heard_ = link_.rings;
}

bool LinkedLauncher::Print(const std::string& text) {
  base::WriteAll(STDERR_FILENO, text);
  return true;
}

bool LinkedLauncher::HasEnded() { return link_.exited != 0 || end_.HasEnded(); }

std::optional<int> LinkedLauncher::ExitStatus() {
  if (link_.exited == 0) return std::nullopt;
  // That 0 says nothing of the job.
  if (link_.exit_status == 0 && inquiry_.LauncherGaveUp()) return std::nullopt;
  return link_.exit_status;
}

Launch LinkedLauncher::Describe() {
  std::vector<std::string> arguments = absl::StrSplit(
      absl::string_view(
          link_.arguments,
          std::min<size_t>(link_.argument_bytes, sizeof link_.arguments)),
      '\0');
  arguments.pop_back();  // What follows the last NUL.
  if (!arguments.empty()) arguments.erase(arguments.begin());
  Launch launch = ReadLaunch(link_.launcher);
  if (launch.launcher == "srun") return launch;
  if (launch.launcher == "hydra")
    launch.launcher_options = ParseLauncherOptions("hydra", arguments);
  inquiry_.NoteHostFile(arguments);
  return launch;
}

bool LinkedLauncher::Investigate(LaunchStage stage, double timeout_s,
                                 Launch& launch) {
  return inquiry_.Update(stage, timeout_s, base::Now(), launch);
}

void LinkedLauncher::Signal(int number) { kill(link_.launcher, number); }

void LinkedLauncher::Release() {
  // Whoever reads the launcher's stderr must not wait for us. Our stdout is
  // /dev/null.
  dup2(STDOUT_FILENO, STDERR_FILENO);
  link_.reported = 1;
  base::Wake(link_.reported);
}

}  // namespace mpiwatch
