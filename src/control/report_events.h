#ifndef MPIWATCH_CONTROL_REPORT_EVENTS_H_
#define MPIWATCH_CONTROL_REPORT_EVENTS_H_

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "control/announcements.h"
#include "model/launch.h"
#include "model/ledger.h"
#include "model/messages.h"
#include "model/report.h"

// What goes into a ReportMachine, and what comes out.

namespace mpiwatch::report {

// ---- Actions. They are done in order, and each that has an answer is answered
// before the next is begun.

struct ReadLease {};
struct WriteLease {
  Lease lease;
};
// The report that is saved now, with all its records.
struct ReadReport {
  bool even_if_final = false;
};
struct ReadRecords {
  bool with_launch = false;
};
struct CreateDirectory {};
struct SendRequest {
  Request::Kind kind = Request::kStacks;
};
// The records are the machine's own, and last until its next step.
struct WakeNodes {
  Launch launch;
  std::vector<const NodeRecord*> nodes;
};
struct PublishReport {
  std::shared_ptr<const Report> report;
};
struct Announce {
  Announcement announcement;
  // The keys of what was printed go with the records. This one cannot have been
  // among them.
  bool known_to_be_new = false;
};
struct RemoveRecords {};
struct RemoveDirectory {};
// These two only begin their work, which may hang for good.
struct RunVerdictCommand {
  std::string command;
};
struct EnterInLedger {
  std::string ledger;
  LedgerEntry entry;
};
// Gives them time to finish, before the job's end takes them with it.
struct AwaitErrands {
  double most_s = 0;
};
// Requeues the job, and prints that or why it cannot.
struct MoveJob {
  std::string bad_nodes;
  std::string cause;
  bool is_hung = false;  // It is answered only then, and only if the job stays.
};
// Prints why earlier attempts were requeued.
struct RecallMoves {};
// Unlike the others, these are answered when the scheduler gets round to it.
struct AskTimeLimit {};
struct AskWhichAreDown {
  std::vector<std::string> nodes;
};

using Action =
    std::variant<ReadLease, WriteLease, ReadReport, ReadRecords,
                 CreateDirectory, SendRequest, WakeNodes, PublishReport,
                 Announce, RemoveRecords, RemoveDirectory, RunVerdictCommand,
                 EnterInLedger, AwaitErrands, MoveJob, RecallMoves,
                 AskTimeLimit, AskWhichAreDown>;
using Actions = std::vector<Action>;

// ---- Events from outside

// The time that the machine asked for has come.
struct Wake {};

// This node has saved a record.
struct OwnRecordSaved {
  int lowest_rank = 0;
  bool urgent = false;     // A rank is held for it.
  bool timed_out = false;  // So the other nodes are likely to save one too.
  int likely_nodes = 1;    // If all have as many ranks as this one has so far.
  // If it is the job's only node and its ranks get on, no news can come before
  // its next record, which is due in this time.
  double rest_s = 0;
  std::optional<NodeRecord> last_record;  // If the node's ranks have all ended.
};

// By MPIWATCH_SIGNAL or the API.
struct ReportWanted {};

// This node is the root of a large job's tree, and has found a hang.
struct EarlyVerdict {
  std::shared_ptr<const Report> report;
};

// These two are only for the monitor.
struct LauncherSeen {
  Launch launch;  // With its latest troubles.
};
struct LauncherEnded {
  std::optional<int> exit_status;  // Missing if it was killed.
  bool has_records = false;
};

// ---- Answers to actions

struct LeaseRead {
  std::optional<Lease> lease;
};
struct LeaseWritten {
  absl::Status status;
};
struct ReportRead {
  Edition edition;
  std::optional<Report> report;
};
struct RecordsRead {
  // NotFound if the records have been removed.
  absl::StatusOr<RecordNews> news;
  std::optional<Launch> launch;
  std::optional<std::vector<SpawnedWorld>>
      spawned;  // If there is news of them.
};
struct RequestSent {
  absl::Status status;
};
struct NodesWoken {
  bool possible = false;
};
struct Published {
  std::shared_ptr<const Report> report;
  absl::Status status;  // Aborted if somebody else has published meanwhile.
};
struct Announced {
  std::string key;
  bool said = false;  // By us or by somebody else.
};
struct HungJobStays {};
struct TimeLimitTold {
  std::optional<TimeLimit> limit;
};

struct DownNodesTold {
  std::vector<std::string> nodes;
};

using Event =
    std::variant<Wake, OwnRecordSaved, ReportWanted, EarlyVerdict, LauncherSeen,
                 LauncherEnded, LeaseRead, LeaseWritten, ReportRead,
                 RecordsRead, RequestSent, NodesWoken, Published, Announced,
                 HungJobStays, TimeLimitTold, DownNodesTold>;

}  // namespace mpiwatch::report

#endif  // MPIWATCH_CONTROL_REPORT_EVENTS_H_
