#ifndef MPIWATCH_RANK_MESSAGES_H_
#define MPIWATCH_RANK_MESSAGES_H_

#include <cstdint>

#include "rank/handle_table.h"
#include "rank/recorder.h"
#include "slot/layout.h"

// Messages by peer, and open requests. Peers are world ranks.

namespace mpiwatch::rank {

struct Envelope {
  uint16_t comm;
  int32_t peer;
  int32_t tag;
  int64_t bytes;
};

[[gnu::cold, gnu::noinline]] inline slot::Peer* ClaimPeer(slot::Rank& rank,
                                                          int32_t peer) {
  if (peer < 0) {
    if (peer != slot::kNoPeer) NoteLimit(rank, slot::Limit::kUncountedMessage);
    return nullptr;
  }
  const int index = SearchAndClaim(rank.peer_keys, Handle{1} + peer);
  if (index == kNotFound) {
    NoteLimit(rank, slot::Limit::kPeers);
    return nullptr;
  }
  rank.used_peers.Add(index);
  return &rank.peers[index];
}

// Null for MPI_PROC_NULL, and where the message cannot be counted.
inline slot::Peer* FindPeer(slot::Rank& rank, int32_t peer) {
  // A negative peer has a key that no entry holds.
  const Handle key = Handle{1} + static_cast<uint32_t>(peer);
  const uint32_t home = HomeOf<slot::kMostPeers>(key);
  return rank.peer_keys[home] == key ? &rank.peers[home]
                                     : ClaimPeer(rank, peer);
}

// Returns the message's number.
inline uint32_t CountMessage(base::Shared<uint32_t>& count,
                             base::Shared<uint64_t>& marks, uint64_t mark) {
  if (several_threads) [[unlikely]] {
    const uint32_t before = count.AddAtomically(1);
    marks.AddAtomically(mark);
    return before + 1;
  }
  const uint32_t number = count + 1;
  count = number;
  marks += mark;
  return number;
}

inline void CountSent(slot::Rank& rank, const Envelope& message,
                      uint16_t site) {
  slot::Peer* peer = FindPeer(rank, message.peer);
  if (peer == nullptr) return;
  const uint32_t number =
      CountMessage(peer->sent, peer->sent_marks,
                   slot::MessageMark(rank.comms[message.comm].id, message.tag));
  slot::Sent& sent = peer->recent[number % slot::kRecent];
  sent.tag = message.tag;
  sent.bytes = slot::Saturate(message.bytes);
  sent.comm_and_site = uint32_t{site} << 16 | message.comm;
}

// `site` is read only for a receive with a wildcard.
inline void CountReceived(slot::Rank& rank, uint16_t comm, int32_t source,
                          int32_t tag, bool any_source,
                          const base::Shared<uint16_t>& site) {
  slot::Peer* peer = FindPeer(rank, source);
  if (peer == nullptr) return;
  const uint32_t number =
      CountMessage(peer->received, peer->received_marks,
                   slot::MessageMark(rank.comms[comm].id, tag));
  if (!any_source && tag != slot::kAnyTag) [[likely]]
    return;
  if (tag == slot::kAnyTag) peer->received_any_tag = true;
  peer->wildcard_number = number;
  peer->wildcard_site = site;
  peer->wildcard_any_source = any_source;
}

// Null if the table is full there.
inline slot::Request* OpenRequest(const Call& call, Handle handle,
                                  slot::RequestKind kind,
                                  const Envelope& message, bool persistent) {
  slot::Rank& rank = call.rank();
  const int index = ClaimHandle(rank.request_handles, handle);
  if (index == kNotFound) [[unlikely]] {
    NoteLimit(rank, slot::Limit::kRequests);
    Count(rank.refused_requests);
    return nullptr;
  }
  slot::Request& request = rank.requests[index];
  request.peer = message.peer;
  request.tag = message.tag;
  request.amount = message.bytes;
  request.waiter = 0;
  request.site = call.site();
  request.comm = message.comm;
  request.kind = kind;
  request.active = !persistent;
  request.persistent = persistent;
  if (persistent) request.neglect = slot::Neglect::kNeverStarted;
  return &request;
}

inline void CloseRequest(slot::Rank& rank, int index) {
  rank.requests[index].active = false;
  if (!rank.requests[index].persistent) rank.request_handles[index].Publish(0);
}

}  // namespace mpiwatch::rank

#endif  // MPIWATCH_RANK_MESSAGES_H_
