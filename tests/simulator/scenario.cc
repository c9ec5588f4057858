#include "simulator/scenario.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "control/leader_machine.h"
#include "model/fields.h"

namespace mpiwatch::simulator {
namespace {

constexpr double kFriendlyLatencySeconds = 2e-4;

template <typename Enum>
Enum DrawEnum(Random& random) {
  return static_cast<Enum>(random.Below(EnumNames(Enum{}).size()));
}

int DrawNodes(Random& random, Family family) {
  if (family == Family::kLarge) return random.OneOf({24, 24, 40, 40, 70, 130});
  if (family == Family::kLong) return random.OneOf({2, 3, 4, 6, 24, 40});
  return random.OneOf({1, 2, 2, 2, 3, 3, 3, 4, 6});
}

MountOptions DrawMount(Random& random) {
  MountOptions mount = {.latency_s = random.OneOf(
                            {1e-5, 1e-5, kFriendlyLatencySeconds, 3e-3, 0.02})};
  if (random.Chance(0.3)) {
    mount.name_cache_s = random.OneOf({3.0, 60.0});
    mount.content_cache_s = random.OneOf({0.0, 0.0, 0.3});
  }
  return mount;
}

Disturbance DrawDisturbance(Random& random, const Scenario& scenario) {
  const double timeout_s = scenario.settings.timeout_s;
  // Mostly around the moments at which something is decided.
  const double moment_s = random.OneOf(
      {0.0, scenario.incident_at_s, scenario.incident_at_s + timeout_s,
       scenario.work_s, scenario.limit_s, random.Between(0, scenario.limit_s)});
  return {.kind = DrawEnum<Disturbance::Kind>(random),
          .node = random.Below(scenario.nodes),
          .at_s = moment_s + random.Between(0, random.OneOf({0.05, 0.5, 2.0})),
          .at_operation = random.Chance(0.3) ? 1 + random.Below(40) : 0,
          .lasts_s = random.OneOf({random.Between(0, 1),
                                   random.Between(0, 2 * timeout_s),
                                   random.Between(0, 4 * timeout_s)})};
}

}  // namespace

bool Scenario::IsFriendly() const {
  return mount.latency_s <= kFriendlyLatencySeconds &&
         mount.name_cache_s == 0 && most_lateness_s < 1e-3 &&
         std::ranges::none_of(disturbances, [](const Disturbance& disturbance) {
           return disturbance.is_fault();
         });
}

std::string Scenario::Describe() const {
  std::string text = absl::StrFormat(
      "%d nodes of %d %s, %.2f s of work, %s%s%s\n"
      "timeout %g s, on hang %d (not on node %d), reduce over %s\n"
      "files take %g s, names are cached %g s and content %g s\n"
      "incident %s: rank %d at %.2f s, for %.2f s; ended by %s at %.2f s\n",
      nodes, ranks_per_node, tasks ? "tasks" : "ranks", work_s,
      absl::StrCat(NameOf(launcher),
                   launcher_deadlocks ? " that deadlocks" : ""),
      has_monitor ? ", a monitor" : "", cgroup_tracking ? ", cgroups" : "",
      settings.timeout_s, static_cast<int>(settings.on_hang),
      node_without_abort, settings.reduce_over_mpi ? "MPI" : "files",
      mount.latency_s, mount.name_cache_s, mount.content_cache_s,
      NameOf(incident), incident_rank, incident_at_s, incident_lasts_s,
      NameOf(limit), limit_s);
  if (at_time_limit())
    absl::StrAppendFormat(&text, "that is a time limit, told after %g s\n",
                          scheduler_answers_s);
  for (const Disturbance& disturbance : disturbances) {
    absl::StrAppendFormat(
        &text, "%s: node %d at %.2f s or operation %d, for %.2f s\n",
        NameOf(disturbance.kind), disturbance.node, disturbance.at_s,
        disturbance.at_operation, disturbance.lasts_s);
  }
  return text;
}

Scenario LargeScenario(int nodes, Incident incident, uint64_t seed) {
  Random random(seed);
  Scenario scenario = {.nodes = nodes,
                       .ranks_per_node = 2,
                       .work_s = 1e6,
                       .launcher = LauncherKind::kSrun,
                       .mount = {.latency_s = 5e-3, .operations_per_s = 5000},
                       .incident = incident};
  scenario.settings.timeout_s = 120;
  scenario.incident_rank = 2 + random.Below(scenario.ranks() - 2);
  scenario.incident_at_s = random.Between(1, 1.5) * (200 + nodes / 10.0);
  scenario.limit_s = scenario.incident_at_s + 400 + nodes / 2.0;
  return scenario;
}

void LoseLeaders(Scenario& scenario, uint64_t seed) {
  std::vector<int> leaders;
  std::vector<int> lost;
  for (int node = 0; node < scenario.nodes; ++node) {
    NodeRecord record = {.job_size = scenario.ranks()};
    for (int i = 0; i < scenario.ranks_per_node; ++i)
      record.ranks.push_back({.rank = node * scenario.ranks_per_node + i});
    if (const std::optional<LeaderPost> post = FindPost(record))
      (post->is_root() && post->turn == 0 ? lost : leaders).push_back(node);
  }
  Random random(seed);
  for (size_t i = 0; i * 100 < leaders.size(); ++i)
    lost.push_back(leaders[random.Below(static_cast<int>(leaders.size()))]);
  for (const int node : lost) {
    scenario.disturbances.push_back({.kind = Disturbance::Kind::kNodeFilesHang,
                                     .node = node,
                                     .at_s = scenario.incident_at_s - 1,
                                     .lasts_s = scenario.limit_s});
  }
}

Family FamilyOf(uint64_t seed) {
  return static_cast<Family>(seed / 1000000 % 3);
}

Scenario DrawScenario(Random& random, Family family) {
  const bool large = family == Family::kLarge;
  Scenario scenario;
  scenario.nodes = DrawNodes(random, family);
  scenario.ranks_per_node = random.OneOf({1, 2});
  scenario.tasks = random.Chance(0.12);
  scenario.launcher =
      scenario.tasks ? LauncherKind::kSrun : DrawEnum<LauncherKind>(random);
  scenario.has_monitor = !scenario.tasks && random.Chance(0.75);
  scenario.launcher_deadlocks = random.Chance(0.05);
  scenario.cgroup_tracking = random.Chance(0.35);
  scenario.work_s = random.OneOf(
      {random.Between(0, 0.3), random.Between(1, 5), random.Between(1, 5)});
  scenario.mount = DrawMount(random);
  scenario.most_lateness_s = random.OneOf({1e-4, 1e-4, 1e-4, 0.01});

  Settings& settings = scenario.settings;
  settings.timeout_s =
      random.Chance(0.02) ? 120 : random.OneOf({3.0, 4.0, 8.0});
  // A job on one node, which has run long enough for its reporter to rest.
  if (scenario.nodes == 1 && random.Chance(0.25)) {
    settings.timeout_s = 120;
    scenario.work_s = random.Between(15, 150);
  }
  if (family == Family::kLong) {
    settings.timeout_s = 120;
    scenario.work_s = random.Between(100, 300);
  }
  settings.timeout_is_set = settings.timeout_s != 120;
  settings.on_hang = random.OneOf(
      {OnHang::kReport, OnHang::kReport, OnHang::kAbort, OnHang::kAbortAny});
  settings.reduce_over_mpi = !scenario.tasks && random.Chance(0.1);
  if (random.Chance(0.1)) settings.warnings = {"MPIWATCH_X is not a setting"};
  if (random.Chance(0.15))
    scenario.node_without_abort = random.Below(scenario.nodes);

  scenario.incident =
      random.Chance(0.15)
          ? random.OneOf({Incident::kNone, Incident::kRankStuck})
          : DrawEnum<Incident>(random);
  if (scenario.tasks) {
    scenario.incident =
        random.OneOf({Incident::kNone, Incident::kRankExits,
                      Incident::kRankKilled, Incident::kNodeCrashes});
  }
  if (scenario.incident == Incident::kDeadlock && scenario.ranks() < 2)
    scenario.incident = Incident::kRankStuck;
  scenario.incident_rank = random.Below(scenario.ranks());
  // The first node reports, and in a large job would seldom be struck.
  if (large && random.Chance(0.2)) scenario.incident_rank = 0;
  scenario.incident_at_s = random.Between(0.1, 0.9) * scenario.work_s;
  if (scenario.incident == Incident::kSerialPhase ||
      (scenario.incident == Incident::kNodeFreezes && random.Chance(0.4)))
    scenario.incident_lasts_s = random.Between(0.3, 2) * settings.timeout_s;
  scenario.limit = random.OneOf({Limit::kSignalToLauncher,
                                 Limit::kSignalToLauncher, Limit::kScheduler,
                                 Limit::kScheduler, Limit::kEverythingKilled});
  scenario.limit_s =
      scenario.work_s * random.Between(0, 1.2) +
      (random.Chance(0.25) ? 0
                           : random.Between(0.5, 2) * settings.timeout_s + 4);
  if (random.Chance(0.06)) {
    scenario.scheduler_answers_s = random.OneOf({0.01, 0.01, 1.0, 100.0});
    scenario.limit = Limit::kScheduler;
    scenario.limit_s = random.Between(25, 35);
    if (random.Chance(0.5)) scenario.work_s = 200;
    if (random.Chance(0.7)) settings.timeout_s = 120;
  }
  for (int i = random.OneOf({0, 1, 1, 2, 3}); i > 0; --i) {
    scenario.disturbances.push_back(DrawDisturbance(random, scenario));
    if (large && random.Chance(0.2)) scenario.disturbances.back().node = 0;
  }
  return scenario;
}

}  // namespace mpiwatch::simulator
