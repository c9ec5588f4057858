#include "rank/communicators.h"

#include <algorithm>

#include "base/text.h"

namespace mpiwatch::rank {

HandleTable<slot::kMostComms> comm_handles;

namespace {

HandleTable<slot::kMostGroups> group_hashes;
base::Shared<uint32_t> runs_used;
HandleTable<slot::kMostGroups> assembled_keys;
base::Shared<uint64_t> assembled_counts[slot::kMostGroups];

// Occupies entry 0 of a table, whose index means "unknown". No real handle has
// all bits set.
constexpr Handle kReserved = ~Handle{0};

template <typename Visit>
void ForEachRun(std::span<const int> ranks, Visit visit) {
  for (size_t begin = 0; begin < ranks.size();) {
    const bool outside = ranks[begin] < 0;
    size_t end = begin + 1;
    const int stride = !outside && end < ranks.size() && ranks[end] >= 0
                           ? ranks[end] - ranks[begin]
                           : 0;
    while (end < ranks.size() &&
           (outside
                ? ranks[end] < 0
                : ranks[end] >= 0 && ranks[end] - ranks[end - 1] == stride)) {
      ++end;
    }
    visit(slot::Run{static_cast<int32_t>(begin), outside ? -1 : ranks[begin],
                    stride, static_cast<int32_t>(end - begin)});
    begin = end;
  }
}

template <typename Runs>
uint16_t AddRuns(slot::Rank& rank, Runs for_each_run) {
  uint64_t hash = 0;
  uint32_t runs = 0;
  int32_t size = 0;
  for_each_run([&](const slot::Run& run) {
    hash = base::Mix(
        base::Mix(base::Mix(hash, run.first), run.count > 1 ? run.stride : 0),
        run.count);
    size += run.count;
    ++runs;
  });
  hash |= 1;
  group_hashes[kUnknownGroup] = kReserved;
  const int index = ClaimHandle(group_hashes, hash);
  if (index != kNotFound && rank.groups[index].hash.Acquire() == hash)
    return index;
  const bool fits = index != kNotFound && runs_used + runs <= slot::kMostRuns;
  const uint32_t first_run =
      fits ? runs_used.AddAtomically(runs) : slot::kMostRuns;
  if (first_run + runs > slot::kMostRuns) {
    NoteLimit(rank, slot::Limit::kComms);
    return kUnknownGroup;
  }
  slot::Run* to = rank.runs + first_run;
  for_each_run([&](const slot::Run& run) { *to++ = run; });
  slot::Group& group = rank.groups[index];
  group.first_run = first_run;
  group.runs = runs;
  group.size = size;
  group.hash.Publish(hash);
  return index;
}

// The same on both sides of an intercommunicator.
uint64_t HashMembers(const slot::Rank& rank, Members members) {
  const uint64_t local = rank.groups[members.local].hash;
  const uint64_t peers = rank.groups[members.peers].hash;
  return base::Mix(std::min(local, peers), std::max(local, peers)) | 1;
}

bool Known(Members members) {
  return members.local != kUnknownGroup && members.peers != kUnknownGroup;
}

// Above the reserved ids, and exact in a JSON reader that has only doubles.
uint64_t AsId(uint64_t hash) { return (hash >> 12) + 2; }

void RememberFreed(slot::Rank& rank, const slot::Comm& comm) {
  slot::Comm& freed =
      rank.freed_comms[Count(rank.comms_freed) % slot::kMostFreedComms];
  freed.entered = comm.entered.get();
  freed.digest = comm.digest.get();
  freed.site = comm.site.get();
  std::ranges::copy(comm.recent, freed.recent);
  freed.local_group = comm.local_group.get();
  freed.peer_group = comm.peer_group.get();
  freed.id.Publish(comm.id);
}

}  // namespace

uint16_t AddGroup(slot::Rank& rank, std::span<const int> world_ranks) {
  return AddRuns(rank, [&](auto visit) { ForEachRun(world_ranks, visit); });
}

uint16_t AddGroup(slot::Rank& rank, const slot::Run& run) {
  return AddRuns(rank, [&](auto visit) { visit(run); });
}

uint64_t ChildId(const slot::Rank& rank, uint16_t parent, Members members) {
  const slot::Comm& comm = rank.comms[parent];
  if (comm.id == 0 || !Known(members)) return 0;
  return AsId(
      base::Mix(base::Mix(comm.id, comm.entered), HashMembers(rank, members)));
}

// All members make these communicators in the same order, so a count for each
// set of members gives the same id on all of them.
uint64_t AssembledId(const slot::Rank& rank, Members members) {
  const uint64_t key = HashMembers(rank, members);
  const int index =
      Known(members) ? ClaimHandle(assembled_keys, key) : kNotFound;
  return index == kNotFound
             ? 0
             : AsId(base::Mix(key, assembled_counts[index].AddAtomically(1)));
}

uint16_t AddComm(slot::Rank& rank, Handle handle, uint64_t id, Members members,
                 const char* name, uint16_t site) {
  comm_handles[slot::kUntrackedComm] = kReserved;
  // A stale entry stays behind where MPI freed a handle inside another call.
  if (const int stale = FindHandle(comm_handles, handle); stale != kNotFound)
    RemoveComm(rank, stale);
  const int index = id == 0 ? kNotFound : ClaimHandle(comm_handles, handle);
  if (index == kNotFound) {
    NoteLimit(rank, slot::Limit::kComms);
    if (id != 0) Count(rank.refused_comms);
    return slot::kUntrackedComm;
  }
  Count(rank.held_comms);
  slot::Comm& comm = rank.comms[index];
  rank.used_comms.Add(index);
  comm.entered = 0;
  comm.digest = 0;
  comm.site = site;
  comm.local_group = members.local;
  comm.peer_group = members.peers;
  base::CopyText(comm.name, name);
  comm.id.Publish(id);
  return index;
}

void RemoveComm(slot::Rank& rank, uint16_t comm) {
  if (comm == slot::kUntrackedComm) {
    if (rank.refused_comms > 0) Count(rank.refused_comms, -1);
    return;
  }
  Count(rank.held_comms, -1);
  if (rank.comms[comm].entered > 0) RememberFreed(rank, rank.comms[comm]);
  rank.comms[comm].id = 0;
  comm_handles[comm].Publish(0);
}

}  // namespace mpiwatch::rank
