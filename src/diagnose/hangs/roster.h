#ifndef MPIWATCH_DIAGNOSE_HANGS_ROSTER_H_
#define MPIWATCH_DIAGNOSE_HANGS_ROSTER_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "model/job_view.h"

namespace mpiwatch {

// What a rank is doing, as far as it matters to ranks that wait for it.
enum class Activity : uint8_t {
  kUnwatched,
  kMoving,   // Or not still for long enough to say.
  kWaiting,  // In MPI.
  kOwnCode,  // Outside MPI, and it has made no call for a long time.
  kOnFile,   // Blocked on a file, a file lock or its output.
  kStopped,  // By a signal or a debugger.
  kSilent,   // Its node has stopped answering.
  kLeft,     // It is in MPI_Finalize, or past it, or gone.
};

// Whether such a rank holds others up without itself waiting for a rank.
constexpr bool IsCulprit(Activity activity) {
  return activity >= Activity::kOwnCode && activity != Activity::kLeft;
}

// One rank of the job. The pointers are null if it is unwatched.
struct Member {
  const NodeRecord* node = nullptr;
  const RankRecord* record = nullptr;
  const Standstill* standstill = nullptr;  // Null if stale or not taken.
  double seconds = 0;                      // In its activity.
  // A folded rank shares the record and standstill of another, whose peers
  // those name. So peers are always read through the Roster.
  int rank = 0;
  Activity activity = Activity::kUnwatched;
  bool past_timeout = false;
};

Member JudgeRank(const NodeRecord& node, const RankRecord& rank,
                 double job_timeout_s);

// A job's ranks by number, each with its activity. A rank counts as moving
// until it has been still for nearly the timeout.
class Roster {
 public:
  Roster(const JobView& job, double timeout_s);

  const JobView& job() const { return job_; }
  int size() const { return static_cast<int>(members_.size()); }
  bool Has(int rank) const { return rank >= 0 && rank < size(); }
  const Member& operator[](int rank) const { return members_[rank]; }

  // A peer and an operation of the rank's standstill, as they are for that
  // rank.
  int PeerOf(int rank, int recorded_peer) const;
  Operation OperationOf(int rank, Operation recorded) const;
  // Of a rank with a standstill. All zero if it has had none with that peer.
  // Its own `peer` is a recorded one.
  const Traffic& TrafficWith(int rank, int peer) const;

  // Empty if they are not known.
  std::span<const int> MembersOf(uint64_t comm) const;
  // Empty unless it is an intercommunicator.
  std::vector<int> OneSideOf(uint64_t comm) const;
  // As the program set it, or empty.
  std::string NameOf(uint64_t comm) const;

 private:
  void AddLikeNodes();

  const JobView& job_;
  std::vector<Member> members_;
  absl::flat_hash_map<uint64_t, const Communicator*> communicators_;
  mutable absl::node_hash_map<uint64_t, std::vector<int>> parsed_members_;
};

// It has gone to MPI_Finalize, and not because of an exception.
bool HasFinalized(const Member& member);

// The first MPI call in which a thread of the rank waits, or null.
const Wait* WaitOf(const Member& member);

// The last one that was recorded, or null. A silent node's does not say what
// the rank does now, but the calls that it shows have been made.
const Standstill* LastStandstill(const Member& member);

// The thread that has been blocked longest on a file, a lock or its output, or
// null.
const ThreadState* ThreadOnFile(const Member& member);

// The thread that says most about what the rank is doing, or null.
const ThreadState* TellingThread(const Member& member);
// Its stack, or null.
const Stack* TellingStack(const Member& member);

}  // namespace mpiwatch

#endif  // MPIWATCH_DIAGNOSE_HANGS_ROSTER_H_
