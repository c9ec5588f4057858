#include "watch/transfers.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "probe/sockets.h"
#include "watch/inner_ids.h"
#include "watch/slot_reader.h"

namespace mpiwatch {
namespace {

constexpr double kInCallSeconds = 0.5;
constexpr size_t kMostStuck = 256;
constexpr double kBusyFabricBytesPerSecond = 1 << 20;

bool MayWaitForData(const std::unique_ptr<WatchedRank>& rank) {
  return rank->progress().in_mpi() && !rank->machine().ending() &&
         rank->progress().in_call_s() >= kInCallSeconds;
}

bool IsStuck(const TcpConnection& tcp) {
  return tcp.retransmits > 0 && !tcp.peer_window_full;
}

bool InFileCall(const slot::Rank& rank) {
  return std::ranges::any_of(
      UsedThreads(rank), [&](const slot::Thread& thread) {
        return thread.frame != 0 && CallAtSite(rank, thread.site).traits.file;
      });
}

}  // namespace

void Transfers::Sample(std::span<const std::unique_ptr<WatchedRank>> ranks,
                       double seconds, const Pace& pace) {
  // MPI may close a connection that failed and wait on, so one that is gone is
  // remembered for as long as its rank stays in that call. MPI's message about
  // the failure is traffic, and so passes for progress.
  std::erase_if(stuck_, [&](const auto& entry) {
    return std::ranges::none_of(ranks, [&](const auto& rank) {
      return rank->rank() == entry.second.connection.rank &&
             rank->progress().epochs() == entry.second.epochs;
    });
  });
  const std::optional<uint64_t> fabric_before =
      std::exchange(fabric_bytes_, std::nullopt);
  fabric_busy_ = false;
  if (std::ranges::none_of(ranks, MayWaitForData)) return;
  const uint64_t fabric_now = fabric_bytes_.emplace(ReadFabricBytes());
  fabric_busy_ = static_cast<double>(fabric_now) -
                     static_cast<double>(fabric_before.value_or(fabric_now)) >
                 kBusyFabricBytesPerSecond * seconds;
  absl::flat_hash_map<uint64_t, TcpConnection> connections;
  bool any_stuck = !stuck_.empty();
  for (TcpConnection& connection :
       ReadTcpConnections().value_or(std::vector<TcpConnection>())) {
    any_stuck |= IsStuck(connection);
    connections[connection.inode] = std::move(connection);
  }
  for (const auto& rank : ranks) {
    // To list a rank's sockets costs a system call for each of its files.
    if (!MayWaitForData(rank) || (rank->IsStarting(pace) && !any_stuck))
      continue;
    const pid_t pid = rank->slot().pid;
    uint64_t bytes = 0;
    // Our watcher's reads of /proc, and its child's dump of Python's frames,
    // must not pass for the call's progress.
    if (InFileCall(rank->slot()))
      bytes +=
          ReadIoOfThreads(pid, OuterId(rank->slot(), rank->slot().watcher));
    for (const uint64_t inode : ReadSocketInodes(pid)) {
      const auto found = connections.find(inode);
      if (found == connections.end()) continue;
      const TcpConnection& tcp = found->second;
      bytes += tcp.moved_bytes;
      stuck_.erase(inode);
      if (IsStuck(tcp) && stuck_.size() < kMostStuck) {
        stuck_[inode] = {
            {rank->rank(), tcp.peer_address, tcp.peer_port, tcp.connecting,
             tcp.unacknowledged_bytes, tcp.retransmits},
            rank->progress().epochs()};
      }
    }
    rank->progress().NoteTransfer(bytes, seconds);
  }
}

std::vector<StuckConnection> Transfers::StuckConnections() const {
  std::vector<StuckConnection> connections;
  connections.reserve(stuck_.size());
  for (const auto& [inode, stuck] : stuck_)
    connections.push_back(stuck.connection);
  return connections;
}

}  // namespace mpiwatch
