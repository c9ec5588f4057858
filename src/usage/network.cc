#include "usage/network.h"

#include <algorithm>

#include "absl/strings/match.h"

namespace mpiwatch {
namespace {

// Listing a rank's sockets costs a system call for each.
constexpr size_t kMostFollowedRanks = 4;
constexpr double kQuietBytes = 64 << 10;

}  // namespace

void NetworkSampler::Survey(std::span<const pid_t> ranks) {
  for (Link& link : ReadLinks(root_)) {
    const auto [entry, fresh] = links_.try_emplace(link.name);
    if (fresh) entry->second.counts = ReadLinkCounts(link);
    entry->second.link = std::move(link);
  }
  if (own_addresses_.empty()) own_addresses_ = ReadAddresses();
  const size_t followed = std::min(ranks.size(), kMostFollowedRanks);
  absl::flat_hash_map<uint64_t, TcpConnection> open;
  for (size_t i = 0; i < followed; ++i) {
    for (const uint64_t inode :
         ReadSocketInodes(ranks[i * ranks.size() / followed])) {
      open[inode] = connections_[inode];
    }
    ranks_per_followed_ =
        static_cast<double>(ranks.size()) / static_cast<double>(followed);
  }
  connections_ = std::move(open);
  only_quiet_local_connections_ = false;
}

void NetworkSampler::Sample(double elapsed_s, Window& interval) {
  link_ration_.Spend(elapsed_s, [&] { ReadLinkTraffic(interval); });
  // The kernel walks its whole table of connections for each reading.
  if (!connections_.empty() && !tcp_unreadable_ &&
      !only_quiet_local_connections_) {
    tcp_ration_.Spend(elapsed_s, [&] { ReadTcpTraffic(interval); });
  }
  interval.round_trip_s = round_trip_s_;
}

void NetworkSampler::ReadLinkTraffic(Window& interval) {
  int64_t most_bytes = 0;
  for (const auto& [name, followed] : links_)
    most_bytes = std::max(most_bytes, followed.bytes);
  for (auto& [name, followed] : links_) {
    if (!followed.link.active) continue;
    const LinkCounts now = ReadLinkCounts(followed.link);
    const LinkCounts before = std::exchange(followed.counts, now);
    // An administrator may clear the counters.
    const int64_t bytes =
        std::max({now.sent_bytes - before.sent_bytes,
                  now.received_bytes - before.received_bytes, int64_t{0}});
    followed.bytes += bytes;
    // Errors of a link that the job hardly uses do not slow it.
    if (followed.bytes < most_bytes / 10) continue;
    interval.link_errors +=
        static_cast<double>(std::max(now.errors - before.errors, int64_t{0}));
    if (followed.link.bits_per_s > 0) {
      interval.link_busy_s =
          std::max(interval.link_busy_s,
                   8 * static_cast<double>(bytes) / followed.link.bits_per_s);
    }
  }
}

void NetworkSampler::ReadTcpTraffic(Window& interval) {
  const absl::StatusOr<std::vector<TcpConnection>> all = ReadTcpConnections();
  tcp_unreadable_ = !all.ok();
  if (tcp_unreadable_) return;
  double weighted_round_trip_s = 0;
  only_quiet_local_connections_ = true;
  for (const TcpConnection& now : *all) {
    const auto known = connections_.find(now.inode);
    if (known == connections_.end()) continue;
    const TcpConnection before = std::exchange(known->second, now);
    const auto bytes =
        static_cast<double>(now.moved_bytes - before.moved_bytes);
    all_tcp_bytes_ += bytes * ranks_per_followed_;
    const bool local = absl::StartsWith(now.peer_address, "127.") ||
                       now.peer_address == "::1" ||
                       std::ranges::count(own_addresses_, now.peer_address) > 0;
    only_quiet_local_connections_ &= local && bytes < kQuietBytes;
    if (local) continue;
    // The kernel counts segments in 32 bits.
    const double segments =
        static_cast<uint32_t>(now.segments_sent - before.segments_sent);
    interval.tcp_bytes += bytes;
    interval.tcp_segments += segments;
    interval.tcp_resent +=
        static_cast<uint32_t>(now.segments_resent - before.segments_resent);
    weighted_round_trip_s += now.round_trip_s * segments;
    bytes_by_peer_[now.peer_address] += bytes;
  }
  round_trip_s_ = weighted_round_trip_s / std::max(1.0, interval.tcp_segments);
}

void NetworkSampler::Fill(NodeUsage& usage) const {
  int64_t most_bytes = 0;
  for (const auto& [name, followed] : links_) {
    if (followed.link.fabric && followed.link.active) {
      usage.network.fabric = name;
    }
    if (followed.bytes > most_bytes) {
      most_bytes = followed.bytes;
      usage.network.link = name;
      usage.network.link_bits_per_s = followed.link.bits_per_s;
    }
  }
  const auto peer = std::ranges::max_element(
      bytes_by_peer_, {}, [](const auto& entry) { return entry.second; });
  if (peer != bytes_by_peer_.end()) usage.network.tcp_peer = peer->first;
  if (tcp_unreadable_) usage.unmeasured.emplace_back("TCP connections");
  if (links_.empty()) usage.unmeasured.emplace_back("network links");
}

}  // namespace mpiwatch
