#include "control/report_machine.h"

#include <algorithm>
#include <utility>

#include "base/deadlines.h"
#include "control/abort_policy.h"
#include "control/discretion.h"
#include "diagnose/common/silence.h"
#include "diagnose/slowness/slowness.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

constexpr int kLooksInAHurry = 10;
// By all nodes together, until the lease has told them the pace.
constexpr double kEarlyLeaseReadsPerSecond = 250;

// While ranks have stood still this long, a node whose record is late is asked.
constexpr double kSuspectStandstillSeconds = 8;

// A silent node is asked about this often at first, and for this long.
constexpr double kAskAboutNodesSeconds = 1;
constexpr double kLongestAskedSilence = 1800;

// Within a scheduler's job, a launch may be queued, or run tasks that leave no
// record while they are well.
bool MayRunUnseen(const ReporterRole& role) {
  if (!role.launch) return false;
  const bool is_held_up = std::ranges::any_of(
      role.launch->troubles, [](const LaunchTrouble& trouble) {
        return trouble.obstacle > Obstacle::kUnreadOutput;
      });
  return role.launch->launcher == "srun" || (role.watches_tasks && !is_held_up);
}

LatestVerdict VerdictOf(const Report& report) {
  return {HasProblem(report), Printable(report.verdict),
          Printable(report.exclude)};
}

}  // namespace

ReportMachine::ReportMachine(ReporterRole role, Election election, Time now)
    : role_(std::move(role)),
      election_(std::move(election)),
      time_limit_(role_.given_time_limit, role_.ask_time_limit != nullptr, now),
      pace_{role_.settings.timeout_s},
      now_(now),
      started_at_s_(now.s),
      entered_at_s_(now.s),
      wake_at_s_(now.s) {
  if (role_.launch) records_.SetLaunch(*role_.launch);
}

report::Actions ReportMachine::Step(report::Event event, Time now) {
  now_ = now;
  if (state_ == ReportState::kDone) return {};
  std::visit([&](auto& happened) { On(happened); }, event);
  // News that needs nothing done must not put off the next wake.
  const bool only_news =
      actions_.empty() &&
      (std::holds_alternative<report::OwnRecordSaved>(event) ||
       std::holds_alternative<report::LauncherSeen>(event) ||
       std::holds_alternative<report::TimeLimitTold>(event) ||
       std::holds_alternative<report::DownNodesTold>(event) ||
       std::holds_alternative<report::ReportWanted>(event));
  if (!only_news) wake_at_s_ = now.s + SecondsToNextWake();
  return std::exchange(actions_, {});
}

void ReportMachine::Enter(ReportState state) {
  if (std::exchange(state_, state) == state) return;
  entered_at_s_ = now_.s;
  renewals_at_entry_ = election_.renewals_seen();
}

double ReportMachine::SecondsToNextWake() const {
  switch (state_) {
    case ReportState::kFollowing:
    case ReportState::kLeading:
      // When ranks are being killed, the other nodes' last records follow ours
      // within the time that the ranks are held.
      return now_.s < last_s_.urgent_record + deadline::kHurry
                 ? deadline::kHurry / kLooksInAHurry
                 : SecondsToNextMerge();
    case ReportState::kCallingRoll:
      // One reading, which begins when all have had time to answer.
      return deadline::kStatusAnswer;
    case ReportState::kStandingBy:
      return pace_.PollLease(Waited());
    case ReportState::kAwaitingLauncher:
    case ReportState::kLauncherOverdue:
      return pace_.Lease();
    default:
      return pace_.PollRecords(Waited());
  }
}

// When our own ranks reach the timeout, those of the other nodes mostly do too.
// We look once they have had time to say so, and then ever less often.
double ReportMachine::SecondsToNextMerge() const {
  if (state_ != ReportState::kLeading) {
    return std::max(pace_.Lease(),
                    LikelyPace().nodes / kEarlyLeaseReadsPerSecond);
  }
  // A job's only node is woken by its own records, and need not poll for them.
  // But a report that could not be saved is tried again at the usual pace.
  if (rests_until_s_ > now_.s && saved_ && !saved_->gist.empty()) {
    return pace_.Lease() + std::min(rests_until_s_ - now_.s,
                                    time_limit_.SecondsToSpare(now_, pace_));
  }
  const double since_s = now_.s - last_s_.timed_out;
  return std::min(pace_.Lease(), std::max(pace_.Burst() - since_s,
                                          std::max(since_s / 4, 0.5)));
}

// The first lease of a large job comes late, and does not yet know the job's
// size. The nodes must not all take it over meanwhile.
Pace ReportMachine::LikelyPace() const {
  const Pace likely = {pace_.timeout_s, likely_nodes_};
  return pace_.nodes == 1 && likely.IsLarge() ? likely : pace_;
}

bool ReportMachine::NeedsRanks() const {
  return state_ != ReportState::kDone &&
         (state_ != ReportState::kStandingBy || election_.leading() ||
          last_s_.lease_read < entered_at_s_);
}

// ---- Events from outside

void ReportMachine::On(report::Wake) {
  switch (state_) {
    case ReportState::kFollowing:
    case ReportState::kLeading:
    case ReportState::kStandingBy:
      actions_.emplace_back(report::ReadLease{});
      break;
    case ReportState::kAwaitingLauncher:
      // The job ended when the lease was last renewed.
      if (Waited() + election_.unchanged_s() < deadline::kLauncherOverdue)
        break;
      Enter(ReportState::kLauncherOverdue);
      actions_.emplace_back(report::ReadReport{.even_if_final = true});
      break;
    case ReportState::kLauncherOverdue:
      break;
    default:
      Read();
  }
}

void ReportMachine::On(report::OwnRecordSaved& own) {
  election_.set_priority(own.lowest_rank);
  likely_nodes_ = own.likely_nodes;
  if (own.urgent) last_s_.urgent_record = now_.s;
  if (own.timed_out) {
    last_s_.timed_out = now_.s;
    if (state_ == ReportState::kLeading)
      wake_at_s_ = std::min(wake_at_s_, now_.s + SecondsToNextMerge());
  }
  const bool may_rest = own.rest_s > pace_.Lease();
  no_news_before_s_ = may_rest ? now_.s + own.rest_s : -kNever;
  const bool rests = wake_at_s_ > now_.s + pace_.Lease();
  if (state_ == ReportState::kLeading && (may_rest || rests))
    wake_at_s_ = now_.s;
  if (own.last_record) {
    Enter(ReportState::kStandingBy);
    last_s_.lease_read = -kNever;
    // A cache may hide it from us, and MPI does not carry it.
    records_.Add(*std::move(own.last_record));
  }
  if (own.urgent || own.last_record) On(report::Wake{});
}

void ReportMachine::On(report::ReportWanted) {
  if (state_ == ReportState::kLeading &&
      now_.s - last_s_.answer > deadline::kSignalEcho)
    AskNodes(ReportState::kAnswering);
}

void ReportMachine::On(const report::EarlyVerdict& early) {
  if (state_ != ReportState::kFollowing) return;
  Say(AnnounceVerdict({*early.report, role_.directory}));
  // The lease of a large job takes most of an hour to expire.
  std::set<std::string> silent;
  for (const NodeRecord& node : early.report->job.nodes) {
    if (IsOverdue(node)) silent.insert(node.key);
    if (node.unanswered) records_.Add(node);  // It need not be called again.
  }
  election_.NoteSilent(std::move(silent));
  On(report::Wake{});
}

void ReportMachine::On(report::LauncherSeen& seen) {
  role_.launch = seen.launch;
  records_.SetLaunch(std::move(seen.launch));
  if (saved_) saved_->gist.clear();
}

void ReportMachine::On(const report::LauncherEnded& end) {
  launcher_end_ = end;
  last_s_.launcher_ended = now_.s;
  saved_.reset();
  if (!end.has_records) return RecordsAreGone();
  Enter(ReportState::kAwaitingLastRecords);
  Read();
}

// ---- Reading

// A report must be made on top of the saved one, so that is read first.
void ReportMachine::Read() {
  if (!saved_) {
    actions_.emplace_back(report::ReadReport{launcher_end_.has_value()});
    return;
  }
  if (election_.leading() && !launcher_end_ &&
      now_.s - last_s_.lease_renewed >= pace_.Lease())
    RenewLease();
  // The monitor adds to it what the launcher is held up by.
  const bool launch_is_due =
      !records_.knows_launch() ||
      (role_.has_monitor && !is_monitor() &&
       now_.s - last_s_.launch_read > pace_.timeout_s / 8);
  if (launch_is_due) last_s_.launch_read = now_.s;
  actions_.emplace_back(report::ReadRecords{launch_is_due});
}

void ReportMachine::On(report::ReportRead& read) {
  if (state_ == ReportState::kLauncherOverdue) {
    if (read.report && read.report->outcome != Outcome::kCompleted &&
        IsWorthTelling(*read.report))
      Say(AnnounceVerdict({*read.report, role_.directory}));
    return;
  }
  saved_ = {.edition = read.edition};
  if (read.edition.final() && !launcher_end_) {
    return Enter(is_monitor() ? ReportState::kAwaitingLauncher
                              : ReportState::kDone);
  }
  if (state_ == ReportState::kAmending) {
    if (read.report && read.edition.final())
      return Amend(*std::move(read.report));
    return Enter(ReportState::kDone);
  }
  if (read.report) {
    saved_->verdict_key = VerdictKey(*read.report);
    named_the_report_ |= HasProblem(*read.report) &&
                         !IsProvisional(*read.report, read.report->findings[0]);
    records_.Resume(*std::move(read.report));
  }
  Read();
}

void ReportMachine::On(report::RecordsRead& read) {
  if (absl::IsNotFound(read.news.status())) return RecordsAreGone();
  bool changed =
      read.spawned || (read.launch && !read.launch->troubles.empty());
  if (read.launch) records_.SetLaunch(*std::move(read.launch));
  if (read.spawned) records_.SetSpawned(*std::move(read.spawned));
  // While we cannot write, the other nodes may be unable to as well.
  const double seconds = CountableSeconds(last_s_.records_read);
  changed |=
      read.news.ok() &&
      records_.Update(*std::move(read.news), lease_status_.ok() ? seconds : 0);
  switch (state_) {
    case ReportState::kLeading:
      return Lead(changed);
    case ReportState::kConfirmingHang:
    case ReportState::kNearTimeLimit:
    case ReportState::kAnswering:
    case ReportState::kAskingLastRecords:
      return AwaitAnswers();
    case ReportState::kCallingRoll:
      return CloseRoll();
    case ReportState::kAwaitingNodes:
    case ReportState::kAwaitingStragglers:
      return AwaitNodes();
    case ReportState::kHandingOver:
      return HandOver();
    case ReportState::kAwaitingLastRecords:
      return AwaitLastRecords();
    case ReportState::kFinishing:
      return Finish();
    default:
      return;
  }
}

// Either a final report has been made, or no rank has been seen yet.
void ReportMachine::RecordsAreGone() {
  saved_.reset();
  if (launcher_end_ && launcher_end_->exit_status.value_or(0) != 0) {
    Enter(ReportState::kAmending);
    Read();
  } else if (state_ >= ReportState::kStandingBy || launcher_end_) {
    Enter(ReportState::kDone);
  } else if (!role_.settings.reduce_over_mpi && records_.size() == 0 &&
             election_.renewals_seen() == 0 && !MayRunUnseen(role_)) {
    Enter(ReportState::kLeading);
    actions_.emplace_back(report::CreateDirectory{});
  }
}

// ---- While the job runs

void ReportMachine::Lead(bool changed) {
  using enum TimeLimitWatch::Action;
  // A node has ranks, so it is its reading that has failed, not the launch.
  if (records_.size() == 0 && !is_monitor()) return;
  const bool runs = records_.size() > 0 && failing_since_s_ == kNever;
  const TimeLimitWatch::Action due =
      runs ? time_limit_.Step(now_, pace_) : kNone;
  AskAboutSilentNodes();
  if (runs && role_.site != nullptr &&
      role_.settings.on_hang == OnHang::kRequeue &&
      std::exchange(last_s_.moves_recalled, now_.s) == -kNever)
    actions_.emplace_back(report::RecallMoves{});
  if (due == kAskScheduler) actions_.emplace_back(report::AskTimeLimit{});
  if (due == kTellUser) {
    records_.NoteNearTimeLimit(time_limit_.limit());
    return AskNodes(ReportState::kNearTimeLimit);
  }
  if (runs && ShouldAskLateNodes()) {
    last_s_.asked_late_nodes = now_.s;
    return AskNodes(ReportState::kConfirmingHang);
  }
  if (!changed && !saved_->gist.empty() && !records_.AnyOverdue() &&
      failing_since_s_ == kNever)
    return;
  const int nodes_before = pace_.nodes;
  Report report = Judge(Occasion::kRoutine);
  // The others must know before we fall silent for the longer interval.
  if (pace_.IsLarge() && pace_.nodes > nodes_before) RenewLease();
  OrderSamples(report);
  // To publish first would cost time, and might replace a root's early verdict
  // with a report that takes the frozen node to be at work.
  if (report.outcome == Outcome::kRunning && CallRoll()) return;
  PublishIfNew(std::move(report));
}

void ReportMachine::OrderSamples(const Report& report) {
  const SamplingOrder before = std::exchange(
      sampling_,
      sampling_plan_.Step(WhomToSample(report), report.job.elapsed_s, pace_));
  // A short job may be over by the next renewal.
  if (before.ranks.empty() && !sampling_.ranks.empty()) RenewLease();
}

void ReportMachine::On(const report::TimeLimitTold& told) {
  time_limit_.Answer(told.limit, now_);
}

// No thread of ours in a plain task can restart a helper that was killed, so
// only the scheduler can tell that from a dead node.
void ReportMachine::AskAboutSilentNodes() {
  const RecordTable::Silent silent = records_.FindSilentTaskNodes();
  if (silent.nodes.empty() || role_.ask_which_are_down == nullptr ||
      silent.least_s > kLongestAskedSilence ||
      now_.s - last_s_.asked_about_nodes <
          std::max(kAskAboutNodesSeconds, silent.least_s / 8))
    return;
  last_s_.asked_about_nodes = now_.s;
  actions_.emplace_back(report::AskWhichAreDown{silent.nodes});
}

void ReportMachine::On(const report::DownNodesTold& told) {
  records_.NoteDown(told.nodes);
}

void ReportMachine::AskNodes(ReportState awaiting) {
  Enter(awaiting);
  records_.ExpectAnswers();
  actions_.emplace_back(report::SendRequest{Request::kStacks});
}

void ReportMachine::On(const report::RequestSent& sent) {
  if (sent.status.ok()) return;
  if (state_ == ReportState::kNearTimeLimit && saved_)
    return Publish(Judge(Occasion::kQuery), Stage::kInterim);
  if (state_ != ReportState::kAskingLastRecords)
    return Enter(ReportState::kLeading);
  Enter(ReportState::kFinishing);
  Read();
}

void ReportMachine::AwaitAnswers() {
  const double later_s =
      state_ == ReportState::kConfirmingHang ? pace_.LaterAnswers() : 0;
  // Nodes that poll seldom will not see the request in time. Their last records
  // have been under way since the launcher ended.
  const bool unaided =
      state_ == ReportState::kAskingLastRecords &&
      Pace{.nodes = records_.size()}.PollRequests() > deadline::kAnswer;
  const double waited_s = unaided ? now_.s - last_s_.launcher_ended : Waited();
  if (!records_.AllAnswered() && waited_s < deadline::kAnswer + later_s) return;
  records_.MarkUnanswered(deadline::kAnswer);
  if (state_ == ReportState::kAskingLastRecords) return Finish();
  if (state_ == ReportState::kConfirmingHang)
    return PublishIfNew(Judge(Occasion::kRoutine));
  Report report = Judge(Occasion::kQuery);
  if (state_ == ReportState::kNearTimeLimit && !IsWorthTelling(report))
    return Enter(ReportState::kLeading);
  Publish(std::move(report), Stage::kInterim);
}

// A node that has frozen may not be overdue for a minute and a half, and the
// job may be cancelled before then. A large job has a roll call instead.
bool ReportMachine::ShouldAskLateNodes() const {
  if (is_monitor() || pace_.IsLarge() || !records_.has_mpi() ||
      now_.s - last_s_.asked_late_nodes < pace_.Record(kNever))
    return false;
  const std::vector<const NodeRecord*> live = records_.LiveNodes();
  const auto is_late = [](const NodeRecord* node) {
    return IsLate(*node, node->silent_s) && !IsOverdue(*node);
  };
  return std::ranges::any_of(live, is_late) &&
         std::ranges::any_of(live, [&](const NodeRecord* node) {
           return !is_late(node) &&
                  LongestStandstill(*node) >= kSuspectStandstillSeconds;
         });
}

bool ReportMachine::CallRoll() {
  if (!pace_.IsLarge() || role_.wake_nodes == nullptr) return false;
  std::vector<const NodeRecord*> nodes =
      roll_call_.Begin(records_.LiveNodes(), pace_.timeout_s, now_);
  if (nodes.empty()) return false;
  actions_.emplace_back(report::WakeNodes{records_.launch(), std::move(nodes)});
  return true;
}

void ReportMachine::On(const report::NodesWoken& woken) {
  if (woken.possible) return Enter(ReportState::kCallingRoll);
  PublishIfNew(Judge(Occasion::kRoutine));
}

void ReportMachine::CloseRoll() {
  if (Waited() >= deadline::kStatusAnswer)
    records_.MarkAbsent(roll_call_.FindAbsent(records_.LiveNodes()));
  Enter(ReportState::kLeading);
  PublishIfNew(Judge(Occasion::kRoutine));
}

void ReportMachine::AfterInterim(const Publication& publication) {
  const Report& report = publication.report;
  if (report.outcome == Outcome::kHung) last_s_.timed_out = -kNever;
  // A program is not told of a standstill short of the timeout, unless it asks.
  if (report.job.occasion == Occasion::kQuery || !HasProblem(report) ||
      !IsProvisional(report, report.findings[0]))
    verdict_ = VerdictOf(report);
  if (state_ == ReportState::kNearTimeLimit) {
    Enter(ReportState::kLeading);
    if (report.outcome == Outcome::kRunning && IsWorthTelling(report))
      return Say(AnnounceVerdict(publication));
  }
  if (state_ == ReportState::kAnswering) {
    last_s_.answer = now_.s;
    Say({.text = AnnounceVerdict(publication).text});
    return Enter(ReportState::kLeading);
  }
  const bool failing = report.outcome == Outcome::kTerminated ||
                       report.outcome == Outcome::kCrashed;
  // The monitor reports only once the lease has been unattended for a while.
  const double known_since_s =
      now_.s - (is_monitor() ? election_.unchanged_s() : 0);
  failing_since_s_ =
      failing ? std::min(failing_since_s_, known_since_s) : kNever;
  const bool monitor_will_speak =
      role_.has_monitor &&
      now_.s - failing_since_s_ < deadline::kLauncherOverdue;
  for (Announcement& announcement :
       AnnounceInterim(publication, role_.settings, monitor_will_speak)) {
    named_the_report_ = true;
    Say(std::move(announcement));
  }
  const bool aborts =
      publication.saved.ok() && ShouldAbort(report, role_.settings.on_hang);

  if (state_ == ReportState::kHandingOver) return Enter(ReportState::kDone);
  if (state_ == ReportState::kConfirmingHang) {
    Enter(ReportState::kLeading);
    if (aborts) EndHungJob(report);
  } else if (state_ != ReportState::kLeading) {
    return;
  } else if (aborts && now_.s - last_s_.abort > deadline::kAbortAgain) {
    AskNodes(ReportState::kConfirmingHang);  // An abort cannot be undone.
  } else if (report.outcome == Outcome::kRunning) {
    AskForCpuProbe(report.job);
  }
}

void ReportMachine::AskForCpuProbe(const JobView& job) {
  if (now_.s - last_s_.probe <= Pace::ProbeCpus(job.elapsed_s) ||
      !WantsCpuProbe(job))
    return;
  last_s_.probe = now_.s;
  actions_.emplace_back(report::SendRequest{Request::kProbe});
}

void ReportMachine::EndHungJob(const Report& report) {
  last_s_.abort = now_.s;
  AwaitErrands();
  if (role_.settings.on_hang != OnHang::kRequeue || role_.site == nullptr)
    return Abort();
  if (report.exclude.empty()) {
    Say({"stays", kNoNodeToAvoidNotice});
    return Abort();
  }
  actions_.emplace_back(report::MoveJob{
      report.exclude, report.findings[0].title, /*is_hung=*/true});
}

void ReportMachine::On(report::HungJobStays) { Abort(); }

void ReportMachine::Abort() {
  Say({"abort", kAbortNotice});
  actions_.emplace_back(report::SendRequest{Request::kAbort});
}

}  // namespace mpiwatch
