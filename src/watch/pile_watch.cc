#include "watch/pile_watch.h"

#include <algorithm>
#include <map>
#include <span>

#include "model/job_view.h"
#include "watch/slot_reader.h"

namespace mpiwatch {
namespace {

int64_t CountHeldRequests(const slot::Rank& rank) {
  const auto taken = [](std::span<const base::Shared<uintptr_t>> handles) {
    return std::ranges::count_if(handles,
                                 [](uintptr_t handle) { return handle != 0; });
  };
  // Handles are spread evenly, so the start of the table shows if it is nearly
  // empty, as it is in most jobs.
  constexpr int kShare = 16;
  const std::span handles = rank.request_handles;
  if (taken(handles.first(slot::kMostRequests / kShare)) * kShare <
      LeastPile(PileKind::kRequests) / 8)
    return 0;
  // Each wait for a request that we do not know may have ended a refused one.
  const uint64_t refused = rank.refused_requests;
  const uint64_t ended = std::min<uint64_t>(rank.unknown_requests, refused);
  return taken(handles) + slot::Saturate(static_cast<int64_t>(refused - ended));
}

int64_t CountHeld(const slot::Rank& rank, PileKind kind) {
  return kind == PileKind::kRequests
             ? CountHeldRequests(rank)
             : int64_t{rank.held_comms} + rank.refused_comms;
}

int CommonestSite(const slot::Rank& rank, PileKind kind) {
  std::map<int, int> made;
  if (kind == PileKind::kRequests) {
    for (int i = 0; i < slot::kMostRequests; ++i) {
      if (rank.request_handles[i] != 0) ++made[SiteOf(rank.requests[i].site)];
    }
  } else {
    for (const slot::Comm* comm : HeldComms(rank)) ++made[SiteOf(comm->site)];
  }
  const auto most = std::ranges::max_element(
      made, {}, [](const auto& entry) { return entry.second; });
  return most == made.end() ? -1 : most->first;
}

void FollowPile(int64_t count, double seconds, Pile& pile) {
  pile.level_s += seconds;
  if (count < pile.count - pile.count / 10 ||
      count < LeastPile(pile.kind) / 8) {
    pile = {.kind = pile.kind, .count = count};
  } else if (count > pile.count) {
    if (pile.rises++ > 0) pile.growing_s += pile.level_s;
    pile.level_s = 0;
    pile.count = count;
  }
}

Flow ReadFlowNow(const slot::Rank& rank) {
  Flow flow;
  for (const slot::Comm* comm : HeldComms(rank)) {
    const auto entered = static_cast<int64_t>(comm->entered.get());
    if (entered <= flow.entered) continue;
    flow.comm = comm->id;
    flow.begun = flow.entered = entered;
    flow.collective_site =
        SiteOf(comm->recent[entered % slot::kRecent].site & ~slot::kHasData);
  }
  rank.used_peers.ForEach([&](int i) {
    const uintptr_t key = rank.peer_keys[i];
    if (key == 0 || key > kMostRanks) return;
    const slot::Peer& peer = rank.peers[i];
    flow.most_received = std::max<int64_t>(flow.most_received, peer.received);
    if (const uint32_t sent = peer.sent; sent > flow.sent) {
      flow.peer = static_cast<int>(key - 1);
      flow.sent = sent;
      flow.send_site =
          SiteOf(peer.recent[sent % slot::kRecent].comm_and_site >> 16);
    }
  });
  if (HasUncountedMessages(rank)) flow.most_received = -1;
  return flow;
}

}  // namespace

void PileWatch::Sample(const slot::Rank& rank, double seconds) {
  if (rank.task || rank.phase != slot::Phase::kRunning) return;
  for (Pile* pile : {&requests_, &communicators_})
    FollowPile(CountHeld(rank, pile->kind), seconds, *pile);
  Flow now = ReadFlowNow(rank);
  const auto grown = static_cast<double>(
      std::max(now.begun - flow_.begun, now.sent - flow_.sent));
  now.peak_per_s =
      std::max(flow_.peak_per_s, seconds > 0 ? grown / seconds : 0);
  flow_ = now;
}

std::vector<Pile> PileWatch::ReadPiles(const slot::Rank& rank) const {
  std::vector<Pile> piles;
  for (Pile pile : {requests_, communicators_}) {
    pile.count = CountHeld(rank, pile.kind);
    if (pile.count < LeastPile(pile.kind)) continue;
    pile.site = CommonestSite(rank, pile.kind);
    piles.push_back(pile);
  }
  return piles;
}

std::optional<Flow> PileWatch::ReadFlow(const slot::Rank& rank) const {
  if (rank.task || rank.phase != slot::Phase::kRunning) return std::nullopt;
  const Flow now = ReadFlowNow(rank);
  if (now.most_received >= 0 &&
      std::max({now.entered, now.sent, now.most_received}) < kLeastFlow)
    return std::nullopt;
  Flow flow = flow_;
  if (flow.comm != now.comm) flow.begun = 0;
  flow.comm = now.comm;
  flow.entered = now.entered;
  flow.most_received = now.most_received;
  return flow;
}

}  // namespace mpiwatch
