#include "simulator/simulation.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "helper/helper.h"
#include "helper/monitor.h"
#include "reporting/publish.h"
#include "reporting/query.h"
#include "simulator/invariants.h"
#include "simulator/scripted_launcher.h"
#include "simulator/scripted_ranks.h"

namespace mpiwatch::simulator {
namespace {

// Long after every deadline, and after the caches have expired.
constexpr double kAftermathSeconds = 200;
// For srun to run a moment's task on every node. This is assumed.
constexpr double kStepStartSeconds = 3;
// After this long we give up an srun that waits for a frozen node.
constexpr double kStuckStepSeconds = 6;

class Simulation {
 public:
  Simulation(const Scenario& scenario, Random& random, std::string* trace)
      : scenario_(scenario), scheduler_(random, trace) {
    server_.directories[""]["work"] = nullptr;
    server_.directories[kParentDirectory];
    server_.on_rename = [this](const std::string& directory,
                               const std::string& name,
                               const std::string& content) {
      if (name == kReportFile) invariants_.OnSaved(directory, content);
    };
    scheduler_.set_most_lateness_s(scenario.most_lateness_s);
  }
  ~Simulation() { scheduler_.EndThreads(); }

  void Start() {
    for (Host& host : job_.hosts()) StartHelper(host, /*abandoned=*/false);
    if (scenario_.has_monitor) StartMonitor();
    job_.Start({[this](const Rank& rank, int status) {
                  launcher_.OnRankEnded(rank, status);
                },
                [this] { launcher_.OnAbort(); },
                [this](Host& host) { launcher_.OnNodeCrashed(host); },
                [this](const Rank& rank) { invariants_.OnHoldRanOut(rank); }});
    scheduler_.After(scenario_.limit_s, [this] { launcher_.ReachLimit(); });
    for (const Disturbance& disturbance : scenario_.disturbances)
      Plan(disturbance);
  }

  Promptness Measure() {
    Start();
    // The nodes are in step, so a part of a period would miss or add a burst.
    const double period_s =
        Pace{scenario_.settings.timeout_s, scenario_.nodes}.Lease();
    const double window_s =
        period_s *
        std::max(1.0, std::floor(scenario_.incident_at_s / 3 / period_s));
    scheduler_.After(std::max(0.0, scenario_.incident_at_s - window_s),
                     [this] { server_.operations = 0; });
    scheduler_.After(scenario_.incident_at_s, [&] {
      promptness_.operations_per_s =
          static_cast<double>(server_.operations) / window_s;
    });
    const bool aborts = scenario_.settings.on_hang != OnHang::kReport;
    scheduler_.Run([&] {
      return scheduler_.now_s() > scenario_.limit_s ||
             (aborts ? invariants_.ended_by_us_at_s()
                     : invariants_.hang_told_at_s());
    });
    const double timeout_at_s =
        job_.incident_since_s().value_or(0) + scenario_.settings.timeout_s;
    if (const std::optional<double> at_s = invariants_.hang_told_at_s())
      promptness_.verdict_s = *at_s - timeout_at_s;
    if (const std::optional<double> at_s = invariants_.ended_by_us_at_s())
      promptness_.abort_s = *at_s - timeout_at_s;
    promptness_.printed = invariants_.printed();
    promptness_.violations = invariants_.violations();
    return promptness_;
  }

  void Run(Result& result) {
    Start();
    std::optional<Report> saved_by_job;
    std::optional<Report> rebuilt;
    bool done = false;
    const double longest_fault_s = 4 * scenario_.settings.timeout_s;
    scheduler_.After(scenario_.limit_s + longest_fault_s + kAftermathSeconds,
                     [&] {
                       saved_by_job = invariants_.saved();
                       login_.StartThread([&] {
                         rebuilt = RunReportCommand();
                         done = true;
                       });
                     });
    scheduler_.Run([&] { return done; });
    invariants_.AtEnd(launcher_, server_, saved_by_job, rebuilt);
    result.violations = invariants_.violations();
    result.printed = invariants_.printed();
    if (saved_by_job) result.saved_verdict = saved_by_job->verdict;
    if (rebuilt) result.last_verdict = rebuilt->verdict;
  }

 private:
  Settings SettingsOf(const Host& host) {
    Settings settings = scenario_.settings;
    if (scenario_.node_without_abort >= 0 &&
        &host == &job_.hosts()[scenario_.node_without_abort])
      settings.on_hang = OnHang::kReport;
    return settings;
  }

  ReporterRole RoleOf(Process& process, const Settings& settings) {
    ReporterRole role = {.settings = settings,
                         .job_id = "1",
                         .has_monitor = scenario_.has_monitor,
                         .in_slurm_cgroup = scenario_.cgroup_tracking};
    role.wake_nodes = WakerFor(process);
    if (!scenario_.at_time_limit()) return role;
    role.ask_time_limit = [this, &process]() -> std::optional<TimeLimit> {
      invariants_.OnSchedulerAsked();
      process.Sleep(scenario_.scheduler_answers_s);
      return TimeLimit{
          process.Now().unix_s + scenario_.limit_s - scheduler_.now_s(),
          scenario_.limit_s};
    };
    return role;
  }

  void StartHelper(Host& host, bool abandoned) {
    Process& process = scheduler_.NewProcess(host.name, host.clock_offset);
    host.helper = &process;
    ScriptedRanks& ranks = ranks_.emplace_back(
        scenario_, scheduler_, job_, host, kJobDirectory, abandoned,
        ScriptedRanks::Hooks{[this, &host](const std::string& text) {
                               invariants_.OnPrinted(text, host.files);
                             },
                             [this, &host](const Rank&) {
                               invariants_.OnEnded("a rank",
                                                   SettingsOf(host).on_hang);
                             }});
    host.helper_doorbell = &ranks;
    Helper& helper =
        helpers_.emplace_back(process, ranks, host.files,
                              MpiReduction(host.memory_files, kSlotDirectory),
                              RoleOf(process, SettingsOf(host)), process.log());
    process.After(scheduler_.random().Between(0, 0.02), [&process, &helper] {
      process.StartThread([&process, &helper] {
        helper.Run();
        process.Kill();
      });
    });
  }

  void StartMonitor() {
    monitor_.emplace(monitor_process_, launcher_,
                     JobDirectory(launcher_files_, kJobDirectory),
                     RoleOf(monitor_process_, scenario_.settings),
                     /*follows_job=*/true, monitor_process_.log());
    monitor_process_.StartThread([this] {
      monitor_->Run();
      monitor_process_.Kill();
    });
  }

  void Plan(const Disturbance& disturbance) {
    if (disturbance.at_operation == 0)
      return scheduler_.After(disturbance.at_s, [&] { Disturb(disturbance); });
    const bool of_monitor =
        disturbance.kind == Disturbance::Kind::kMonitorKilled ||
        disturbance.kind == Disturbance::Kind::kMonitorStopped;
    FileClient& files =
        of_monitor ? launcher_files_ : job_.hosts()[disturbance.node].files;
    files.on_operation = [this, &disturbance, earlier = files.on_operation,
                          left = disturbance.at_operation](
                             const std::string& name) mutable {
      if (earlier) earlier(name);
      const bool counts = name.find("report") != std::string::npos ||
                          name.starts_with("claim") || name.ends_with("nodes");
      if (counts && --left == 0) Disturb(disturbance);
    };
  }

  std::vector<FileClient*> AllClients() {
    std::vector<FileClient*> clients = {&launcher_files_, &login_files_};
    for (Host& host : job_.hosts()) clients.push_back(&host.files);
    return clients;
  }

  void Disturb(const Disturbance& disturbance) {
    using enum Disturbance::Kind;
    Host& host = job_.hosts()[disturbance.node];
    const double lasts_s = disturbance.lasts_s;
    scheduler_.LogOf("world").Line(NameOf(disturbance.kind), " (", host.name,
                                   ")");
    switch (disturbance.kind) {
      case kHelperKilled:
        return KillHelper(host, ranks_[disturbance.node]);
      case kHelperStopped:
        return StopHelper(host, ranks_[disturbance.node]);
      case kMonitorKilled:
        return monitor_process_.Kill();
      case kMonitorStopped:
        monitor_stopped_ = true;
        monitor_process_.Stop();
        return scheduler_.After(lasts_s,
                                [this] { monitor_process_.Continue(); });
      case kJobSuspended:
        for (Host& each : job_.hosts()) Suspend(each, lasts_s);
        return;
      case kNamesHang:
        return ranks_[disturbance.node].HangNames();
      case kNodeFilesHang:
        host.unhealthy = true;
        return host.files.HangFor(lasts_s);
      case kNodeFilesFail:
        host.unhealthy = true;
        return host.files.FailAllFor(lasts_s);
      case kAllFilesHang:
        for (FileClient* files : AllClients())
          files->HangFor(lasts_s + scheduler_.random().Between(0, 0.3));
        return;
      case kDiskFull:
        for (FileClient* files : AllClients())
          files->FailWritesFor(lasts_s,
                               absl::ResourceExhaustedError("No space left"));
        return;
      case kForgedAbort:
        return login_.StartThread([this] {
          LoginDirectory().SendRequest(Request::kAbort).IgnoreError();
        });
      case kHandledSignal:
        return job_.SendHandledSignal(host);
      case kStatusCommand:
        return login_.StartThread([this] { RunStatusCommand(); });
      case kReportCommand:
        return login_.StartThread([this] { RunReportCommand(); });
      case kReportSignal:
        invariants_.OnReportAsked();
        for (Rank& rank : job_.ranks()) ++rank.reports_asked;
        return;
    }
  }

  // The ranks notice at their next check, and start a helper that says so.
  void KillHelper(Host& host, const ScriptedRanks& ranks) {
    if (!host.helper_serves || host.helper->killed()) return;
    host.helper_disturbed = true;
    host.helper->Kill();
    host.ranks.After(
        scheduler_.random().Between(0, ranks.check_helper_s()), [this, &host] {
          if (std::ranges::none_of(job_.ranks(), [&](const Rank& rank) {
                return rank.host == &host && rank.alive;
              }))
            return;
          job_.StopHolding(host);
          StartHelper(host, /*abandoned=*/true);
        });
  }

  // The ranks notice at their second check, and send it SIGCONT.
  void StopHelper(Host& host, const ScriptedRanks& ranks) {
    host.helper_disturbed = true;
    Process& helper = *host.helper;
    helper.Stop();
    const double checks = scheduler_.random().Between(1, 2);
    host.ranks.After(checks * ranks.check_helper_s(),
                     [&helper] { helper.Continue(); });
  }

  // The scheduler gets round to each node at a slightly different time.
  void Suspend(Host& host, double seconds) {
    host.helper_disturbed = true;
    Random& random = scheduler_.random();
    scheduler_.After(random.Between(0, 0.05), [this, &host, seconds, &random] {
      Process& helper = *host.helper;
      job_.Block();
      host.ranks.Stop();
      helper.Stop();
      scheduler_.After(seconds + random.Between(0, 0.3),
                       [this, &host, &helper] {
                         helper.Continue();
                         host.ranks.Continue();
                         job_.Unblock();
                       });
    });
  }

  JobDirectory LoginDirectory() { return {login_files_, kJobDirectory}; }

  void RunStatusCommand() {
    const Time start = login_.Now();
    const absl::StatusOr<Report> report =
        QueryJob(login_, LoginDirectory(), WakerFor(login_));
    if (!report.ok()) return;
    login_.log().Line("status: ", report->verdict);
    invariants_.OnShown(*report);
    promptness_.status_s = login_.Now().s - start.s;
    promptness_.stale_nodes = static_cast<int>(std::ranges::count_if(
        report->job.nodes,
        [&](const NodeRecord& node) { return node.unix_time < start.unix_s; }));
  }

  NodeWaker WakerFor(Process& caller) {
    return [this, &caller](const Launch&,
                           const std::vector<const NodeRecord*>& nodes) {
      if (scenario_.launcher != LauncherKind::kSrun) return false;
      std::set<std::string> names;
      for (const NodeRecord* node : nodes) names.insert(node->name);
      bool stuck = false;
      for (Host& host : job_.hosts()) {
        if (!names.contains(host.name)) continue;
        stuck |= host.unhealthy;
        scheduler_.After(scheduler_.random().Between(0, kStepStartSeconds),
                         [&host] { host.woken = true; });
      }
      caller.Sleep(stuck ? kStuckStepSeconds : kStepStartSeconds);
      return true;
    };
  }

  std::optional<Report> RunReportCommand() {
    absl::StatusOr<Report> report = RebuildReport(login_, LoginDirectory());
    if (!report.ok()) return std::nullopt;
    login_.log().Line("report: ", report->verdict);
    invariants_.OnShown(*report);
    if (!report->edition.final())
      login_.log().IfFailed(
          Publish(LoginDirectory(), *report, Author::kVisitor), "publish");
    return *std::move(report);
  }

  const Scenario& scenario_;
  Scheduler scheduler_;
  FileServer server_;
  Job job_{scenario_, scheduler_, server_};
  Invariants invariants_{scenario_, scheduler_, job_};
  Process& login_ = scheduler_.NewProcess("login");
  FileClient login_files_{server_, &scheduler_, scenario_.mount};
  Process& monitor_process_ = scheduler_.NewProcess("monitor");
  FileClient launcher_files_{server_, &scheduler_, scenario_.mount};
  bool monitor_stopped_ = false;
  ScriptedLauncher launcher_{
      scenario_,
      scheduler_,
      job_,
      monitor_process_,
      {[this](const std::string& text) {
         invariants_.OnPrinted(text, launcher_files_);
       },
       [this] {
         invariants_.OnEnded("the launcher", scenario_.settings.on_hang);
       },
       [this] {
         invariants_.OnLauncherHoldRanOut(monitor_stopped_ ||
                                          monitor_process_.killed());
       }}};
  std::optional<Monitor> monitor_;
  Promptness promptness_;
  std::deque<ScriptedRanks> ranks_;  // The hosts' first helpers' come first.
  std::deque<Helper> helpers_;
};

Result RunToEnd(const Scenario& scenario, Random& random, bool with_trace) {
  Result result;
  if (with_trace) result.trace = scenario.Describe();
  Simulation(scenario, random, with_trace ? &result.trace : nullptr)
      .Run(result);
  return result;
}

}  // namespace

Promptness MeasurePromptness(const Scenario& scenario, uint64_t seed,
                             std::string* trace) {
  Random random(seed);
  return Simulation(scenario, random, trace).Measure();
}

Result Simulate(uint64_t seed, bool with_trace) {
  Random random(seed);
  const Scenario scenario = DrawScenario(random, FamilyOf(seed));
  return RunToEnd(scenario, random, with_trace);
}

Result Simulate(const Scenario& scenario, uint64_t seed, bool with_trace) {
  Random random(seed);
  return RunToEnd(scenario, random, with_trace);
}

}  // namespace mpiwatch::simulator
