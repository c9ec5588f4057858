#ifndef MPIWATCH_TESTS_PROBE_LOOPBACK_H_
#define MPIWATCH_TESTS_PROBE_LOOPBACK_H_

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>

namespace mpiwatch {

// A TCP connection of this process to itself.
class Loopback {
 public:
  Loopback() {
    auto* generic = reinterpret_cast<sockaddr*>(&address_);
    socklen_t size = sizeof address_;
    const int server = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(bind(server, generic, size), 0);
    EXPECT_EQ(listen(server, 1), 0);
    EXPECT_EQ(getsockname(server, generic, &size), 0);
    EXPECT_EQ(connect(client_, generic, size), 0);
    accepted_ = accept(server, nullptr, nullptr);
    close(server);
  }
  ~Loopback() {
    close(client_);
    close(accepted_);
  }

  int server_port() const { return ntohs(address_.sin_port); }

  void Move(int kibibytes) const {
    std::string block(1024, 'x');
    for (int i = 0; i < kibibytes; ++i) {
      EXPECT_EQ(send(client_, block.data(), block.size(), 0), 1024);
      EXPECT_EQ(recv(accepted_, block.data(), block.size(), MSG_WAITALL), 1024);
    }
  }

 private:
  sockaddr_in address_ = {.sin_family = AF_INET,
                          .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int client_ = socket(AF_INET, SOCK_STREAM, 0);
  int accepted_ = -1;
};

}  // namespace mpiwatch

#endif  // MPIWATCH_TESTS_PROBE_LOOPBACK_H_
