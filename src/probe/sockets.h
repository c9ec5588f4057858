#ifndef MPIWATCH_PROBE_SOCKETS_H_
#define MPIWATCH_PROBE_SOCKETS_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace mpiwatch {

struct TcpConnection {
  uint64_t inode = 0;
  std::string peer_address;
  int peer_port = 0;
  bool connecting = false;
  int64_t unacknowledged_bytes = 0;
  int retransmits = 0;            // Timeouts in a row on the oldest segment.
  bool peer_window_full = false;  // The peer answers, but does not read.
  uint64_t moved_bytes = 0;       // Acknowledged and received, in all.
  double round_trip_s = 0;        // The kernel's smoothed estimate.
  double least_round_trip_s = 0;
  uint64_t segments_sent = 0;
  uint64_t segments_resent = 0;
};

// The payload of one answer from sock_diag.
std::optional<TcpConnection> ParseTcpConnection(absl::string_view message);

// The node's open and opening TCP connections, from the kernel's sock_diag.
absl::StatusOr<std::vector<TcpConnection>> ReadTcpConnections();

// The inodes of a process's sockets.
std::vector<uint64_t> ReadSocketInodes(pid_t pid);

// The node's IP addresses, without loopback, spelt like `peer_address`.
std::vector<std::string> ReadAddresses();

// Bytes through all InfiniBand ports so far; 0 if there are none.
uint64_t ReadFabricBytes(const std::string& root = "");

}  // namespace mpiwatch

#endif  // MPIWATCH_PROBE_SOCKETS_H_
