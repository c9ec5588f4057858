#include "simulator/invariants.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "control/pace.h"
#include "model/host_list.h"
#include "model/json.h"

namespace mpiwatch::simulator {
namespace {

// What a message tells its reader, without the times that differ between
// printings.
std::string Subject(const std::string& text) {
  std::string line = text.substr(0, text.find('\n'));
  const size_t title = line.find("): ");
  if (!line.starts_with("mpiwatch: job 1 ") || title == std::string::npos)
    return line;
  std::string subject = line.substr(title + 3);
  const bool terminated = absl::StrContains(line, "TERMINATED");
  if (!subject.starts_with("no")) return subject;
  return terminated ? "terminated without a finding" : "no finding";
}

}  // namespace

void Invariants::Violate(int rule, const std::string& what) {
  violations_.push_back(absl::StrCat(rule, ": ", what));
  scheduler_.LogOf("VIOLATION").Line(violations_.back());
}

void Invariants::OnSaved(const std::string& directory,
                         const std::string& json) {
  absl::StatusOr<Report> report = ParseReport(json);
  if (!report.ok()) return Violate(1, "a saved report cannot be read");
  scheduler_.LogOf("saved").Line(report->verdict);
  if (directory != kJobDirectory)
    return Violate(1, "a second report was begun in " + directory);
  if (saved_) CheckSuccession(*saved_, *report);
  OnShown(*report);
  saved_ = *std::move(report);
}

void Invariants::OnShown(const Report& report) {
  CheckCoverage(report);
  CheckBlame(report);
}

void Invariants::CheckSuccession(const Report& before, const Report& after) {
  // Only the launcher has anything to add to a final report: how it ended.
  const Launch& known = before.job.launch;
  const Launch& now = after.job.launch;
  const bool adds_end =
      (now.ended && !known.ended) ||
      (now.exit_status.value_or(0) != 0 && known.exit_status.value_or(0) == 0);
  if (before.edition.final() && (!after.edition.final() || !adds_end))
    Violate(1, "a final report was replaced");

  for (const Finding& finding : before.findings) {
    if (finding.severity != Severity::kCritical || !IsTrue(finding)) continue;
    if (std::ranges::none_of(after.findings, [&](const Finding& later) {
          return later.kind == finding.kind && IsTrue(later) &&
                 later.severity != Severity::kNote;
        }))
      Violate(2, absl::StrCat(NameOf(finding.kind), " was withdrawn"));
    // Killing a hung job does not mend it.
    if (before.outcome == Outcome::kHung && after.outcome != Outcome::kHung)
      Violate(2, absl::StrCat("a hung job became ", NameOf(after.outcome)));
  }
}

bool Invariants::IsTrue(const Finding& finding) const {
  if (!job_.incident_since_s() ||
      std::ranges::count(finding.ranks, scenario_.incident_rank) == 0)
    return false;
  switch (scenario_.incident) {
    case Incident::kRankStuck:
    case Incident::kSerialPhase:
      return finding.kind == Kind::kRankStuck;
    case Incident::kDeadlock:
      return finding.kind == Kind::kDeadlock;
    case Incident::kRankFaults:
    case Incident::kRankAborts:
      return finding.kind == Kind::kRankDied;
    case Incident::kRankExits:
      return finding.kind == Kind::kRankDied || finding.kind == Kind::kRankLeft;
    case Incident::kNodeFreezes:
    case Incident::kNodeCrashes:
      return finding.kind == Kind::kNodeSilent;
    default:
      // A rank that is killed outright may look like all those killed after it.
      return false;
  }
}

void Invariants::CheckCoverage(const Report& report) {
  if (!absl::StrContains(report.verdict, "no problem found")) return;
  const bool completed = report.outcome == Outcome::kCompleted;
  for (const Host& host : job_.hosts()) {
    const auto node =
        std::ranges::find(report.job.nodes, host.name, &NodeRecord::name);
    if (node == report.job.nodes.end() ||
        std::ssize(node->ranks) != scenario_.ranks_per_node) {
      Violate(3, "no problem found, with no record of a node's ranks");
    } else if ((!node->done || node->last_record_lost) &&
               (completed || report.job.elapsed_s - node->elapsed_s >
                                 3 * node->interval_s + 1)) {
      Violate(3, "no problem found, in a time past a node's last record");
    }
  }
  if (completed && !scenario_.tasks && !job_.work_done())
    Violate(3, "a job that had not done its work completed with no problem");
}

void Invariants::CheckBlame(const Report& report) {
  std::vector<std::string> blamed =
      ParseHosts(report.exclude).value_or(std::vector<std::string>());
  for (const Finding& finding : report.findings) {
    if (finding.kind == Kind::kNodeSilent || finding.node_at_fault)
      blamed.insert(blamed.end(), finding.nodes.begin(), finding.nodes.end());
  }
  for (const Host& host : job_.hosts()) {
    if (!host.unhealthy && std::ranges::count(blamed, host.name) > 0)
      Violate(4, absl::StrCat("a healthy node is blamed in a ",
                              NameOf(report.outcome), " job"));
  }
}

void Invariants::OnPrinted(const std::string& text, const FileClient& files) {
  scheduler_.LogOf("stderr").Line(text);
  stderr_ += text;
  if (!hang_told_at_s_ && absl::StrContains(text, "HUNG"))
    hang_told_at_s_ = scheduler_.now_s();
  if (absl::StrContains(text, "no rank has been seen") &&
      std::ranges::any_of(job_.hosts(), [&](const Host& host) {
        return &host.files == &files;
      }))
    Violate(3, "a node with ranks printed that none has been seen");
  Printed& printed = printed_[Subject(text)];
  // Those who cannot use the job directory cannot know what the others have
  // said.
  printed.uncoordinated |= files.ever_failed();
  // A signal that asks for a report reaches each node, and a frozen one late.
  if (++printed.times > 1 + reports_asked_ * scenario_.nodes &&
      !printed.uncoordinated)
    Violate(1, "printed twice: " + Subject(text));
}

void Invariants::OnHoldRanOut(const Rank& rank) {
  // The other holds are meant to run out when the files are slow.
  if ((rank.hold == Hold::kForReport || rank.hold == Hold::kForExport) &&
      !rank.host->helper_disturbed && rank.host->helper->runs())
    Violate(5, "a helper that was running did not let its rank go in time");
}

void Invariants::OnLauncherHoldRanOut(bool monitor_disturbed) {
  if (!monitor_disturbed)
    Violate(5,
            "a monitor that was running did not let the launcher go in time");
}

void Invariants::OnEnded(const std::string& whom, OnHang own_setting) {
  if (!ended_by_us_at_s_) ended_by_us_at_s_ = scheduler_.now_s();
  if (own_setting == OnHang::kReport)
    Violate(5, whom + " was ended against its settings");
  // A hang can end between the last look and the order.
  if (!job_.blocked_since_s() && scenario_.incident_lasts_s == kNever)
    Violate(5, whom + " was ended in a job that was getting on");
}

bool Invariants::WasPrinted(const std::string& word) const {
  return absl::StrContains(stderr_, word);
}

void Invariants::AtEnd(const ScriptedLauncher& launcher,
                       const FileServer& server,
                       const std::optional<Report>& saved_by_job,
                       const std::optional<Report>& rebuilt) {
  if (server.directories.at(kParentDirectory).size() > 1)
    Violate(1, "a second job directory was made");
  if (!scenario_.IsFriendly()) return;
  const auto expect = [&](bool holds, const char* what) {
    if (!holds) Violate(6, what);
  };
  const auto names_incident = [&](const std::optional<Report>& report) {
    return report && !report->findings.empty() && IsTrue(report->findings[0]);
  };
  const double ended_s = std::min(launcher.killing_since_s().value_or(kNever),
                                  ended_by_us_at_s_.value_or(kNever));
  const double struck_s = job_.incident_since_s().value_or(kNever);
  const Incident incident = scenario_.incident;

  if (ended_s == kNever && job_.work_done()) {
    expect(saved_by_job && saved_by_job->edition.final() &&
               saved_by_job->outcome == Outcome::kCompleted &&
               saved_by_job->job.watched_ranks == scenario_.ranks(),
           "a job that completed has no whole and final report");
    expect(WasPrinted("completed in"), "a job that completed was not told so");
    expect(incident != Incident::kLateFailure || !scenario_.has_monitor ||
               WasPrinted("status 3"),
           "a late failure was not printed");
    for (const Rank& rank : job_.ranks()) {
      const Rank& first =
          job_.ranks()[rank.number - rank.number % scenario_.ranks_per_node];
      expect(incident != Incident::kNoFinalize ||
                 std::abs(rank.ended_at_s - first.ended_at_s) < 0.002,
             "ranks without MPI_Finalize did not leave together");
    }
  }
  const bool hangs =
      incident == Incident::kRankStuck || incident == Incident::kDeadlock ||
      (incident == Incident::kNodeFreezes && scenario_.nodes > 1);
  if (hangs && scenario_.ranks() > 1 && struck_s > 0.5 &&
      ended_s > struck_s + scenario_.settings.timeout_s + 5) {
    expect(names_incident(saved_by_job) && WasPrinted("HUNG"),
           "a hang was not reported within five seconds of its timeout");
  }
  if (hangs && incident != Incident::kNodeFreezes && scenario_.ranks() > 1 &&
      struck_s > 0.5 && ended_s > struck_s + 8 && ended_s != kNever) {
    expect(names_incident(saved_by_job),
           "a long standstill was not in the report when the job was killed");
  }
  if (hangs && incident == Incident::kNodeFreezes && ended_s != kNever &&
      scenario_.incident_lasts_s == kNever && ended_s > struck_s + 75) {
    expect(saved_by_job &&
               (names_incident(saved_by_job) ||
                absl::StrContains(saved_by_job->verdict, "went unheard")),
           "a node that had long been frozen was not in the report when the "
           "job was killed");
  }
  // A large job learns its limit only at its reporter's second round.
  const Pace pace = {scenario_.settings.timeout_s, scenario_.nodes};
  if (scenario_.at_time_limit() && scenario_.scheduler_answers_s < 5 &&
      (!pace.IsLarge() || scenario_.limit_s > 15 + 2 * pace.Lease()) &&
      ended_s == scenario_.limit_s && !job_.work_done() && !scenario_.tasks &&
      incident != Incident::kNodeFreezes &&
      incident != Incident::kNodeCrashes) {
    expect(WasPrinted("near its time limit") || WasPrinted("HUNG"),
           "the verdict was not printed before the time limit");
    expect(scheduler_asked_ == 1, "the scheduler was asked too often");
  }
  if ((incident == Incident::kRankFaults || incident == Incident::kRankAborts ||
       incident == Incident::kRankExits) &&
      struck_s + 0.2 < scenario_.limit_s && struck_s <= ended_s) {
    expect(names_incident(rebuilt),
           "a crash cannot be told from what was saved");
    // If the launcher deadlocks, the monitor must wait for the lease to expire.
    const double takeover_s = pace.IsLarge() && scenario_.launcher_deadlocks
                                  ? 4 * pace.LeaseExpiry()
                                  : 0;
    expect(!scenario_.has_monitor || scenario_.tasks || WasPrinted("CRASHED") ||
               struck_s + 16 + takeover_s > scenario_.limit_s,
           "a crash was not printed");
  }
  if (launcher.warned_all() && !scenario_.tasks && struck_s == kNever &&
      !job_.work_done() && ended_s == scenario_.limit_s && ended_s > 0.5) {
    expect(saved_by_job && saved_by_job->outcome != Outcome::kRunning,
           "SIGTERM was not in the report before the helpers were killed");
  }
}

}  // namespace mpiwatch::simulator
