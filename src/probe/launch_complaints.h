#ifndef MPIWATCH_PROBE_LAUNCH_COMPLAINTS_H_
#define MPIWATCH_PROBE_LAUNCH_COMPLAINTS_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "model/launch_trouble.h"

// A program that cannot be loaded runs no code of ours, and nor does ssh on the
// far side. What they died of is only in what the launcher has printed. Nothing
// but the names in messages that we know is kept of that.

namespace mpiwatch {

// One for each obstacle, the most telling first.
std::vector<LaunchTrouble> ParseComplaints(absl::string_view output);

// If the output ends in a question of ssh's: the host that it names, or "".
std::optional<std::string> FindPendingPrompt(absl::string_view output);

// Whether the output ends in srun's word that it no longer waits for a step
// that was aborted. It then exits with 0 unless some task's status has come.
bool SaysThatSrunGaveUp(absl::string_view output);

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_LAUNCH_COMPLAINTS_H_
