#ifndef MPIWATCH_CONTROL_REPORT_MACHINE_H_
#define MPIWATCH_CONTROL_REPORT_MACHINE_H_

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "base/time.h"
#include "control/duties.h"
#include "control/election.h"
#include "control/pace.h"
#include "control/record_table.h"
#include "control/report_events.h"
#include "control/roll_call.h"
#include "control/sampling.h"
#include "control/site.h"
#include "control/time_limit_watch.h"
#include "settings/settings.h"

// A job's report: who makes it, when, and when it is final. Every helper runs
// this machine, and so does the launcher's monitor.

namespace mpiwatch {

enum class ReportState {
  // While the job runs
  kFollowing,       // Somebody else holds the lease.
  kLeading,         // We merge the records, and publish what is new.
  kConfirmingHang,  // We ask the nodes, before an abort or if one is late.
  kNearTimeLimit,   // The verdict is due, so we ask for fresh stacks.
  kAnswering,       // A report was asked for, so we ask for fresh stacks.
  kCallingRoll,  // A large job stands still, and we wake the few silent nodes.

  // In a helper whose ranks have all ended
  kStandingBy,  // In case the holder of the lease is gone.
  kClaiming,    // In a large job: it was vacant, and many may have claimed it.
  kAwaitingNodes,       // We hold it, and the others are about to end.
  kAwaitingStragglers,  // They take longer.
  kHandingOver,         // They go on. We resign, and the last of them reports.

  // In the monitor
  kAwaitingLauncher,     // A node has made the report final.
  kLauncherOverdue,      // It does not end, so we print that report's verdict.
  kAwaitingLastRecords,  // The launcher has ended. Helpers may outlive it.
  kAskingLastRecords,    // Some have not finished, so we ask them once.
  kAmending,             // The job had completed, but the launcher has failed.

  kFinishing,  // We publish the final report, print it, and remove the records.
  kDone,
};
constexpr auto EnumNames(ReportState) {
  return std::array{"following",           "leading",
                    "confirming-hang",     "near-time-limit",
                    "answering",           "calling-roll",
                    "standing-by",         "claiming",
                    "awaiting-nodes",      "awaiting-stragglers",
                    "handing-over",        "awaiting-launcher",
                    "launcher-overdue",    "awaiting-last-records",
                    "asking-last-records", "amending",
                    "finishing",           "done"};
}

struct ReporterRole {
  Settings settings;
  std::string directory;
  std::string job_id;
  bool has_monitor = false;  // The library is in the launcher too.
  bool in_slurm_cgroup = false;
  bool watches_tasks = false;  // A script that we watch has started the launch.
  // For a launcher under `mpiwatch exec`, whose report is the task's unless MPI
  // ranks appear.
  bool only_for_mpi = false;
  std::optional<Launch> launch;  // Set in the monitor, and only there.
  std::optional<TimeLimit> given_time_limit;  // By the job's environment.
  // Null if there is no scheduler. It may block, and only the Reporter calls
  // it.
  std::function<std::optional<TimeLimit>()> ask_time_limit;
  std::function<std::vector<std::string>(const std::vector<std::string>&)>
      ask_which_are_down;  // Likewise.
  NodeWaker wake_nodes;    // Likewise.
  Site* site =
      nullptr;  // Likewise. Without one, a verdict sets nothing in motion.
};

class ReportMachine {
 public:
  ReportMachine(ReporterRole role, Election election, Time now);

  report::Actions Step(report::Event event, Time now);

  ReportState state() const { return state_; }
  double wake_at_s() const { return wake_at_s_; }
  TimeLimitState time_limit_state() const { return time_limit_.state(); }
  const Pace& pace() const { return pace_; }
  const LatestVerdict& verdict() const { return verdict_; }
  const SamplingOrder& sampling() const { return sampling_; }
  bool has_seen_nodes() const {
    return records_.size() > 0 || election_.renewals_seen() > 0;
  }
  // Whether this node's exiting ranks should stay, to print.
  bool NeedsRanks() const;

 private:
  void On(report::Wake);
  void On(report::OwnRecordSaved& own);
  void On(report::ReportWanted);
  void On(const report::EarlyVerdict& early);
  void On(report::LauncherSeen& seen);
  void On(const report::LauncherEnded& end);
  void On(const report::LeaseRead& read);
  void On(const report::LeaseWritten& written);
  void On(report::ReportRead& read);
  void On(report::RecordsRead& read);
  void On(const report::RequestSent& sent);
  void On(const report::NodesWoken& woken);
  void On(const report::Published& published);
  void On(const report::Announced& announced);
  void On(report::HungJobStays);
  void On(const report::TimeLimitTold& told);
  void On(const report::DownNodesTold& told);

  void Enter(ReportState state);
  double Waited() const { return now_.s - entered_at_s_; }
  double SecondsToNextWake() const;
  double SecondsToNextMerge() const;
  Pace LikelyPace() const;
  double CountableSeconds(double& since_s) const;
  void Read();
  void RenewLease();
  void AskNodes(ReportState awaiting);

  void StandBy();
  void Claim();
  void SettleClaim(const std::optional<Lease>& lease);
  void RecordsAreGone();
  void Lead(bool changed);
  void OrderSamples(const Report& report);
  void AskAboutSilentNodes();
  void AwaitAnswers();
  bool ShouldAskLateNodes() const;
  bool CallRoll();
  void AskForCpuProbe(const JobView& job);
  void CloseRoll();
  void EndHungJob(const Report& report);
  void Abort();
  void AwaitNodes();
  void HandOver();
  void AwaitLastRecords();
  bool MustTellCrashNow();
  void AskWhetherAllNodesFailed();
  void Amend(Report earlier);
  void Finish();
  void LeaveNothing(const Report& report);

  Report Judge(Occasion occasion);
  void PublishIfNew(Report report);
  void Publish(Report report, Stage stage);
  void AfterPublishing(const Publication& publication,
                       const std::string& replaced_key);
  void AfterInterim(const Publication& publication);
  void AfterFinal(const Publication& publication,
                  const std::string& replaced_key);
  void StartErrands(const Report& report, bool new_verdict, bool is_last);
  void AwaitErrands();
  void Say(Announcement announcement, bool known_to_be_new = false);

  bool is_monitor() const { return role_.launch.has_value(); }

  // The report that is saved, as far as we know.
  struct Saved {
    Edition edition;
    std::string gist;  // Empty if it is somebody else's, or ours failed.
    double at_s = 0;
    std::string verdict_key;
  };

  ReporterRole role_;
  Election election_;
  RecordTable records_;
  TimeLimitWatch time_limit_;
  RollCall roll_call_;
  Pace pace_;
  LatestVerdict verdict_;
  SamplingPlan sampling_plan_;
  SamplingOrder sampling_;
  std::optional<Saved> saved_;  // Missing until it has been read.
  Duties duties_;               // Of the report that is being published.
  std::set<std::string> said_;
  absl::Status lease_status_;
  std::optional<report::LauncherEnded> launcher_end_;

  ReportState state_ = ReportState::kFollowing;
  Time now_;                 // Of the present step,
  report::Actions actions_;  // and its result.
  double started_at_s_;
  double entered_at_s_;
  double wake_at_s_;
  double no_news_before_s_ = -kNever;  // From OwnRecordSaved::rest_s.
  double rests_until_s_ = -kNever;     // As our lease has told the monitor.
  double failing_since_s_ = kNever;  // The job has crashed, or is being killed.
  int renewals_at_entry_ = 0;
  int likely_nodes_ = 1;
  bool named_the_report_ = false;  // In the job's output, so it must stay.

  // When each of these last happened.
  struct {
    double lease_read = -kNever;
    double lease_renewed = -kNever;
    double records_read = -kNever;
    double launch_read = -kNever;
    double verdict_command = -kNever;
    double moves_recalled = -kNever;
    double urgent_record = -kNever;
    double timed_out = -kNever;  // Forgotten once a hang is declared.
    double probe = -kNever;
    double answer = -kNever;
    double abort = -kNever;
    double asked_about_nodes = -kNever;
    double asked_late_nodes = -kNever;
    double launcher_ended = -kNever;
  } last_s_;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_CONTROL_REPORT_MACHINE_H_
