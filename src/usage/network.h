#ifndef MPIWATCH_USAGE_NETWORK_H_
#define MPIWATCH_USAGE_NETWORK_H_

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "model/usage.h"
#include "probe/counters.h"
#include "probe/sockets.h"
#include "usage/budget.h"

namespace mpiwatch {

// The node's links, and the TCP connections of a few of its ranks.
class NetworkSampler {
 public:
  explicit NetworkSampler(std::string root) : root_(std::move(root)) {}

  // Looks again for links, and for the sockets of some of `ranks`.
  void Survey(std::span<const pid_t> ranks);
  // Adds what was counted since the last reading to `interval`.
  void Sample(double elapsed_s, Window& interval);
  void Fill(NodeUsage& usage) const;

  // TCP traffic of all the ranks so far, scaled up from those that we follow.
  double EstimateTcpBytes() const { return all_tcp_bytes_; }

 private:
  struct FollowedLink {
    Link link;
    LinkCounts counts;
    int64_t bytes = 0;
  };

  void ReadLinkTraffic(Window& interval);
  void ReadTcpTraffic(Window& interval);

  std::string root_;
  std::map<std::string, FollowedLink> links_;
  std::vector<std::string> own_addresses_;
  absl::flat_hash_map<uint64_t, TcpConnection> connections_;  // By inode.
  std::map<std::string, double> bytes_by_peer_;
  double ranks_per_followed_ = 1;
  double all_tcp_bytes_ = 0;
  double round_trip_s_ = 0;
  bool tcp_unreadable_ = false;
  // All lead to this node and are quiet, as the launcher's are in a job that
  // runs over a fabric. They are then read only after each survey.
  bool only_quiet_local_connections_ = false;
  Ration link_ration_{0.0003};
  Ration tcp_ration_{0.0005};
};

}  // namespace mpiwatch

#endif  // MPIWATCH_USAGE_NETWORK_H_
