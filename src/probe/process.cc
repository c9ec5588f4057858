#include "probe/process.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "probe/files.h"
#include "probe/kept_files.h"

namespace mpiwatch {
namespace {

constexpr size_t kMostRelatives = 256;

std::string ProcessPath(pid_t pid, absl::string_view file) {
  return absl::StrCat("/proc/", pid, "/", file);
}

std::string ThreadPath(pid_t pid, pid_t tid, absl::string_view file) {
  return absl::StrCat("/proc/", pid, "/task/", tid, "/", file);
}

// The kernel's CPUCLOCK_PROF and CPUCLOCK_SCHED, for which glibc has no names.
enum class CpuClock { kByTicks = 0, kExact = 2 };

std::optional<double> ReadCpuClock(pid_t pid, CpuClock kind) {
  constexpr clockid_t kKindBits = 3;
  clockid_t clock = 0;
  timespec used = {};
  if (clock_getcpuclockid(pid, &clock) != 0 ||
      clock_gettime((clock & ~kKindBits) | static_cast<clockid_t>(kind),
                    &used) != 0)
    return std::nullopt;
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(used));
}

std::vector<pid_t> ListIds(const std::string& directory) {
  std::vector<pid_t> ids;
  for (const std::string& name : ListDirectory(directory)) {
    if (pid_t id = 0; absl::SimpleAtoi(name, &id)) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

IoBytes ParseIoBytes(absl::string_view whole, absl::string_view without = "") {
  const auto bytes = [&](absl::string_view key) -> uint64_t {
    return std::max<int64_t>(0, FindNumber(whole, key).value_or(0) -
                                    FindNumber(without, key).value_or(0));
  };
  return {.all = bytes("rchar") + bytes("wchar"),
          .written = bytes("wchar"),
          .writes = bytes("syscw")};
}

// For kernels that keep no scheduler statistics.
std::optional<ThreadTimes> ReadCoarseTimes(pid_t pid, pid_t tid) {
  const std::optional<ProcessStat> stat = ReadThreadStat(pid, tid);
  if (!stat) return std::nullopt;
  const std::string status = ReadText(ThreadPath(pid, tid, "status"));
  const uint64_t switches =
      FindNumber(status, "voluntary_ctxt_switches").value_or(0) +
      FindNumber(status, "nonvoluntary_ctxt_switches").value_or(0);
  return ThreadTimes{.cpu_s = stat->cpu_s, .switches = switches};
}

std::vector<ThreadTimes> ReadTimesOf(pid_t pid, const std::vector<pid_t>& tids,
                                     decltype(ReadText) read = ReadText) {
  std::vector<ThreadTimes> threads;
  for (const pid_t tid : tids) {
    std::optional<ThreadTimes> times =
        ParseSchedStat(read(ThreadPath(pid, tid, "schedstat")));
    if (!times) times = ReadCoarseTimes(pid, tid);
    if (!times) continue;
    times->pid = pid;
    times->tid = tid;
    threads.push_back(*times);
  }
  return threads;
}

bool MaskHas(absl::string_view status, absl::string_view mask_name,
             int signal_number) {
  uint64_t mask = 0;
  return signal_number >= 1 && signal_number <= 64 &&
         absl::SimpleHexAtoi(FindValue(status, mask_name).value_or(""),
                             &mask) &&
         (mask >> (signal_number - 1) & 1) != 0;
}

}  // namespace

std::optional<ProcessStat> ParseProcessStat(absl::string_view text) {
  // The name may itself hold blanks and parentheses.
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (close == absl::string_view::npos || open > close) return std::nullopt;
  const std::vector<absl::string_view> words =
      absl::StrSplit(text.substr(close + 1), ' ', absl::SkipEmpty());
  // Fields are numbered as in proc(5), where the state is the third.
  const auto field = [&](size_t number, auto* value) {
    return number - 3 < words.size() &&
           absl::SimpleAtoi(words[number - 3], value);
  };
  ProcessStat stat;
  uint64_t user_ticks = 0;
  uint64_t system_ticks = 0;
  if (!field(4, &stat.parent) || !field(12, &stat.major_faults) ||
      !field(14, &user_ticks) || !field(15, &system_ticks) ||
      !field(20, &stat.threads) || !field(22, &stat.start_time) ||
      !field(39, &stat.last_cpu)) {
    return std::nullopt;
  }
  stat.name = static_cast<std::string>(text.substr(open + 1, close - open - 1));
  stat.state = words[0][0];
  constexpr uint64_t kKernelThreadFlag = 0x200000;  // PF_KTHREAD
  uint64_t flags = 0;
  stat.kernel_thread = field(9, &flags) && (flags & kKernelThreadFlag) != 0;
  field(5, &stat.group);
  field(11, &stat.children_faults);
  field(52, &stat.wait_status);
  uint64_t children_ticks[2] = {};
  if (field(16, &children_ticks[0]) && field(17, &children_ticks[1])) {
    stat.children_cpu_s =
        static_cast<double>(children_ticks[0] + children_ticks[1]) /
        static_cast<double>(sysconf(_SC_CLK_TCK));
  }
  stat.cpu_s = static_cast<double>(user_ticks + system_ticks) /
               static_cast<double>(sysconf(_SC_CLK_TCK));
  return stat;
}

std::optional<ProcessStat> ReadProcessStat(pid_t pid) {
  return ParseProcessStat(ReadText(ProcessPath(pid, "stat")));
}

std::optional<ProcessStat> ReadThreadStat(pid_t pid, pid_t tid) {
  return ParseProcessStat(ReadText(ThreadPath(pid, tid, "stat")));
}

std::optional<ThreadTimes> ParseSchedStat(absl::string_view text) {
  const std::vector<absl::string_view> words = SplitWords(text);
  uint64_t cpu_ns = 0;
  uint64_t run_queue_ns = 0;
  uint64_t switches = 0;
  if (words.size() < 3 || !absl::SimpleAtoi(words[0], &cpu_ns) ||
      !absl::SimpleAtoi(words[1], &run_queue_ns) ||
      !absl::SimpleAtoi(words[2], &switches) || switches == 0) {
    return std::nullopt;
  }
  return ThreadTimes{.cpu_s = static_cast<double>(cpu_ns) * 1e-9,
                     .run_queue_s = static_cast<double>(run_queue_ns) * 1e-9,
                     .switches = switches};
}

std::vector<ThreadTimes> ReadThreadTimes(pid_t pid) {
  return ReadTimesOf(pid, ListThreads(pid));
}

std::vector<ThreadTimes> ReadMainThreadTimes(pid_t pid) {
  return ReadTimesOf(pid, {pid});
}

std::vector<ThreadTimes> RereadMainThreadTimes(pid_t pid) {
  return ReadTimesOf(pid, {pid}, RereadText);
}

std::optional<double> ReadCpuSeconds(pid_t pid) {
  return ReadCpuClock(pid, CpuClock::kExact);
}

std::optional<double> ReadChargedCpuSeconds(pid_t pid) {
  return ReadCpuClock(pid, CpuClock::kByTicks);
}

std::vector<pid_t> ListProcesses() { return ListIds("/proc"); }

std::vector<pid_t> ListThreads(pid_t pid) {
  return ListIds(ProcessPath(pid, "task"));
}

uint64_t ReadPidNamespace(pid_t pid) {
  struct stat status = {};
  stat(ProcessPath(pid, "ns/pid").c_str(), &status);
  return status.st_ino;
}

pid_t ReadInnermostId(pid_t pid, pid_t tid) {
  const std::string status = ReadText(ThreadPath(pid, tid, "status"));
  const auto ids = SplitWords(FindValue(status, "NSpid").value_or(""));
  pid_t id = 0;
  return !ids.empty() && absl::SimpleAtoi(ids.back(), &id) ? id : 0;
}

// An ordinary exit makes SIGKILL pending too, but for each thread by itself.
bool HasPendingKill(pid_t pid) {
  return MaskHas(ReadText(ProcessPath(pid, "status")), "ShdPnd", SIGKILL);
}

std::vector<pid_t> ReadDescendants(pid_t pid) {
  // Only some kernels list a thread's children, so ask everybody for a parent.
  absl::flat_hash_map<pid_t, std::vector<pid_t>> children;
  for (const pid_t other : ListProcesses()) {
    if (other == pid) continue;
    if (const auto stat = ReadProcessStat(other)) {
      children[stat->parent].push_back(other);
    }
  }
  std::vector<pid_t> found = children[pid];
  for (size_t i = 0; i < found.size() && found.size() < kMostRelatives; ++i) {
    const std::vector<pid_t>& next = children[found[i]];
    found.insert(found.end(), next.begin(), next.end());
  }
  found.resize(std::min(found.size(), kMostRelatives));
  return found;
}

std::vector<pid_t> ReadAncestors(pid_t pid) {
  std::vector<pid_t> found;
  while (found.size() < kMostRelatives) {
    const std::optional<ProcessStat> stat = ReadProcessStat(pid);
    if (!stat || stat->parent <= 0) break;
    pid = stat->parent;
    found.push_back(pid);
  }
  return found;
}

std::vector<std::string> ReadDescriptorTargets(pid_t pid) {
  std::vector<std::string> targets;
  const std::string directory = ProcessPath(pid, "fd");
  for (const int descriptor : ListIds(directory)) {
    std::string target = ReadLink(absl::StrCat(directory, "/", descriptor));
    if (!target.empty()) targets.push_back(std::move(target));
  }
  return targets;
}

IoBytes ReadIoBytes(pid_t pid) {
  return ParseIoBytes(ReadText(ProcessPath(pid, "io")));
}

IoBytes RereadIoBytes(pid_t pid, pid_t watcher) {
  const std::string of_watcher = RereadText(ThreadPath(pid, watcher, "io"));
  return ParseIoBytes(RereadText(ProcessPath(pid, "io")), of_watcher);
}

uint64_t ReadIoOfThreads(pid_t pid, pid_t without_thread) {
  uint64_t bytes = 0;
  for (const std::string& name : ListDirectory(ProcessPath(pid, "task"))) {
    pid_t tid = 0;
    if (!absl::SimpleAtoi(name, &tid) || tid == without_thread) continue;
    const std::string io = ReadText(ThreadPath(pid, tid, "io"));
    bytes += FindNumber(io, "rchar").value_or(0) +
             FindNumber(io, "wchar").value_or(0);
  }
  return bytes;
}

std::string ReadWaitChannel(pid_t pid, pid_t tid) {
  std::string name = ReadText(ThreadPath(pid, tid, "wchan"));
  if (name == "0") name.clear();
  return name;
}

std::optional<uint64_t> ReadThreadSleeps(pid_t pid, pid_t tid) {
  return FindNumber(ReadText(ThreadPath(pid, tid, "status")),
                    "voluntary_ctxt_switches");
}

bool ThreadBlocksSignal(pid_t pid, pid_t tid, int signal_number) {
  return MaskHas(ReadText(ThreadPath(pid, tid, "status")), "SigBlk",
                 signal_number);
}

}  // namespace mpiwatch
