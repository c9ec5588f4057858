#include "watch/slot_reader.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "model/job_view.h"
#include "model/rank_set.h"

namespace mpiwatch {
namespace {

using slot::Awaits;
using slot::RequestKind;

static_assert(slot::kAnyPeer == kAnyPeer &&
              slot::kUnknownPeer == kUnknownPeer && slot::kAnyTag == kAnyTag &&
              slot::kSharedLock == kSharedLock &&
              slot::kWorldId == kWorldComm &&
              slot::MessageMark(77, 5) == MessageMark(77, 5));

// A record lists no more of these for one rank.
constexpr size_t kMostOperations = 1024;
constexpr size_t kMostIdleComms = 24;
constexpr size_t kMostNeglected = 32;

const slot::CallInfo& Call(slot::CallId id) {
  return slot::kCalls[id % slot::kCallCount];
}
const slot::Comm& Comm(const slot::Rank& rank, uint16_t index) {
  return rank.comms[index % slot::kMostComms];
}
bool Hit(uint32_t limits, slot::Limit limit) {
  return (limits >> static_cast<int>(limit) & 1) != 0;
}
int Peer(int32_t peer) {
  return peer < kAnyPeer || peer >= kMostRanks ? kUnknownPeer : peer;
}

void AddMessage(const slot::Message& message, Operation operation,
                std::vector<Operation>& to) {
  if (message.peer == slot::kNoPeer) return;
  operation.peer = Peer(message.peer);
  operation.tag = message.tag;
  operation.bytes = std::max<int64_t>(message.bytes, 0);
  to.push_back(std::move(operation));
}

// What a polling loop probes for, whichever of its calls it is in just now.
void AddProbe(const slot::Thread& thread, Operation operation, bool in_probe,
              std::vector<Operation>& to) {
  if (thread.probe_epoch != thread.epoch + 1) return;
  if (!in_probe) operation.call = "MPI_Iprobe";
  const size_t before = to.size();
  AddMessage(thread.receive, operation, to);
  // After one change it may have found the first, and wait for the second.
  const bool several_comms = thread.probe_comm_changes > 1;
  if (!several_comms && thread.probe_source_changes <= 1) return;
  to.resize(before);
  operation.peer = kAnyPeer;
  operation.tag = thread.receive.tag;
  if (several_comms) operation.comm = kWorldComm;
  to.push_back(std::move(operation));
}

std::optional<Operation> ReadRequest(const slot::Rank& rank,
                                     const slot::Request& request) {
  Operation operation = {.call = CallAtSite(rank, request.site).name,
                         .comm = Comm(rank, request.comm).id,
                         .site = SiteOf(request.site)};
  switch (request.kind.get()) {
    case RequestKind::kCollective:
      operation.kind = OperationKind::kCollective;
      operation.sequence = request.amount;
      return operation;
    case RequestKind::kSend:
      operation.kind = OperationKind::kSend;
      break;
    case RequestKind::kReceive:
      operation.kind = OperationKind::kReceive;
      break;
    case RequestKind::kLock:
      operation.kind = OperationKind::kRemoteAccess;
      break;
    default:
      return operation;
  }
  if (request.peer == slot::kNoPeer) return std::nullopt;
  operation.peer = Peer(request.peer);
  operation.tag = request.tag;
  operation.bytes = std::max<int64_t>(request.amount, 0);
  return operation;
}

// The thread that waits for a request, or null.
const slot::Thread* Waiter(const slot::Rank& rank,
                           const slot::Request& request) {
  if (request.waiter == 0 || request.waiter > slot::kMostThreads)
    return nullptr;
  const slot::Thread& thread = rank.threads[request.waiter - 1];
  return request.waiter_epoch == static_cast<uint32_t>(thread.epoch) ? &thread
                                                                     : nullptr;
}

// Returns false if there were too many.
template <typename Wanted>
bool AddRequests(const slot::Rank& rank, Wanted wanted,
                 std::vector<Operation>& to) {
  for (int i = 0; i < slot::kMostRequests; ++i) {
    const slot::Request& request = rank.requests[i];
    if (rank.request_handles[i] == 0 || !request.active || !wanted(request))
      continue;
    if (to.size() == kMostOperations) return false;
    if (std::optional<Operation> operation = ReadRequest(rank, request))
      to.push_back(*std::move(operation));
  }
  return true;
}

void AddNeglected(const slot::Rank& rank, const slot::Request& request,
                  std::vector<NeglectedRequest>& to) {
  const slot::Neglect how = request.neglect;
  const std::optional<Operation> operation = ReadRequest(rank, request);
  if (!operation || to.size() == kMostNeglected) return;
  if (how == slot::Neglect::kNeverStarted)
    to.push_back({*operation, Neglect::kNeverStarted});
  if (how == slot::Neglect::kNotStartedAgain)
    to.push_back({*operation, Neglect::kNotStartedAgain});
  if (how == slot::Neglect::kCancelled)
    to.push_back({*operation, Neglect::kCancelled});
  if (how == slot::Neglect::kFreed && request.active &&
      operation->kind == OperationKind::kReceive)
    to.push_back({*operation, Neglect::kFreed});
}

std::vector<NeglectedRequest> ReadNeglected(const slot::Rank& rank) {
  std::vector<NeglectedRequest> neglected;
  for (const slot::Dropped& dropped : rank.dropped) {
    if (dropped.handle != 0) AddNeglected(rank, dropped.request, neglected);
  }
  for (int i = 0; i < slot::kMostRequests; ++i) {
    const slot::Request& request = rank.requests[i];
    if (rank.request_handles[i] != 0 && request.persistent && !request.active)
      AddNeglected(rank, request, neglected);
  }
  return neglected;
}

// A request of the thread's current call that was freed before it.
std::optional<Operation> ReadFreedRequest(const slot::Rank& rank,
                                          const slot::Thread& thread) {
  if (thread.unknown_request == 0 ||
      thread.unknown_request_epoch != thread.epoch)
    return std::nullopt;
  for (uint32_t back = 1; back <= slot::kMostDropped; ++back) {
    const slot::Dropped& dropped =
        rank.dropped[(rank.dropped_count - back) % slot::kMostDropped];
    if (dropped.handle != thread.unknown_request) continue;
    if (dropped.request.neglect == slot::Neglect::kCancelled) break;
    return ReadRequest(rank, dropped.request);
  }
  return std::nullopt;
}

std::vector<Traffic> ReadTraffic(const slot::Rank& rank) {
  std::vector<Traffic> all;
  rank.used_peers.ForEach([&](int i) {
    const uintptr_t key = rank.peer_keys[i];
    if (key == 0 || key > kMostRanks) return;
    const slot::Peer& peer = rank.peers[i];
    const uint64_t sent_marks = peer.sent_marks;
    const uint64_t received_marks = peer.received_marks;
    Traffic traffic = {.peer = static_cast<int>(key - 1),
                       .sent = peer.sent,
                       .received = peer.received,
                       .sent_tags = static_cast<uint32_t>(sent_marks),
                       .sent_comms = static_cast<uint32_t>(sent_marks >> 32)};
    if (!peer.received_any_tag) {
      traffic.received_tags = static_cast<uint32_t>(received_marks);
      traffic.received_comms = static_cast<uint32_t>(received_marks >> 32);
    }
    for (uint32_t back = 0;
         back < std::min<uint32_t>(traffic.sent, slot::kRecent); ++back) {
      const slot::Sent& sent =
          peer.recent[(traffic.sent - back) % slot::kRecent];
      const uint32_t packed = sent.comm_and_site;
      traffic.last_sent.push_back({sent.tag, Comm(rank, packed & 0xffff).id,
                                   sent.bytes, SiteOf(packed >> 16)});
    }
    if (traffic.received > 0 && peer.wildcard_number == traffic.received) {
      traffic.last_taken_by = {.any_source = peer.wildcard_any_source,
                               .site = SiteOf(peer.wildcard_site)};
    }
    all.push_back(std::move(traffic));
  });
  std::ranges::sort(all, {}, &Traffic::peer);
  return all;
}

std::string ReadMembers(const slot::Rank& rank,
                        const std::set<uint16_t>& groups) {
  std::vector<int> members;
  for (const uint16_t group : groups) {
    const int size = std::min(rank.groups[group % slot::kMostGroups].size,
                              std::min<int>(rank.size, kMostRanks));
    for (int position = 0; position < size; ++position) {
      const int member = slot::WorldRank(rank, group, position);
      if (member < 0 || member >= kMostRanks) return "";  // In another world.
      members.push_back(member);
    }
  }
  return FormatRanks(std::move(members));
}

Communicator ReadCommunicator(const slot::Rank& rank, const slot::Comm& comm) {
  const std::set<uint16_t> groups = {comm.local_group, comm.peer_group};
  Communicator communicator = {
      comm.id, std::string(base::View(comm.name)), ReadMembers(rank, groups),
      groups.size() > 1 ? ReadMembers(rank, {*groups.begin()}) : ""};
  if (communicator.members.empty() && groups.size() == 1)
    communicator.size = rank.groups[comm.local_group % slot::kMostGroups].size;
  return communicator;
}

std::string NameOfHandle(const slot::Rank& rank, uint32_t handle) {
  const auto* found =
      std::ranges::find(rank.handle_names, handle, &slot::HandleName::handle);
  return found == std::end(rank.handle_names) || handle == 0
             ? ""
             : std::string(base::View(found->name));
}

CollectiveCount ReadCount(const slot::Rank& rank, const slot::Comm& comm) {
  CollectiveCount count = {.comm = comm.id, .entered = comm.entered};
  // The two sides of an intercommunicator may give different sizes.
  const bool comparable =
      comm.local_group == comm.peer_group && !rank.sizes_in_doubt;
  if (comparable) {
    count.digest = static_cast<uint32_t>(base::Mix(0, comm.digest) >> 32);
  }
  for (uint64_t back = 0;
       back < std::min<uint64_t>(count.entered, slot::kRecent); ++back) {
    const slot::Collective& call =
        comm.recent[(count.entered - back) % slot::kRecent];
    // The two sides of an intercommunicator name the root differently.
    const int root = comm.local_group == comm.peer_group
                         ? slot::WorldRank(rank, comm.local_group, call.root)
                         : kNoRoot;
    const uint16_t site = call.site & ~slot::kHasData;
    count.last.push_back({CallAtSite(rank, site).name,
                          root < 0 || root >= kMostRanks ? kNoRoot : root,
                          SiteOf(site)});
    if (comparable && (call.site & slot::kHasData) != 0) {
      count.last.back().data = {call.bytes, NameOfHandle(rank, call.type),
                                NameOfHandle(rank, call.operation)};
    }
  }
  return count;
}

// A message that is never received may be on one of these.
void AddCommsSentOn(const slot::Rank& rank, const Standstill& standstill,
                    std::map<uint64_t, Communicator>& communicators) {
  constexpr size_t kMostSentOn = 4;
  std::set<uint64_t> ids;
  for (const Traffic& traffic : standstill.traffic) {
    if (traffic.last_sent.empty() || ids.size() == kMostSentOn) continue;
    if (traffic.last_sent[0].comm > kWorldComm)
      ids.insert(traffic.last_sent[0].comm);
  }
  if (ids.empty()) return;
  for (const slot::Comm* comm : HeldComms(rank)) {
    if (ids.contains(comm->id) && !communicators.contains(comm->id))
      communicators[comm->id] = ReadCommunicator(rank, *comm);
  }
}

void ReadComms(const slot::Rank& rank, Standstill& standstill,
               std::map<uint64_t, Communicator>& communicators) {
  std::set<uint64_t> in_use = {kWorldComm};
  for (const Operation& operation : standstill.open)
    in_use.insert(operation.comm);
  for (const ThreadState& thread : standstill.threads) {
    if (!thread.wait) continue;
    for (const Operation& operation : thread.wait->operations)
      in_use.insert(operation.comm);
  }
  std::vector<const slot::Comm*> comms = HeldComms(rank);
  std::erase_if(comms, [&](const slot::Comm* comm) {
    return comm->entered == 0 && !in_use.contains(comm->id);
  });
  // Sorting on a copy, as the counts may change under us.
  std::vector<std::pair<uint64_t, const slot::Comm*>> by_use;
  by_use.reserve(comms.size());
  for (const slot::Comm* comm : comms)
    by_use.emplace_back(
        in_use.contains(comm->id) ? UINT64_MAX : comm->entered.get(), comm);
  std::ranges::sort(by_use, std::greater());
  const size_t most = in_use.size() + kMostIdleComms;
  standstill.collectives_incomplete =
      by_use.size() > most || rank.comms_freed > slot::kMostFreedComms;
  by_use.resize(std::min(by_use.size(), most));
  for (const auto& [use, comm] : by_use) {
    const uint64_t id = comm->id;
    standstill.collectives.push_back(ReadCount(rank, *comm));
    if (id != kWorldComm && in_use.contains(id) &&
        !communicators.contains(id)) {
      communicators[id] = ReadCommunicator(rank, *comm);
    }
  }
  AddCommsSentOn(rank, standstill, communicators);
  for (const slot::Comm& freed : rank.freed_comms) {
    if (freed.id != kUnknownComm)
      standstill.collectives.push_back(ReadCount(rank, freed));
  }
}

}  // namespace

std::span<const slot::Thread> UsedThreads(const slot::Rank& rank) {
  const auto* end =
      std::ranges::find_if(rank.threads, [](const slot::Thread& thread) {
        return thread.tid == 0 && thread.epoch == 0 && thread.failed_polls == 0;
      });
  return {rank.threads, end};
}

std::vector<const slot::Comm*> HeldComms(const slot::Rank& rank) {
  std::vector<const slot::Comm*> held;
  rank.used_comms.ForEach([&](int i) {
    if (rank.comms[i].id != kUnknownComm) held.push_back(&rank.comms[i]);
  });
  return held;
}

std::span<const slot::Site> UsedSites(const slot::Rank& rank) {
  return {rank.sites, std::min<size_t>(rank.sites_used, slot::kMostSites)};
}

const slot::CallInfo& CallAtSite(const slot::Rank& rank, int site) {
  return Call(slot::SiteCall(rank.sites[site % slot::kMostSites].key));
}

bool HasUncountedMessages(const slot::Rank& rank) {
  const uint32_t limits = rank.limits_hit;
  return Hit(limits, slot::Limit::kRequests) ||
         Hit(limits, slot::Limit::kPeers) ||
         Hit(limits, slot::Limit::kUncountedMessage);
}

Wait ReadWait(const slot::Rank& rank, const slot::Thread& thread) {
  const int site = thread.site % slot::kMostSites;
  const slot::CallInfo& call = CallAtSite(rank, site);
  const slot::Comm& comm = Comm(rank, thread.comm);
  Wait wait = {.call = call.name,
               .site = site,
               .polling = call.polls,
               .any = call.awaits == Awaits::kAnyRequest};
  const auto operation = [&](OperationKind kind) {
    return Operation{.kind = kind, .call = call.name, .comm = comm.id};
  };
  if (call.awaits == Awaits::kCollective) {
    wait.operations.push_back(operation(OperationKind::kCollective));
    wait.operations.back().sequence = comm.entered;
  }
  if (call.awaits == Awaits::kSend || call.awaits == Awaits::kExchange) {
    AddMessage(thread.send, operation(OperationKind::kSend), wait.operations);
  }
  if (call.polls) {
    AddProbe(thread, operation(OperationKind::kReceive),
             call.awaits == Awaits::kReceive, wait.operations);
  } else if (call.awaits == Awaits::kReceive ||
             call.awaits == Awaits::kExchange) {
    AddMessage(thread.receive, operation(OperationKind::kReceive),
               wait.operations);
  }
  if (call.awaits == Awaits::kTarget)
    AddMessage(thread.send, operation(OperationKind::kRemoteAccess),
               wait.operations);
  // A polling loop may test requests besides probing.
  if (call.polls || call.awaits == Awaits::kAllRequests ||
      call.awaits == Awaits::kAnyRequest) {
    wait.any = call.awaits != Awaits::kAllRequests || !wait.operations.empty();
    wait.incomplete = !AddRequests(
        rank,
        [&](const slot::Request& request) {
          return Waiter(rank, request) == &thread;
        },
        wait.operations);
    wait.freed = ReadFreedRequest(rank, thread);
  }
  return wait;
}

void ReadTables(const slot::Rank& rank, Standstill& standstill,
                std::map<uint64_t, Communicator>& communicators) {
  const auto is_open = [&](const slot::Request& request) {
    return !standstill.waiting || Waiter(rank, request) == nullptr;
  };
  standstill.traffic_incomplete =
      !AddRequests(rank, is_open, standstill.open) ||
      HasUncountedMessages(rank);
  standstill.neglected = ReadNeglected(rank);
  standstill.traffic = ReadTraffic(rank);
  ReadComms(rank, standstill, communicators);
}

uint32_t ReadRole(const slot::Rank& rank, const std::string& program) {
  std::map<std::string_view, uint64_t> counts;
  uint64_t total = 0;
  for (const slot::Site& site : UsedSites(rank)) {
    const slot::CallInfo& call = Call(slot::SiteCall(site.key));
    if (site.count == 0 || call.polls)
      continue;  // How often a rank polls is luck.
    counts[call.name] += site.count;
    total += site.count;
  }
  uint64_t role = base::HashText(program);
  for (const auto& [name, count] : counts) {
    if (count >= total / 20) role = base::Mix(role, base::HashText(name));
  }
  return static_cast<uint32_t>(role >> 16);
}

std::vector<std::string> DescribeLimits(uint32_t limits_hit) {
  std::vector<std::string> sentences;
  const auto add = [&](slot::Limit limit, int most, const char* what,
                       const char* effect) {
    if (Hit(limits_hit, limit))
      sentences.push_back(absl::StrCat("A rank had no room for all its ", what,
                                       " (at most ", most, "): ", effect, "."));
  };
  add(slot::Limit::kThreads, slot::kMostThreads, "threads in MPI",
      "their calls are counted, but it is never taken to wait");
  add(slot::Limit::kSites, slot::kMostSites - slot::kCallCount, "call sites",
      "the other calls are counted without their place");
  add(slot::Limit::kComms, slot::kMostComms - 1, "communicators",
      "waits on the others cannot be explained");
  add(slot::Limit::kRequests, slot::kMostRequests, "open requests",
      "waits for the others cannot be explained");
  add(slot::Limit::kPeers, slot::kMostPeers, "peers",
      "messages to and from the others are not matched");
  return sentences;
}

}  // namespace mpiwatch
