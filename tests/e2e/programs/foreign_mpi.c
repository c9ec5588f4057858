// With -DLIBRARY, a serial stand-in for MPI; with -DPROFILING too, an MPI of an
// ABI that nobody knows. Otherwise a program that uses it.
#include <stdio.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Barrier(int comm);

#ifdef LIBRARY
int MPI_Init(int* argc, char*** argv) {
  return argc == NULL && argv == NULL ? 0 : 1;
}
int MPI_Barrier(int comm) { return comm + 1; }
#ifdef PROFILING
int PMPI_Init(int* argc, char*** argv) { return MPI_Init(argc, argv); }
int PMPI_Get_library_version(char* text, int* length) {
  *length = sprintf(text, "Homemade MPI 0.1");
  return 0;
}
#endif
#else
int main(void) {
  return printf("%d %d\n", MPI_Init(NULL, NULL), MPI_Barrier(41)) < 0;
}
#endif
