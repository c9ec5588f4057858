#ifndef MPIWATCH_MODEL_NODE_RECORD_H_
#define MPIWATCH_MODEL_NODE_RECORD_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/fields.h"
#include "model/limits.h"
#include "model/mpi_use.h"
#include "model/stack.h"
#include "model/standstill.h"
#include "model/usage.h"

namespace mpiwatch {

enum class Phase { kRunning, kBeforeInit, kInInit, kInFinalize, kFinalized };
constexpr auto EnumNames(Phase) {
  return std::array{"running", "before-init", "in-init", "in-finalize",
                    "finalized"};
}

enum class EndKind {
  kVanished,    // Gone without a record of why. `code` is the signal, or 0.
  kExit,        // `code` is the exit status.
  kAbort,       // MPI_Abort; `code` is its argument.
  kFault,       // `code` is a signal of its own making, such as SIGSEGV.
  kSignal,      // `code` is a signal from outside, such as SIGTERM.
  kEndedByUs,   // MPIWATCH_ON_HANG.
  kNotStarted,  // The command of `mpiwatch exec` could not be run.
};
constexpr auto EnumNames(EndKind) {
  return std::array{"vanished",   "exit",   "abort",
                    "fault",      "signal", "ended-by-mpiwatch",
                    "not-started"};
}

// How a rank ended, as first seen: by its own handler or from outside.
struct Ending {
  EndKind kind = EndKind::kVanished;
  int code = 0;
  double unix_time = 0;
  double at_s = 0;    // Since MPI_Init.
  bool gone = false;  // Until then, a rank may yet survive a signal.
  // Set if a signal came from neither the launcher nor the scheduler.
  std::string sender;
  std::string detail;  // "address 0x0", "uncaught ValueError".
  bool out_of_memory = false;
  int64_t memory_limit_bytes = 0;
  int stack = -1;                     // Index into NodeRecord::stacks.
  std::optional<MpiError> mpi_error;  // With kFault, `code` is then 0.
  MPIWATCH_FIELDS(kind, code, unix_time, at_s, gone, sender, detail,
                  out_of_memory, memory_limit_bytes, stack, mpi_error)
};

// Whether a signal is one that a program brings on itself.
bool IsFaultSignal(int number);

// No process of a task has computed, moved data or written to speak of.
struct Idleness {
  double seconds = 0;
  int wakings = 0;   // The samples in that time at which one of them had woken.
  int commands = 0;  // Those at which one had started or ended.
  MPIWATCH_FIELDS(seconds, wakings, commands)
};

// A rank or a task.
struct RankRecord {
  int rank = 0;
  int pid = 0;
  Phase phase = Phase::kRunning;
  // Ranks of one program that make mostly the same calls have the same role.
  uint32_t role = 0;
  uint64_t progress = 0;  // Changes whenever the rank makes progress.
  double still_s = 0;     // Since it last did, less any time suspended.
  double stopped_s = 0;   // Above zero while it is stopped by a signal.
  int last_site = -1;     // Its latest call: an index into NodeRecord::sites.
  // Set by the program for this phase. Negative: hang detection is paused.
  double timeout_s = 0;
  std::string uncaught;  // The type of a Python exception that ended it.
  std::optional<Idleness> idle;
  bool launches = false;  // It waits for a step that has a report of its own.
  RankUsage usage;
  std::optional<Standstill> standstill;  // Only in records with stacks.
  std::optional<Ending> ending;
  std::optional<Limits> limits;  // At its failure, or in its standstill.
  std::vector<Pile> piles;
  std::optional<Flow> flow;
  MPIWATCH_FIELDS(rank, pid, phase, role, progress, still_s, stopped_s,
                  last_site, timeout_s, uncaught, usage, standstill, ending,
                  idle, launches, limits, piles, flow)
};

// Summed over the node's ranks. `where` is empty for calls past the site table.
struct CallSite {
  std::string call;
  Frame where;
  uint64_t count = 0;
  double seconds = 0;
  MPIWATCH_FIELDS(call, where, count, seconds)
};

// A phase that the program named, summed over the node's ranks.
struct Region {
  std::string name;  // "solve/assemble" when nested.
  int ranks = 0;
  uint64_t count = 0;
  double seconds = 0;
  double wait_s = 0;  // The part of `seconds` that was spent in MPI.
  // The rank that spent the most time outside MPI, and that time.
  double most_work_s = 0;
  int most_work_rank = -1;
  MPIWATCH_FIELDS(name, ranks, count, seconds, wait_s, most_work_s,
                  most_work_rank)
};

enum class NodeDefectKind { kNotMounted, kFull };
constexpr auto EnumNames(NodeDefectKind) {
  return std::array{"not-mounted", "full"};
}

// What is wrong with a node for sure, with no other node to compare it with.
struct NodeDefect {
  NodeDefectKind kind = NodeDefectKind::kFull;
  std::string path;
  MPIWATCH_FIELDS(kind, path)
};

// A time in which a node could not save its records.
struct Outage {
  double from_unix_s = 0;
  double until_unix_s = 0;
  MPIWATCH_FIELDS(from_unix_s, until_unix_s)
};

// What a node of plain tasks knows of the job's other launches. Only the node
// of the script that starts them knows of all.
enum class RestOfJob { kIdle, kWorks, kUnknown };
constexpr auto EnumNames(RestOfJob) {
  return std::array{"idle", "works", "unknown"};
}

struct NodeRecord {
  std::string job_id;
  std::string name;  // Slurm's name for the node if it has one, else `host`.
  std::string host;
  std::string key;  // Tells this helper's records from all others of the job.
  std::vector<std::string> addresses;
  std::string program;      // Base name.
  std::string mpi;          // "Open MPI v4.1.4".
  std::string mpi_library;  // Its file, until MPI_Init has joined the ranks.
  int job_size = 0;         // Ranks in the whole job.
  bool tasks = false;       // Independent tasks, which wait for nobody.
  // The tasks are watched from outside, and nobody has asked for a report.
  bool from_outside = false;
  bool batch_script = false;  // The one task is that.
  bool training = false;      // They are workers, and do wait for each other.
  RestOfJob rest_of_job = RestOfJob::kIdle;
  bool singletons = false;  // Each of several tasks was rank 0 of 1 in MPI.

  uint64_t sequence = 0;
  uint64_t requests_answered = 0;
  double unix_time = 0;
  double elapsed_s = 0;   // Since MPI_Init; before that, since the first rank.
  double interval_s = 0;  // The next record is due within this time.
  // From this age of the job on, the node has been neither suspended nor unable
  // to save its records.
  double steady_since_s = 0;
  double longest_ordinary_wait_s = 0;
  double timeout_s = 0;    // The timeout, raised to allow for that wait.
  bool done = false;       // The node's ranks have finalized or are gone.
  bool abandoned = false;  // Its helper was killed, so it is no longer watched.
  // Set by the reader: for how long the record has not changed.
  double silent_s = 0;
  bool unanswered = false;  // Set by the reader: it ignored a request.
  bool down = false;  // Set by the reader: the scheduler has lost touch too.
  // Set by the reader: the node is done, but this is an earlier record.
  bool last_record_lost = false;
  // Its InfiniBand ports move data while ranks wait, for whomever that may be.
  bool fabric_busy = false;

  std::vector<RankRecord> ranks;  // Sorted.
  std::vector<CallSite> sites;
  std::vector<Stack> stacks;
  std::vector<Communicator> communicators;
  std::vector<StuckConnection> stuck_connections;
  std::vector<Region> regions;
  NodeUsage usage;
  std::vector<NodeDefect> defects;      // Read once a plain task has failed.
  std::vector<std::string> limits_hit;  // A sentence for each full table.
  std::vector<Outage> outages;          // Only on a node of tasks.
  std::optional<FinalCounts> final_counts;
  MPIWATCH_FIELDS(job_id, name, host, key, addresses, program, mpi, job_size,
                  tasks, singletons, sequence, requests_answered, unix_time,
                  elapsed_s, interval_s, longest_ordinary_wait_s, done,
                  abandoned, silent_s, unanswered, timeout_s, ranks, sites,
                  stacks, communicators, stuck_connections, regions, usage,
                  limits_hit, steady_since_s, fabric_busy, from_outside,
                  batch_script, training, rest_of_job, down, defects,
                  mpi_library, final_counts, last_record_lost, outages)
};

// Lookups that tolerate the indices of a damaged record: null if out of range.
const Stack* FindStack(const NodeRecord& node, int index);
const CallSite* FindSite(const NodeRecord& node, int index);

// Of any of the node's ranks, in seconds.
double LongestStandstill(const NodeRecord& node);

}  // namespace mpiwatch

#endif  // MPIWATCH_MODEL_NODE_RECORD_H_
