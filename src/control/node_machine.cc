#include "control/node_machine.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/deadlines.h"
#include "control/abort_policy.h"
#include "model/words.h"

namespace mpiwatch {
namespace {

// Between looks while ranks start or leave, and while one is held for a record.
constexpr double kBusyLookSeconds = 0.02;
constexpr double kUrgentLookSeconds = 0.002;

// A short job needs every sample that it can get.
constexpr double kEarlyLookSeconds = 0.125;
constexpr double kSettlingSeconds = 10;

// More ranks than this take a while to start, and each record of them is dear.
// So those that arrive within this time share one.
constexpr int kFewRanks = 8;
constexpr double kArrivalSeconds = 1;

constexpr double kTimeoutsForLastWord = 5;

// So many nodes can slow down a file server by themselves, and would then flood
// the job's output.
constexpr int kNodesOfACrowd = 100;

// Errors that a shared file system gives every node alike.
bool IsCommonToNodes(const absl::Status& status, int nodes) {
  return absl::IsDeadlineExceeded(status) ? nodes >= kNodesOfACrowd
                                          : !absl::IsUnknown(status);
}

bool IsFinalizedOrGone(const RankMachine* rank) {
  return rank->phase() == Phase::kFinalized ||
         rank->state() == RankState::kGone;
}

// The launcher's SIGKILL soon follows a signal, but not MPI_Abort or an exit.
double NamingSecondsFor(const RankMachine& rank) {
  return rank.hold() != Hold::kForReport && rank.ending() &&
                 rank.ending()->kind != EndKind::kAbort
             ? deadline::kNamingUnderSignal
             : deadline::kNaming;
}

}  // namespace

NodeMachine::NodeMachine(Settings settings, Time now,
                         NodeSurroundings surroundings)
    : settings_(std::move(settings)),
      surroundings_(surroundings),
      started_at_s_(now.s),
      entered_at_s_(now.s),
      pace_{settings_.timeout_s},
      // Milliseconds since boot, and so above the sequence of a killed helper
      // whose file this one takes over.
      sequence_(static_cast<uint64_t>(now.s * 1000)) {}

node::Actions NodeMachine::Step(node::Event event, Time now) {
  node::Actions actions;
  std::visit([&](auto& happened) { On(happened, now, actions); }, event);
  return actions;
}

double NodeMachine::NextLookSeconds(Time now) const {
  if (state_ == NodeState::kLingering) return pace_.Look();
  if (state_ == NodeState::kExporting) return kUrgentLookSeconds;
  if (state_ == NodeState::kAwaitingReport)
    return now.s - entered_at_s_ < deadline::kExitHold ? kBusyLookSeconds
                                                       : pace_.Look();
  if (schedule_.wanted() && schedule_.SecondsToWait(now, pace_) < 1)
    return schedule_.urgent() ? kUrgentLookSeconds : kBusyLookSeconds;
  const double age_s = now.s - started_at_s_;
  if (all_finalized_ || !held_.empty()) return kBusyLookSeconds;
  // Ranks are adopted at looks. No more are to come once MPI_Init has returned,
  // or if it is the whole job that waits in that call. Many take seconds
  // anyway.
  if (age_s < deadline::kCheckIn) {
    return calm_ || whole_job_in_init_ || many_are_starting_
               ? std::min(kEarlyLookSeconds, pace_.Look())
               : kBusyLookSeconds;
  }
  return calm_ && age_s > kSettlingSeconds ? pace_.CalmLook() : pace_.Look();
}

void NodeMachine::Enter(NodeState state, Time now) {
  state_ = state;
  entered_at_s_ = now.s;
}

void NodeMachine::On(const node::Look& look, Time now, node::Actions& actions) {
  switch (state_) {
    case NodeState::kAwaitingRanks:
      if (!look.directory.empty()) {
        directory_.last_save.directory = look.directory;
        Enter(NodeState::kWatching, now);
        actions.emplace_back(node::StartSaver{std::string(look.directory)});
        Serve(look, now, actions);
      } else if (now.s - entered_at_s_ > deadline::kHelperStart) {
        Enter(NodeState::kExited, now);
        actions.emplace_back(node::DismissRanks{});
      }
      break;
    case NodeState::kWatching:
    case NodeState::kExporting:
    case NodeState::kClosing:
    case NodeState::kAwaitingReport:
      Serve(look, now, actions);
      break;
    case NodeState::kLingering:
      if (reporter_.finished || now.s - entered_at_s_ > deadline::kHelperLinger)
        Enter(NodeState::kExited, now);
      break;
    case NodeState::kExited:
      break;
  }
}

// One look, for as long as the node has ranks.
void NodeMachine::Serve(const node::Look& look, Time now,
                        node::Actions& actions) {
  all_finalized_ =
      !look.ranks.empty() && std::ranges::all_of(look.ranks, IsFinalizedOrGone);
  const auto all_are = [&](Phase earliest, Phase latest) {
    return std::ranges::all_of(look.ranks, [&](const RankMachine* rank) {
      return rank->phase() >= earliest && rank->phase() <= latest &&
             !rank->ending();
    });
  };
  whole_job_in_init_ = std::ssize(look.ranks) == look.job_size &&
                       all_are(Phase::kInInit, Phase::kInInit);
  many_are_starting_ = std::ssize(look.ranks) > kFewRanks &&
                       all_are(Phase::kBeforeInit, Phase::kInInit);
  SetPace(look, now);
  calm_ = !look.ranks.empty() &&
          std::ranges::all_of(look.ranks, [&](const RankMachine* rank) {
            return !rank->last_look().task &&
                   rank->last_look().timeout_s == 0 &&
                   rank->phase() == Phase::kRunning && !rank->ending() &&
                   rank->progress().still_s() <= pace_.OrdinaryPause();
          });
  CheckDirectory(look, now);
  if (look.arrivals && std::ssize(look.ranks) > kFewRanks) {
    schedule_.ShortenInterval(std::max(kArrivalSeconds, pace_.SoonestRecord()));
  } else if (look.arrivals) {
    schedule_.Want(now, deadline::kNaming);
  }
  if (look.news) schedule_.Want(now, deadline::kNaming);
  if (look.woken) actions.emplace_back(node::ReadRequest{});
  if (pace_.IsLarge()) {
    NoteTimeouts(look, now);
    NoteDeaths(look, now);
  }
  if (std::exchange(reports_asked_, look.reports_asked) < look.reports_asked)
    actions.emplace_back(node::AskForReport{});
  if (const node::RecordSaved& saved = directory_.last_save; saved.sequence > 0)
    actions.emplace_back(node::PostVerdict{
        reporter_.verdict, name_, saved.status.ok() ? saved.directory : ""});
  if (abort_ == Abort::kRequested) WeighAbort(look);
  NoteHolds(look, now, actions);
  Advance(look, now, actions);
  prints_.Step(look.ranks, now, actions);
  if (MayDismissRanks(look, now)) {
    Enter(ShouldLinger(look) ? NodeState::kLingering : NodeState::kExited, now);
    actions.emplace_back(node::DismissRanks{.helper_exits_first =
                                                surroundings_.in_slurm_cgroup &&
                                                state_ == NodeState::kExited});
    return;
  }
  ReleaseHolds(look, now, actions);
  // The ranks first print why they are ended.
  if (abort_ == Abort::kOrdered && prints_.idle())
    actions.emplace_back(node::EndRanks{});
}

// A file is no reason to end a job. Our own settings must allow it, and our own
// ranks must show the hang. The reporter asks again while that lasts.
void NodeMachine::WeighAbort(const node::Look& look) {
  // The nodes of one hang reach its timeout at slightly different moments.
  const bool sees_hang =
      std::ranges::any_of(look.ranks, [&](const RankMachine* rank) {
        return rank->HasPassedTimeout(pace_.timeout_s, 0.9);
      });
  abort_ = settings_.on_hang != OnHang::kReport && sees_hang ? Abort::kOrdered
                                                             : Abort::kNo;
}

void NodeMachine::SetPace(const node::Look& look, Time now) {
  double longest_wait_s = 0;
  for (const RankMachine* rank : look.ranks)
    longest_wait_s =
        std::max(longest_wait_s, rank->progress().longest_wait_s());
  pace_ = {
      std::max(reporter_.pace.timeout_s, settings_.Timeout(longest_wait_s)),
      std::max(reporter_.pace.nodes, 1)};
  // Until a lease says, we take the other nodes to be like this one. That needs
  // all of our own ranks, which MPI_Init waits for.
  if (reporter_.pace.nodes <= 1 && !look.ranks.empty() &&
      (look.ranks[0]->phase() == Phase::kRunning ||
       now.s - started_at_s_ > deadline::kHelperStart)) {
    pace_.nodes =
        std::max(1, look.job_size / static_cast<int>(look.ranks.size()));
  }
}

void NodeMachine::CheckDirectory(const node::Look& look, Time now) {
  const bool same_operation =
      std::exchange(directory_.operation, look.saver_operation) ==
          look.saver_operation &&
      look.saver_operation != 0;
  directory_.blocked_s =
      same_operation ? directory_.blocked_s + look.interval.seconds : 0;
  const double patience_s =
      state_ >= NodeState::kClosing
          ? deadline::kBlockedAtEnd
          : std::clamp(pace_.timeout_s, deadline::kBlockedAtEnd,
                       deadline::kBlocked);
  const node::RecordSaved& saved = directory_.last_save;
  directory_.trouble =
      directory_.blocked_s > patience_s + pace_.Queueing()
          ? absl::DeadlineExceededError("its file system does not answer")
          : saved.status;
  const bool cannot_save =
      !saved.status.ok() || directory_.blocked_s > pace_.UrgentRecord();
  if (cannot_save) outage_log_.NoteTrouble(now);
  if (cannot_save || look.interval.suspended) unsteady_at_s_ = now.s;
  if (directory_.trouble.ok()) return;

  // Of trouble that all nodes share, only the first node speaks.
  const bool first_node =
      !look.ranks.empty() && look.ranks[0]->last_look().rank == 0;
  if (!look.from_outside &&
      (first_node || saved.others_can_write ||
       !IsCommonToNodes(directory_.trouble, pace_.nodes)) &&
      !std::exchange(directory_.complained, true)) {
    prints_.Add(Printable(absl::StrCat(
                    "mpiwatch: ", name_, " cannot write to ", saved.directory,
                    ": ", directory_.trouble.message(),
                    ". The job goes on; set MPIWATCH_DIR to another place.")) +
                    "\n",
                PrintQueue::From::kNode);
  }
  if (last_record_) JudgeAlone(*std::exchange(last_record_, std::nullopt));
}

// A node knows by itself when it has stood still for the timeout. It says so at
// once: for its first rank, and again for its last.
void NodeMachine::NoteTimeouts(const node::Look& look, Time now) {
  const int64_t count =
      std::ranges::count_if(look.ranks, [&](const RankMachine* rank) {
        return rank->HasPassedTimeout(pace_.timeout_s);
      });
  const TimedOut before = std::exchange(
      timed_out_, count == 0                       ? TimedOut::kNone
                  : count < std::ssize(look.ranks) ? TimedOut::kSome
                                                   : TimedOut::kAll);
  timed_out_when_saved_ = std::min(timed_out_when_saved_, timed_out_);
  if (timed_out_ > before) schedule_.WantPromptly(now, deadline::kNaming);
}

// A rank that was killed outright is not held for its record. The launcher is
// about to kill the other ranks, and Slurm may kill us with them.
void NodeMachine::NoteDeaths(const node::Look& look, Time now) {
  const int64_t count =
      std::ranges::count_if(look.ranks, &RankMachine::Vanished);
  if (std::exchange(vanished_ranks_, count) < count)
    schedule_.WantPromptly(now, deadline::kNaming);
}

void NodeMachine::NoteHolds(const node::Look& look, Time now,
                            node::Actions& actions) {
  std::map<pid_t, HeldRank> before = std::exchange(held_, {});
  bool call_has_failed = false;
  for (const RankMachine* rank : look.ranks) {
    if (rank->hold() == Hold::kNone) continue;
    const pid_t pid = rank->last_look().pid;
    HeldRank& held = held_[pid] = before[pid];
    if (held.hold == rank->hold()) continue;
    held = {rank->hold(), now.s};
    // A rank that has finalized needs no record of its own: it will be in the
    // node's last one.
    if (held.hold == Hold::kForExport || rank->phase() == Phase::kFinalized ||
        state_ == NodeState::kAwaitingReport)
      continue;
    held.sequence = sequence_ + 1;
    schedule_.WantUrgently(now, NamingSecondsFor(*rank));
    call_has_failed |= rank->ending() && rank->ending()->mpi_error;
  }
  // Its cause is told by call sites, and this record may be the last.
  if (call_has_failed) actions.emplace_back(node::FindNames{});
}

// Moves towards the node's end, and asks for each record that is due.
void NodeMachine::Advance(const node::Look& look, Time now,
                          node::Actions& actions) {
  const auto any_rank = [&](auto holds) {
    return std::ranges::any_of(look.ranks, holds);
  };
  switch (state_) {
    case NodeState::kWatching:
      if (route_ == Route::kFiles && any_rank([](const RankMachine* rank) {
            return rank->hold() == Hold::kForExport;
          })) {
        Enter(NodeState::kExporting, now);
        actions.emplace_back(node::FindNames{});
      } else if (!any_rank([&](const RankMachine* rank) {
                   return !rank->Finished(now);
                 })) {
        Enter(NodeState::kClosing, now);
        schedule_.WantUrgently(now, deadline::kNaming);
        if (RacesWithSlurm(look)) {
          actions.emplace_back(node::MakeRecord{});
        } else {
          actions.emplace_back(node::FindNames{});
        }
      } else if (schedule_.WantedOneIsDue(now, pace_, look.named) ||
                 schedule_.RoutineOneIsDue(
                     now, pace_, any_rank([&](const RankMachine* rank) {
                       return rank->NearTimeout(pace_.timeout_s);
                     }))) {
        actions.emplace_back(node::MakeRecord{});
      }
      break;
    case NodeState::kExporting:
      if (look.named || now.s - entered_at_s_ >= deadline::kNaming)
        actions.emplace_back(node::MakeRecord{node::RecordUse::kExport});
      break;
    case NodeState::kClosing:
      if (schedule_.WantedOneIsDue(now, pace_, look.named))
        actions.emplace_back(node::MakeRecord{});
      break;
    case NodeState::kAwaitingReport:
      if (OwesLastWord(look, now) &&
          schedule_.RoutineOneIsDue(now, pace_, true))
        actions.emplace_back(node::MakeRecord{});
      break;
    default:
      break;
  }
}

// The successor of a killed helper has one task: to say that the node is no
// longer watched. Until that is saved the node looks frozen, so it keeps
// trying.
bool NodeMachine::OwesLastWord(const node::Look& look, Time now) const {
  const node::RecordSaved& saved = directory_.last_save;
  return look.abandoned &&
         (saved.sequence != sequence_ || !saved.status.ok()) &&
         now.s - entered_at_s_ < kTimeoutsForLastWord * pace_.timeout_s;
}

void NodeMachine::On(node::RecordMade& made, Time now, node::Actions& actions) {
  NodeRecord& record = made.record;
  name_ = record.name;
  record.sequence = ++sequence_;
  // Whoever asked stops waiting at the answer, so that must have the stacks.
  if (!schedule_.PromptOneWillFollow(now, made.named))
    requests_answered_ = requests_heard_;
  record.requests_answered = requests_answered_;
  record.timeout_s = settings_.Timeout(record.longest_ordinary_wait_s);
  record.steady_since_s =
      std::max(0.0, record.elapsed_s - (now.s - unsteady_at_s_));
  record.interval_s =
      calm_ || many_are_starting_
          ? pace_.CalmRecord(record.elapsed_s,
                             static_cast<double>(record.ranks.size()))
          : pace_.Record(record.elapsed_s);
  if (record.tasks) record.outages = outage_log_.outages();

  if (made.use == node::RecordUse::kExport) {
    // Every rank of the job is in MPI_Finalize by now.
    Enter(NodeState::kWatching, now);
    record.done = true;
    for (RankRecord& rank : record.ranks) {
      rank.phase = Phase::kFinalized;
      rank.standstill.reset();
    }
    const bool has_rank_0 = !record.ranks.empty() && record.ranks[0].rank == 0;
    route_ = has_rank_0 ? Route::kGathersOverMpi : Route::kSentOverMpi;
    if (!has_rank_0)
      actions.emplace_back(node::ExportRecord{std::move(record)});
    return;
  }

  if (state_ == NodeState::kClosing) {
    state_ = NodeState::kAwaitingReport;  // Its deadline runs from kClosing.
    record.done = !record.abandoned;
  }
  const bool urgent = schedule_.urgent();
  schedule_.NoteMade(record, now, pace_, made.named);
  if (!directory_.trouble.ok()) {
    JudgeAlone(record);
  } else if (record.done) {
    last_record_ = record;
  }
  if (route_ != Route::kSentOverMpi) {
    const bool gathered = record.done && route_ == Route::kGathersOverMpi;
    const bool timed_out =
        std::exchange(timed_out_when_saved_, timed_out_) < timed_out_;
    actions.emplace_back(node::SaveRecord{
        std::move(record), urgent, gathered, timed_out,
        timed_out && settings_.on_hang != OnHang::kReport, calm_});
  }
}

void NodeMachine::JudgeAlone(const NodeRecord& record) {
  LoneReport::Conclusion conclusion =
      lone_report_.Judge(record, pace_.timeout_s, settings_.on_hang);
  if (!conclusion.text.empty())
    prints_.Add(std::move(conclusion.text), PrintQueue::From::kNode);
  if (conclusion.abort &&
      std::exchange(abort_, Abort::kOrdered) != Abort::kOrdered)
    prints_.Add(kAbortNotice, PrintQueue::From::kNode);
}

// If a node's only rank fails without waiting for us, we must save a record and
// exit before Slurm reaps it. Slurm would kill us and sleep for a second, which
// changes how the other ranks end.
bool NodeMachine::RacesWithSlurm(const node::Look& look) const {
  return surroundings_.in_slurm_cgroup && surroundings_.has_monitor &&
         !look.from_outside && look.ranks.size() == 1 &&
         look.ranks[0]->FailedUnannounced();
}

bool NodeMachine::MayDismissRanks(const node::Look& look, Time now) const {
  if (state_ != NodeState::kAwaitingReport || OwesLastWord(look, now))
    return false;
  if (RacesWithSlurm(look) && (directory_.last_save.sequence == sequence_ ||
                               now.s - entered_at_s_ > deadline::kDeathHold))
    return true;
  const bool nothing_to_await = !reporter_.needs_ranks ||
                                !directory_.trouble.ok() ||
                                route_ == Route::kSentOverMpi || look.abandoned;
  return prints_.idle() &&
         (nothing_to_await || now.s - entered_at_s_ > deadline::kRelease);
}

bool NodeMachine::ShouldLinger(const node::Look& look) const {
  // Slurm kills what is left in a step's cgroup, and then sleeps for a second
  // before it tells srun of the tasks' end. Standing by is not worth that.
  const bool only_stands_by = !reporter_.needs_ranks;
  if (surroundings_.in_slurm_cgroup && (only_stands_by || RacesWithSlurm(look)))
    return false;
  return directory_.trouble.ok() && !look.abandoned &&
         route_ != Route::kSentOverMpi && !reporter_.finished;
}

void NodeMachine::ReleaseHolds(const node::Look& look, Time now,
                               node::Actions& actions) {
  const bool can_save =
      directory_.trouble.ok() && route_ != Route::kSentOverMpi;
  for (const RankMachine* rank : look.ranks) {
    const auto entry = held_.find(rank->last_look().pid);
    if (entry == held_.end()) continue;
    const HeldRank& held = entry->second;
    // With no directory, a rank waits for what the node says by itself.
    const bool saved = can_save ? directory_.last_save.sequence >= held.sequence
                                : sequence_ >= held.sequence && prints_.idle();
    // The last ranks to leave stay to print the verdict. Ranks that finalize or
    // exit together each wait a moment to see whether they are the last.
    const bool may_be_last =
        state_ >= NodeState::kClosing || rank->MayBeFirstToLeave(now) ||
        (rank->phase() == Phase::kFinalized && all_finalized_);
    const bool stays =
        held.hold == Hold::kUntilDeath ||
        (held.hold == Hold::kForReport && may_be_last) ||
        (held.hold == Hold::kForExport && route_ == Route::kFiles);
    if ((saved && !stays) || now.s - held.since_s > deadline::kRelease) {
      actions.emplace_back(node::ReleaseRank{entry->first});
      held_.erase(entry);
    }
  }
}

void NodeMachine::On(node::RecordSaved& saved, Time now, node::Actions&) {
  if (saved.status.ok()) outage_log_.NoteSaved(now);
  directory_.last_save = std::move(saved);
}

void NodeMachine::On(const node::RequestArrived& request, Time now,
                     node::Actions& actions) {
  if (state_ >= NodeState::kAwaitingReport) return;
  if (request.kind == Request::kAbort && abort_ == Abort::kNo)
    abort_ = Abort::kRequested;
  if (request.kind == Request::kProbe) actions.emplace_back(node::ProbeCpus{});
  if (request.kind == Request::kStacks || request.kind == Request::kReport)
    actions.emplace_back(node::TakeSnapshots{});
  ++requests_heard_;
  schedule_.WantPromptly(now, deadline::kNaming);
}

void NodeMachine::On(node::PrintWanted& wanted, Time, node::Actions& actions) {
  if (state_ >= NodeState::kLingering) {
    actions.emplace_back(node::AnswerReporter{false});
  } else {
    prints_.Add(std::move(wanted.text), PrintQueue::From::kReporter);
  }
}

void NodeMachine::On(node::ReporterNews& news, Time, node::Actions& actions) {
  if (news.sampling != reporter_.sampling && HasRanks())
    actions.emplace_back(node::SampleStacks{news.sampling});
  reporter_ = std::move(news);
}

}  // namespace mpiwatch
