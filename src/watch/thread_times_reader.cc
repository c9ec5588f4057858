#include "watch/thread_times_reader.h"

#include <algorithm>

namespace mpiwatch {
namespace {

// Our watcher and an idle progress thread stay well below this share of a CPU.
constexpr double kNegligibleShare = 0.002;
// A thread that has ended is noticed after this many.
constexpr int kMostShortReadings = 7;

}  // namespace

const std::vector<ThreadTimes>& ThreadTimesReader::Read(pid_t pid,
                                                        double seconds,
                                                        bool exactly) {
  const std::optional<double> all_cpu_s = ReadCpuSeconds(pid);
  auto main = std::ranges::find(threads_, pid, &ThreadTimes::tid);
  if (!exactly && all_cpu_s && others_cpu_s_ &&
      short_readings_++ < kMostShortReadings) {
    const std::vector<ThreadTimes> now = RereadMainThreadTimes(pid);
    if (!now.empty() && *all_cpu_s - now[0].cpu_s - *others_cpu_s_ <
                            kNegligibleShare * seconds) {
      *main = now[0];
      return threads_;
    }
  }
  threads_ = ReadThreadTimes(pid);
  short_readings_ = 0;
  others_cpu_s_.reset();
  main = std::ranges::find(threads_, pid, &ThreadTimes::tid);
  if (all_cpu_s && main != threads_.end())
    others_cpu_s_ = *all_cpu_s - main->cpu_s;
  return threads_;
}

}  // namespace mpiwatch
