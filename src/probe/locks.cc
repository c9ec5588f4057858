#include "probe/locks.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "probe/files.h"

namespace mpiwatch {

// A lock is followed by those queued for it, under the same number:
//   1: FLOCK  ADVISORY  WRITE 812 fe:00:1234 0 EOF
//   1: -> FLOCK  ADVISORY  WRITE 977 fe:00:1234 0 EOF
std::optional<pid_t> FindLockHolder(absl::string_view locks, pid_t waiter) {
  absl::string_view held_number;
  pid_t holder = 0;
  for (const absl::string_view line : absl::StrSplit(locks, '\n')) {
    const std::vector<absl::string_view> words = SplitWords(line);
    if (words.size() < 6) continue;
    const bool queued = words[1] == "->";
    pid_t pid = 0;
    if (!absl::SimpleAtoi(words[queued ? 5 : 4], &pid)) continue;
    if (!queued) {
      held_number = words[0];
      holder = pid;
    } else if (pid == waiter && words[0] == held_number && holder > 0) {
      // Remote owners and open-file-description locks have no positive pid.
      return holder;
    }
  }
  return std::nullopt;
}

}  // namespace mpiwatch
