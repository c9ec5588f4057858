#ifndef MPIWATCH_SLOT_LAYOUT_H_
#define MPIWATCH_SLOT_LAYOUT_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/shared.h"
#include "slot/api.h"
#include "slot/calls.h"
#include "slot/first_callers.h"
#include "slot/inspection.h"
#include "slot/job.h"
#include "slot/limits.h"
#include "slot/loaded_code.h"
#include "slot/used_entries.h"

// A rank's shared memory. The rank writes it without locks, so the helper may
// see it half updated, and trusts no index in it. Both come from one build:
// this layout is no promise to users.

namespace mpiwatch::slot {

inline constexpr int kMostThreads = 64;
inline constexpr int kMostSites = 4096;
inline constexpr int kMostComms = 1024;
inline constexpr int kMostFreedComms = 8;
inline constexpr int kMostGroups = 512;
inline constexpr int kMostRuns = 4096;
inline constexpr int kMostRequests = 8192;
inline constexpr int kMostPeers = 1024;
inline constexpr int kMostDropped = 16;
inline constexpr int kMostHandleNames = 24;
inline constexpr int kRecent = 4;  // Tags by peer, collectives by communicator.

inline constexpr int32_t kAnyPeer = -1;
inline constexpr int32_t kUnknownPeer = -2;
inline constexpr int32_t kNoPeer = -3;  // MPI_PROC_NULL, or no such operation.
inline constexpr int32_t kAnyTag = -1;
// A window lock's mode, stored as its tag.
inline constexpr int32_t kSharedLock = 1;
inline constexpr int32_t kNoRoot = -1;
inline constexpr uint64_t kWorldId = 1;
inline constexpr uint16_t kUntrackedComm = 0;  // An index into `comms`.

inline constexpr uint16_t kNoSite = 0x7fff;
inline constexpr uint16_t kHasData = 0x8000;  // Added to a collective's site.

constexpr uint32_t Saturate(int64_t amount) {
  return std::min<uint64_t>(amount, UINT32_MAX);
}

// A call site. The first kCallCount sites, one for each call, have no address:
// they count the calls that find the table full.
struct Site {
  base::Shared<uint64_t> key;
  base::Shared<uint64_t> count;
  base::Shared<int64_t> ns;
  // In a language binding: from the wrapper's frame to the next return address.
  uint32_t caller_offset;
};

inline constexpr int kSiteCallShift = 52;
inline constexpr uint64_t kSiteInBinding = uint64_t{1} << 63;
constexpr uint64_t SiteKey(uintptr_t address, CallId call) {
  return address | uint64_t{call} << kSiteCallShift;
}
constexpr uintptr_t SiteAddress(uint64_t key) {
  return key & ((uint64_t{1} << kSiteCallShift) - 1);
}
constexpr CallId SiteCall(uint64_t key) {
  return (key & ~kSiteInBinding) >> kSiteCallShift;
}

struct Message {
  base::Shared<int32_t> peer;
  base::Shared<int32_t> tag;
  base::Shared<int64_t> bytes;
};

// The fields below `site` hold only what the latest call's kind defines.
struct alignas(64) Thread {
  // The wrapper's frame pointer while the thread is in a call, else 0.
  base::Shared<uintptr_t> frame;
  base::Shared<uintptr_t> caller_stack;
  base::Shared<uintptr_t> return_address;
  // Grows by two for each call. A failed poll leaves it alone.
  base::Shared<uint64_t> epoch;
  base::Shared<uint64_t> failed_polls;
  base::Shared<int64_t> entered_ns;  // 0 if the current call is not timed.
  base::Shared<int64_t> wait_ns;
  base::Shared<int32_t> tid;  // 0 once the thread has ended.
  base::Shared<uint16_t> site;
  base::Shared<uint16_t> comm;
  Message send;
  Message receive;
  // While `probe_epoch` is `epoch` + 1, `receive` is what a polling loop last
  // probed for. A loop that goes round several sources keeps changing it.
  base::Shared<uint64_t> probe_epoch;
  base::Shared<uint32_t> probe_source_changes;
  base::Shared<uint32_t> probe_comm_changes;
  // A request that is not in the table, and the epoch of the call that got it.
  base::Shared<uintptr_t> unknown_request;
  base::Shared<uint64_t> unknown_request_epoch;
};

// Part of a group: from `position` on, its members are the world ranks first,
// first + stride, first + 2 * stride, and so on.
struct Run {
  int32_t position;
  int32_t first;
  int32_t stride;
  int32_t count;
};

// Groups are shared between communicators and never freed. Group 0 is unknown.
struct Group {
  base::Shared<uint64_t> hash;
  uint32_t first_run;
  uint32_t runs;
  int32_t size;
};

struct Collective {
  base::Shared<uint16_t> site;
  base::Shared<int32_t> root;  // Within the communicator.
  // These hold only with kHasData. Of a handle, the low half is enough.
  base::Shared<uint32_t> bytes;
  base::Shared<uint32_t> type;
  base::Shared<uint32_t> operation;
};

// A communicator, window, file or persistent collective.
struct Comm {
  // The same on all members. 0 if the entry is free.
  base::Shared<uint64_t> id;
  base::Shared<uint64_t> entered;
  base::Shared<uint64_t> digest;  // Of all its collectives' roots and sizes.
  Collective recent[kRecent];     // Collective n is at n % kRecent.
  base::Shared<uint16_t> site;    // That made it.
  base::Shared<uint16_t> local_group;
  base::Shared<uint16_t> peer_group;  // Differs on an intercommunicator.
  char name[76];
};

enum class RequestKind : uint8_t {
  kOther,
  kSend,
  kReceive,
  kCollective,
  kLock
};

// Why a request will not do what a peer may be waiting for.
enum class Neglect : uint8_t {
  kNone,
  kNeverStarted,
  kNotStartedAgain,  // It was waited for while it was not running.
  kCancelled,
  kFreed
};

struct Request {
  base::Shared<int32_t> peer;
  base::Shared<int32_t> tag;
  base::Shared<int64_t> amount;  // Bytes, or a collective's number.
  // A thread waits for it as long as that thread's epoch is still this one.
  base::Shared<uint32_t> waiter_epoch;
  base::Shared<uint16_t> waiter;  // The thread's index plus one.
  base::Shared<uint16_t> site;
  base::Shared<uint16_t> comm;
  base::Shared<RequestKind> kind;
  base::Shared<bool> active;
  base::Shared<bool> persistent;
  base::Shared<Neglect> neglect;  // Only of a persistent or a dropped one.
};

// A request that was cancelled or freed.
struct Dropped {
  Request request;
  base::Shared<uintptr_t> handle;
};

// A predefined datatype or operation.
struct HandleName {
  uint32_t handle;
  char name[24];
};

struct Sent {
  base::Shared<int32_t> tag;
  base::Shared<uint32_t> bytes;  // Saturated.
  base::Shared<uint32_t>
      comm_and_site;  // One store. The site is the high half.
};

constexpr uint64_t MessageMark(uint64_t comm_id, int32_t tag) {
  return ((comm_id - kWorldId) << 32) + static_cast<uint32_t>(tag);
}

struct Peer {
  base::Shared<uint32_t> sent;
  base::Shared<uint32_t> received;
  // Sums of MessageMark, whose difference tells which messages have not been
  // received.
  base::Shared<uint64_t> sent_marks;
  base::Shared<uint64_t> received_marks;
  base::Shared<bool> received_any_tag;
  // The latest message that a receive with a wildcard took, and that receive.
  base::Shared<bool> wildcard_any_source;
  base::Shared<uint16_t> wildcard_site;
  base::Shared<uint32_t> wildcard_number;
  Sent recent[kRecent];  // Message n is at n % kRecent.
};

enum class Limit {
  kThreads,
  kSites,
  kComms,
  kRequests,
  kPeers,
  kUncountedMessage,
  kCount
};

enum class Phase : uint32_t {
  kBeforeInit,
  kInInit,
  kRunning,
  kInFinalize,
  kFinalized
};

enum class EndKind : uint32_t {
  kNone,
  kWriting,
  kExit,
  kAbort,
  kFault,
  kSignal,
  kEndedByUs,
  kNotStarted
};

// The sender of a signal that reached a task's command, but not the wrapper
// that runs it.
inline constexpr pid_t kUnknownSender = -1;

struct MpiError {
  char error_class[32];
  char function[64];
  char reason[160];
};

// The first sign of the rank's end. It is cleared if the rank survives.
struct Ending {
  base::Shared<EndKind> kind;
  int32_t code;
  pid_t tid;
  pid_t sender;  // Of a signal, or 0.
  int64_t unix_ns;
  uintptr_t fault_address;
  int32_t error;  // The thread's errno.
  ThreadStack thread_stack;
  bool has_mpi_error;
  MpiError mpi_error;
  char detail[512];
  StackCopy stack;
  std::byte stack_bytes[kMostStackBytes];
};

// The latest request to end, such as SIGTERM, that the program has a handler
// for.
struct HandledSignal {
  base::Shared<int64_t> unix_ns;  // Set last. 0 if there has been none.
  base::Shared<int32_t> code;
  base::Shared<pid_t> sender;
  base::Shared<bool> survived;  // The handler has returned.
};

// The helper sets a bit, and the watcher clears it when that is done.
enum Order : uint32_t {
  kInspect = 1,
  kPrint = 2,
  kEndRank = 4,
  kStopWatcher = 8,
};

// What a held rank waits for the helper to do.
enum class Need : uint32_t {
  kRecordSaved,
  kLastWord,  // As much as can be reported before a signal kills the rank.
  kJobReported,
  kRecordExported
};

struct ThreadIds {
  pid_t inner;
  pid_t outer;
};
inline constexpr int kMostThreadIds = 512;

struct Mailbox {
  base::Shared<pid_t> helper;  // Set once the helper has mapped the slot.
  base::Shared<bool> speaks_for_node;
  // The rank checks this often that the helper has looked at it again.
  base::Shared<int64_t> check_helper_ns;
  base::Shared<uint32_t> helper_looks;
  base::Shared<bool> dismissed;  // The helper has done its work and gone.
  base::Futex rings;  // Counted by a rank that cannot signal the helper.
  // A robust futex of the watcher's. The kernel marks it when that thread ends,
  // which is before a killed rank's memory is freed.
  base::Futex watcher_lives;
  // A pipe that the program does not have, or 0. See watch/death_hold.h.
  base::Shared<int> watcher_pipe;
  base::Futex orders;
  base::Shared<Need> need;
  base::Futex holds_begun;
  base::Futex holds_released;
  // A dismissed rank does not exit before this.
  base::Shared<int64_t> leave_at_ns;
  base::Shared<bool> helper_exits_first;  // Nor, if this is set, before that.
  // When the hold of a rank that a signal will kill ends. The helper may move
  // it earlier, so that the node's ranks die together.
  base::Shared<int64_t> last_word_ends_ns;
  base::Shared<uint32_t> reports_asked;
  Inspection inspection;
  char message[8192];
};

inline constexpr uint64_t kRankMagic = 0x6d70'6977'6174'6301;

// With MPIWATCH_REDUCE=mpi: files beside the slots, with one record a line.
inline constexpr char kExportedRecordFile[] = "exported";
inline constexpr char kGatheredRecordsFile[] = "gathered";

struct Rank {
  base::Shared<uint64_t> magic;  // Set last.
  pid_t pid;                     // As the helper knows the rank.
  pid_t inner_pid;  // As it knows itself. So are the ids of its threads.
  // Its inode, if the rank's pid namespace is not the helper's. Otherwise 0.
  uint64_t pid_namespace;
  int64_t attached_ns;
  base::Shared<pid_t> watcher;
  base::Shared<pid_t> main_thread;  // The one that called MPI_Init.
  bool task;                        // The process is `mpiwatch exec`.
  // The rank is not watched after all: its helper was killed, or its MPI is
  // one that we do not know.
  base::Shared<bool> abandoned;
  base::Shared<int32_t> rank;
  base::Shared<int32_t> size;
  base::Shared<bool> singleton;
  base::Shared<Phase> phase;
  base::Shared<int64_t> init_ns;      // When MPI_Init returned.
  base::Shared<uint32_t> limits_hit;  // A bit for each Limit.
  // 0: use the job's timeout. Negative: no hang detection.
  base::Shared<int32_t> timeout_ms;
  Job job;
  char mpi[128];
  char task_name[64];

  UsedEntries<kMostComms> used_comms;
  UsedEntries<kMostPeers> used_peers;
  Thread threads[kMostThreads];
  LoadedCode code_before_init;
  LoadedCode code_after_init;
  base::Shared<uint32_t> sites_used;
  Site sites[kMostSites];
  FirstCallers first_callers;
  Comm comms[kMostComms];
  base::Shared<uint64_t> comms_freed;
  // The most recently freed. Other ranks may still wait in a collective on one.
  Comm freed_comms[kMostFreedComms];
  Group groups[kMostGroups];
  Run runs[kMostRuns];
  base::Shared<uintptr_t>
      request_handles[kMostRequests];  // 0 if the entry is free.
  Request requests[kMostRequests];
  base::Shared<uintptr_t> peer_keys[kMostPeers];  // The world rank plus one.
  Peer peers[kMostPeers];
  base::Shared<uint32_t> dropped_count;
  Dropped dropped[kMostDropped];
  // With these, a pile can be counted beyond the tables' bounds.
  base::Shared<uint64_t> refused_requests;  // The table had no room for them.
  base::Shared<uint64_t>
      unknown_requests;  // Waited for or freed, and not in it.
  base::Shared<int> held_comms;
  base::Shared<int> refused_comms;
  base::Shared<bool> sizes_in_doubt;  // A cached size of a type may be stale.
  HandleName handle_names[kMostHandleNames];

  Api api;
  // The type of the Python exception that ended the script, and its frames.
  char uncaught[kMostPythonBytes];

  Refusal refused_thread;
  Refusal refused_lock;  // Of memory.
  // The errno that perror printed, if it left EINVAL in its place.
  base::Shared<int> printed_error;
  HandledSignal handled_signal;
  Ending ending;
  Mailbox mailbox;
  ThreadIds thread_ids[kMostThreadIds];  // The helper's notes, if it needs any.
};

static_assert(sizeof(Rank) < 1400 << 10);
static_assert(kCallCount < 1 << (63 - kSiteCallShift));

// The world rank at a position of a group, or kUnknownPeer.
int32_t WorldRank(const Rank& rank, uint16_t group, int32_t position);

}  // namespace mpiwatch::slot

#endif  // MPIWATCH_SLOT_LAYOUT_H_
