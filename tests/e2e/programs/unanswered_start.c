// Stands in for an MPI whose start connects to a server that never answers.
#include <mpi.h>
#include <netinet/in.h>
#include <sys/socket.h>

int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  struct sockaddr_in server = {.sin_family = AF_INET,
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* address = (struct sockaddr*)&server;
  socklen_t size = sizeof server;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  int failed = bind(listener, address, size) || listen(listener, 0) ||
               getsockname(listener, address, &size);
  // Once the listener's queue is full, the kernel drops further requests.
  while (!failed)
    failed = connect(socket(AF_INET, SOCK_STREAM, 0), address, size);
  return PMPI_Init_thread(argc, argv, required, provided);
}
