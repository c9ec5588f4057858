// How soon a large job is told of a hang, in the simulator: the real helpers on
// a simulated clock, on which work takes no time. `scale` measures that work.
// Usage: promptness [NODES [SEEDS [quick]]]. The last argument runs only the
// three hardest cases. Exits 1 if a rule of the simulator is broken, a hang is
// never told, or a healthy job loads the file server too much.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "simulator/simulation.h"

namespace mpiwatch::simulator {
namespace {

constexpr double kMostOperationsPerSecond = 200;

class Figure {
 public:
  void Add(std::optional<double> value) {
    values_.push_back(value.value_or(kNever));
  }
  void Print(const char* name) const {
    const auto [least, most] = std::ranges::minmax(values_);
    absl::PrintF("  %-54s %7.1f to %.1f\n", name, least, most);
  }

 private:
  std::vector<double> values_;
};

bool MeasureSize(int nodes, uint64_t seeds, bool all_cases) {
  bool right = true;
  const auto run = [&](const Scenario& scenario, uint64_t seed) {
    Promptness result = MeasurePromptness(scenario, seed);
    for (const std::string& violation : result.violations)
      absl::PrintF("seed %d breaks rule %s\n", seed, violation);
    right &= result.violations.empty() && result.verdict_s.has_value();
    return result;
  };
  Figure load, stuck, abort, frozen, frozen_first, status, stale, lost;
  // Only the load needs a job that has settled, which takes long to simulate.
  const double hurry = 200 / (200 + nodes / 10.0);
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    Scenario scenario = LargeScenario(nodes, Incident::kRankStuck, seed);
    scenario.incident_at_s *= hurry;
    LoseLeaders(scenario, seed);
    lost.Add(run(scenario, seed).verdict_s);

    scenario = LargeScenario(nodes, Incident::kNodeFreezes, seed);
    scenario.incident_at_s *= hurry;
    frozen.Add(run(scenario, seed).verdict_s);
    scenario.incident_rank = 0;
    frozen_first.Add(run(scenario, seed).verdict_s);
    if (!all_cases) continue;

    scenario = LargeScenario(nodes, Incident::kRankStuck, seed);
    scenario.settings.on_hang = OnHang::kAbortAny;
    Promptness result = run(scenario, seed);
    load.Add(result.operations_per_s);
    right &= result.operations_per_s <= kMostOperationsPerSecond;
    stuck.Add(result.verdict_s);
    abort.Add(result.abort_s);

    scenario = LargeScenario(nodes, Incident::kNodeFreezes, seed);
    scenario.disturbances = {{.kind = Disturbance::Kind::kStatusCommand,
                              .at_s = scenario.incident_at_s / 2}};
    result = run(scenario, seed);
    status.Add(result.status_s);
    stale.Add(result.stale_nodes);
  }
  absl::PrintF("%d nodes, %d seeds\n", nodes, seeds);
  lost.Print("Seconds from the timeout to the verdict, leaders lost");
  frozen.Print("... a frozen node");
  frozen_first.Print("... which is the reporter's");
  if (!all_cases) return right;
  stuck.Print("... a stuck rank");
  abort.Print("... and to the abort");
  status.Print("Seconds for `status`");
  stale.Print("... and nodes that it has no fresh record of");
  load.Print("File operations a second while healthy");
  return right;
}

}  // namespace
}  // namespace mpiwatch::simulator

int main(int argc, char** argv) {
  int nodes = 1000;
  uint64_t seeds = 5;
  if (argc > 4 || (argc > 3 && std::string(argv[3]) != "quick") ||
      (argc > 1 && !absl::SimpleAtoi(argv[1], &nodes)) ||
      (argc > 2 && !absl::SimpleAtoi(argv[2], &seeds)) || nodes < 2 ||
      seeds == 0) {
    absl::FPrintF(stderr, "usage: promptness [NODES [SEEDS [quick]]]\n");
    return 2;
  }
  return mpiwatch::simulator::MeasureSize(nodes, seeds, argc < 4) ? 0 : 1;
}
