// A library that answers like an MPI of an ABI that mpiwatch does not know, and
// with -DPROGRAM, a program that uses it.
#include <stdio.h>
#include <string.h>

int MPI_Init(int* argc, char*** argv);
int MPI_Barrier(const char* comm);
int MPI_Finalize(void);

#ifdef PROGRAM
int main(int argc, char** argv) {
  return MPI_Init(&argc, &argv) + MPI_Barrier("world") + MPI_Finalize();
}
#else
int PMPI_Get_library_version(char* text, int* length) {
  *length = strlen(strcpy(text, "Other MPI 1.0"));
  return 0;
}
int PMPI_Init(int* argc, char*** argv) { return !argc || !argv; }
int MPI_Init(int* argc, char*** argv) { return PMPI_Init(argc, argv); }
int MPI_Barrier(const char* comm) { return puts(comm) < 0; }
int MPI_Finalize(void) { return 7; }
#endif
