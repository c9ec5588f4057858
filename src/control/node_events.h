#ifndef MPIWATCH_CONTROL_NODE_EVENTS_H_
#define MPIWATCH_CONTROL_NODE_EVENTS_H_

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "control/pace.h"
#include "control/rank_machine.h"
#include "model/messages.h"
#include "model/node_record.h"

// What goes into a NodeMachine, and what comes out.

namespace mpiwatch::node {

// ---- Events

// The helper has looked at all its ranks.
struct Look {
  AwakeClock::Interval interval;              // Since the last look.
  std::span<const RankMachine* const> ranks;  // Sorted.
  std::string_view directory;  // The job's. Empty until a rank is adopted.
  bool abandoned = false;      // All that were adopted have been withdrawn.
  bool from_outside = false;   // They are tasks that did not ask for it.
  int job_size = 0;
  bool arrivals = false;  // Ranks have been adopted since the last look.
  bool news = false;      // Worth a record ahead of time.
  bool named = false;     // No stack is being copied or named.
  bool woken = false;     // For a request, or for a roll call.
  uint32_t reports_asked = 0;
  // Identifies the file operation that the saver is in. 0 if it is in none.
  uint64_t saver_operation = 0;
};

enum class RecordUse { kSave, kExport };

// The answer to MakeRecord.
struct RecordMade {
  RecordUse use = RecordUse::kSave;
  NodeRecord record;
  bool named = false;
};

// The saver has written a record, or failed to.
struct RecordSaved {
  uint64_t sequence = 0;
  absl::Status status;
  bool others_can_write = false;
  std::string directory;
};

struct RequestArrived {
  Request::Kind kind = Request::kStacks;
};

// The reporter has a message for stderr, and waits for AnswerReporter.
struct PrintWanted {
  std::string text;
};

struct ReporterNews {
  Pace pace = {0, 0};  // The whole job's, once a lease has told it.
  LatestVerdict verdict;
  bool needs_ranks = true;  // It may still have something to print.
  bool finished = false;
  SamplingOrder sampling;
  bool operator==(const ReporterNews&) const = default;
};

using Event = std::variant<Look, RecordMade, RecordSaved, RequestArrived,
                           PrintWanted, ReporterNews>;

// ---- Actions

struct StartSaver {
  std::string directory;
};
// Starts to look up the names that a record would need now.
struct FindNames {};
struct MakeRecord {
  RecordUse use = RecordUse::kSave;
};
struct SaveRecord {
  NodeRecord record;
  bool urgent = false;
  bool gathered = false;  // MPI has brought the other nodes' records here.
  // In a large job: a standstill has just reached the timeout, and because of
  // that an order to abort may follow.
  bool timed_out = false;
  bool expects_abort = false;
  bool calm = false;  // All ranks are in MPI's running phase, and get on.
};
struct ReadRequest {};
// Hands the record to a rank, for MPIWATCH_REDUCE=mpi.
struct ExportRecord {
  NodeRecord record;
};
struct TakeSnapshots {};
struct ProbeCpus {};
struct SampleStacks {
  SamplingOrder order;  // It replaces the one before.
};
struct AskForReport {};
// Tells every rank what the API may pass on to the program.
struct PostVerdict {
  LatestVerdict verdict;
  std::string node;
  std::string directory;
  bool operator==(const PostVerdict&) const = default;
};
struct Print {
  pid_t rank_pid = 0;
  std::string text;
};
struct AnswerReporter {
  bool printed = false;
};
struct ReleaseRank {
  pid_t pid = 0;
};
struct EndRanks {};
// Lets all ranks go for good.
struct DismissRanks {
  bool helper_exits_first = false;
};

using Action =
    std::variant<StartSaver, FindNames, MakeRecord, SaveRecord, ReadRequest,
                 ExportRecord, TakeSnapshots, ProbeCpus, SampleStacks,
                 AskForReport, PostVerdict, Print, AnswerReporter, ReleaseRank,
                 EndRanks, DismissRanks>;
using Actions = std::vector<Action>;

}  // namespace mpiwatch::node

#endif  // MPIWATCH_CONTROL_NODE_EVENTS_H_
